"""The states, retries and reruns of a Kubeflow application, and its takeover from Kubeflow's operator."""

from dataclasses import replace
from datetime import timedelta

import pytest

from e2e.sandbox.kubeflow import application, state_of
from spark_kueue.controller.decision.plan import Create, Delete, JobWorkloads, Rejection
from spark_kueue.models import keys
from spark_kueue.models.kubeflow import KUBEFLOW_TYPE
from tests.kinds.scene import FAILED, PENDING, READY, START, SUCCEEDED, Scene, flat


class Kubeflow(Scene):
    type, driver_name = KUBEFLOW_TYPE, "pi-driver"

    def __init__(self, found_as=None, **spec):
        super().__init__()
        self.raw = application("pi", **spec) | {"metadata": self.raw["metadata"]}
        if found_as is not None:
            self.raw["status"] = {"applicationState": {"state": found_as}, "executionAttempts": 1}

    @property
    def state(self):
        return state_of(self.raw)

    def start(self):
        """Lets the operator create its driver, which is then pending."""
        (pod,) = (
            each.body
            for each in flat(self.step().steps)
            if isinstance(each, Create) and each.body["kind"] == "Pod"
        )
        self.own = {"metadata": {"annotations": pod["metadata"]["annotations"]}}
        self.driver(PENDING, **self.own)
        return self

    def ends(self, how):
        self.driver(how, **self.own)
        self.step()
        return self

    def creates_a_driver(self, seconds=0):
        plans = [self.step(seconds), self.step(), self.step()]
        return any(
            isinstance(each, Create) and each.body["kind"] == "Pod"
            for plan in plans
            for each in flat(plan.steps)
        )


def test_it_is_submitted_until_its_driver_runs_and_keeps_that_driver():
    scene = Kubeflow().start()
    assert (scene.state, scene.status["driverInfo"]["podName"]) == ("SUBMITTED", "pi-driver")
    scene.step(3600)  # Kubeflow's operator has no start timeout.
    scene.driver(READY, **scene.own)
    assert scene.state == "RUNNING"
    assert scene.ends(SUCCEEDED).state == "COMPLETED"
    assert scene.status["terminationTime"] == "2030-01-01T01:00:00Z"
    assert not scene.step().steps


def test_a_job_that_is_created_suspended_says_so():
    scene = Kubeflow(suspend=True)
    assert not scene.creates_a_driver()
    assert (scene.state, scene.status["phase"]) == ("SUSPENDED", "Suspended")


def test_executors_are_listed_up_to_the_id_1000_and_remembered():
    scene = Kubeflow().start()
    for number in (1, 2, 1001):
        scene.put(f"pi-exec-{number}", "executor", "pi-driver", READY)
    scene.driver(READY, **scene.own)
    del scene.pods["pi-exec-2"]
    scene.step(5)
    assert scene.status["executorState"] == {"pi-exec-1": "RUNNING", "pi-exec-2": "UNKNOWN"}
    assert set(scene.ends(SUCCEEDED).status["executorState"].values()) == {"COMPLETED"}


def test_on_failure_without_a_number_retries_nothing():
    assert Kubeflow(restartPolicy={"type": "OnFailure"}).start().ends(FAILED).state == "FAILED"


def test_the_backoff_grows_with_the_submissions_and_counts_from_the_last():
    scene = Kubeflow(restartPolicy={"type": "OnFailure", "onFailureRetries": 2, "onFailureRetryInterval": 10})
    for backoff in (10, 20):
        submitted_at = scene.start().now
        scene.step(4)
        scene.ends(FAILED).remove_pods()
        assert scene.state == "SUBMITTED"
        assert scene.step().wake_at == submitted_at + timedelta(seconds=backoff)
        scene.now = submitted_at + timedelta(seconds=backoff)
    assert (scene.start().ends(FAILED).state, scene.status["executionAttempts"]) == ("FAILED", 3)


