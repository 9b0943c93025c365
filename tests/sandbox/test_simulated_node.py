"""The simulated node against a real API server and scheduler, with pods made by hand."""

import json

import javaproperties
import pytest

from e2e.sandbox import manifests, steering
from e2e.sandbox.client import condition, is_true
from e2e.sandbox.operator_process import as_text
from e2e.sandbox.tenant import RACK_LABEL, is_gated
from e2e.sandbox.waiting import stays, until
from e2e.sandbox.webhook import Mutation
from spark_kueue.models import keys


def create_pod(tenant, name="pod", spec=None, labels=None, **behaviour):
    metadata = {"name": name, "labels": labels or {}, "annotations": steering.annotations(**behaviour)}
    usual = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "spark"}]}
    return tenant.api.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": usual | (spec or {})}
    )


def create_driver(tenant, conf, template=None, **behaviour):
    properties = manifests.IMAGE | {
        "spark.master": "k8s://api",
        "spark.app.id": "pi-0",
        f"spark.kubernetes.executor.label.{keys.APP_NAME}": "pi",
        "spark.kubernetes.allocation.batch.delay": "200ms",
        "spark.kubernetes.executor.podTemplateFile": "/opt/spark/conf/template",
    }
    text = javaproperties.dumps(properties | {key: as_text(value) for key, value in conf.items()})
    data = {"spark.properties": text, "template": json.dumps(template or {})}
    mounts = [{"name": "conf", "mountPath": "/opt/spark/conf"}]
    spec = {
        "containers": [{"name": "driver", "image": "spark", "volumeMounts": mounts}],
        "volumes": [{"name": "conf", "configMap": {"name": "conf"}}],
    }
    pod = create_pod(tenant, "driver", spec, {keys.ROLE: "driver", keys.APP_NAME: "pi"}, **behaviour)
    tenant.api.wait("Pod", "driver", lambda pod: pod["status"].get("containerStatuses"))
    assert state(tenant.api.get("Pod", "driver"))["waiting"]["reason"] == "ContainerCreating"
    tenant.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": data})
    return pod


def state(pod, index=0):
    return pod["status"]["containerStatuses"][index]["state"]


def wait_phase(tenant, phase, name="pod"):
    return tenant.api.wait("Pod", name, lambda pod: pod["status"]["phase"] == phase)


def executor_ids(tenant):
    return sorted(int(pod["metadata"]["labels"]["spark-exec-id"]) for pod in tenant.running("pi"))


def test_a_pod_runs_turns_unready_and_is_killed_for_memory(own_tenant):
    pod = create_pod(own_tenant)
    own_tenant.api.wait("Pod", "pod", lambda pod: is_true(pod, "Ready"))
    assert "no Spark runs here" in own_tenant.logs(pod)
    own_tenant.steer(pod, ready=False)
    own_tenant.api.wait("Pod", "pod", lambda pod: not is_true(pod, "Ready"))
    own_tenant.steer(pod, run_seconds=0, out_of_memory=True)
    ended = state(wait_phase(own_tenant, "Failed"))["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")


def test_a_sidecar_keeps_the_pod_running_until_its_deadline(own_tenant):
    containers = [{"name": name, "image": "spark"} for name in ("main", "sidecar")]
    create_pod(own_tenant, spec={"containers": containers}, run_seconds=0)
    assert state(wait_phase(own_tenant, "Running"))["terminated"]["exitCode"] == 0
    own_tenant.api.patch("Pod", "pod", {"spec": {"activeDeadlineSeconds": 1}})
    assert wait_phase(own_tenant, "Failed")["status"]["reason"] == "DeadlineExceeded"


@pytest.mark.parametrize(
    ("behaviour", "phase", "reason", "exit_code"),
    [
        ({"node_shutdown": True}, "Failed", "Terminated", 143),
        ({"node_shutdown": True, "stop_exit_code": 0}, "Succeeded", None, 0),
        ({"evicted": True, "stop_exit_code": 0}, "Succeeded", None, 0),
        ({"evicted": True, "stop_exit_code": 0, "stop_seconds": 20}, "Failed", "Evicted", 137),
    ],
)
def test_the_kubelet_marks_a_pod_that_it_disrupts(own_tenant, behaviour, phase, reason, exit_code):
    create_pod(own_tenant)
    own_tenant.steer(wait_phase(own_tenant, "Running"), **behaviour)
    pod = wait_phase(own_tenant, phase)
    assert (pod["status"].get("reason"), state(pod)["terminated"]["exitCode"]) == (reason, exit_code)
    assert condition(pod, "DisruptionTarget")["reason"] == "TerminationByKubelet"


