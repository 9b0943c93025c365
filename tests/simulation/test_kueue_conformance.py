"""Each test runs on the simulated Kueue and on the real one, so they cannot differ in what it shows.

The Workloads belong to no job, so an evicted one keeps its quota until the test takes it away.
"""

import time

import pytest

from e2e.sandbox import manifests
from e2e.sandbox.kueue import API_VERSION
from e2e.sandbox.tenant import Tenant
from e2e.sandbox.waiting import until
from spark_kueue.models.kinds import WORKLOAD
from tests.simulation.clock import seconds_of
from tests.simulation.kueue import Kueue
from tests.simulation.objects import condition, granted, holds
from tests.simulation.pace import Pace
from tests.simulation.scheduler import FLAVOR, QUEUE
from tests.simulation.test_conformance import Real, Simulated, refusal
from tests.simulation.world import queue_spec


class Workloads:
    """What the tests do to either Kueue. Each pod asks for one CPU."""

    def ask(self, name, pods=1, priority=0, at_least=None, **spec):
        workload = manifests.bare_workload(name, QUEUE, priority=priority, **spec)
        workload["spec"]["podSets"][0] |= {"count": pods, **({"minCount": at_least} if at_least else {})}
        self.create(workload)

    def hold(self, name, pods=1, priority=0, **spec):
        self.ask(name, pods, priority, **spec)
        self.eventually(lambda: self.pods(name))

    def wait(self, name, pods=1, priority=0, **spec):
        """Returns why the new Workload is not admitted."""
        self.ask(name, pods, priority, **spec)
        self.eventually(lambda: self.message(name))
        return self.message(name)

    def workload(self, name):
        return self.get({"kind": WORKLOAD.name, "metadata": {"name": name}})

    def pods(self, name):
        return sum(granted(self.workload(name)).values())

    def message(self, name):
        reservation = condition(self.workload(name), "QuotaReserved")
        return reservation.get("message", "").replace(self.flavor, FLAVOR)

    def evicted(self):
        return {each["metadata"]["name"] for each in self.list(WORKLOAD)["items"] if holds(each, "Evicted")}

    def remove(self, name):
        self.delete(self.workload(name))

    def reclaim(self, name, count):
        status = {"reclaimablePods": [{"name": "main", "count": count}]}
        self.patch(self.workload(name), {"status": status}, "/status")


class SimulatedKueue(Workloads, Simulated):
    flavor = FLAVOR

    def __init__(self, **timeouts):
        super().__init__()
        self._server.create(manifests.kueue_object("ClusterQueue", QUEUE, **queue_spec()))
        Kueue(self._clock, self._server, Pace(), **timeouts)

    def queue(self, cpus, **policies):
        self._server.patch("ClusterQueue", QUEUE, {"spec": queue_spec(cpus, **policies)})

    def reserving(self):
        return self._server.get("ClusterQueue", QUEUE)["status"]["reservingWorkloads"]

    def priority_class(self, value):
        if self._server.find("WorkloadPriorityClass", "class"):
            self._server.patch("WorkloadPriorityClass", "class", {"value": value})
        else:
            self._server.create(_priority_class("class", value))
        return "class"

    def next_second(self):
        self._clock.seconds += 1

    def eventually(self, probe):
        while not probe():
            assert self._clock.step(horizon=60)

    def keeps(self, probe):
        while self._clock.step(horizon=2):
            assert probe()
        assert probe()


class RealKueue(Workloads, Real):
    def __init__(self, tenant):
        super().__init__(tenant)
        self._tenant, self.flavor = tenant, tenant.flavor()

    def queue(self, cpus, **policies):
        spec = queue_spec(cpus, **policies)
        del spec["resourceGroups"]
        name = self._tenant.queue(cpu=cpus, **spec)
        self._api.wait("ClusterQueue", name, lambda queue: holds(queue, "Active"))
        self._api.wait("LocalQueue", QUEUE, lambda queue: holds(queue, "Active"))

    def reserving(self):
        return self._api.get("ClusterQueue", self._tenant.scoped(QUEUE))["status"].get("reservingWorkloads")

    def priority_class(self, value):
        return self._api.apply(_priority_class(self.namespace, value))["metadata"]["name"]

    def next_second(self):
        """Kueue orders by timestamps, which have whole seconds."""
        now = int(time.time())
        until(lambda: int(time.time()) > now)


