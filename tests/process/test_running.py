"""`spark-kueue run` on the real control plane."""

import copy
import json
import re
import time
from datetime import datetime

import psutil
import pytest

from e2e.sandbox import manifests
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.tenant import APPLICATION, Tenant, history
from e2e.sandbox.waiting import stays, until
from spark_kueue.controller.kinds import definitions
from spark_kueue.controller.process.installed_crds import UnsuitableCrds, check_crds
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.models import keys
from spark_kueue.models.settings import PREFIX
from tests.process.probes import probe, total, wait_health, wait_log, wait_metric

DYNAMIC_LABELS = {
    "app.kubernetes.io/name": "spark-kubernetes-operator",
    "app.kubernetes.io/component": "operator-dynamic-config-overrides",
}


def is_untouched(tenant, name):
    return "status" not in tenant.api.get(APPLICATION, name)


@pytest.fixture
def neighbour(own_tenant):
    with Tenant(own_tenant.cluster, own_tenant.scoped("next")) as tenant:
        yield tenant
        tenant.vacate()


def test_metrics_follow_a_job_and_sigterm_is_a_clean_stop(own_tenant):
    tenant = own_tenant
    tenant.queue(cpu=3)
    operator = tenant.start_operator({"spark.logConf": True, "name": "a-secret-name", "kueue.enable": True})
    tenant.submit("low", executors=2, priority=1)
    wait_metric(operator, "executors", 2, state="ready", queue="main", namespace=tenant.name)
    tenant.submit("high", executors=2, priority=9)
    tenant.wait_phase("high", "Running")
    tenant.finish("high")
    wait_metric(operator, "start_latency_seconds_count", 3)
    tenant.wait_running("low", 2)
    text = operator.metrics()
    assert total(text, "evictions_total", reason="Preempted") == total(text, "finished_total") == 1
    assert total(text, "resources", phase="Running") == total(text, "resources", phase="Succeeded") == 1
    assert total(text, "admission_wait_seconds_count") == 3
    assert total(text, "leader") == total(text, "watch_healthy", kind="Workload") == 1
    assert total(text, "reconciles_total") == total(text, "reconcile_seconds_count") > 0
    assert '"low"' not in text and "process_resident_memory_bytes" in text

    listening = [each.laddr.ip for each in psutil.Process(operator.pid).net_connections() if not each.raddr]
    assert listening == ["127.0.0.1"] * 2
    assert operator.stop() == 0
    log = operator.output()
    assert f"did you mean {PREFIX}kueue.enabled?" in log and "(redacted)" in log
    assert "a-secret-name" not in log and "Traceback" not in log
    assert len(tenant.running("low")) == 2


def dynamic_settings(source, file):
    dynamic = {"enabled": True, "source": source, "filePath": file, "reloadIntervalSeconds": 0.2}
    return {f"dynamicConfig.{key}": value for key, value in dynamic.items()}


def write_property(file, key, value):
    """Swaps the file as the kubelet does, so that no reading finds it empty."""
    (new := file.with_suffix(".new")).write_text(f"{PREFIX}{key}={value}\n")
    new.replace(file)


@pytest.mark.parametrize("source", ["configMap", "file"])
def test_watched_namespaces_change_without_a_restart(own_tenant, neighbour, tmp_path, source):
    home, file = own_tenant, tmp_path / "dynamic.properties"

    def write(names):
        if source == "file":
            write_property(file, "watchedNamespaces", names)
        else:
            metadata = {"name": "overrides", "labels": DYNAMIC_LABELS}
            data = {PREFIX + "watchedNamespaces": names}
            home.api.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def watch(*tenants):
        write(names := ", ".join(tenant.name for tenant in tenants))
        wait_log(operator, f"Updating operator namespaces to [{names}]")

    operator = home.start_operator({"namespace": home.name} | dynamic_settings(source, file))
    for tenant in (neighbour, home):
        tenant.submit(queue=None, executors=1)
    home.wait_phase("pi", "Running")
    assert is_untouched(neighbour, "pi")

    watch(home, neighbour)
    neighbour.wait_phase("pi", "Running")
    watch(neighbour)
    write("a typo")
    wait_log(operator, "Keeping the last dynamic configuration")
    wait_metric(operator, "resources", 1)
    home.finish("pi")
    stays(lambda: history(home.api.get(APPLICATION, "pi"))[-1] == "RunningHealthy", seconds=1)

    file.unlink() if source == "file" else home.api.delete("ConfigMap", "overrides")
    home.wait_phase("pi", "Succeeded")
    assert history(neighbour.api.get(APPLICATION, "pi"))[-1] == "RunningHealthy"
    assert "Traceback" not in operator.output()