@pytest.mark.parametrize(
    ("edit", "reruns"),
    [({"arguments": ["2"]}, True), ({"timeToLiveSeconds": 99}, False), ({"suspend": True}, False)],
)
def test_an_edit_runs_a_completed_job_again(edit, reruns):
    scene = Kubeflow().start().ends(SUCCEEDED)
    assert any(isinstance(each, Delete) for each in flat(scene.edit(**edit).steps)) == reruns
    scene.remove_pods()
    assert scene.state == ("SUBMITTED" if reruns else "COMPLETED")
    assert not reruns or scene.start().status["submissionAttempts"] == 1


def test_an_edit_that_is_undone_after_it_has_cost_the_driver_still_runs_the_job():
    scene = Kubeflow(arguments=["1"]).start().ends(SUCCEEDED)
    scene.edit(arguments=["2"])
    scene.pods = {}
    scene.edit(arguments=["1"])
    assert scene.creates_a_driver()


def test_a_job_that_kueue_has_given_up_on_fails_and_is_not_retried():
    scene = Kubeflow(restartPolicy={"type": "Always"}).admit()
    scene.workloads[0]["spec"]["active"] = False
    scene.mark("Evicted").workloads[0]["status"]["conditions"][-1]["reason"] = (
        "DeactivatedDueToAdmissionCheck"
    )
    scene.step()
    assert (scene.state, scene.status["reason"]) == ("FAILED", "DeactivatedDueToAdmissionCheck")
    assert not scene.creates_a_driver(3600)


@pytest.mark.parametrize(
    ("found_as", "driver", "state", "runs"),
    [
        ("COMPLETED", None, "COMPLETED", False),
        ("COMPLETED", SUCCEEDED, "COMPLETED", False),
        ("FAILED", FAILED, "FAILED", False),
        ("SUCCEEDING", None, "COMPLETED", False),
        ("FAILING", FAILED, "FAILED", False),
        ("RUNNING", READY, "RUNNING", False),
        ("RUNNING", SUCCEEDED, "COMPLETED", False),
        ("RUNNING", None, "FAILED", False),
        ("SUBMITTED", PENDING, "SUBMITTED", False),
        (None, READY, "RUNNING", False),
        (None, SUCCEEDED, "COMPLETED", False),
        (None, PENDING, None, True),  # It may lack its ConfigMap, so it is replaced.
        ("PENDING_RERUN", SUCCEEDED, "COMPLETED", False),
        ("RESUMING", SUCCEEDED, "COMPLETED", False),
        ("PENDING_RERUN", None, "SUBMITTED", True),
        ("SUBMISSION_FAILED", None, "SUBMITTED", True),
    ],
)
def test_a_takeover_runs_nothing_twice_and_loses_nothing(found_as, driver, state, runs):
    scene = Kubeflow(found_as)
    if driver:
        scene.put("pi-driver", "driver", "app", driver)
    plans = [scene.step(), scene.step(), scene.step(600), scene.step()]
    steps = [step for plan in plans for step in flat(plan.steps) if isinstance(step, Create | Delete)]
    assert (scene.state, bool(steps)) == (state, runs)
    assert runs or not driver or scene.status["driverInfo"]["podName"] == "pi-driver"


@pytest.mark.parametrize(
    ("found_as", "runs_so_far", "state"),
    [
        ("RUNNING", 2, "SUBMITTED"),
        ("RUNNING", 3, "FAILED"),
        ("FAILING", 3, "FAILED"),
        ("PENDING_RERUN", 1, "SUBMITTED"),
        ("PENDING_RERUN", 2, "FAILED"),
    ],
)
def test_a_taken_over_job_keeps_only_the_retries_that_it_has_left(found_as, runs_so_far, state):
    scene = Kubeflow(found_as, restartPolicy={"type": "OnFailure", "onFailureRetries": 2})
    scene.raw["status"]["executionAttempts"] = runs_so_far
    scene.put("pi-driver", "driver", "app", FAILED)
    for _ in range(3):
        scene.step()
    assert scene.state == state


