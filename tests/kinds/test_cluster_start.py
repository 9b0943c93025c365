from dataclasses import replace
from datetime import timedelta

import pytest

from e2e.sandbox import manifests
from spark_kueue.controller.decision.plan import Create, Delete, Ref, Replace
from spark_kueue.controller.decision.snapshot import Key, OwnedObject, Resource
from spark_kueue.controller.kinds import decide
from spark_kueue.models import keys
from spark_kueue.models.cluster import CLUSTER, CLUSTER_TYPE
from spark_kueue.models.kinds import CONFIG_MAP, WORKLOAD
from tests.kinds.scene import flat
from tests.kueue.samples import ADMITTED, NOW, job, pod, stamp, workload

MASTER = replace(
    pod("pi-master-0", "base", deadline=20), role="master", owner_kind="StatefulSet", owner_name="pi-master"
)


def steps_of(raw, pods, workloads, parts=()):
    sample = job().snapshot
    resource = Resource.parse(sample.resource.ref._replace(kind=CLUSTER), raw)
    snapshot = replace(
        sample,
        type=CLUSTER_TYPE,
        key=Key(CLUSTER, "ns", "pi"),
        resource=resource,
        pods=pods,
        workloads=workloads,
        owned=parts,
    )
    return list(flat(decide(snapshot, NOW).steps))


def deleted_kinds(steps):
    return [step.ref.kind for step in steps if isinstance(step, Delete)]


@pytest.mark.parametrize("pods", [[MASTER], []])
def test_suspending_a_start_that_was_cut_short_frees_the_quota_only_once_its_pods_are_gone(pods):
    raw = manifests.spark_cluster("pi", "main", suspend=True)
    assert deleted_kinds(steps_of(raw, pods, [workload()])) == ([] if pods else [WORKLOAD])


def test_a_cluster_says_that_it_waits_for_the_pods_of_a_deleted_namesake():
    (write,) = steps_of(manifests.spark_cluster("pi", "main"), [MASTER], [])
    assert write.body["status"]["reason"] == "PodsTerminating"


@pytest.mark.parametrize("active", [True, False])
def test_giving_up_on_a_pod_does_not_forget_a_deactivation(active):
    stuck = replace(MASTER, deletion_deadline=NOW - timedelta(hours=1))
    state = {"currentStateSummary": "Suspended", "lastTransitionTime": stamp(-3600)}
    raw = manifests.spark_cluster("pi", "main") | {"status": {"currentState": state}}
    steps = steps_of(raw, [stuck], [workload(ADMITTED | {"Evicted": True}, active=active)])
    assert deleted_kinds(steps) == ([WORKLOAD] if active else [])


def test_options_that_were_edited_during_a_suspension_are_stored_before_any_pod_can_read_them():
    name = "pi-cluster-conf-map"
    stale = OwnedObject(Ref(CONFIG_MAP, "ns", name, name, "1"), "pi", "pi", {"metadata": {"name": name}})
    steps = steps_of(manifests.spark_cluster("pi", None, conf={"spark.note": "é"}), [], [], [stale])
    kinds = [step.body["kind"] if isinstance(step, Create) else step.ref.kind.name for step in steps]
    assert kinds.index("ConfigMap") < kinds.index("StatefulSet")


def test_a_failure_on_a_worker_cluster_is_not_taken_for_an_edit_on_the_manager():
    state = {"currentStateSummary": "RunningHealthy", "lastTransitionTime": stamp(-60)}
    raw = manifests.spark_cluster("pi", "main", managedBy=keys.MULTIKUEUE)
    raw["metadata"]["generation"], raw["status"] = 2, {"currentState": state, "appliedGeneration": 1}
    (write,) = steps_of(raw, [], [workload({"Finished": (True, "Failed")})])
    (later,) = steps_of(raw | write.body, [], []) or [write]
    assert later.body["status"]["phase"] == "Failed"