def test_no_work_starts_before_the_dynamic_configuration_is_read(own_tenant, tmp_path):
    file, key = tmp_path / "dynamic.properties", "kueue.manageJobsWithoutQueueName"
    write_property(file, key, "ture")
    settings = {"watchedNamespaces": own_tenant.name} | dynamic_settings("file", file)
    own_tenant.submit(queue=None, executors=1)
    operator = Operator(own_tenant.cluster, settings)
    operator.start()
    try:
        wait_log(operator, "Waiting for a valid dynamic configuration")
        assert "dynamic configuration" in probe(operator, "/readyz")[1]
        write_property(file, key, "true")
        own_tenant.wait_phase("pi", "Submitted")
        assert not own_tenant.api.list("Pod")
    finally:
        operator.kill()


def test_operators_side_by_side_keep_to_their_namespaces_and_selectors(own_tenant, neighbour):
    operators = {
        team: own_tenant.start_operator({"reconciler.labelSelector": f"team={team}"}) for team in "ab"
    }
    own_tenant.queue(cpu=4)
    neighbour.submit("a", queue=None, metadata={"labels": {"team": "a"}})
    for team in "cab":
        own_tenant.submit(team, executors=1, metadata={"labels": {"team": team}})
    for team, operator in operators.items():
        own_tenant.wait_phase(team, "Running")
        wait_metric(operator, "resources", 1)
    operators["a"].restart()  # It finds a Workload and pods whose application it cannot see.
    own_tenant.finish("a")
    own_tenant.wait_state("a", "ResourceReleased")
    own_tenant.wait_usage(2)
    assert history(own_tenant.api.get(APPLICATION, "b"))[-1] == "RunningHealthy"
    assert "deletionTimestamp" not in own_tenant.api.get("Workload", "sparkapplication-b")["metadata"]
    assert is_untouched(own_tenant, "c") and is_untouched(neighbour, "a")


def test_a_standby_takes_over_from_a_killed_leader_and_hands_back_on_sigterm(own_tenant):
    tenant, election = own_tenant, {"leaderElection.enabled": True, "namespace": own_tenant.name}

    def lease():
        return tenant.api.get("Lease", "spark-operator-lease")["spec"]

    tenant.queue(cpu=2)
    leader, standby = tenant.start_operator(election), tenant.start_operator(election)
    tenant.submit("first", executors=1)
    driver = tenant.driver("first")
    assert probe(standby, "/healthz")[0] == probe(standby, "/readyz")[0] == 200
    assert (total(leader.metrics(), "leader"), total(standby.metrics(), "leader")) == (1, 0)

    leader.kill()
    last = lease()
    tenant.steer(driver, run_seconds=0)
    tenant.submit("second", executors=1)
    tenant.wait_phase("second", "Running")
    assert history(tenant.wait_state("first", "ResourceReleased"))[-2] == "Succeeded"
    gap = datetime.fromisoformat(lease()["acquireTime"]) - datetime.fromisoformat(last["renewTime"])
    assert gap.total_seconds() >= 15  # How soon after that, test_lease.py pins on virtual time.

    assert standby.stop() == 0
    assert not lease()["holderIdentity"]


