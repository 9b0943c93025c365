"""MultiKueue between two control planes, each with its own Kueue and operator."""

import base64
import subprocess

import pytest

from e2e.sandbox import kueue, manifests
from e2e.sandbox.client import is_true
from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.operator_process import SPARK_KUEUE, Operator
from e2e.sandbox.tenant import APPLICATION, CLUSTER, QUEUE, Tenant, history
from e2e.sandbox.waiting import stays, until
from spark_kueue.controller.kinds import definitions
from spark_kueue.models import keys
from tests.cli.test_local_code import SUBMIT, mounted
from tests.integration.jobs import Job, both_kinds, occupy, submit, uids

CHECK = "dispatch"
DISPATCHING = {"admissionChecksStrategy": {"admissionChecks": [{"name": CHECK}]}}


@pytest.fixture(scope="session")
def manager_plane(sandboxes, operated_plane):
    """It has no node. The plane that most tests share is its worker."""

    def start(home, running):
        frameworks = {"multiKueue": {"externalFrameworks": [{"name": name} for name in kueue.SPARK_KINDS]}}
        options = Options(definitions(), kueue.POD_INTEGRATIONS | frameworks, scheduler=False)
        plane = running.enter_context(ControlPlane(home, options))
        running.enter_context(Operator(plane))
        login = {"kubeconfig": base64.b64encode(worker_kubeconfig(operated_plane).encode()).decode()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "worker"}, "data": login}
        plane.api.within(kueue.NAMESPACE).create(secret)
        source = {"kubeConfig": {"locationType": "Secret", "location": "worker"}}
        config = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"}
        for each in (
            manifests.kueue_object("MultiKueueCluster", "worker", clusterSource=source),
            manifests.kueue_object("MultiKueueConfig", "workers", clusters=["worker"]),
            manifests.kueue_object(
                "AdmissionCheck", CHECK, controllerName=keys.MULTIKUEUE, parameters=config
            ),
        ):
            plane.api.create(each)
        plane.api.wait("AdmissionCheck", CHECK, lambda check: is_true(check, "Active"))

    return sandboxes.get("manager", start)


def worker_kubeconfig(plane):
    """Kueue refuses a kubeconfig that names files."""
    return plane.kubectl("config", "view", "--raw", "--flatten")


@pytest.fixture
def manager(manager_plane, tenant):
    """A namespace on the manager, whose namesake on the worker is `tenant`."""
    with Tenant(manager_plane, tenant.name) as manager:
        tenant.queue(cpu=4)
        manager.queue(cpu=4, **DISPATCHING)
        manager.api.wait("LocalQueue", QUEUE, lambda queue: is_true(queue, "Active"))
        yield manager
        manager.clear()


def dispatch(manager, worker, kind, **options):
    """The job on the manager and its copy on the worker, once it runs."""
    job = submit(manager, kind, **options)
    job.wait(phase="Running")
    job.wait_condition("PodsReady", True)
    return job, Job(worker, kind, job.name)


def assert_runs_again(job, remote, earlier_pods):
    remote.wait_pods(2, without=earlier_pods)
    job.wait(phase="Running")
    job.wait_condition("PodsReady", True)
    job.tenant.wait_usage(3)
    remote.tenant.wait_usage(3)


def assert_gone(remote):
    remote.tenant.api.wait_gone(remote.kind, remote.name)
    remote.wait_nothing_held()
    remote.tenant.wait_usage(0)


@both_kinds
def test_a_job_runs_on_the_worker_and_deleting_it_cleans_up(manager, tenant, kind):
    job, remote = dispatch(manager, tenant, kind)
    job.wait(executors={"requested": 2, "admitted": 2, "ready": 2})
    assert manager.api.get(kind, job.name)["spec"]["managedBy"] == keys.MULTIKUEUE
    assert not manager.api.list("Pod") + manager.api.list("StatefulSet")
    assert remote.lead()["metadata"]["labels"][keys.MULTIKUEUE_WORKER_POD] == "true"
    manager.wait_usage(3)
    tenant.wait_usage(3)

    job.delete()
    assert_gone(remote)
    job.wait_nothing_held()
    manager.wait_usage(0)


