"""Tests what happens between Kueue's admission and a running driver."""

import pytest

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Create, Delete, Patch, TemplateFile
from spark_kueue.controller.decision.snapshot import Remembered
from spark_kueue.models import keys, reasons
from tests.kinds.scene import ADMITTED_POD, PENDING, READY, SUCCEEDED, Scene, flat

FILE = TemplateFile("https://templates.example/pod.yaml")


def created_text(plan):
    return "".join(str(step.body) for step in flat(plan.steps) if isinstance(step, Create))


def workload_writes(plan):
    return [step for step in plan.steps if isinstance(step, Patch | Delete)]


@pytest.fixture
def during_outage():
    scene = Scene({"spark.kubernetes.driver.podTemplateFile": FILE.location})
    scene.raw["spec"].pop("driverSpec", None)
    scene.memory = Remembered(answers={FILE: {"spec": {}}})
    scene.admit()
    scene.memory = Remembered(answers={FILE: Notice(reasons.POD_TEMPLATE_UNAVAILABLE, "down")})
    return scene


def test_naming_a_prebuilt_workload_late_escapes_neither_the_count_nor_the_gate():
    scene = Scene({"spark.executor.instances": 1}).admit()
    scene.raw["metadata"]["annotations"] = {keys.PREBUILT_WORKLOAD: "other"}
    scene.raw["spec"]["sparkConf"]["spark.executor.instances"] = "100"
    created = created_text(scene.driver(PENDING, metadata=ADMITTED_POD))
    assert r"spark.executor.instances=1\n" in created and keys.QUOTA_GATE in created


def test_a_job_with_a_local_master_is_gated_in_case_its_code_chooses_another():
    scene = Scene({"spark.master": "local[*]"}).admit()
    assert keys.QUOTA_GATE in created_text(scene.driver(PENDING, metadata=ADMITTED_POD))


def test_an_eviction_is_answered_while_a_template_cannot_be_read(during_outage):
    (clearing,) = workload_writes(during_outage.mark("Evicted").step())
    assert clearing.body["status"]["admission"] is None


def test_quota_goes_back_once_a_template_has_been_unreadable_for_a_minute(during_outage):
    assert not workload_writes(during_outage.step(3600))  # The first failure, long after the admission.
    assert not workload_writes(during_outage.step(59))
    assert isinstance(workload_writes(during_outage.step(1))[-1], Delete)
    assert during_outage.status["reason"] == "PodTemplateUnavailable"


def test_suspending_does_not_wait_for_the_drivers_other_objects():
    scene = Scene().admit()
    scene.raw["spec"]["suspend"] = True
    assert not created_text(scene.driver(PENDING, metadata=ADMITTED_POD))
    scene.step()
    assert scene.history == ["Submitted", "DriverRequested", "Suspended"]


@pytest.mark.parametrize(("status", "again"), [(PENDING, True), (READY, False)])
def test_after_a_restart_objects_are_created_again_only_for_a_driver_that_may_lack_them(status, again):
    scene = Scene().admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.memory = Remembered()
    assert bool(created_text(scene.driver(status, metadata=ADMITTED_POD))) == again


def test_an_edit_past_the_limits_does_not_fail_a_job_that_runs_on_a_worker_cluster():
    scene = Scene().admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.pods, scene.workloads[0]["status"]["clusterName"] = {}, "worker"
    scene.raw["spec"] |= {"managedBy": keys.MULTIKUEUE, "sparkConf": {"long": "x" * 2**20}}
    assert not scene.step(3600).steps


@pytest.mark.parametrize(("executors", "freed"), [(0, True), (1, False)])
def test_quota_goes_back_beside_an_ended_drivers_delete_unless_an_executor_lives(executors, freed):
    scene = Scene().admit()
    scene.driver(PENDING, metadata=ADMITTED_POD)
    scene.driver(READY, metadata=ADMITTED_POD)
    scene.executors(executors, metadata=ADMITTED_POD)
    scene.driver(SUCCEEDED, metadata=ADMITTED_POD)
    deleted = [step.ref.name for step in flat(scene.step().steps) if isinstance(step, Delete)]
    assert "pi-0-driver" in deleted
    assert ("sparkapplication-pi" in deleted) == freed
