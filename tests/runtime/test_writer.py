"""Guarded writes on the real API server. No watch runs, so all that a store learns comes from replies."""

import asyncio

import pytest

from e2e.sandbox import manifests
from spark_kueue.controller.decision.metadata import owned_by
from spark_kueue.controller.decision.plan import (
    ConfirmNoOthers,
    Create,
    Delete,
    Event,
    Patch,
    Replace,
    Together,
    ref_of,
)
from spark_kueue.controller.runtime.events import Recorder
from spark_kueue.controller.runtime.informer import Informer
from spark_kueue.controller.runtime.store import Store
from spark_kueue.controller.runtime.writer import Conflict, Rejected, Unavailable, Writer
from spark_kueue.kube import api as api_module
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.kinds import CONFIG_MAP, POD, SERVICE
from spark_kueue.models.reason import Reason
from spark_kueue.models.settings import Settings
from tests.runtime.stand_ins import Puppet, Recording, error, now, pod, relist, virtual

HOLD = {"finalizers": ["example.com/hold"]}
SPECS = {
    POD: {
        "spec": {"containers": [{"name": "main", "image": "none"}], "schedulingGates": [{"name": "never"}]}
    },
    SERVICE: {"spec": {"clusterIP": "None"}},
    CONFIG_MAP: {},
    APPLICATION: {"spec": manifests.application("any")["spec"]},
}
every_kind = pytest.mark.parametrize("kind", SPECS, ids=lambda kind: kind.name)


class Bench:
    def __init__(self, tenant, api):
        self.api, self.direct, self.namespace = api, tenant.api, tenant.name
        self.stores = {kind: Store(kind, dict) for kind in SPECS}
        self.scopes = {kind: store.open(tenant.name, "") for kind, store in self.stores.items()}
        self._writer = Writer(api, self.stores.values())

    async def apply(self, *steps):
        await self._writer.apply(steps)

    def body(self, kind, name="x", **metadata):
        identity = {"name": name, "namespace": self.namespace}
        return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": identity | metadata} | SPECS[
            kind
        ]

    def cached(self, kind, name="x"):
        return self.stores[kind].get(self.namespace, name)

    def ref(self, kind, name="x"):
        return ref_of(kind, self.cached(kind, name)["metadata"])

    async def make(self, kind, name="x", **metadata):
        await self.apply(Create(self.body(kind, name, **metadata)))
        return self.ref(kind, name)


@pytest.fixture
async def bench(own_tenant):
    async with Client(await Credentials.load(str(own_tenant.cluster.kubeconfig))) as api:
        yield Bench(own_tenant, api)


def label(value):
    return {"metadata": {"labels": {"step": value}}}


async def test_steps_on_one_object_chain_and_an_old_version_ends_the_plan(bench):
    ref = await bench.make(APPLICATION)
    await bench.apply(Patch(ref, label("one")), Replace(ref, {"status": {"reason": "Two"}}, status=True))
    cached = bench.cached(APPLICATION)
    assert cached == bench.direct.get("SparkApplication", "x")
    assert (cached["metadata"]["labels"], cached["status"]["reason"]) == ({"step": "one"}, "Two")
    for stale in (Patch(ref, label("three")), Replace(ref, {"status": {}}, status=True)):
        with pytest.raises(Conflict):
            await bench.apply(stale, Create(bench.body(CONFIG_MAP)))
    assert not bench.direct.find("ConfigMap", "x")


async def test_an_update_of_what_is_gone_is_a_conflict_and_creates_nothing(bench):
    for kind in (CONFIG_MAP, SERVICE):
        ref = await bench.make(kind)
        bench.direct.delete(kind.name, "x")
        for step in (Patch(ref, label("one")), Replace(ref, SPECS[kind])):
            with pytest.raises(Conflict):
                await bench.apply(step)
        assert not bench.direct.find(kind.name, "x")


async def test_a_taken_name_is_success_only_for_the_same_owner(bench):
    ours, theirs = await bench.make(APPLICATION, "ours"), await bench.make(APPLICATION, "theirs")
    landed = bench.direct.create(owned_by(ours, bench.body(CONFIG_MAP)))
    await bench.apply(Create(owned_by(ours, bench.body(CONFIG_MAP))))
    assert bench.cached(CONFIG_MAP) == landed
    for body in (owned_by(theirs, bench.body(CONFIG_MAP)), bench.body(CONFIG_MAP)):
        with pytest.raises(Rejected) as refused:
            await bench.apply(Create(body))
        assert refused.value.rejection.existing == landed["metadata"]


async def test_a_refusal_names_its_step(bench):
    nowhere = bench.body(CONFIG_MAP, namespace="no-such-namespace")
    for body, code in ((bench.body(CONFIG_MAP, "Not A Name"), 422), (nowhere, 404)):
        with pytest.raises(Rejected) as refused:
            await bench.apply(Together(((Create(body),), (Create(bench.body(CONFIG_MAP, f"c{code}")),))))
        assert (refused.value.rejection.step, refused.value.rejection.code) == (Create(body), code)
        assert bench.cached(CONFIG_MAP, f"c{code}")


@every_kind
async def test_a_deleted_object_leaves_the_store_exactly_when_it_leaves_the_server(bench, kind):
    await bench.apply(Delete(await bench.make(kind)))
    assert not bench.cached(kind) and not bench.direct.find(kind.name, "x")

    held = await bench.make(kind, **HOLD)
    await bench.apply(Delete(held))
    assert "deletionTimestamp" in bench.cached(kind)["metadata"]
    await bench.apply(Patch(bench.ref(kind), {"metadata": {"finalizers": None}}))
    assert not bench.cached(kind) and not bench.direct.find(kind.name, "x")