def _priority_class(name, value):
    return {
        "apiVersion": API_VERSION,
        "kind": "WorkloadPriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


BOTH = ["simulated", pytest.param("real", marks=pytest.mark.cluster)]


@pytest.fixture(params=BOTH)
def kueue(request):
    if request.param == "simulated":
        yield SimulatedKueue()
    else:
        with Tenant(request.getfixturevalue("plane")) as tenant:
            yield RealKueue(tenant)
            tenant.vacate()


@pytest.fixture(params=BOTH)
def impatient_kueue(request):
    """It waits 2 s for pods, and backs off for 2 s at first."""
    if request.param == "simulated":
        yield SimulatedKueue(readiness_seconds=2, backoff_seconds=2)
    else:
        waiting = {"timeout": "2s", "requeuingStrategy": {"backoffBaseSeconds": 2}}
        with Tenant(request.getfixturevalue("new_plane")(kueue={"waitForPodsReady": waiting})) as tenant:
            yield RealKueue(tenant)


def short_by(cpus, victims=0):
    shortage = f"insufficient unused quota for cpu in flavor {FLAVOR}, {cpus} more needed"
    pending = f". Pending the preemption of {victims} workload(s)" if victims else ""
    return f"couldn't assign flavors to pod set main: {shortage}{pending}"


def test_free_quota_goes_by_priority_then_age(kueue):
    kueue.queue(2, preempts=False)
    kueue.hold("holder", 2)
    assert kueue.wait("z-old", priority=1) == short_by(1)
    kueue.next_second()
    kueue.ask("a-young", priority=1)
    kueue.wait("high", priority=2)
    assert not kueue.evicted()
    kueue.remove("holder")
    kueue.eventually(lambda: kueue.pods("high") and kueue.pods("z-old"))
    assert not kueue.pods("a-young")
    kueue.eventually(lambda: kueue.reserving() == 2)


def test_a_head_that_does_not_fit_blocks_only_a_strict_queue(kueue):
    kueue.queue(3, strict=True)
    kueue.hold("holder", 2, priority=5)
    assert kueue.wait("head", 3, priority=5) == short_by(2)
    kueue.ask("small")
    kueue.keeps(lambda: not kueue.message("small"))
    kueue.remove("head")
    kueue.eventually(lambda: kueue.pods("small"))


def test_a_smaller_workload_passes_and_a_like_one_is_not_evaluated(kueue):
    kueue.queue(3)
    kueue.hold("holder", 2, priority=5)
    kueue.wait("head", 2, priority=5)
    kueue.next_second()
    kueue.ask("like", 2, priority=5)
    kueue.hold("small")
    assert not kueue.message("like")
    assert kueue.wait("huge", 4).endswith("current podset request (4) > maximum capacity (3)")


def test_victims_are_the_lowest_then_the_newest_and_no_more_than_needed(kueue):
    kueue.queue(7)
    kueue.hold("old", 2, priority=2)
    kueue.next_second()
    for name, pods, priority in (("new", 2, 2), ("lowest", 1, 1), ("equal", 2, 5)):
        kueue.hold(name, pods, priority)
    assert kueue.wait("too-large", 6, priority=5) == short_by(6)
    assert kueue.wait("preemptor", 2, priority=5) == short_by(2, victims=1)
    assert kueue.evicted() == {"new"}
    victim = kueue.workload("new")
    reasons = [condition(victim, name)["reason"] for name in ("Evicted", "Preempted")]
    assert (reasons, kueue.pods("new")) == (["Preempted", "InClusterQueue"], 2)


def test_a_preemptor_stays_at_the_head_and_its_successor_takes_its_victims(kueue):
    kueue.queue(3)
    kueue.hold("lowest", 1, priority=1)
    kueue.hold("victim", 2, priority=2)
    kueue.wait("first", 2, priority=5)
    kueue.ask("higher", 1, priority=9)
    kueue.keeps(lambda: not kueue.message("higher") and kueue.evicted() == {"victim"})
    kueue.remove("first")
    kueue.eventually(lambda: kueue.message("higher") == short_by(1, victims=1))
    assert kueue.evicted() == {"victim"}


def test_partial_admission_preempts_for_as_many_pods_as_it_can(kueue):
    kueue.queue(6)
    for name, pods, priority in (("high", 2, 9), ("low", 2, 1), ("lower", 1, 0)):
        kueue.hold(name, pods, priority)
    assert kueue.wait("block", 8, priority=5, at_least=1) == short_by(3, victims=2)
    kueue.remove("lower")
    kueue.eventually(lambda: kueue.message("block") == short_by(2, victims=1))
    kueue.remove("low")
    kueue.eventually(lambda: kueue.pods("block") == 4)
    assert kueue.wait("late", 3, at_least=1) == short_by(3)


def test_reclaimed_pods_count_from_the_spec_and_never_come_back(kueue):
    kueue.queue(3)
    kueue.hold("block", 5, at_least=1)
    kueue.reclaim("block", 2)
    assert kueue.wait("next", 2) == short_by(2)
    kueue.reclaim("block", 4)
    kueue.eventually(lambda: kueue.pods("next"))
    assert refusal(kueue.reclaim, "block", 3)[0] == 403
    resized = [kueue.workload("next")["spec"]["podSets"][0] | {"count": 3}]
    assert refusal(kueue.patch, kueue.workload("next"), {"spec": {"podSets": resized}})[0] == 403


def test_a_class_gives_its_new_value_to_the_workloads_that_name_it(kueue):
    kueue.queue(2)
    named = {"group": WORKLOAD.group, "kind": "WorkloadPriorityClass", "name": kueue.priority_class(9)}
    kueue.hold("named", priority=9, priorityClassRef=named)
    kueue.hold("nameless", priority=9)
    kueue.wait("waiting", priority=5)
    kueue.priority_class(1)
    kueue.eventually(lambda: kueue.evicted() == {"named"})
    assert refusal(kueue.patch, kueue.workload("nameless"), {"spec": {"priorityClassRef": named}})[0] == 422


def test_a_holder_without_a_class_that_is_lowered_is_preempted_only_after_a_deletion(kueue):
    kueue.queue(1)
    kueue.hold("holder", priority=9)
    kueue.wait("waiting", priority=5)
    kueue.keeps(lambda: not kueue.evicted())  # The retry that follows the creation of the queue is over.
    kueue.patch(kueue.workload("holder"), {"spec": {"priority": 1}})
    kueue.keeps(lambda: not kueue.evicted())
    kueue.ask("nudge", pods=0)
    kueue.remove("nudge")
    kueue.eventually(lambda: kueue.evicted() == {"holder"})


def test_pods_that_are_not_ready_are_evicted_with_a_growing_backoff(impatient_kueue):
    kueue = impatient_kueue
    kueue.queue(1)
    kueue.hold("slow")
    for count in (1, 2):
        kueue.eventually(kueue.evicted)
        workload = kueue.workload("slow")
        status, evicted = workload["status"], condition(workload, "Evicted")
        counted = {"reason": "PodsReadyTimeout", "underlyingCause": "WaitForStart", "count": count}
        assert (status["schedulingStats"]["evictions"], status["requeueState"]["count"]) == ([counted], count)
        backoff = seconds_of(status["requeueState"]["requeueAt"]) - seconds_of(evicted["lastTransitionTime"])
        assert abs(backoff - 2**count) <= 1  # Both times are cut to whole seconds.
        # The job's controller gives the quota back.
        given_back = [
            evicted | {"type": name, "status": "False"} for name in ("QuotaReserved", "Admitted", "Requeued")
        ]
        kueue.patch(
            workload, {"status": {"admission": None, "conditions": [evicted, *given_back]}}, "/status"
        )
        kueue.eventually(lambda: kueue.pods("slow"))
        workload = kueue.workload("slow")
        assert workload["status"]["requeueState"] == {"count": count}
        assert condition(workload, "Requeued")["reason"] == "BackoffFinished"
