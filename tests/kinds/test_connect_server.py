"""The operator's rules for a Spark Connect server."""

from datetime import timedelta

import pytest

from spark_kueue.controller.decision.plan import Delete
from spark_kueue.models import keys
from tests.kinds.scene import ADMITTED_POD, PENDING, READY, START, Scene


def wanted_for(seconds, scene):
    annotations = {keys.WANTED_SECONDS: seconds}
    scene.raw["metadata"] |= {"creationTimestamp": f"{START:%FT%TZ}", "annotations": annotations}
    return scene


def deletes_it(plan):
    return any(isinstance(step, Delete) and step.ref.uid == "app" for step in plan.steps)


def test_a_waiting_server_is_deleted_when_its_client_stops_renewing():
    scene = wanted_for("60", Scene())
    assert scene.step().wake_at == START + timedelta(seconds=60)
    assert not deletes_it(wanted_for("120", scene).step(119))
    assert deletes_it(scene.step(1))


def test_a_running_server_stays_and_a_preempted_one_does_not_queue_for_nobody():
    scene = wanted_for("60", Scene()).admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.driver(READY, metadata=ADMITTED_POD)
    assert not deletes_it(scene.step(100))
    scene.mark("Evicted").step()
    assert scene.history[-1] == "Suspended"
    assert deletes_it(scene.remove_pods())


@pytest.mark.parametrize("seconds", ["", "-1", "soon", "9" * 30])
def test_a_value_that_is_no_usable_number_sets_no_limit(seconds):
    assert not deletes_it(wanted_for(seconds, Scene()).step(10**6))


def test_a_server_is_not_sent_to_a_worker_cluster():
    scene = Scene()
    scene.raw["metadata"]["labels"] = {keys.QUEUE_NAME: "main", keys.CONNECT_SERVER: "named"}
    scene.edit(managedBy=keys.MULTIKUEUE)
    assert scene.status["phase"] == "Failed" and "MultiKueue queue" in scene.status["message"]