async def test_a_pod_in_its_grace_period_stays_until_it_is_forced(bench):
    bound = {"spec": {"containers": SPECS[POD]["spec"]["containers"], "nodeName": "unreachable"}}
    await bench.apply(Create(bench.body(POD, **HOLD) | bound))
    ref = bench.ref(POD)
    await bench.apply(Delete(ref), Patch(ref, {"metadata": {"finalizers": None}}))
    assert bench.cached(POD) == bench.direct.get("Pod", "x")
    await bench.apply(Delete(ref, force=True))
    assert not bench.cached(POD) and not bench.direct.find("Pod", "x")


@every_kind
async def test_a_delete_spares_a_successor_of_the_same_name(bench, kind):
    ref = await bench.make(kind)
    bench.direct.delete(kind.name, "x")
    await bench.apply(Delete(ref))
    bench.direct.create(bench.body(kind))
    await bench.apply(Delete(ref))
    assert bench.direct.find(kind.name, "x") and not bench.cached(kind)


async def test_objects_that_the_cache_missed_enter_it_and_end_the_plan(bench, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 1)
    known = await bench.make(POD, labels={"job": "pi"})
    bench.direct.create(bench.body(POD, "unrelated"))
    confirm = ConfirmNoOthers(POD, bench.namespace, "job=pi", frozenset({known.uid}))
    await bench.apply(confirm)
    bench.direct.create(bench.body(POD, "y", labels={"job": "pi"}))
    with pytest.raises(Conflict):
        await bench.apply(confirm)
    assert bench.cached(POD, "y")


async def test_with_a_watch_each_write_is_announced_once_and_no_tombstone_stays(bench):
    told, last = [], asyncio.Event()

    def note(old, new):
        told.append((old, new))
        if new == "last":
            last.set()

    store = Store(CONFIG_MAP, lambda raw: raw["metadata"]["labels"]["step"], on_change=note)
    listed = asyncio.Event()
    informer = Informer(
        bench.api, store, bench.namespace, "step", on_problem_change=listed.set, watch_seconds=60
    )
    watching = asyncio.create_task(informer.run())
    await listed.wait()
    writer = Writer(bench.api, [store, bench.stores[CONFIG_MAP]])
    for _ in range(10):
        await writer.apply([Create(bench.body(CONFIG_MAP, labels={"step": "one"}))])
        ref = bench.ref(CONFIG_MAP)
        await writer.apply([Patch(ref, label("two")), Delete(ref)])
    bench.direct.create(bench.body(CONFIG_MAP, labels={"step": "last"}))
    await asyncio.wait_for(last.wait(), 60)
    watching.cancel()
    assert told == [(None, "one"), ("one", "two"), ("two", None)] * 10 + [(None, "last")]
    assert not (informer._scope.ahead or informer._scope.removed)


async def test_the_server_takes_an_event_and_its_repeat_for_the_longest_name(bench):
    ref = await bench.make(APPLICATION, "x" * 235 + "." + "y" * 17)
    recorder = Recorder(bench.api, Settings)
    for message in ("first", "second"):
        recorder.record(ref, Event(Reason("Failed", warning=True), message))
        await recorder.flush()
    (event,) = bench.direct.list("Event", fields=f"involvedObject.uid={ref.uid}")
    assert (event["message"], event["count"], event["type"]) == ("second", 2, "Warning")
    assert event["source"]["component"] == event["reportingComponent"] == "spark-kubernetes-operator"


def creation(name):
    return Create({"kind": "Pod", "metadata": {"name": name, "namespace": "a"}})


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        *((code, Unavailable) for code in (0, 401, 429, 500, 504)),
        *((code, Rejected) for code in (400, 403, 413)),
    ],
)
@virtual
async def test_passing_trouble_is_never_a_rejection(code, failure):
    api = Puppet()
    applying = asyncio.create_task(Writer(api, []).apply([creation("x"), creation("y")]))
    (await api.next("POST")).reply(error(code))
    if failure is Rejected:  # It may be a repeat of one that landed.
        (await api.next("GET")).reply(error(404))
    with pytest.raises(failure):
        await applying
    assert await api.is_quiet()


@virtual
async def test_a_pod_that_another_removed_during_our_delete_comes_back_without_a_version():
    api, store = Puppet(), Recording()
    relist(store, store.open("a", ""), 5, raw := pod("x", 5))
    applying = asyncio.create_task(Writer(api, [store]).apply([Delete(ref_of(POD, raw["metadata"]))]))
    (await api.next("DELETE")).reply({"kind": "Pod", "metadata": {"name": "x", "uid": "x"}})
    await applying
    assert not len(store)


@virtual
async def test_branches_run_eight_at_a_time_and_all_are_tried():
    class Slow:
        async def request(self, method, _, body=None):
            if method == "GET":
                raise error(404)
            await asyncio.sleep(1)
            raise error(422, message=body["metadata"]["name"])

    with pytest.raises(Rejected, match="pod-0"):
        await Writer(Slow(), []).apply([Together(tuple((creation(f"pod-{n}"),) for n in range(80)))])
    assert round(now()) == 10


async def test_a_repeated_create_succeeds_although_its_own_node_port_is_taken(bench):
    owner = await bench.make(APPLICATION)
    service = owned_by(owner, bench.body(SERVICE) | {"spec": {"type": "NodePort", "ports": [{"port": 80}]}})
    landed = bench.direct.create(service)
    service["spec"]["ports"] = landed["spec"]["ports"]
    await bench.apply(Create(service))
    assert bench.cached(SERVICE) == landed
    with pytest.raises(Rejected, match="already allocated"):
        await bench.apply(Create(service | {"metadata": service["metadata"] | {"name": "other"}}))
