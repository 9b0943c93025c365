"""SparkCluster on the real API server, StatefulSet controller and Kueue."""

from datetime import UTC, datetime

import pytest

from e2e.sandbox.client import is_true
from e2e.sandbox.tenant import CLUSTER, history
from e2e.sandbox.waiting import stays, until
from spark_kueue.models import keys
from tests.integration.jobs import Job

NAME, WORKERS, WORKLOAD = "standalone", "standalone-worker", "sparkcluster-standalone"


def wait_ready(tenant, workers):
    def ready(cluster):
        return is_true(cluster, "Ready") and cluster["status"].get("executors", {}).get("ready") == workers

    return tenant.api.wait(CLUSTER, NAME, ready)


def edit(tenant, **spec):
    tenant.api.patch(CLUSTER, NAME, {"spec": spec})


def resize(tenant, count):
    counts = dict.fromkeys(("initWorkers", "minWorkers", "maxWorkers"), count)
    edit(tenant, clusterTolerations={"instanceConfig": counts})


def worker_template(cpu="1", **metadata):
    container = {"name": "worker", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    return {"statefulSetSpec": {"template": {"metadata": metadata, "spec": {"containers": [container]}}}}


def test_readiness_shows_in_the_conditions_and_not_in_the_history(tenant):
    tenant.submit_cluster(queue=None, workers=2)
    wait_ready(tenant, 2)
    tenant.steer(tenant.running(NAME, "worker")[0], ready=False)
    cluster = tenant.api.wait(CLUSTER, NAME, lambda cluster: not is_true(cluster, "Ready"))
    assert (history(cluster), cluster["status"]["reason"]) == (
        ["Submitted", "RunningHealthy"],
        "PodsNotReady",
    )


def test_a_cluster_waits_runs_and_gives_its_quota_back_when_deleted(tenant):
    tenant.queue(cpu=2)
    tenant.submit_cluster(workers=2)
    tenant.api.wait(
        CLUSTER, NAME, lambda cluster: "quota for cpu" in cluster.get("status", {}).get("message", "")
    )
    assert not tenant.api.list("StatefulSet")
    tenant.queue(cpu=3)
    assert history(wait_ready(tenant, 2)) == ["Submitted", "RunningHealthy"]
    tenant.api.wait("Workload", WORKLOAD, lambda workload: is_true(workload, "PodsReady"))
    tenant.wait_usage(3)
    tenant.api.delete(CLUSTER, NAME)
    tenant.api.wait_gone("Workload", WORKLOAD)
    assert not tenant.running(NAME, "worker")


@pytest.mark.parametrize("queue", [None, "main"])
def test_a_suspended_cluster_keeps_its_services_and_comes_back(tenant, queue):
    tenant.queue(cpu=2)
    tenant.submit_cluster(queue=queue)
    wait_ready(tenant, 1)
    service = tenant.api.get("Service", "standalone-master-svc")["metadata"]["uid"]
    edit(tenant, suspend=True)
    for kind in ("StatefulSet", "PodDisruptionBudget", "Pod", "Workload"):
        until(lambda kind=kind: not tenant.api.list(kind), f"{kind}s to go")
    assert history(tenant.api.get(CLUSTER, NAME)) == ["Submitted", "RunningHealthy", "Suspended"]
    edit(tenant, suspend=False)
    assert history(wait_ready(tenant, 1)) == ["Submitted", "RunningHealthy"]
    assert tenant.api.get("Service", "standalone-master-svc")["metadata"]["uid"] == service


def test_a_preempted_cluster_returns_with_its_workload(tenant):
    tenant.queue(cpu=2)
    tenant.submit_cluster()
    wait_ready(tenant, 1)
    uid = tenant.api.get("Workload", WORKLOAD)["metadata"]["uid"]
    tenant.submit("urgent", executors=1, priority=9)
    tenant.driver("urgent")
    assert not tenant.running(NAME, "master") and not tenant.running(NAME, "worker")
    tenant.finish("urgent")
    wait_ready(tenant, 1)
    assert tenant.api.get("Workload", WORKLOAD)["metadata"]["uid"] == uid


def test_edits_are_applied_within_the_quota(tenant):
    tenant.queue(cpu=4)
    tenant.submit_cluster(workers=2)
    wait_ready(tenant, 2)
    edit(tenant, workerSpec=worker_template(labels={"edited": "yes"}))
    until(
        lambda: [p["metadata"]["labels"].get("edited") for p in tenant.running(NAME, "worker")] == ["yes"] * 2
    )
    resize(tenant, 5)
    wait_ready(tenant, 3)
    tenant.wait_usage(4)
    resize(tenant, 1)
    tenant.wait_usage(2)

    template = tenant.api.get("StatefulSet", WORKERS)["spec"]["template"]
    edit(tenant, workerSpec=worker_template(cpu="2"))
    cluster = tenant.api.wait(CLUSTER, NAME, lambda cluster: cluster["status"].get("reason") == "EditRefused")
    assert cluster["status"]["phase"] == "Running"
    assert tenant.api.get("StatefulSet", WORKERS)["spec"]["template"] == template


def test_drift_is_repaired_and_then_nothing_is_written(own_tenant):
    own_tenant.start_operator({"events.enabled": False})
    own_tenant.submit_cluster(queue=None)
    wait_ready(own_tenant, 1)
    own_tenant.api.delete("Service", "standalone-master-svc")
    own_tenant.api.wait("Service", "standalone-master-svc")
    for _ in range(2):
        own_tenant.api.patch("StatefulSet", WORKERS, {"spec": {"replicas": 0}})
        own_tenant.api.wait("StatefulSet", WORKERS, lambda workers: workers["spec"]["replicas"] == 1)
    own_tenant.wait_running(NAME, 1, "worker")
    wait_ready(own_tenant, 1)
    position, since = own_tenant.cluster.audit_position(), datetime.now(UTC)
    own_tenant.api.patch(CLUSTER, NAME, {"metadata": {"annotations": {"wake": "up"}}})

    def rewrites():
        return [
            entry["requestURI"]
            for entry in own_tenant.cluster.audit(position)
            if f"/{own_tenant.name}/" in entry["requestURI"] and "/sparkclusters" not in entry["requestURI"]
            if entry["verb"] != "watch" and datetime.fromisoformat(entry["requestReceivedTimestamp"]) > since
        ]

    stays(lambda: not rewrites(), "no object is rewritten")


def test_the_autoscaler_follows_the_spec_and_keeps_its_own_replicas(tenant):
    tenant.submit_cluster(queue=None, max_workers=3)
    wait_ready(tenant, 1)
    tenant.api.patch("StatefulSet", WORKERS, {"spec": {"replicas": 3}})
    edit(tenant, sparkConf={"spark.worker.cleanup.enabled": "true"})
    tenant.api.wait(CLUSTER, NAME, lambda cluster: cluster["status"]["appliedGeneration"] == 2)
    assert tenant.api.get("StatefulSet", WORKERS)["spec"]["replicas"] == 3
    resize(tenant, 1)
    tenant.api.wait_gone("HorizontalPodAutoscaler", "standalone-worker-hpa")
    tenant.wait_running(NAME, 1, "worker")


def test_a_refused_cluster_fails_holds_no_quota_and_starts_once_it_is_mended(tenant):
    tenant.queue(cpu=2)
    tenant.submit_cluster(workerSpec={"statefulSetSpec": {"minReadySeconds": -1}})
    cluster = tenant.wait_phase(NAME, "Failed", CLUSTER)
    assert history(cluster) == ["Submitted", "SchedulingFailure", "Failed"]
    assert "minReadySeconds" in cluster["status"]["message"]
    tenant.api.wait_gone("Workload", WORKLOAD)
    edit(tenant, workerSpec={"statefulSetSpec": {"minReadySeconds": None}})
    wait_ready(tenant, 1)


def test_a_cluster_that_failed_on_a_label_starts_once_that_is_mended(tenant):
    tenant.queue(cpu=2)
    tenant.submit_cluster(metadata={"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "soon"}})
    tenant.wait_phase(NAME, "Failed", CLUSTER)
    tenant.api.patch(CLUSTER, NAME, {"metadata": {"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "600"}}})
    wait_ready(tenant, 1)


def test_a_part_that_lost_its_label_is_reported_and_not_hammered(tenant):
    tenant.submit_cluster(queue=None)
    wait_ready(tenant, 1)
    unlabelled = {"metadata": {"labels": {"spark.operator/spark-cluster-name": None}}}
    tenant.api.patch("Service", "standalone-master-svc", unlabelled)
    (event,) = until(
        lambda: [each for each in tenant.events(NAME) if each["reason"] == "ClusterRequestFailed"]
    )
    assert "name label" in event["message"]


def wait_refusal(tenant):
    return Job(tenant, CLUSTER, NAME).wait(reason="EditRefused")["message"]


def test_an_edit_that_the_api_server_refuses_is_reported_and_holds_up_no_repair(tenant):
    tenant.submit_cluster(queue=None)
    wait_ready(tenant, 1)
    edit(tenant, workerSpec={"serviceSpec": {"ports": [{"name": "odd", "port": 99999}]}})
    assert "99999" in wait_refusal(tenant)
    tenant.api.delete("StatefulSet", "standalone-master")
    tenant.api.wait("StatefulSet", "standalone-master")
    stays(lambda: tenant.api.get(CLUSTER, NAME)["status"]["reason"] == "EditRefused", "it says so", seconds=3)
    edit(tenant, workerSpec=None)
    tenant.api.wait(CLUSTER, NAME, lambda cluster: "reason" not in cluster["status"])


@pytest.mark.parametrize("queue", [None, "main"])
def test_a_new_claim_template_is_refused_and_holds_up_no_repair(tenant, queue):
    tenant.queue(cpu=2)
    tenant.submit_cluster(queue=queue, workerSpec=worker_template())
    wait_ready(tenant, 1)
    before, spec = tenant.api.get("StatefulSet", WORKERS)["spec"], worker_template()
    spec["statefulSetSpec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    edit(tenant, workerSpec=spec)
    assert "volumeClaimTemplates" in wait_refusal(tenant)
    tenant.api.delete("StatefulSet", "standalone-master")
    tenant.api.wait("StatefulSet", "standalone-master")
    assert tenant.api.get("StatefulSet", WORKERS)["spec"] == before


def test_a_cluster_that_loses_its_workers_under_a_refused_edit_queues_again(tenant):
    tenant.queue(cpu=3)
    tenant.submit_cluster()
    wait_ready(tenant, 1)
    edit(tenant, workerSpec=worker_template(cpu="2"))
    wait_refusal(tenant)
    tenant.api.delete("StatefulSet", WORKERS)
    tenant.wait_usage(3)
    Job(tenant, CLUSTER, NAME).wait_pods(1)


def test_a_cluster_whose_workers_cannot_be_put_back_gives_its_quota_up(tenant):
    tenant.queue(cpu=2)
    tenant.submit_cluster()
    wait_ready(tenant, 1)
    edit(tenant, workerSpec={"statefulSetSpec": {"minReadySeconds": -1}})
    wait_refusal(tenant)
    tenant.api.delete("StatefulSet", WORKERS)
    assert "minReadySeconds" in tenant.wait_phase(NAME, "Failed", CLUSTER)["status"]["message"]
    tenant.wait_usage(0)


def test_a_cluster_without_workers_gets_some_when_it_becomes_autoscaled(tenant):
    tenant.submit_cluster(queue=None, workers=0)
    tenant.wait_phase(NAME, "Running", CLUSTER)
    edit(tenant, clusterTolerations={"instanceConfig": {"maxWorkers": 3}})
    wait_ready(tenant, 1)


def test_a_lowered_minimum_is_enough_to_be_ready(tenant):
    tenant.queue(cpu=4)
    reserve = {"annotations": {keys.RESERVE_MAX_EXECUTORS: "true"}}
    tenant.submit_cluster(workers=2, max_workers=3, metadata=reserve)
    wait_ready(tenant, 2)
    edit(tenant, clusterTolerations={"instanceConfig": {"initWorkers": 1, "minWorkers": 1}})
    Job(tenant, CLUSTER, NAME).want(1)
    wait_ready(tenant, 1)
