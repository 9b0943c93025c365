"""Writes that the API server keeps refusing."""

import pytest

from spark_kueue.controller.decision.plan import Create, Delete, Patch, Rejection, Replace
from spark_kueue.controller.decision.snapshot import Remembered
from spark_kueue.models import keys
from spark_kueue.models.kinds import WORKLOAD
from tests.kinds.scene import ADMITTED_POD, PENDING, READY, SUCCEEDED, Scene, flat

FULL = "exceeded quota: compute, requested: pods=1"
BRIEF = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 10_000}}


def refuse(scene, code, message, seconds=0):
    """Refuses the last object that it asks for, and returns what follows."""
    *_, create = (step for step in flat(scene.step(seconds).steps) if isinstance(step, Create))
    return scene.step(rejection=Rejection(create, code, message))


@pytest.mark.parametrize(
    ("code", "message", "phase"),
    [
        (405, "create not allowed while custom resource definition is terminating", "Submitted"),
        (403, "create is not allowed while the custom resource definition is terminating", "Submitted"),
        (404, "the server could not find the requested resource", "Submitted"),
        (400, 'admission webhook "freeze.example.com" denied the request: not today', "Submitted"),
        (422, 'Workload.kueue.x-k8s.io "pi" is invalid: spec.podSets[0].count: too large', "Failed"),
        (403, 'admission webhook "vworkload.kb.io" denied the request: spec.podSets[0]: bad', "Failed"),
    ],
)
def test_a_refused_workload_fails_the_job_only_for_its_content(code, message, phase):
    scene = Scene()
    scene.raw["metadata"]["labels"] = {keys.QUEUE_NAME: "main"}
    refuse(scene, code, message)
    assert scene.status["phase"] == phase
    assert message in scene.status["message"]


@pytest.mark.parametrize("queued", [True, False])
def test_a_full_resource_quota_ends_the_attempt_at_its_start_timeout(queued):
    scene = Scene(**BRIEF).admit() if queued else Scene(**BRIEF)
    assert (refuse(scene, 403, FULL, seconds=3600).wake_at - scene.now).total_seconds() == 10
    refuse(scene, 403, FULL, seconds=9)
    assert scene.status["phase"] == "Submitted"
    refuse(scene, 403, FULL, seconds=1)
    assert (scene.status["phase"], scene.status["reason"]) == ("Failed", "CreateRefused")


def test_so_does_one_that_refuses_the_conf():
    scene = Scene(**BRIEF)
    scene.driver(PENDING)
    for seconds in (5, 10):
        scene.memory = Remembered()
        create = Create({"kind": "ConfigMap", "metadata": {"name": "conf"}})
        scene.step(seconds, Rejection(create, 403, FULL))
    assert scene.history[-1] == "SchedulingFailure"


def test_a_webhook_that_stays_down_costs_a_job_its_quota_and_not_its_life():
    scene = Scene(**BRIEF).admit()
    refuse(scene, 503, "failed calling webhook", seconds=5)
    plan = refuse(scene, 503, "failed calling webhook", seconds=10)
    assert [step.ref.kind for step in plan.steps if isinstance(step, Delete)] == [WORKLOAD]
    assert scene.status["phase"] == "Submitted"


def test_the_words_of_a_refusal_are_in_no_event_but_apaches_own():
    scene = Scene(restartConfig={"restartPolicy": "Always"})
    events = [*refuse(scene, 403, f"{FULL} DETAIL").events, *refuse(scene, 422, "DETAIL").events]
    events += scene.step().events
    assert {event.reason: "DETAIL" in event.message for event in events} == {
        "DriverRequestFailed": False,
        "SchedulingFailure": True,
        "ScheduledToRestart": False,
    }


@pytest.mark.parametrize(("driver", "deactivated"), [(READY, False), (SUCCEEDED, True)])
def test_a_job_whose_status_no_longer_fits_gives_its_quota_back_when_it_ends(driver, deactivated):
    scene = Scene().admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.put(scene.driver_name, "driver", "app", driver, ADMITTED_POD)
    too_large = Rejection(Replace(scene.pods[scene.driver_name].ref, {}, status=True), 413, "too large")
    plan = scene.step(rejection=too_large)
    assert [(type(step), step.body) for step in plan.steps] == [
        (Patch, {"spec": {"active": False}})
    ] * deactivated
    assert "status cannot be stored" in plan.events[0].message


def test_a_config_map_that_another_run_took_with_it_is_created_again_for_a_pod_that_waits():
    scene = Scene()
    scene.raw["spec"]["configMapSpecs"] = [{"name": "shared", "data": {"a": "b"}}]
    scene.run().put("exec-1", "executor", scene.driver_name, PENDING)
    scene.step(10)
    scene.now = scene.step().wake_at
    assert [step.body["metadata"]["name"] for step in scene.step().steps] == ["shared"]
    assert not scene.step(600).steps
