"""Tests pods that Kubernetes stops, and which of those cases lead to a restart."""

import pytest

from spark_kueue.controller.decision.plan import Delete, Replace
from tests.kinds.scene import DELETING, FAILED, READY, SUCCEEDED, Scene, container, exited, flat

EARLIER, MARKED, LATER = (f"2030-01-01T00:00:0{second}Z" for second in (1, 2, 3))


def marked(status, reason):
    target = {"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": MARKED}
    return status | {"conditions": [*status.get("conditions", ()), target]}


def finished(phase, at, code=0):
    return {"phase": phase, "containerStatuses": [container(terminated={"exitCode": code, "finishedAt": at})]}


def restarting(policy, **limits):
    return Scene(restartConfig={"restartPolicy": policy, **limits}).run()


@pytest.mark.parametrize(
    ("status", "metadata", "reason"),
    [
        (marked(READY, "EvictionByEvictionAPI"), DELETING, "Drained"),
        (marked(finished("Succeeded", LATER), "EvictionByEvictionAPI"), DELETING, "Drained"),
        (marked(READY, "PreemptionByScheduler"), DELETING, "PreemptedByScheduler"),
        (marked(READY, "DeletionByTaintManager"), DELETING, "NodeTainted"),
        (marked({"phase": "Failed"}, "DeletionByPodGC"), None, "NodeLost"),
        (marked(SUCCEEDED | {"reason": "Terminated"}, "TerminationByKubelet"), None, "NodeShutdown"),
        ({"phase": "Failed", "reason": "NodeShutdown"}, None, "NodeShutdown"),
        (marked(SUCCEEDED | {"reason": "Evicted"}, "TerminationByKubelet"), None, "NodePressure"),
        (marked(READY, "SomethingNew"), DELETING, "Disrupted"),
    ],
)
def test_a_disruption_is_named_and_counts_as_an_infrastructure_failure(status, metadata, reason):
    scene = restarting("OnInfrastructureFailure")
    scene.driver(status, metadata=metadata)
    assert (scene.history[-1], scene.status["reason"]) == ("DriverEvicted", reason)
    scene.remove_pods()
    assert (scene.history[-1], scene.attempt["id"]) == ("ScheduledToRestart", 1)


@pytest.mark.parametrize(
    ("status", "metadata", "phase"),
    [
        (marked(READY, "EvictionByEvictionAPI"), None, "Running"),
        (marked(finished("Succeeded", LATER), "EvictionByEvictionAPI"), None, "Succeeded"),
        (marked(finished("Failed", EARLIER, 1), "EvictionByEvictionAPI"), DELETING, "Failed"),
        ({"phase": "Failed", "reason": "Evicted"}, None, "Failed"),
    ],
    ids=["not deleted", "never deleted", "failed before the drain", "over its own disk limit"],
)
def test_what_is_not_the_infrastructures_failure(status, metadata, phase):
    scene = restarting("OnInfrastructureFailure")
    scene.driver(status, metadata=metadata)
    assert scene.status["phase"] == phase


def test_an_exit_is_no_success_until_the_kubelet_has_said_whether_it_stopped_the_pod():
    scene = Scene().run()
    assert not scene.driver(finished("Running", EARLIER)).steps
    scene.driver(marked(finished("Succeeded", EARLIER) | {"reason": "Terminated"}, "TerminationByKubelet"))
    assert (scene.status["phase"], scene.status["reason"]) == ("Failed", "NodeShutdown")


def test_an_exit_counts_if_the_final_phase_never_comes():
    scene = Scene().run()
    scene.now = scene.driver(finished("Running", EARLIER)).wake_at
    scene.step()
    assert scene.status["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("policy", "phase"),
    [("OnFailure", "Failed"), ("OnInfrastructureFailure", "Failed"), ("Always", "ScheduledToRestart")],
)
def test_a_job_that_may_have_succeeded_is_run_again_only_by_always(policy, phase):
    scene = restarting(policy)
    scene.remove_pods()
    scene.step(60)
    assert (scene.status["phase"], scene.status["reason"]) == (phase, "OutcomeUnknown")


@pytest.mark.parametrize("limits", [{}, {"maxRestartOnFailure": -1}])
def test_a_negative_limit_is_no_limit(limits):
    scene = Scene(restartConfig={"restartPolicy": "OnFailure", "maxRestartAttempts": -1, **limits})
    for _ in range(10):
        scene.end_attempt(FAILED)
        scene.step(30)
    assert (scene.history[-1], scene.attempt["restartCounter"]) == ("ScheduledToRestart", 10)


def test_an_executor_that_only_its_sidecar_keeps_alive_is_removed_once_the_cause_is_stored():
    scene, sidecar = Scene().run(), container("sidecar", ready=True, running={})
    status = {"phase": "Running", "containerStatuses": [exited(137, reason="OOMKilled"), sidecar]}
    scene.put("exec-1", "executor", scene.driver_name, status)
    record, delete = flat(scene.step().steps)
    assert (type(record), delete) == (Replace, Delete(scene.pods["exec-1"].ref))
    scene.executors(1)
    scene.step(10)
    assert scene.status["lastExecutorFailure"] == {
        "pod": "exec-1",
        "reason": "OOMKilled",
        "message": "container spark exited 137",
    }


@pytest.mark.parametrize(
    "containers",
    [[exited(1)], [container(ready=True, running={}), exited(1, "sidecar")]],
    ids=["its phase is about to follow", "only the sidecar died"],
)
def test_other_troubled_executors_stay(containers):
    scene = Scene().run()
    scene.put("exec-1", "executor", scene.driver_name, {"phase": "Running", "containerStatuses": containers})
    assert not [step for step in flat(scene.step(10).steps) if isinstance(step, Delete)]
