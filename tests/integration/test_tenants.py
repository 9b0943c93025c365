"""One tenant's spec cannot harm another's objects or borrow the operator's rights."""

import pytest

from e2e.sandbox import manifests
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant
from e2e.sandbox.waiting import stays, until
from spark_kueue.models import keys


def bare_pod(name, labels=None, **metadata):
    spec = {"containers": [{"name": "main", "image": "other"}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}, **metadata},
        "spec": spec,
    }


def uid(resource):
    return resource["metadata"]["uid"]


def test_a_config_map_of_someone_else_is_neither_overwritten_nor_deleted(tenant):
    theirs = tenant.api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"a": "1"}}
    )
    tenant.submit(queue=None, configMapSpecs=[{"name": "shared", "data": {"a": "2"}}])
    assert "ConfigMap shared" in tenant.wait_state("pi", "ResourceReleased")["status"]["message"]
    assert tenant.api.get("ConfigMap", "shared") == theirs


def test_a_pod_with_the_drivers_name_and_labels_is_neither_adopted_nor_deleted(tenant):
    theirs = tenant.api.create(bare_pod("pi-0-driver", {keys.APP_NAME: "pi", keys.ROLE: "driver"}))
    tenant.submit(queue=None)
    assert "Pod pi-0-driver" in tenant.wait_state("pi", "ResourceReleased")["status"]["message"]
    assert "deletionTimestamp" not in (pod := tenant.api.get("Pod", "pi-0-driver"))["metadata"]
    assert uid(pod) == uid(theirs)


def test_a_cluster_leaves_a_service_of_its_name_alone(tenant):
    service = {"metadata": {"name": "standalone-master-svc"}, "spec": {"ports": [{"port": 80}]}}
    theirs = tenant.api.create({"apiVersion": "v1", "kind": "Service"} | service)
    tenant.submit_cluster(queue=None)
    assert "standalone-master-svc" in tenant.wait_phase("standalone", "Failed", CLUSTER)["status"]["message"]
    assert tenant.api.get("Service", "standalone-master-svc") == theirs


def test_a_pod_with_a_jobs_labels_gets_none_of_its_quota_and_does_not_hold_it(tenant):
    tenant.queue(cpu=9)
    tenant.submit(executors=1, executor={"start_seconds": 600})
    tenant.driver("pi")
    labels = {keys.APP_NAME: "pi", keys.ROLE: "executor", keys.APP_ID: "pi-0"}
    gated = bare_pod("gated", labels)
    gated["spec"]["schedulingGates"] = [{"name": keys.QUOTA_GATE}]
    tenant.api.create(gated)
    tenant.api.create(bare_pod("running", labels))
    stays(lambda: tenant.api.get("Pod", "gated")["spec"].get("schedulingGates"), "the gate stays")
    tenant.finish("pi")
    tenant.wait_state("pi", "ResourceReleased")
    assert {"gated", "running"} <= {pod["metadata"]["name"] for pod in tenant.api.list("Pod")}


def test_an_admitted_workload_with_a_jobs_name_and_label_does_not_start_it(tenant):
    tenant.queue(cpu=1)
    workload = manifests.bare_workload("sparkapplication-pi", "main")
    workload["metadata"]["labels"] = {keys.APP_NAME: "pi"}
    theirs = tenant.api.create(workload)
    tenant.wait_usage(1)
    tenant.submit(executors=50)
    tenant.api.wait(APPLICATION, "pi", lambda app: app.get("status", {}).get("reason") == "WorkloadNameInUse")
    tenant.api.delete(APPLICATION, "pi")
    stays(
        lambda: uid(tenant.api.get("Workload", "sparkapplication-pi")) == uid(theirs), "it is kept", seconds=1
    )
    assert not tenant.api.list("Pod")


def test_no_spec_makes_objects_in_another_namespace(tenant):
    with Tenant(tenant.cluster) as other:
        elsewhere = {"name": "web", "namespace": other.name}
        ingress = {
            "serviceMetadata": elsewhere,
            "serviceSpec": {"ports": [{"port": 80}]},
            "ingressMetadata": elsewhere,
        }
        tenant.submit(
            queue=None,
            executors=0,
            conf={"spark.kubernetes.namespace": other.name},
            driverSpec={"podTemplateSpec": {"metadata": elsewhere}},
            driverServiceIngressList=[ingress],
        )
        tenant.api.wait(
            APPLICATION, "pi", lambda app: app.get("status", {}).get("phase") in ("Running", "Failed")
        )
        assert not [each for kind in ("Pod", "Service", "Ingress") for each in other.api.list(kind)]


@pytest.mark.parametrize(
    "key",
    [
        "spark.kubernetes.driver.podTemplateFile",
        "spark.kubernetes.authenticate.driver.clientKeyFile",
        "spark.kubernetes.kerberos.krb5.path",
    ],
)
def test_no_spec_makes_the_operator_read_its_own_files(tenant, tmp_path, key):
    (private := tmp_path / "private.yaml").write_text("metadata: {labels: {leaked: leaked}}")
    tenant.submit(queue=None, conf={key: private})
    assert key in tenant.wait_phase("pi", "Failed")["status"]["message"]
    assert not tenant.api.list("Pod")


def test_a_secret_that_the_api_server_quotes_reaches_no_status_event_or_log(own_tenant):
    operator = own_tenant.start_operator()
    secret = "not a label: s3cr3t-value"
    conf = {"spark.hadoop.fs.s3a.secret.key": secret}
    own_tenant.submit(queue=None, conf=conf, driverSpec={"podTemplateSpec": {"spec": {"hostname": secret}}})
    status = own_tenant.wait_state("pi", "ResourceReleased")["status"]
    events = until(
        lambda: [each for each in own_tenant.events("pi") if each["reason"] == "SchedulingFailure"]
    )
    assert "hostname" in status["message"]
    assert "s3cr3t" not in f"{status}{events}{operator.output()}"


def test_a_spec_past_the_limits_is_refused_with_the_limit(tenant):
    nested = {}
    for _ in range(200):
        nested = {"a": nested}
    tenant.submit(queue=None, driverSpec={"podTemplateSpec": {"spec": nested}})
    assert "nest" in tenant.wait_phase("pi", "Failed")["status"]["message"]
