"""The main life cycles in a namespace whose admission changes and restricts pods, under the quota ledger.

Unless a test chooses another mutation, a mesh's sidecar makes each pod request 1.5 CPUs instead of 1.
"""

import pytest

from e2e.sandbox import untidy
from e2e.sandbox.client import is_true
from e2e.sandbox.tenant import APPLICATION, CLUSTER, history
from e2e.sandbox.waiting import until
from e2e.sandbox.webhook import Mutation
from spark_kueue.models import keys
from tests.integration.jobs import behaving, both_kinds, occupy, submit, uids
from tests.integration.ledger import Ledger

STORAGE = "ephemeral-storage"
RAISED = Mutation(raise_percent=10)
NATIVE_SIDECAR = Mutation(
    init_containers=[untidy.container("proxy", {"cpu": "250m"}, restartPolicy="Always")]
)
LARGE_INIT_CONTAINER = Mutation(init_containers=[untidy.container("setup", {"cpu": "2"})])


@pytest.fixture
def audited(tenant):
    """The tenant under the ledger. It is tidy until the test calls `make_untidy`."""
    with Ledger(tenant):
        yield tenant


@pytest.fixture
def meshed(audited):
    audited.make_untidy()
    return audited


def end(job):
    """Lets an application succeed or deletes a cluster, and waits until all its quota is back."""
    if job.kind == APPLICATION:
        job.tenant.finish(job.name)
        job.wait(phase="Succeeded")
    else:
        job.delete()
    job.wait_nothing_held()
    job.tenant.wait_usage(0)


@both_kinds
def test_a_job_without_a_queue_runs_beside_its_sidecars(untidy_tenant, kind):
    job = submit(untidy_tenant, kind, queue=None)
    for pod in (*job.wait_pods(2), job.lead()):
        assert pod["spec"]["containers"][-1]["name"] == "proxy"
    job.wait(phase="Running")
    if kind == APPLICATION:
        untidy_tenant.finish(job.name)
        assert history(untidy_tenant.wait_state(job.name, "ResourceReleased"))[-2] == "Succeeded"
    else:
        job.delete()
    job.wait_no_pods()


@both_kinds
def test_a_job_waits_until_its_pods_fit_with_their_sidecars(meshed, kind):
    meshed.queue(cpu=4)
    job = submit(meshed, kind, size=3)
    job.wait_message("quota for cpu")
    job.wait_no_pods()
    meshed.wait_usage(0)
    workload = job.workload()

    meshed.queue(cpu=6)
    job.wait_pods(3)
    job.wait_condition("PodsReady", True)
    meshed.wait_usage(6)
    assert uids(job.workloads()) == uids([workload])
    end(job)


def test_a_cluster_queues_again_if_a_mesh_arrives_while_it_waits(audited):
    audited.queue(cpu=3)
    job = submit(audited, CLUSTER, size=3, lead=behaving(image_missing=True))
    job.wait_message("quota for cpu")
    audited.mutate_pods(untidy.MESH)
    audited.queue(cpu=4)
    job.wait_event("PodsResized")
    job.wait_message("quota for cpu")
    job.wait_no_pods()
    audited.wait_usage(0)


def test_only_the_first_job_of_a_namespace_loses_a_driver_pod_to_its_measurement(untidy_tenant):
    with Ledger(untidy_tenant) as ledger:
        untidy_tenant.queue(cpu=6)
        for name in ("first", "second"):
            job = submit(untidy_tenant, APPLICATION, name, size=1)
            job.wait_pods(1)
            assert job.attempt()["restartCounter"] == 0
        untidy_tenant.wait_usage(6)
    added = [change["object"]["metadata"]["labels"] for change in ledger.changes if change["type"] == "ADDED"]
    drivers = [labels[keys.APP_NAME] for labels in added if labels.get(keys.ROLE) == "driver"]
    assert drivers == ["first", "first", "second"]


@both_kinds
def test_a_preempted_job_comes_back_at_its_real_size(meshed, kind):
    meshed.queue(cpu=3)
    job = submit(meshed, kind, size=1)
    pods, workload = job.wait_pods(1), job.workload()

    occupy(meshed, 1, priority=10)
    job.wait_no_pods()
    meshed.wait_usage(1)

    meshed.api.delete("Workload", "other")
    job.wait_pods(1, without=pods)
    meshed.wait_usage(3)
    assert uids(job.workloads()) == uids([workload])
    end(job)


