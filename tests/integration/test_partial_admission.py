"""Starting with the executors that fit."""

from e2e.sandbox.tenant import APPLICATION, CLUSTER
from e2e.sandbox.waiting import stays
from spark_kueue.models import keys
from tests.integration.jobs import occupy, submit
from tests.integration.ledger import Ledger

AT_LEAST_TWO = {keys.MIN_EXECUTORS: "2"}


def test_the_grant_does_not_grow_but_is_decided_again_after_an_eviction(tenant):
    tenant.queue(cpu=4)
    with Ledger(tenant):
        job = submit(tenant, APPLICATION, size=6, annotations=AT_LEAST_TWO)
        job.wait(phase="Running", executors={"requested": 3, "admitted": 3, "ready": 3})
        job.wait_condition("PodsReady", True)
        tenant.wait_usage(4)
        assert tenant.api.get(APPLICATION, job.name)["spec"]["sparkConf"]["spark.executor.instances"] == "6"

        tenant.queue(cpu=6)
        stays(lambda: len(job.pods()) == 3 and not job.extras(), seconds=1)

        occupy(tenant, 6, priority=10)
        tenant.api.delete("Workload", "other")
        job.wait_pods(5)
        tenant.wait_usage(6)


def test_the_grant_is_never_below_the_thresholds(tenant):
    tenant.queue(cpu=3)
    thresholds = {"instanceConfig": {"initExecutors": 3, "minExecutors": 1, "maxExecutors": 6}}
    job = submit(tenant, APPLICATION, size=6, annotations=AT_LEAST_TWO, applicationTolerations=thresholds)
    job.wait_message("insufficient")
    assert (tenant.usage(), tenant.api.list("Pod")) == ("0", [])

    tenant.queue(cpu=4)
    job.wait_pods(3)
    job.wait(phase="Running")
    tenant.wait_usage(4)


def test_a_cluster_starts_with_what_fits_and_grows(tenant):
    tenant.queue(cpu=4)
    with Ledger(tenant):
        job = submit(tenant, CLUSTER, size=5, annotations=AT_LEAST_TWO)
        job.wait(phase="Running", executors={"requested": 5, "admitted": 3, "ready": 3})
        tenant.wait_usage(4)

        tenant.queue(cpu=10)
        job.wait_pods(5)
        tenant.wait_usage(6)