def test_a_container_that_is_stopped_before_its_start_counts_as_killed(own_tenant):
    create_pod(own_tenant, node_shutdown=True)
    ended = state(wait_phase(own_tenant, "Failed"))["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (137, "ContainerStatusUnknown")


def test_a_pod_without_its_image_waits_and_can_be_deleted(own_tenant):
    create_pod(own_tenant, image_missing=True)
    own_tenant.api.wait("Pod", "pod", lambda pod: "ImagePullBackOff" in str(pod["status"]))
    own_tenant.api.delete("Pod", "pod")
    own_tenant.api.wait_gone("Pod", "pod")


def test_a_slow_pod_stays_until_it_has_stopped(own_tenant):
    pod = create_pod(own_tenant, stop_seconds=1000)
    wait_phase(own_tenant, "Running")
    own_tenant.api.delete("Pod", "pod", gracePeriodSeconds=1000)
    stays(lambda: own_tenant.api.find("Pod", "pod"), seconds=1)
    own_tenant.steer(pod, stop_seconds=0)
    own_tenant.api.wait_gone("Pod", "pod")


def test_a_deleted_pod_stays_while_its_node_is_lost(own_tenant):
    own_tenant.add_racks(racks=2, nodes_each=1, cpu=4)
    placement = {"nodeSelector": {RACK_LABEL: "rack-1"}, "tolerations": [own_tenant.toleration]}
    create_pod(own_tenant, spec=placement)
    node = wait_phase(own_tenant, "Running")["spec"]["nodeName"]
    assert node == own_tenant.scoped("r1-n0")
    own_tenant.lose_node(node)
    own_tenant.api.wait("Pod", "pod", lambda pod: not is_true(pod, "Ready"))
    own_tenant.api.delete("Pod", "pod")
    stays(lambda: own_tenant.api.find("Pod", "pod"), seconds=1)
    own_tenant.lose_node(node, lost=False)
    own_tenant.api.wait_gone("Pod", "pod")


def test_a_driver_replaces_executors_and_removes_them_at_the_end(own_tenant):
    conf = {"spark.kubernetes.resource.type": "python", "spark.kubernetes.memoryOverheadFactor": 0.4}
    driver = create_driver(own_tenant, conf | {"spark.executor.memory": "4g"})
    own_tenant.wait_running("pi", 2)
    first = own_tenant.running("pi")[0]
    assert first["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "5734Mi"}
    assert first["metadata"]["ownerReferences"][0]["uid"] == driver["metadata"]["uid"]
    own_tenant.api.delete("Pod", first["metadata"]["name"])
    until(lambda: executor_ids(own_tenant) == [2, 3])
    own_tenant.finish("pi")
    until(lambda: not own_tenant.pods("pi", "executor"))


@pytest.mark.parametrize("deletes", [True, False])
def test_a_driver_replaces_an_executor_that_dies_beside_its_sidecar(own_tenant, deletes):
    own_tenant.mutate_pods(Mutation(containers=[{"name": "proxy", "image": "proxy"}], role="executor"))
    conf = {"spark.executor.instances": 1, "spark.kubernetes.executor.deleteOnTermination": deletes}
    create_driver(own_tenant, conf)
    own_tenant.wait_running("pi", 1)
    own_tenant.steer(own_tenant.running("pi")[0], run_seconds=0, out_of_memory=True)
    until(lambda: executor_ids(own_tenant) == ([2] if deletes else [1, 2]))
    inactive = own_tenant.api.list("Pod", "spark-exec-inactive=true")
    assert [state(pod)["terminated"]["reason"] for pod in inactive] == ([] if deletes else ["OOMKilled"])


def test_a_crashed_driver_leaves_its_gated_executors(own_tenant):
    create_driver(own_tenant, {}, {"spec": {"schedulingGates": [{"name": keys.QUOTA_GATE}]}})
    until(lambda: len(own_tenant.pods("pi", "executor")) == 2)
    first = own_tenant.pods("pi", "executor")[0]["metadata"]["name"]
    own_tenant.api.patch("Pod", first, {"spec": {"schedulingGates": None}})
    own_tenant.wait_running("pi", 1)
    own_tenant.finish("pi", 137)
    wait_phase(own_tenant, "Succeeded", first)
    assert [is_gated(pod) for pod in own_tenant.pods("pi", "executor")] == [False, True]


def test_executors_follow_the_demand_of_each_profile(own_tenant):
    profiles = {"1": {"cpu": "2", "memory": "2Gi", "nvidia.com/gpu": "1"}}
    driver = create_driver(own_tenant, manifests.dynamic_allocation(maximum=3), demand=5, profiles=profiles)
    own_tenant.wait_running("pi", 3)
    own_tenant.steer(driver, demand={"1": 1})
    until(lambda: executor_ids(own_tenant) == [4])
    assert own_tenant.running("pi")[0]["spec"]["containers"][0]["resources"]["requests"] == profiles["1"]


def test_stages_grow_the_job_and_end_it(own_tenant):
    driver = create_driver(own_tenant, manifests.dynamic_allocation(1, 3), stages=[[1] * 8, 0.1, [0.1]])
    wait_phase(own_tenant, "Succeeded", "driver")
    assert "Requested executor 2" in own_tenant.logs(driver)


def test_refused_executors_fail_the_driver(own_tenant):
    create_driver(own_tenant, {}, {"spec": {"priorityClassName": "no-such-class"}})
    assert state(wait_phase(own_tenant, "Failed", "driver"))["terminated"]["exitCode"] == 11


def test_a_queue_reports_its_usage(own_tenant):
    own_tenant.queue(cpu=3)
    for name in ("first", "second"):
        own_tenant.api.create(manifests.bare_workload(name, "main", cpu=2))
    own_tenant.wait_usage(2)
    assert until(lambda: sum(is_true(each, "Admitted") for each in own_tenant.api.list("Workload"))) == 1