def test_a_refused_write_does_not_make_an_ended_job_look_new():
    scene = Kubeflow("COMPLETED", driver={"labels": {keys.POD_SET: "driver"}})
    (patch,) = scene.step().steps
    assert not scene.step(rejection=Rejection(patch, 403, "denied by a policy")).steps


def test_a_taken_over_job_expires_from_its_real_end():
    scene = Kubeflow("COMPLETED", timeToLiveSeconds=100)
    scene.raw["status"]["terminationTime"] = "2029-12-31T23:59:00Z"
    scene.step()
    assert scene.step().wake_at == START + timedelta(seconds=40)


@pytest.mark.parametrize("found_as", ["SUSPENDED", None])
def test_a_job_that_kueues_own_integration_suspended_keeps_its_workload_and_is_resumed(found_as):
    scene = Kubeflow(found_as, suspend=True)
    scene.raw["metadata"]["labels"] = {keys.QUEUE_NAME: "main"}
    assert scene.step().lookups == (JobWorkloads("ns", "app"),)
    scene.memory = replace(scene.memory, answers={JobWorkloads("ns", "app"): {"theirs": "uid"}})
    (labelling,) = scene.step().steps
    assert (labelling.ref.name, labelling.body) == (
        "theirs",
        {"metadata": {"labels": {keys.KUBEFLOW_APP_NAME: "pi"}}},
    )
    owner = {"kind": "SparkApplication", "name": "pi", "uid": "app"}
    metadata = {
        "namespace": "ns",
        "name": "theirs",
        "uid": "uid",
        "resourceVersion": "2",
        "ownerReferences": [owner],
    }
    scene.workloads = [{"metadata": metadata, "spec": {}}]
    assert scene.step().steps[0].body == {"spec": {"suspend": False}}


def test_a_job_that_is_suspended_before_its_first_status_is_not_resumed():
    scene = Kubeflow().admit()
    del scene.raw["status"]
    scene.edit(suspend=True)
    assert scene.state == "SUSPENDED"


@pytest.mark.parametrize("found_as", ["RUNNING", "COMPLETED", None])
def test_the_admission_that_kueues_own_integration_wrote_into_the_spec_is_removed(found_as):
    gates = [{"name": "example.com/own"}, {"name": keys.TOPOLOGY_GATE}]
    executor = {"labels": {keys.POD_SET: "executor"}, "template": {"spec": {"schedulingGates": gates}}}
    (patch,) = Kubeflow(found_as, executor=executor).step().steps
    assert patch.body["spec"]["executor"] == {
        "labels": {keys.POD_SET: None, keys.LOCAL_QUEUE_NAME: None, keys.CLUSTER_QUEUE_NAME: None},
        "annotations": {keys.WORKLOAD: None},
        "template": {"spec": {"schedulingGates": gates[:1]}},
    }


def test_a_job_that_its_user_suspended_stays_suspended():
    scene = Kubeflow("SUSPENDED", suspend=True)
    scene.raw["metadata"]["labels"] = {keys.QUEUE_NAME: "main"}
    scene.memory = replace(scene.memory, answers={JobWorkloads("ns", "app"): {}})
    assert not scene.creates_a_driver()
    assert (scene.state, scene.status["phase"]) == ("SUSPENDED", "Suspended")


def test_the_ui_service_of_kubeflows_operator_makes_way_for_a_new_run():
    scene, service = (
        Kubeflow().start(),
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "pi-ui-svc"}},
    )
    existing = {
        "name": "pi-ui-svc",
        "uid": "old",
        "resourceVersion": "1",
        "ownerReferences": [{"uid": "app"}],
    }
    (delete,) = scene.step(rejection=Rejection(Create(service), 409, "exists", existing)).steps
    assert (type(delete), delete.ref.uid) == (Delete, "old")