@pytest.mark.parametrize(("exit_code", "phase"), [(0, "Succeeded"), (1, "Failed")])
def test_the_outcome_reaches_the_manager(manager, tenant, exit_code, phase):
    job, remote = dispatch(manager, tenant, APPLICATION, managedBy=keys.MULTIKUEUE)
    tenant.finish(job.name, exit_code)

    assert history(manager.wait_state(job.name, "ResourceReleased"))[-2] == phase
    assert_gone(remote)
    manager.wait_usage(0)
    assert job.status()["phase"] == phase
    usage = job.status()["usage"]  # The worker's, and it has stopped growing.
    assert usage["cpuSeconds"] > 0
    assert "perSecond" not in usage


def test_a_restart_stays_on_the_worker_and_keeps_the_quota(manager, tenant):
    restarts = {"restartConfig": {"restartPolicy": "OnFailure", "restartBackoffMillis": 2000}}
    job, remote = dispatch(manager, tenant, APPLICATION, applicationTolerations=restarts)
    pods, workloads = remote.wait_pods(2), remote.workloads()

    tenant.finish(job.name, 1)
    until(lambda: job.attempt()["id"] == 1, "the second attempt to show on the manager")
    assert_runs_again(job, remote, pods)
    assert uids(remote.workloads()) == uids(workloads)

    tenant.finish(job.name)
    job.wait(phase="Succeeded")
    assert_gone(remote)


@both_kinds
def test_an_eviction_on_the_worker_leads_to_a_new_dispatch(manager, tenant, kind):
    job, remote = dispatch(manager, tenant, kind)
    pods, workload = remote.wait_pods(2), job.workload()

    occupy(tenant, 4, priority=10)
    job.wait(phase="Submitted", reason="AdmissionCheckPending")
    assert not remote.pods()

    tenant.api.delete("Workload", "other")
    assert_runs_again(job, remote, pods)
    assert uids(job.workloads()) == uids([workload])


@both_kinds
def test_an_eviction_on_the_manager_stops_the_workers_copy(manager, tenant, kind):
    cohort = {"cohortName": manager.scoped("cohort")}
    manager.queue(cpu=0, **DISPATCHING, **cohort)
    manager.queue("lender", cpu=4, preemption={"reclaimWithinCohort": "Any"}, **cohort)
    job, remote = dispatch(manager, tenant, kind)
    pods, workload = remote.wait_pods(2), job.workload()

    occupy(manager, 4, queue="lender")
    assert_gone(remote)
    job.wait(phase="Submitted")
    manager.wait_usage(0)

    manager.api.delete("Workload", "other")
    assert_runs_again(job, remote, pods)
    assert uids(job.workloads()) == uids([workload])


@both_kinds
def test_suspending_and_resuming_on_the_manager(manager, tenant, kind):
    job, remote = dispatch(manager, tenant, kind)
    pods = remote.wait_pods(2)

    job.patch(spec={"suspend": True})
    assert_gone(remote)
    job.wait(phase="Suspended")
    manager.wait_usage(0)

    job.patch(spec={"suspend": False})
    assert_runs_again(job, remote, pods)


def test_a_hold_in_a_stopped_queue_comes_to_rest_and_lasts(manager, tenant):
    job, remote = dispatch(manager, tenant, APPLICATION)
    job.patch(spec={"suspend": True})
    assert_gone(remote)

    manager.api.patch("LocalQueue", QUEUE, {"spec": {"stopPolicy": "Hold"}})
    version = job.wait_condition("QuotaReserved", False, "Inadmissible")["metadata"]["resourceVersion"]
    stays(lambda: job.workload()["metadata"]["resourceVersion"] == version, seconds=1)

    manager.api.patch("LocalQueue", QUEUE, {"spec": {"stopPolicy": "None"}})
    job.wait_condition("QuotaReserved", False, "OnHold")
    manager.wait_usage(0)
    assert not tenant.api.list("Pod")


@both_kinds
def test_deactivating_on_the_manager(manager, tenant, kind):
    job, remote = dispatch(manager, tenant, kind)
    pods = remote.wait_pods(2)

    job.set_active(False)
    assert_gone(remote)
    job.wait_condition("QuotaReserved", False)
    job.wait(phase="Suspended", reason="Deactivated")

    job.set_active(True)
    assert_runs_again(job, remote, pods)


@both_kinds
def test_the_time_limit_stops_a_dispatched_job(manager, tenant, kind):
    job = submit(manager, kind, labels={keys.MAX_EXEC_TIME: "4"})
    job.wait(phase="Failed" if kind == APPLICATION else "Suspended", reason="MaximumExecutionTimeExceeded")
    assert_gone(Job(tenant, kind, job.name))
    manager.wait_usage(0)


