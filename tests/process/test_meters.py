"""What the meters count from the changes in the caches, and what a status write makes of it."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.loop.meters import Meters
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION, APPLICATION_TYPE
from spark_kueue.models.settings import Settings
from spark_kueue.models.usage import GROWING, Usage
from tests.kinds.scene import ADMITTED_POD, DELETING, PENDING, READY, START, Scene, exited

RUNNING = {"phase": "Running", "currentState": {"currentStateSummary": "RunningHealthy"}}


def stamp(seconds):
    return f"{START + timedelta(seconds=seconds):%FT%TZ}"


class Bench:
    """One leader's caches and meters. Times are in seconds since the job's creation."""

    def __init__(self, seconds=0):
        self.seconds, self.counted, self._version = seconds, Counter(), 0
        caches = Caches([APPLICATION_TYPE], Settings())
        self.caches, self.meters = caches.kinds[APPLICATION], Meters(caches, self.now)
        self.meters.on_use = lambda _, use: self.counted.update(dict(zip(GROWING, use, strict=True)))

    def now(self):
        return START + timedelta(seconds=self.seconds)

    def _observe(self, store, name, metadata, body, gone):
        self._version += 1
        identity = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": str(self._version)}
        common = {"creationTimestamp": stamp(0), "labels": {keys.APP_NAME: "pi"}}
        raw = {"metadata": identity | common | metadata, **body}
        store.observe(store.open("", ""), "DELETED" if gone else "MODIFIED", raw)

    def job(self, status=RUNNING, uid="pi", gone=False, spec=None, **more):
        state = status["currentState"] | {"lastTransitionTime": stamp(0)}
        body = {"spec": spec or {}, "status": status | {"currentState": state} | more}
        self._observe(self.caches.resources, "pi", {"uid": uid}, body, gone)

    def pod(self, name, owner="driver", placed=0, finished=None, gone=False, requests=None, **metadata):
        role = "driver" if name.startswith("driver") else "executor"
        metadata["labels"] = {keys.APP_NAME: "pi", keys.ROLE: role}
        metadata["ownerReferences"] = [{"kind": "Pod", "name": owner, "uid": owner}]
        spec = {"containers": [{"name": "spark", "resources": {"requests": requests or {"cpu": "1"}}}]}
        status = {"phase": "Pending"}
        if placed is not None:
            spec["nodeName"], status["startTime"] = "node", stamp(placed)
        if finished is not None:
            state = {"terminated": {"exitCode": 0, "finishedAt": stamp(finished)}}
            status |= {"phase": "Succeeded", "containerStatuses": [{"name": "spark", "state": state}]}
        self._observe(self.caches.pods, name, metadata, {"spec": spec, "status": status}, gone)

    def quota(self, pods, reclaimed=0):
        reserved = {"type": "QuotaReserved", "status": "True", "lastTransitionTime": stamp(0)}
        assignment = {"name": "executor", "count": pods, "resourceUsage": {"cpu": pods}}
        status = {
            "conditions": [reserved],
            "admission": {"clusterQueue": "all", "podSetAssignments": [assignment]},
            "reclaimablePods": [{"name": "executor", "count": reclaimed}],
        }
        owned = {"ownerReferences": [{"kind": "SparkApplication", "name": "pi", "uid": "pi"}]}
        body = {"spec": {"podSets": [{"name": "executor", "count": pods}]}, "status": status}
        self._observe(self.caches.workloads, "base", owned, body, False)

    def read(self, seconds=None):
        self.seconds = self.seconds if seconds is None else seconds
        meter = self.meters.read(self.caches, self.caches.resources.get("ns", "pi"), "pi", self.now())
        return {name: each for name, each in zip(GROWING, meter.totals, strict=True) if each}


@pytest.fixture
def bench():
    """A job whose driver runs from the time 0."""
    bench = Bench()
    bench.job()
    bench.read()
    bench.pod("driver", "pi")
    return bench


def successor(seconds, stored_at=100, cpus=3, status=RUNNING):
    """A new leader, which finds 1,000 CPU-seconds stored."""
    bench = Bench(seconds)
    bench.job(status, usage={"cpuSeconds": 1000, "time": stamp(stored_at), "perSecond": {"cpuSeconds": cpus}})
    return bench


def test_a_pod_counts_from_its_node_to_its_end_even_between_two_decisions(bench):
    requests = {"cpu": "1500m", "memory": "2Gi", "amd.com/gpu": "1", "example.com/other": "7"}
    for bench.seconds, fields in (
        (1, {"placed": None}),
        (5, {}),
        (15, {"finished": 15}),
        (50, {"gone": True}),
    ):
        bench.pod("executor", requests=requests, **fields)
    assert bench.read(100) == {"cpuSeconds": 115, "memoryGibSeconds": 20, "gpuSeconds": 10}


def test_quota_is_idle_while_no_pod_is_on_it(bench):
    bench.quota(4)
    bench.seconds = 10
    bench.pod("executor")
    bench.seconds = 20
    bench.quota(4, reclaimed=2)
    assert bench.read(100) == {"cpuSeconds": 190, "idleCpuSeconds": 50}


def test_a_pod_on_a_lost_node_counts_until_its_grace_period_is_over(bench):
    bench.pod("executor", **DELETING)
    assert bench.read(1000) == {"cpuSeconds": 1031}


def test_a_clock_that_is_set_back_takes_nothing_away(bench):
    assert bench.read(100) == bench.read(40) == {"cpuSeconds": 100}
    assert bench.read(50) == {"cpuSeconds": 110}


def test_an_absurd_request_does_not_stop_the_meter(bench):
    bench.pod("executor", requests={"cpu": "1e999"})
    assert bench.read(1)["cpuSeconds"] > 10**9


def test_a_deleted_job_counts_until_its_pods_are_gone_but_not_for_its_namesake(bench):
    bench.seconds = 10
    bench.job(uid="again")
    bench.read()
    bench.pod("driver-again", "again")
    bench.pod("stranger", "nobody")
    bench.seconds = 30
    bench.pod("driver", "pi", gone=True)
    assert bench.read(100) == {"cpuSeconds": 90}
    bench.meters.report_all()
    bench.meters.report_all()
    assert bench.counted["cpuSeconds"] == 120


def test_a_new_leader_counts_the_gap_by_the_pods_timestamps_and_reports_none_of_it():
    bench = successor(200, cpus=2)
    bench.pod("ended", finished=150)
    bench.pod("ended-before", finished=50)
    bench.pod("late", placed=180)
    bench.pod("driver", "pi")
    assert bench.read() == {"cpuSeconds": 1000 + 100 + 50.5 + 19.5}
    bench.seconds = 210
    bench.meters.report_all()
    assert bench.counted["cpuSeconds"] == 20


def test_pods_that_vanished_count_until_they_were_replaced_or_the_driver_ended():
    bench = successor(10_000)
    bench.pod("driver", "pi", finished=300)
    bench.pod("replacement", placed=110, finished=300)
    assert bench.read() == {"cpuSeconds": 1000 + 3 * 200.5}


def test_pods_that_vanished_under_a_running_driver_count_until_shortly_before_the_new_leader():
    bench = successor(10_100)
    bench.pod("driver", "pi")
    assert bench.read() == {"cpuSeconds": 1000 + 3 * 10_000 - 2 * 2.5}


def test_pods_that_were_being_stopped_do_not_count_for_a_whole_outage():
    suspended = {"phase": "Suspended", "currentState": {"currentStateSummary": "Suspended"}}
    assert successor(10_000, status=suspended).read() == {"cpuSeconds": 1000 + 3 * 15}


def test_a_leader_whose_clock_is_behind_goes_on_from_the_stored_totals():
    bench = successor(40, cpus=1)
    bench.pod("driver", "pi")
    assert bench.read() == {"cpuSeconds": 1000}
    assert bench.read(50) == {"cpuSeconds": 1010}


def test_a_job_of_an_earlier_release_starts_with_the_pods_that_it_has():
    bench = Bench(100)
    bench.job()
    bench.quota(5)
    bench.pod("driver", "pi", placed=10)
    assert bench.read() == {"cpuSeconds": 89.5}


def test_the_quota_of_a_multikueue_manager_is_not_idle():
    bench = Bench()
    bench.job(spec={"managedBy": keys.MULTIKUEUE})
    bench.read()
    bench.quota(5)
    assert bench.read(100) == {}


def test_the_stored_rates_leave_out_pods_that_terminate_or_have_no_node():
    scene = Scene().run()
    scene.raw["status"]["usage"] = {"cpuSeconds": 5, "time": stamp(0), "perSecond": {"cpuSeconds": 1}}
    sized = {"containers": [{"name": "spark", "resources": {"requests": {"cpu": "2"}}}]}
    scene.put("working", "executor", scene.driver_name, READY, spec=sized)
    scene.put("leaving", "executor", scene.driver_name, READY, DELETING, sized)
    exiting = {"phase": "Running", "containerStatuses": [exited(0, reason="Completed")]}
    scene.put("exiting", "executor", scene.driver_name, exiting, spec=sized)
    scene.put("waiting", "executor", scene.driver_name, {}, spec=sized)
    scene.pods["waiting"] = replace(scene.pods["waiting"], placed=None)
    scene.step(10)
    usage = Usage.parse(scene.status["usage"], "usage")
    assert usage.per_second == {"cpuSeconds": 2}
    assert [usage.at(START + timedelta(seconds=each)).cpu_seconds for each in (0, 10, 20)] == [15, 15, 35]
    assert not scene.step(1000).steps


def test_a_preemption_is_counted_once():
    scene = Scene().admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.raw["status"]["usage"] = {"cpuSeconds": 5, "time": stamp(0), "perSecond": {"cpuSeconds": 1}}
    scene.mark("Evicted").workloads[0]["status"]["conditions"][-1]["reason"] = "Preempted"
    scene.step(10)
    scene.edit(driverArgs=["again"])
    assert scene.status["observedGeneration"] == 2
    assert scene.status["usage"] == {"cpuSeconds": 15, "preemptions": 1, "time": "2030-01-01T00:00:10.000Z"}