@both_kinds
def test_a_suspended_job_gives_its_quota_back_and_resumes(meshed, kind):
    meshed.queue(cpu=3)
    job = submit(meshed, kind, size=1)
    pods = job.wait_pods(1)

    job.patch(spec={"suspend": True})
    job.wait_nothing_held()
    meshed.wait_usage(0)

    job.patch(spec={"suspend": False})
    job.wait_pods(1, without=pods)
    meshed.wait_usage(3)
    end(job)


def test_a_driver_that_fails_beside_its_sidecar_is_restarted(meshed):
    meshed.queue(cpu=3)
    restart = {"restartPolicy": "OnFailure", "maxRestartAttempts": 1, "restartBackoffMillis": 100}
    job = submit(meshed, APPLICATION, size=1, applicationTolerations={"restartConfig": restart})
    pods = job.wait_pods(1)

    meshed.finish(job.name, exit_code=1)
    job.wait_pods(1, without=pods)
    meshed.wait_usage(3)
    assert job.attempt()["restartCounter"] == 1
    end(job)


@both_kinds
def test_an_elastic_job_grows_to_its_quota_and_shrinks(meshed, kind):
    meshed.queue(cpu=7)
    job = submit(meshed, kind, size=1, up_to=10)
    job.wait_pods(1)

    job.want(4)
    job.wait_pods(3, gated=1)
    meshed.wait_usage(6)

    job.want(1)
    job.wait_pods(1)
    meshed.wait_usage(3)
    until(lambda: not job.extras(), "the extras to go")
    end(job)


@pytest.mark.parametrize("deletes", [True, False], ids=["deleted by Spark", "kept by Spark"])
def test_an_executor_that_dies_beside_its_sidecar_is_replaced(meshed, deletes):
    meshed.queue(cpu=3)
    job = submit(meshed, APPLICATION, size=1, conf={"spark.kubernetes.executor.deleteOnTermination": deletes})
    (dead,) = job.wait_pods(1)
    meshed.steer(dead, run_seconds=0, out_of_memory=True)
    job.wait_pods(1, without=[dead])
    meshed.wait_usage(3)


def test_a_job_with_raised_requests_holds_nothing_until_it_fits_and_is_charged_exactly(audited):
    audited.make_untidy(RAISED)
    audited.queue(cpu=4)
    job = submit(audited, APPLICATION, size=3)
    job.wait_message("quota for cpu")
    audited.wait_usage(0)

    audited.queue(cpu="4400m")
    job.wait_pods(3)
    audited.wait_usage("4400m")


@pytest.mark.parametrize(
    ("kind", "mutation", "charged"),
    [(APPLICATION, RAISED, "4400m"), (APPLICATION, NATIVE_SIDECAR, 5), (CLUSTER, LARGE_INIT_CONTAINER, 8)],
    ids=["raised requests", "native sidecar", "large init container"],
)
def test_a_roomy_queue_is_charged_no_more_than_the_pods_request(audited, kind, mutation, charged):
    audited.make_untidy(mutation)
    audited.queue(cpu=20)
    job = submit(audited, kind, size=3)
    job.wait_pods(3)
    audited.wait_usage(charged)
    assert not job.extras()


@pytest.mark.parametrize(
    ("quota", "charged"), [({}, "0"), ({STORAGE: "10Gi"}, "4Gi")], ids=["uncovered", "covered"]
)
def test_an_elastic_job_grows_when_admission_adds_ephemeral_storage(audited, quota, charged):
    audited.make_untidy(Mutation(resources={STORAGE: "1Gi"}))
    audited.queue(quota=quota, cpu=4)
    job = submit(audited, APPLICATION, size=1, up_to=10)
    job.wait_pods(1)
    job.want(3)
    job.wait_pods(3)
    audited.wait_usage(4)
    assert audited.usage(STORAGE) == charged


@pytest.mark.parametrize(("kind", "role"), [(APPLICATION, "executor"), (CLUSTER, "worker")])
@pytest.mark.parametrize("cpu", [4, 20], ids=["tight", "roomy"])
def test_a_job_is_charged_exactly_when_only_its_executors_are_changed(audited, kind, role, cpu):
    audited.make_untidy(Mutation(containers=untidy.MESH.containers, role=role))
    audited.queue(cpu=cpu)
    job = submit(audited, kind, size=2)
    job.wait_pods(2)
    job.workload(lambda workload: is_true(workload, "PodsReady"))
    audited.wait_usage(4)
    end(job)