def test_a_job_whose_workload_is_deleted_on_the_worker_is_dispatched_again(manager, tenant):
    job, remote = dispatch(manager, tenant, APPLICATION)
    pods = remote.wait_pods(2)
    tenant.api.delete("Workload", job.workload_name)
    assert_runs_again(job, remote, pods)


@both_kinds
def test_an_elastic_job_grows_on_the_workers_quota(manager, tenant, kind):
    job, remote = dispatch(manager, tenant, kind, size=1, up_to=8)
    remote.want(5)
    job.wait(executors={"requested": 5, "admitted": 3, "ready": 3})
    tenant.wait_usage(4)
    assert (manager.usage(), job.extras()) == ("2", [])

    occupy(tenant, 2, priority=10)
    job.wait(phase="Running", executors={"requested": 5, "admitted": 1, "ready": 1})

    job.delete()
    tenant.api.delete("Workload", "other")
    assert_gone(remote)


def test_managed_by_in_an_ordinary_queue_is_reported(tenant):
    tenant.queue(cpu=3)
    job = submit(tenant, APPLICATION, managedBy=keys.MULTIKUEUE)
    assert "MultiKueue admission check" in job.wait(reason="NotDispatched")["message"]
    assert not tenant.api.list("Pod")

    job.patch(metadata={"labels": {keys.QUEUE_NAME: "other"}})
    job.workload(lambda workload: workload["spec"]["queueName"] == "other")
    tenant.wait_usage(0)


@both_kinds
def test_a_job_that_fails_on_the_worker_before_it_starts_frees_its_prebuilt_workload(tenant, kind):
    tenant.queue(cpu=1)
    prebuilt = manifests.bare_workload("dispatched", QUEUE)
    prebuilt["metadata"]["labels"] = {keys.APP_NAME if kind == APPLICATION else keys.CLUSTER_NAME: "job"}
    tenant.api.create(prebuilt)
    tenant.wait_usage(1)
    invalid = {keys.PREBUILT_WORKLOAD: "dispatched", keys.MAX_EXEC_TIME: "soon"}
    submit(tenant, kind, labels=invalid).wait(phase="Failed")
    tenant.api.wait("Workload", "dispatched", lambda workload: is_true(workload, "Finished"))
    tenant.wait_usage(0)


def test_a_cluster_that_failed_on_the_manager_is_dispatched_once_it_is_mended(manager, tenant):
    job = submit(manager, CLUSTER, scaled={"spec": {"nodeName": "node"}})
    job.wait(phase="Failed", reason="InvalidSpec")
    job.patch(spec={"workerSpec": None})
    job.wait(phase="Running")


def test_a_cluster_that_failed_on_the_worker_stays_failed(manager, tenant):
    job = submit(manager, CLUSTER, workerSpec={"statefulSetSpec": {"minReadySeconds": -1}})
    job.wait(phase="Failed", observedGeneration=2)
    job.wait_nothing_held()
    stays(lambda: job.status()["phase"] == "Failed" and not job.workloads(), "it is not dispatched again")


def test_local_files_reach_the_worker_and_a_configuration_folder_is_refused(manager, tenant, tmp_path):
    (script := tmp_path / "etl.py").write_text("print('é')")
    (kubeconfig := tmp_path / "kubeconfig").write_text(manager.api.login.kubeconfig(manager.name))
    command = [SPARK_KUEUE, *SUBMIT, f"--queue={QUEUE}", f"--kubeconfig={kubeconfig}", script]
    refused = subprocess.run(command, env={"HADOOP_CONF_DIR": tmp_path}, capture_output=True, text=True)
    assert "HADOOP_CONF_DIR cannot go with a job under MultiKueue" in refused.stderr
    assert not manager.api.list(APPLICATION) + manager.api.list("Secret")

    subprocess.run(command, env={}, check=True)
    assert mounted(tenant, tenant.driver("etl")) == {"etl.py": script.read_bytes()}

    # The operator refuses it too, since most users may not read the queue's admission checks.
    manager.submit("keys", confSecrets={"spark": "keys"})
    assert "SPARK_CONF_DIR cannot go" in manager.wait_phase("keys", "Failed")["status"]["message"]
    assert not tenant.api.find(APPLICATION, "keys")