def started_without_pods(seconds_ago, **status):
    state = {"currentStateSummary": "RunningHealthy", "lastTransitionTime": stamp(-seconds_ago)}
    usual = {"currentState": state, "phase": "Admitted", "queue": "main", "refusedSince": stamp(-seconds_ago)}
    return manifests.spark_cluster("pi", "main") | {"status": usual | status}


@pytest.mark.parametrize(
    ("raw", "phase"),
    [
        (started_without_pods(299), "Admitted"),
        (started_without_pods(300), "Failed"),
        (started_without_pods(300, phase="Running"), "Running"),
    ],
)
def test_a_queued_cluster_whose_pods_cannot_be_created_ends_at_its_start_timeout(raw, phase):
    (write,) = (step for step in steps_of(raw, [], [workload()]) if isinstance(step, Replace))
    assert write.body["status"]["phase"] == phase


def failed_as_invalid(raw, **status):
    state = {"currentStateSummary": "Failed", "lastTransitionTime": stamp(-60), "reason": "InvalidSpec"}
    history = {"currentState": state, "stateTransitionHistory": {"0": state}, "appliedGeneration": 1}
    return raw | {"status": history | status}


@pytest.mark.parametrize(
    ("queue", "stored", "phase"),
    [
        ("main", {"invalidField": f"metadata.labels[{keys.QUEUE_NAME}]"}, "Submitted"),
        ("main", {"invalidField": "spec.workerSpec"}, "Failed"),
        ("main", {}, "Submitted"),  # As release 0.1.0 stored it.
        ("Not_Mended", {}, "Failed"),
    ],
)
def test_a_cluster_that_failed_on_its_metadata_starts_again_once_that_is_valid(queue, stored, phase):
    (write,) = steps_of(failed_as_invalid(manifests.spark_cluster("pi", queue), **stored), [], [])
    assert write.body["status"]["phase"] == phase


def test_a_cluster_stores_the_field_that_it_failed_on():
    (write,) = steps_of(manifests.spark_cluster("pi", "Not_A_Name"), [], [])
    assert write.body["status"]["invalidField"] == f"metadata.labels[{keys.QUEUE_NAME}]"


def member(role, on="base", cpu="1"):
    made = pod(f"pi-{role}-0", on, cpu=cpu, labels={keys.APP_NAME: "pi", keys.ROLE: role})
    return replace(made, owner_kind="StatefulSet", owner_name=f"pi-{role}")


def with_both_roles(admitted):
    """Turns the sample Workload's executors into workers, beside a master."""
    (pod_set,), admission = admitted.spec.pod_sets, admitted.status.admission
    pod_sets, assignments = (
        (each.replace(name="master", count=1), each.replace(name="worker"))
        for each in (pod_set, admission.pod_set_assignments[0])
    )
    status = admitted.status.replace(admission=admission.replace(pod_set_assignments=assignments))
    return admitted.replace(spec=admitted.spec.replace(pod_sets=pod_sets), status=status)


def written_status(raw, pods, admitted):
    steps = steps_of(raw, pods, [with_both_roles(admitted)])
    return next(step.body["status"] for step in steps if isinstance(step, Replace))


@pytest.mark.parametrize(("status", "phase"), [({}, "Submitted"), ({"refusedSince": None}, "Admitted")])
def test_an_enlarged_master_queues_its_cluster_again_unless_an_earlier_release_started_it(status, phase):
    raw = started_without_pods(3600, **status)
    assert written_status(raw, [member("master", cpu="1100m")], workload())["phase"] == phase


def test_a_cluster_whose_slots_gave_way_to_extras_is_not_ready_without_a_worker():
    given_back = {"reclaimablePods": [{"name": "worker", "count": 2}]}
    admitted = workload(status=given_back, annotations={keys.PODS_CHANGED: "true"})
    pods = [member("master"), member("worker", on=None, cpu="1100m")]
    assert written_status(started_without_pods(1), pods, admitted)["phase"] == "Admitted"
