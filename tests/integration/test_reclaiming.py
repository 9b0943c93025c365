"""`reclaimablePods`: quota goes back as soon as no more pods can ask for it."""

import pytest

from e2e.sandbox.tenant import APPLICATION, CLUSTER
from spark_kueue.models import keys
from tests.integration.jobs import lingering, occupy, submit
from tests.integration.ledger import Ledger

WITH_SIDECAR = lingering(containers=[{"name": "spark"}, {"name": "sidecar", "image": "none"}])


@pytest.mark.parametrize(
    ("retain", "sizing"),
    [
        ("Always", {"size": 3}),
        ("Never", {"size": 8, "annotations": {keys.MIN_EXECUTORS: "1"}}),
        ("Never", {"size": 1, "up_to": 3, "conf": {"spark.dynamicAllocation.initialExecutors": 3}}),
    ],
    ids=["retained", "partial", "elastic"],
)
def test_executors_quota_goes_back_while_the_drivers_pod_lingers(tenant, retain, sizing):
    tenant.queue(cpu=4)
    with Ledger(tenant):
        tolerations = {"resourceRetainPolicy": retain}
        job = submit(tenant, APPLICATION, lead=WITH_SIDECAR, applicationTolerations=tolerations, **sizing)
        job.wait_pods(3)
        tenant.wait_usage(4)

        tenant.finish(job.name)
        job.wait(phase="Succeeded")
        tenant.wait_usage(1)
        occupy(tenant, 3, priority=-10)
        assert job.lead()["status"]["phase"] == "Running"
        assert job.workload()["status"]["reclaimablePods"][0]["name"] == "executor"

        tenant.steer(job.lead(), stop_seconds=0)
        tenant.wait_usage(3)


def test_a_cluster_that_is_made_smaller_gives_quota_back_and_can_grow_again(tenant):
    def resize(workers):
        counts = dict.fromkeys(("initWorkers", "minWorkers", "maxWorkers"), workers)
        job.patch(spec={"clusterTolerations": {"instanceConfig": counts}})
        job.wait_pods(workers)
        tenant.wait_usage(workers + 1)

    tenant.queue(cpu=4)
    with Ledger(tenant):
        job = submit(tenant, CLUSTER, size=3)
        job.wait_pods(3)
        resize(1)
        assert job.workload()["status"]["reclaimablePods"] == [{"name": "worker", "count": 2}]
        resize(2)
        assert len(job.extras()) == 1
