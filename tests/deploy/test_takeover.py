"""Resources in the shape that Apache's operator leaves them, met by ours at its start."""

from datetime import UTC, datetime

import pytest

from e2e.sandbox import manifests
from e2e.sandbox.client import is_true
from e2e.sandbox.tenant import APPLICATION, CLUSTER, QUEUE, history
from e2e.sandbox.waiting import stays, until
from spark_kueue.models import keys

RUNNING = ["Submitted", "DriverRequested", "DriverStarted", "DriverReady", "RunningHealthy"]
MARKS = {keys.OPERATOR_NAME: "spark-kubernetes-operator", "spark-version": "4.2.0"}
# The memory is that of a default executor, so that the Workloads below cover the real pods.
ONE_CPU = {"requests": {"cpu": "1", "memory": "1408Mi"}}


def leave_resource(tenant, manifest, states):
    """With Apache's finalizer, and a status that has a history, nanoseconds and nothing else."""
    kind, name = manifest["kind"], manifest["metadata"]["name"]
    manifest["metadata"]["finalizers"] = [f"{kind.lower()}s.spark.apache.org/finalizer"]
    created = tenant.api.create(manifest)
    if not states:
        return created
    time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}123Z"
    entries = [{"currentStateSummary": state, "lastTransitionTime": time} for state in states]
    status = {
        "currentState": entries[-1],
        "stateTransitionHistory": {str(number): entry for number, entry in enumerate(entries)},
        "currentAttemptSummary": {"attemptInfo": {"id": 0, "restartCounter": 0}},
    }
    return tenant.api.patch(kind, name, {"status": status}, "status")


def leave_part(tenant, owner, api_version, kind, name, labels, controller=None, **body):
    """Apache's owner references name no controller, except on a Workload."""
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"blockOwnerDeletion": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": controller}
    metadata = {"name": name, "labels": MARKS | labels, "ownerReferences": [reference]}
    return tenant.api.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, **body})


def pod_spec(container, **fields):
    return {
        "containers": [{"name": container, "image": "apache/spark:4.2.0", "resources": ONE_CPU, **fields}]
    }


def leave_driver(tenant, app):
    name = app["metadata"]["name"]
    labels = {keys.APP_NAME: name, keys.APP_ID: f"{name}-0", keys.ROLE: "driver", "spark-app-name": "spark"}
    conf_map = f"{name}-0-spark-drv-conf-map"
    spec = pod_spec(
        "spark-kubernetes-driver",
        args=["driver"],
        volumeMounts=[{"name": "conf", "mountPath": "/opt/spark/conf"}],
    ) | {"restartPolicy": "Never", "volumes": [{"name": "conf", "configMap": {"name": conf_map}}]}
    driver = leave_part(tenant, app, "v1", "Pod", f"{name}-0-driver", labels, spec=spec)
    conf = {
        "spark.app.id": f"{name}-0",
        "spark.master": "k8s://https://kubernetes.default.svc",
        "spark.executor.instances": 1,
        "spark.kubernetes.container.image": "apache/spark:4.2.0",
        f"spark.kubernetes.executor.label.{keys.APP_NAME}": name,
        f"spark.kubernetes.executor.label.{keys.OPERATOR_NAME}": MARKS[keys.OPERATOR_NAME],
    }
    data = {"spark.properties": "".join(f"{key}={value}\n" for key, value in conf.items())}
    leave_part(tenant, driver, "v1", "ConfigMap", conf_map, labels, data=data, immutable=True)
    tenant.wait_running(name, 1)


def leave_application(tenant, name, states, *, driver=True, queue=None, **spec):
    manifest = manifests.application(name, queue, {"spark.executor.instances": 1}, **spec)
    app = leave_resource(tenant, manifest, states)
    if driver:
        leave_driver(tenant, app)
    return app


def leave_cluster(tenant, name, queue=None):
    cluster = leave_resource(tenant, manifests.spark_cluster(name, queue), ["Submitted", "RunningHealthy"])
    for role in ("master", "worker"):
        labels = {keys.CLUSTER_NAME: name, keys.ROLE: role}
        service = {"clusterIP": "None", "selector": labels}
        leave_part(tenant, cluster, "v1", "Service", f"{name}-{role}-svc", labels, spec=service)
        # The selector names only the role, and the pods lack the operator's label.
        spec = {
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": {keys.ROLE: role}},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec(role)},
        }
        leave_part(tenant, cluster, "apps/v1", "StatefulSet", f"{name}-{role}", labels, spec=spec)
        tenant.wait_running(name, 1, role)
    return cluster


def leave_workload(tenant, owner, label, roles):
    """Admitted, with no finalizer and a hash that ours will never match."""
    name = f"{owner['kind'].lower()}-{owner['metadata']['name']}"
    pod_sets = [{"name": role, "count": 1, "template": {"spec": pod_spec(role)}} for role in roles]
    labels = {label: owner["metadata"]["name"], keys.QUEUE_NAME: QUEUE}
    spec = {"queueName": QUEUE, "podSets": pod_sets}
    leave_part(tenant, owner, "kueue.x-k8s.io/v1beta2", "Workload", name, labels, controller=True, spec=spec)
    unmarked = {"labels": dict.fromkeys(MARKS), "annotations": {keys.POD_SETS_HASH: "0" * 64}}
    tenant.api.patch("Workload", name, {"metadata": unmarked})
    tenant.api.wait("Workload", name, lambda workload: is_true(workload, "Admitted"))


