"""Edits of an application that is running."""

import pytest

from spark_kueue.controller.decision.plan import Create, Delete
from tests.kinds.scene import FAILED, PENDING, Scene

RESTART_ON_EDIT = "spark.operator/restart-on-edit"
NEW_IMAGE = {"spark.kubernetes.container.image": "spark:new"}
TOO_LARGE = {"long": "x" * 2**20}


def test_an_edit_is_said_to_wait_once_and_can_be_taken_back():
    scene = Scene().run()
    before = scene.raw["spec"]["sparkConf"]
    assert [event.reason for event in scene.edit(sparkConf=NEW_IMAGE).events] == ["EditPending"]
    assert (scene.status["phase"], scene.status["reason"]) == ("Running", "EditPending")
    assert scene.step(600).events == ()
    scene.edit(sparkConf=before)
    assert "reason" not in scene.status


def test_an_edit_of_the_policies_applies_at_once():
    scene = Scene().run()
    scene.edit(applicationTolerations={"restartConfig": {"restartPolicy": "OnFailure"}})
    assert "reason" not in scene.status
    scene.driver(FAILED)
    assert scene.status["phase"] == "ScheduledToRestart"


def test_a_driver_that_an_edit_overtakes_before_spark_starts_is_built_again():
    scene = Scene()
    created = {"annotations": scene.step().steps[-1].body["metadata"]["annotations"]}
    scene.edit(sparkConf=NEW_IMAGE)
    assert scene.driver(PENDING, metadata=created).steps == (Delete(scene.pods[scene.driver_name].ref),)
    assert scene.remove_pods().steps[-1].body["spec"]["containers"][-1]["image"] == "spark:new"


def test_the_annotation_restarts_it_with_the_new_spec_and_counts_no_restart():
    scene = Scene().run()
    scene.raw["metadata"]["annotations"] = {RESTART_ON_EDIT: "true"}
    assert not scene.step().steps
    scene.edit(sparkConf=NEW_IMAGE)
    assert (scene.history[-1], scene.status["reason"]) == ("Suspended", "Edited")
    scene.remove_pods()
    (pod,) = (step.body for step in scene.step().steps if isinstance(step, Create))
    assert pod["spec"]["containers"][-1]["image"] == "spark:new"
    assert (scene.attempt["id"], scene.attempt["restartCounter"]) == (1, 0)


@pytest.mark.parametrize(
    ("wish", "conf", "field"),
    [
        ("true", {"spark.driver.memory": "lots"}, "spark.driver.memory"),
        ("true", TOO_LARGE, "spec: "),
        ("yes please", NEW_IMAGE, RESTART_ON_EDIT),
    ],
)
def test_an_edit_that_cannot_run_stops_nothing(wish, conf, field):
    scene = Scene().run()
    scene.raw["metadata"]["annotations"] = {RESTART_ON_EDIT: wish}
    scene.edit(sparkConf=conf)
    assert (scene.status["phase"], scene.status["reason"]) == ("Running", "EditRefused")
    assert field in scene.status["message"]


def test_an_attempt_keeps_its_policies_when_an_edit_is_past_the_limits():
    scene = Scene(restartConfig={"restartPolicy": "OnFailure"}).run()
    scene.edit(sparkConf=TOO_LARGE, applicationTolerations={"restartConfig": {"restartPolicy": "Never"}})
    scene.driver(FAILED)
    assert scene.status["phase"] == "ScheduledToRestart"