def test_a_spec_too_deep_for_the_json_parser_stops_no_watch_and_no_list(own_tenant, tmp_path):
    def submit_deep(name):
        manifest = manifests.application(name, driverSpec={"podTemplateSpec": {"spec": {"deep": "HERE"}}})
        nest = '[{"a\\"]":' * 600 + "1" + "}]" * 600
        (file := tmp_path / "deep.json").write_text(json.dumps(manifest).replace('"HERE"', nest))
        own_tenant.cluster.kubectl(
            "create", f"--raw={own_tenant.api.path(APPLICATION)}", f"--filename={file}"
        )

    submit_deep("listed")
    operator = own_tenant.start_operator()
    submit_deep("watched")
    own_tenant.submit(queue=None, executors=1)
    own_tenant.wait_phase("pi", "Running")
    wait_metric(operator, "resources", 2, phase="Failed")
    own_tenant.api.delete_all(APPLICATION)
    wait_metric(operator, "resources", 0)
    assert "Traceback" not in operator.output()


def test_a_sentinel_is_edited_and_never_run(own_tenant):
    operator = own_tenant.start_operator({"health.sentinelResourceReconciliationDelaySeconds": 1})
    own_tenant.submit(queue=None, metadata={"labels": {keys.SENTINEL: "true"}})
    own_tenant.api.wait(
        APPLICATION, "pi", lambda app: int(app["spec"]["sparkConf"].get("sentinel.dummy.number", 0)) > 2
    )
    until(lambda: probe(operator, "/healthz")[0] == 200)
    assert is_untouched(own_tenant, "pi") and not own_tenant.api.list("Pod")
    assert total(operator.metrics(), "resources") == 0


def test_a_namespace_without_rights_holds_up_no_other(own_tenant, neighbour):
    own_tenant.api.create(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "operator"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "default"}],
        }
    )
    cluster = own_tenant.cluster
    kubeconfig = cluster.service_account_kubeconfig(own_tenant.name, "default")
    settings = {
        "watchedNamespaces": f"{own_tenant.name},{neighbour.name}",
        "informer.cacheSyncTimeoutSeconds": 1,
        "informer.watchTimeoutSeconds": 1,
    }
    patient = Operator(cluster, settings, kubeconfig)
    patient.start()
    try:
        own_tenant.submit(queue=None, executors=1)
        own_tenant.wait_phase("pi", "Running")
        code, why = probe(patient, "/readyz")
        assert code == 400 and re.search(f"pods in {neighbour.name}: .*forbidden", why)
        time.sleep(8)  # Until the neighbour's informers count as blind: twice a watch's time, and 5 s.
        wait_health(patient, 200)
        assert total(patient.metrics(), "watch_healthy", kind="Pod") == 0
    finally:
        patient.kill()
    with pytest.raises(RuntimeError, match="Cannot list"):
        Operator(
            cluster, settings | {"informer.terminateOnInformerFailureEnabled": True}, kubeconfig
        ).__enter__()


async def test_missing_and_old_crds_are_named_with_the_remedy(new_plane):
    plane = new_plane(definitions=[], kueue=None, simulated_node=False, scheduler=False)
    with pytest.raises(RuntimeError, match=r"is not installed\. Run: spark-kueue crds"):
        Operator(plane).__enter__()

    old = copy.deepcopy(definitions())
    fields = old[1]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    del fields["spec"]["properties"]["suspend"]
    fields["status"]["properties"]["currentState"]["properties"]["currentStateSummary"]["enum"].remove(
        "Suspended"
    )
    plane.install_definitions(old)
    until(lambda: b"spark.apache.org/v1" in plane.api.request("GET", "/openapi/v3"))
    until(lambda: b"v1.SparkCluster" in plane.api.request("GET", "/openapi/v3/apis/spark.apache.org/v1"))
    for kubeconfig in (plane.kubeconfig, plane.service_account_kubeconfig("default", "default")):
        async with Client(await Credentials.load(str(kubeconfig))) as api:
            with pytest.raises(
                UnsuitableCrds, match=r"sparkclusters.* lacks spec\.suspend, status.*=Suspended"
            ):
                await check_crds(api)
