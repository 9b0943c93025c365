"""The maximum execution time, counted across evictions."""

from e2e.sandbox.client import is_true
from e2e.sandbox.tenant import APPLICATION, CLUSTER
from e2e.sandbox.waiting import stays
from spark_kueue.models import keys
from tests.integration.jobs import both_kinds, lingering, occupy, submit

EXCEEDED = "MaximumExecutionTimeExceeded"
SPENT = "accumulatedPastExecutionTimeSeconds"


def spend(job, seconds):
    """Only while it is admitted: Kueue's scheduler writes its own copy over a waiting Workload's status."""
    job.tenant.api.patch("Workload", job.workload_name, {"status": {SPENT: seconds}}, "status")


def test_the_limit_fails_an_application_whatever_its_restart_policy(tenant):
    tenant.queue(cpu=3)
    always = {"restartConfig": {"restartPolicy": "Always", "restartBackoffMillis": 0}}
    job = submit(tenant, APPLICATION, labels={keys.MAX_EXEC_TIME: "3"}, applicationTolerations=always)

    assert "time limit of 3 s" in job.wait(phase="Failed", reason=EXCEEDED)["message"]
    tenant.wait_state(job.name, "ResourceReleased")
    job.wait_nothing_held()
    tenant.wait_usage(0)
    assert job.attempt()["id"] == 0


@both_kinds
def test_time_counts_across_an_eviction(tenant, kind):
    tenant.queue(cpu=3)
    job = submit(tenant, kind, labels={keys.MAX_EXEC_TIME: "1000"})
    job.wait_pods(2)
    spend(job, 500)
    stays(lambda: job.running(), seconds=1)

    occupy(tenant, 3, priority=10)
    spent = job.workload()["status"][SPENT]
    assert 500 < spent < 1000
    tenant.api.delete("Workload", "other")
    assert job.wait_condition("Admitted", True)["status"][SPENT] == spent
    job.wait_pods(2)

    spend(job, 999)
    status = job.wait(phase="Failed" if kind == APPLICATION else "Suspended", reason=EXCEEDED)
    assert keys.MAX_EXEC_TIME in status["message"]
    job.wait_no_pods()
    tenant.wait_usage(0)


def test_a_reactivated_cluster_gets_the_whole_time_again(tenant):
    tenant.queue(cpu=3)
    job = submit(tenant, CLUSTER, labels={keys.MAX_EXEC_TIME: "1000"})
    job.wait(phase="Running")
    spend(job, 1000)
    job.wait(phase="Suspended", reason=EXCEEDED)
    assert SPENT not in job.wait_condition("QuotaReserved", False)["status"]
    tenant.wait_usage(0)

    job.set_active(True)
    job.wait(phase="Running")
    stays(lambda: job.workload()["spec"]["active"], seconds=1)
    tenant.wait_usage(3)


def test_a_limit_that_falls_during_an_eviction_can_be_lifted_too(tenant):
    tenant.queue(cpu=3)
    job = submit(tenant, CLUSTER, labels={keys.MAX_EXEC_TIME: "1000"}, lead=lingering())
    job.wait(phase="Running")
    master = job.lead()
    tenant.api.patch("LocalQueue", "main", {"spec": {"stopPolicy": "HoldAndDrain"}})
    job.wait(phase="Suspended", reason="LocalQueueStopped")
    tenant.api.patch("LocalQueue", "main", {"spec": {"stopPolicy": "None"}})
    spend(job, 1000)
    job.workload(lambda workload: not workload["spec"]["active"])
    tenant.steer(master, stop_seconds=0)

    assert not is_true(job.wait_condition("QuotaReserved", False), "DeactivationTarget")
    job.wait(phase="Suspended", reason=EXCEEDED)
    job.set_active(True)
    job.wait(phase="Running")
    tenant.wait_usage(3)
