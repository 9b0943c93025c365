"""What a running application reports to its Workload, on its own cluster and on a MultiKueue manager."""

from dataclasses import replace
from datetime import timedelta
from fractions import Fraction

import pytest

from spark_kueue.controller.decision.plan import Plan
from spark_kueue.controller.decision.pods import Driver
from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.controller.kinds.application.view import view
from spark_kueue.controller.lifecycle.delegated import follow_worker
from spark_kueue.controller.lifecycle.readiness import Leniency
from spark_kueue.controller.lifecycle.running import keep_up
from tests.kueue.samples import ADMITTED, NOW, job, pod, stamp, workload

READY = ADMITTED | {"PodsReady": (True, "Started")}
DRIVER = replace(pod("driver", "base"), role="driver", owner_uid="pi", driver=Driver("", set(), None, {}))
PATIENCE = timedelta(minutes=5)


def running(base, pods=(), **status):
    conditions = [{"type": "Admitted", "status": "True", "lastTransitionTime": stamp()}]
    state = {"currentStateSummary": "RunningHealthy", "lastTransitionTime": stamp()}
    usual = {"queue": "main", "currentState": state, "conditions": conditions}
    sample = job()
    resource = Resource.parse(sample.resource.ref, sample.resource.raw | {"status": usual | status})
    snapshot = replace(sample.snapshot, resource=resource, pods=pods, workloads=[base])
    return view(snapshot, resource, NOW)


@pytest.mark.parametrize(
    ("executors", "ready"),
    [
        ([], True),
        ([pod("e1", "base")], True),
        ([pod("e1", "base", ready=False), pod("e2", "base", ready=False)], False),
        ([pod("e1", "base", deadline=30), pod("e2", "base", deadline=30), pod("e3")], False),
    ],
    ids=["all left", "leaving", "unready", "replacement waits"],
)
def test_an_ending_is_told_from_a_loss(executors, ready):
    app = running(workload(READY), [DRIVER, *executors])
    assert keep_up(app, 0, PATIENCE, Leniency(NOW, Fraction(1, 2))).ready == ready


def test_no_patience_gives_up_only_on_terminating_pods():
    app = running(workload(READY), [DRIVER, pod("e1", "base"), pod("e2", "base")])
    assert keep_up(app, 0, timedelta(0)).ready_count == 2


def test_the_manager_waits_for_the_worker_to_stop_but_not_for_ever():
    app = running(workload(ADMITTED | {"Evicted": (True, "Preempted")}))
    give_up_at = NOW - timedelta(minutes=1) + PATIENCE
    assert follow_worker(app) == Plan(wake_at=give_up_at)
    assert follow_worker(replace(app, now=give_up_at)).steps[-1].body["status"]["phase"] == "Suspended"


@pytest.mark.parametrize("cause", [{"active": False}, {"message": '"check" (Admitting remote lost)'}])
def test_the_manager_does_not_wait_for_a_copy_that_is_gone(cause):
    plan = follow_worker(running(workload(ADMITTED | {"Evicted": True}, **cause)))
    assert plan.steps[-1].body["status"]["phase"] == "Suspended"


@pytest.mark.parametrize(("phase", "loss"), [("Running", True), ("ScheduledToRestart", False)])
def test_a_restart_on_the_worker_is_no_loss(phase, loss):
    plan = follow_worker(running(workload(READY, status={"clusterName": "worker"}), phase=phase))
    assert bool(plan.steps) == loss
