"""`PodsReady` follows lost and recovered pods, which is what Kueue's `recoveryTimeout` counts from."""

from e2e.sandbox.client import is_true
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant
from e2e.sandbox.waiting import stays
from tests.integration.jobs import behaving, both_kinds, submit, uids


@both_kinds
def test_readiness_follows_each_role(tenant, kind):
    tenant.queue(cpu=3)
    job = submit(tenant, kind, size=1, scaled=behaving(ready=False))
    job.wait(executors={"requested": 1, "admitted": 1, "ready": 0})
    assert not is_true(job.workload(), "PodsReady")
    for pod in job.pods():
        tenant.steer(pod, ready=True)
    job.wait_condition("PodsReady", True, "Started")

    for pod in (job.pods()[0], job.lead()):
        tenant.steer(pod, ready=False)
        job.wait_condition("PodsReady", False, "WaitForRecovery")
        tenant.steer(pod, ready=True)
        job.wait_condition("PodsReady", True, "Recovered")
    tenant.wait_usage(2)


def test_a_loss_above_the_threshold_is_none(tenant):
    tenant.queue(cpu=4)
    thresholds = {"instanceConfig": {"initExecutors": 3, "minExecutors": 2, "maxExecutors": 3}}
    job = submit(tenant, APPLICATION, size=3, applicationTolerations=thresholds)
    job.wait_condition("PodsReady", True)
    first, second, _ = job.wait_pods(3)

    tenant.steer(first, ready=False)
    tenant.wait_state(job.name, "RunningWithPartialCapacity")
    stays(lambda: is_true(job.workload(), "PodsReady"), seconds=1)

    tenant.steer(second, ready=False)
    job.wait_condition("PodsReady", False, "WaitForRecovery")
    tenant.wait_usage(4)


def test_executors_that_leave_at_the_end_are_no_loss(tenant):
    tenant.queue(cpu=3)
    job = submit(tenant, APPLICATION, applicationTolerations={"resourceRetainPolicy": "Always"})
    job.wait_condition("PodsReady", True, "Started")

    tenant.finish(job.name)
    workload = job.wait_condition("Finished", True)
    assert is_true(workload, "PodsReady")
    job.wait_condition("PodsReady", True, "Started")
    tenant.wait_usage(0)


def test_kueue_evicts_a_job_that_does_not_recover(new_plane):
    timeouts = {"timeout": "10m", "recoveryTimeout": "2s", "requeuingStrategy": {"backoffBaseSeconds": 1}}
    with Tenant(new_plane(kueue={"waitForPodsReady": timeouts})) as tenant:
        tenant.start_operator()
        tenant.queue(cpu=9)
        all_of_them = {"spark.scheduler.minRegisteredResourcesRatio": 1}
        jobs = [submit(tenant, kind, kind.lower(), conf=all_of_them) for kind in (APPLICATION, CLUSTER)]
        tolerant = submit(tenant, APPLICATION, "tolerant")
        tolerant.wait_condition("PodsReady", True)
        tenant.steer(tolerant.wait_pods(2)[0], ready=False)
        tolerant.wait(executors={"requested": 2, "admitted": 2, "ready": 1})
        workloads = [job.wait_condition("PodsReady", True) for job in jobs]
        before = [job.wait_pods(2) for job in jobs]

        for pods in before:
            tenant.steer(pods[0], ready=False)

        for job, pods in zip(jobs, before, strict=True):
            job.wait_pods(2, without=pods)
            evictions = job.wait_condition("PodsReady", True, "Started")["status"]["schedulingStats"][
                "evictions"
            ]
            assert evictions == [
                {"reason": "PodsReadyTimeout", "underlyingCause": "WaitForRecovery", "count": 1}
            ]
        assert uids(tenant.api.list("Workload")) == uids([*workloads, tolerant.workload()])
        assert tolerant.attempt()["id"] == 0  # It lost an executor first, and half of them are enough.
        assert jobs[0].attempt()["restartCounter"] == 0
        tenant.wait_usage(9)
