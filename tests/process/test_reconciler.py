"""The reconciler around its decisions: whom a change wakes, and what a failed plan leaves."""

from datetime import UTC, datetime

import pytest

from e2e.sandbox import manifests
from spark_kueue.controller import kinds
from spark_kueue.controller.decision.plan import Delete, Event, Plan, Replace
from spark_kueue.controller.decision.snapshot import Key
from spark_kueue.controller.loop import reconcile
from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import SpecError
from spark_kueue.models.kinds import POD, WORKLOAD
from spark_kueue.models.reason import Reason
from spark_kueue.models.reasons import RECONCILE_ERROR
from spark_kueue.models.settings import Settings
from tests.kueue.samples import identity, stamp
from tests.runtime.stand_ins import virtual

KEY = Key(APPLICATION, "ns", "pi")


class Rig:
    """Also the reconciler's API server, which takes only the given methods, and its recorder."""

    def __init__(self, *methods, code=503, decide=kinds.decide, types=kinds.TYPES):
        self.code = code
        self.methods, self.events, self.queue = methods, [], WorkQueue(5)
        self.caches = Caches(types, Settings())
        self.reconciler = reconcile.Reconciler(
            self, self.caches, self.queue, self, Settings, None, lambda: datetime.now(UTC), decide
        )

    def add(self, kind, raw):
        store = next(watch.store for watch in self.caches.watch_specs if watch.store.kind == kind)
        store.observe(store.open("", ""), "ADDED", raw)

    async def request(self, method, path, *, body=None, **_):
        if method not in self.methods:
            raise ApiError(self.code, "Refused", "no")
        return body | {"metadata": identity("pi") | {"resourceVersion": "2"}}

    def record(self, ref, event):
        self.events.append(event.reason)

    def forget(self, uid):
        pass


def workload(owner, reserved="True"):
    owners = [{"kind": "SparkApplication", "name": owner, "uid": owner}]
    metadata = {"labels": {keys.APP_NAME: "pi"}, "ownerReferences": owners, "deletionTimestamp": stamp()}
    condition = {"type": "QuotaReserved", "status": reserved, "reason": "Any", "lastTransitionTime": stamp()}
    return {"metadata": identity(owner) | metadata, "spec": {}, "status": {"conditions": [condition]}}


@virtual
async def test_a_foreign_workload_with_its_label_does_not_take_a_deleted_jobs_wake_up():
    rig = Rig()
    rig.add(WORKLOAD, workload("other"))
    rig.add(WORKLOAD, workload("pi"))
    assert (await rig.queue.get(), rig.queue.depth) == (KEY, 0)


@pytest.mark.parametrize(("reserved", "priority"), [("True", Priority.RELEASE), ("False", Priority.END)])
@virtual
async def test_an_ending_comes_first_if_it_frees_quota(reserved, priority):
    rig = Rig()
    rig.add(WORKLOAD, workload("pi", reserved))
    assert rig.queue.priority(await rig.queue.get()) == priority


@pytest.mark.parametrize(("methods", "events"), [(["PUT"], ["Stored"]), ([], [])])
@virtual
async def test_a_stored_status_has_its_event_even_if_a_later_step_fails(methods, events):
    def decide(snapshot, _):
        ref = snapshot.resource.ref
        steps = Replace(ref, {"status": {"reason": "Stored"}}, status=True), Delete(ref._replace(kind=POD))
        return Plan(steps, events=(Event(Reason("Stored"), "It is stored."),))

    rig = Rig(*methods, decide=decide)
    rig.add(APPLICATION, {"metadata": identity("pi")})
    assert await rig.reconciler.reconcile(await rig.queue.get()) == "unavailable"
    assert rig.events == events


@pytest.mark.parametrize(("code", "tries"), [(404, 2), (422, 1)])
@virtual
async def test_a_webhook_that_has_yet_to_see_the_owner_is_reported_only_the_second_time(code, tries):
    rig = Rig("PUT", code=code)
    rig.add(APPLICATION, manifests.application("pi", None) | {"metadata": identity("pi") | {"generation": 1}})
    for _ in range(tries):
        assert not rig.events
        assert await rig.reconciler.reconcile(await rig.queue.get()) == "rejected"
        rig.queue.done(KEY)
    assert rig.events


@virtual
async def test_a_status_that_cannot_be_parsed_stops_only_its_own_resource():
    rig = Rig("PUT")
    for name, status in (("bad", {"phase": "Dancing"}), ("pi", {})):
        rig.add(
            APPLICATION, manifests.application(name, None) | {"metadata": identity(name), "status": status}
        )
    with pytest.raises(SpecError, match=r"status\.phase"):
        await rig.reconciler.reconcile(await rig.queue.get())
    assert rig.events == [RECONCILE_ERROR]
    assert await rig.queue.get() == KEY
    assert await rig.reconciler.reconcile(KEY) == "unavailable"  # It got as far as creating its driver.
