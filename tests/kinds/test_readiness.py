"""When a queued application tells Kueue that it is ready. Kueue evicts one that never does."""

import pytest

from e2e.sandbox.manifests import dynamic_allocation
from spark_kueue.controller.decision.plan import Create, Patch
from spark_kueue.models import keys
from tests.kinds.scene import ADMITTED_POD, PENDING, READY, Scene, flat

FOUR = {"spark.executor.instances": 4}
RATIO = "spark.scheduler.minRegisteredResourcesRatio"
APACHES_MINIMUM = "spark.operator/kueue-pods-ready-executor"


def with_executors(scene, ready, pending=0):
    scene.pods = {name: pod for name, pod in scene.pods.items() if pod.driver}
    for number, status in enumerate([READY] * ready + [PENDING] * pending):
        scene.put(f"exec-{number}", "executor", scene.driver_name, status, ADMITTED_POD)
    return scene


def started(scene, ready, pending=0):
    scene.driver(PENDING, metadata=ADMITTED_POD)
    with_executors(scene, ready, pending).put(scene.driver_name, "driver", "app", READY, ADMITTED_POD)
    return scene


def reported(plan):
    """Returns the PodsReady condition's value that the plan writes, or None."""
    statuses = [step.body["status"] for step in flat(plan.steps) if isinstance(step, Patch) and step.status]
    conditions = [each for status in statuses for each in status.get("conditions", ())]
    return next((each["status"] == "True" for each in conditions if each["type"] == "PodsReady"), None)


def test_a_whole_job_is_ready_at_once():
    assert reported(started(Scene(FOUR).admit(), 4).step())


@pytest.mark.parametrize(
    ("conf", "thresholds", "ready", "pending", "expected"),
    [
        (FOUR, {}, 3, 1, True),
        (FOUR, {}, 2, 2, True),
        (FOUR, {}, 1, 3, None),
        (FOUR, {}, 1, 0, True),
        (FOUR, {}, 0, 0, True),
        (FOUR, {}, 0, 1, None),
        (FOUR, {"minExecutors": 4}, 3, 1, None),
        (FOUR, {"minExecutors": 4}, 3, 0, True),
        (FOUR | {RATIO: "1.0"}, {}, 3, 1, None),
        (FOUR | {RATIO: "0.25"}, {}, 1, 3, True),
        (FOUR | {RATIO: "most"}, {}, 2, 2, True),
        (dynamic_allocation(1, 4), {"minExecutors": 2}, 1, 0, True),
    ],
)
def test_a_job_that_is_short_of_executors_is_judged_within_a_minute(
    conf, thresholds, ready, pending, expected
):
    scene = started(Scene(conf, instanceConfig=thresholds).admit(), ready, pending)
    first = scene.step()
    assert reported(first) is None
    wait = (first.wake_at - scene.now).total_seconds()
    assert wait <= 60
    assert reported(scene.step(wait)) is expected


@pytest.mark.parametrize(("ready", "expected"), [(3, None), (2, None), (1, False)])
def test_only_the_loss_of_more_than_half_is_reported(ready, expected):
    scene = started(Scene(FOUR).admit(), 4).mark("PodsReady")
    scene.step()
    assert reported(with_executors(scene, ready, 4 - ready).step(5)) is expected


@pytest.mark.parametrize(("ready", "expected"), [(3, True), (2, None)])
def test_the_minimum_that_apaches_operator_left_on_a_workload_is_the_threshold(ready, expected):
    scene = Scene(FOUR).admit()
    scene.workloads[0]["metadata"]["annotations"][APACHES_MINIMUM] = "3"
    assert reported(started(scene, ready, 4 - ready).step()) is expected
    assert reported(scene.step(60)) is expected


def test_a_job_that_reserves_its_maximum_leaves_its_minimum_for_apaches_operator():
    scene = Scene(dynamic_allocation(2, 6))
    scene.raw["metadata"] |= {
        "labels": {keys.QUEUE_NAME: "main"},
        "annotations": {keys.RESERVE_MAX_EXECUTORS: "true"},
    }
    (create,) = (step for step in scene.step().steps if isinstance(step, Create))
    assert create.body["metadata"]["annotations"][APACHES_MINIMUM] == "2"
