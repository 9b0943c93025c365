from dataclasses import replace

import pytest

from spark_kueue.controller.decision.plan import ConfirmNoOthers, Replace
from tests.kinds.scene import DELETING, FAILED, PENDING, READY, SUCCEEDED, UP, Scene, container, exited

RUNNING = container(ready=True, running={})


def with_containers(phase, *containers, **more):
    return {"phase": phase, "containerStatuses": list(containers), **more}


@pytest.mark.parametrize(
    ("pod", "state", "reason"),
    [
        (SUCCEEDED, "Succeeded", None),
        (FAILED, "Failed", "Error"),
        (with_containers("Failed", exited(137, reason="OOMKilled")), "Failed", "OOMKilled"),
        ({"phase": "Failed", "reason": "Evicted"}, "DriverEvicted", "Evicted"),
        ({"phase": "Failed", "reason": "OutOfcpu"}, "Failed", "OutOfcpu"),
        ({"phase": "Failed"}, "Failed", "PodFailed"),
        (with_containers("Failed", exited(0), reason="Terminated"), "DriverEvicted", "NodeShutdown"),
        (with_containers("Succeeded", exited(0), reason="DeadlineExceeded"), "Failed", "DeadlineExceeded"),
        (with_containers("Running", exited(0), container("sidecar", running={})), "Succeeded", None),
        (with_containers("Failed", exited(0), exited(1, "sidecar")), "Succeeded", None),
        (with_containers("Running", RUNNING, exited(0, "sidecar")), "RunningHealthy", None),
        (with_containers("Running", RUNNING, exited(1, "sidecar")), "RunningHealthy", "Error"),
        (with_containers("Running", container(restarts=1, running={})), "Failed", "DriverRestarted"),
        ({"phase": "Pending", "initContainerStatuses": [exited(2, "init")]}, "Failed", "Error"),
    ],
)
def test_sparks_own_container_decides(pod, state, reason):
    scene = Scene().run()
    scene.step(10)
    scene.driver(pod)
    assert (scene.history[-1], scene.status.get("reason")) == (state, reason)


@pytest.mark.parametrize(("pod", "last"), [(SUCCEEDED, "Succeeded"), (FAILED, "Failed")])
def test_a_job_first_seen_finished_has_the_whole_history_and_one_outcome(pod, last):
    scene = Scene()
    scene.end_attempt(pod)
    assert scene.history == [*UP, last, "ResourceReleased"]
    assert scene.status["phase"] == last


def test_a_driver_that_never_ran_gets_no_running_states():
    scene = Scene()
    scene.end_attempt({"phase": "Failed", "reason": "Evicted"})
    assert scene.history == ["Submitted", "DriverRequested", "DriverEvicted", "ResourceReleased"]


@pytest.mark.parametrize(("pod", "reason"), [(READY, "DriverDeleted"), (SUCCEEDED, "OutcomeUnknown")])
def test_a_driver_that_is_being_deleted_has_not_succeeded(pod, reason):
    scene = Scene().run()
    scene.driver(pod, metadata=DELETING)
    assert (scene.status["phase"], scene.status["reason"]) == ("Failed", reason)


def test_an_end_seen_before_the_deletion_counts_though_the_pod_is_gone():
    scene = Scene().run()
    scene.put(scene.driver_name, "driver", "app", SUCCEEDED)
    scene.memory = replace(scene.memory, driver_ending=scene.pods[scene.driver_name])
    scene.remove_pods()
    assert scene.history[-1] == "Succeeded"


def test_a_driver_that_vanished_unseen_fails_only_after_the_grace_and_a_live_check():
    scene = Scene().run()
    assert (scene.remove_pods().wake_at - scene.now).total_seconds() == 60
    assert [type(step) for step in scene.step(60).steps] == [ConfirmNoOthers, Replace]
    assert (scene.status["phase"], scene.status["reason"]) == ("Failed", "OutcomeUnknown")


def test_the_pods_status_is_kept_except_for_a_plain_success():
    succeeded, failed = Scene().run(), Scene().run()
    succeeded.driver(SUCCEEDED)
    failed.driver(FAILED | {"conditions": [{"type": "Ready", "lastProbeTime": None}]})
    assert "lastObservedDriverStatus" not in succeeded.status["currentState"]
    assert failed.status["currentState"]["lastObservedDriverStatus"] == FAILED | {
        "conditions": [{"type": "Ready"}]
    }


def test_a_pod_with_our_labels_and_another_owner_is_not_the_driver():
    scene = Scene()
    scene.driver(PENDING)
    scene.put("impostor", "driver", "someone-else", SUCCEEDED)
    scene.put("impostor-exec", "executor", "impostor", READY)
    scene.step(10)
    assert scene.history[-1] == "DriverRequested"
    assert "executors" not in scene.status


def test_of_many_containers_the_status_keeps_sparks_and_those_that_failed():
    scene, well = Scene().run(), [exited(0, f"well-{number}") for number in range(2000)]
    scene.driver({"phase": "Failed", "containerStatuses": [*well, exited(7, "unwell"), exited(1)]})
    kept = scene.status["currentState"]["lastObservedDriverStatus"]["containerStatuses"]
    assert [each["name"] for each in kept] == ["spark", "unwell", "well-0", "well-1", "well-2"]