def uids(tenant, kind="Pod"):
    return {
        each["metadata"]["uid"]
        for each in tenant.api.list(kind)
        if "deletionTimestamp" not in each["metadata"]
    }


def test_running_applications_keep_their_drivers_and_end_as_usual(own_tenant):
    own_tenant.queue(cpu=8)
    # Apache's operator may have been stopped at any step, and ignores a queue label by default.
    stopped_at = {"unrecorded": 0, "requested": 2, "running": 5, "labelled": 5}
    for name, step in stopped_at.items():
        leave_application(own_tenant, name, RUNNING[:step], queue=QUEUE if name == "labelled" else None)
    pods = uids(own_tenant)
    own_tenant.start_operator()
    for name in stopped_at:
        assert "finalizers" not in own_tenant.wait_phase(name, "Running")["metadata"]
    stays(lambda: uids(own_tenant) == pods and not own_tenant.api.list("Workload"))

    for name in stopped_at:
        own_tenant.finish(name)
    for name in stopped_at:
        assert history(own_tenant.wait_state(name, "ResourceReleased")) == [
            *RUNNING,
            "Succeeded",
            "ResourceReleased",
        ]


def test_finished_applications_keep_their_outcome_and_never_run_again(own_tenant):
    ends = {
        "released": ["Succeeded", "ResourceReleased"],
        "retained": ["Failed", "TerminatedWithoutReleaseResources"],
    }
    own_tenant.queue(cpu=8)
    leave_application(own_tenant, "released", RUNNING + ends["released"], driver=False, queue=QUEUE)
    retain = {"resourceRetainPolicy": "OnFailure"}
    leave_application(own_tenant, "retained", RUNNING + ends["retained"], applicationTolerations=retain)
    own_tenant.finish("retained", 1)
    driver = own_tenant.api.wait("Pod", "retained-0-driver", lambda pod: pod["status"]["phase"] == "Failed")
    own_tenant.start_operator()
    for name, end in ends.items():
        app = own_tenant.wait_phase(name, end[0])
        assert history(app) == RUNNING + end
        assert "finalizers" not in app["metadata"]
    assert [pod["metadata"]["uid"] for pod in own_tenant.api.list("Pod", f"{keys.ROLE}=driver")] == [
        driver["metadata"]["uid"]
    ]
    assert not own_tenant.api.list("Workload")


def test_what_happened_between_the_two_operators_is_caught_up(own_tenant):
    leave_application(own_tenant, "ended", RUNNING)
    own_tenant.finish("ended")
    own_tenant.api.wait("Pod", "ended-0-driver", lambda pod: pod["status"]["phase"] == "Succeeded")
    leave_application(own_tenant, "deleted", RUNNING)
    leave_cluster(own_tenant, "deleted")
    for kind in (APPLICATION, CLUSTER):
        own_tenant.api.delete(kind, "deleted")
    own_tenant.start_operator()
    assert history(own_tenant.wait_state("ended", "ResourceReleased"))[-2] == "Succeeded"
    for kind in (APPLICATION, CLUSTER):
        own_tenant.api.wait_gone(kind, "deleted")
    until(lambda: not own_tenant.api.list("Pod"), "all pods to go")


@pytest.mark.parametrize("queue", [None, QUEUE])
def test_a_running_cluster_keeps_its_pods_until_it_is_edited(own_tenant, queue):
    own_tenant.queue(cpu=8)
    leave_cluster(own_tenant, "old", queue)
    pods = uids(own_tenant)
    own_tenant.start_operator()
    cluster = own_tenant.wait_phase("old", "Running", CLUSTER)
    assert history(cluster) == ["Submitted", "RunningHealthy"]
    assert "finalizers" not in cluster["metadata"]
    stays(lambda: uids(own_tenant) == pods)
    assert {each["metadata"]["generation"] for each in own_tenant.api.list("StatefulSet")} == {1}

    own_tenant.api.patch(CLUSTER, "old", {"spec": {"sparkConf": {"spark.master.ui.title": "edited"}}})
    until(lambda: uids(own_tenant).isdisjoint(pods), "the edit to replace the pods")
    own_tenant.wait_running("old", 1, "worker")


def test_queued_resources_keep_their_workloads_and_give_the_quota_back(own_tenant):
    own_tenant.queue(cpu=4)
    app = leave_application(own_tenant, "app", RUNNING, queue=QUEUE)
    leave_workload(own_tenant, app, keys.APP_NAME, ["driver", "executor"])
    leave_workload(
        own_tenant, leave_cluster(own_tenant, "old", QUEUE), keys.CLUSTER_NAME, ["master", "worker"]
    )
    pods, workloads = uids(own_tenant), uids(own_tenant, "Workload")
    own_tenant.start_operator()
    for name in ("sparkapplication-app", "sparkcluster-old"):
        own_tenant.api.wait("Workload", name, lambda workload: is_true(workload, "PodsReady"))
    stays(lambda: uids(own_tenant) == pods and uids(own_tenant, "Workload") == workloads)
    own_tenant.wait_usage(4)

    own_tenant.finish("app")
    own_tenant.api.delete(CLUSTER, "old")
    until(lambda: not own_tenant.api.list("Workload"), "the Workloads to go")
