"""Scheduling gates on pods, and admission gates on Workloads."""

from e2e.sandbox.client import condition
from e2e.sandbox.tenant import APPLICATION
from e2e.sandbox.waiting import stays, until
from spark_kueue.models import keys
from tests.integration.jobs import both_kinds, submit

FIRST, SECOND = "example.com/a", "example.com/b"


def gated(*gates):
    return {"spec": {"schedulingGates": [{"name": gate} for gate in gates]}}


def keep_gates(tenant, pod, *gates):
    tenant.api.patch("Pod", pod["metadata"]["name"], gated(*gates))


@both_kinds
def test_gates_are_named_in_the_status_and_in_one_event(tenant, kind):
    tenant.queue(cpu=3)
    job = submit(tenant, kind, lead=gated(SECOND, FIRST))
    message = f"waiting for scheduling gates: {FIRST},{SECOND}"
    job.wait(phase="Admitted", reason="SchedulingGated", message=message, schedulingGates=[FIRST, SECOND])
    tenant.wait_usage(3)

    keep_gates(tenant, job.lead(), SECOND)
    job.wait(schedulingGates=[SECOND])
    keep_gates(tenant, job.lead())
    assert "schedulingGates" not in job.wait(phase="Running")
    job.wait_event("SchedulingGated")
    assert [(each["message"], each.get("count", 1)) for each in job.events("SchedulingGated")] == [
        (message, 1)
    ]


@both_kinds
def test_we_lift_only_our_own_gate(tenant, kind):
    tenant.queue(cpu=3)
    job = submit(tenant, kind, scaled=gated(FIRST))
    job.wait(schedulingGates=[FIRST], executors={"requested": 2, "admitted": 2, "ready": 0})
    assert [pod["spec"]["schedulingGates"] for pod in job.pods()] == [[{"name": FIRST}]] * 2
    tenant.wait_usage(3)

    for pod in job.pods():
        keep_gates(tenant, pod)
    job.wait_condition("PodsReady", True)


def test_the_drivers_start_timeout_runs_only_once_its_gates_are_lifted(tenant):
    timeouts = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 1000}}
    tenant.queue(cpu=3)
    job = submit(tenant, APPLICATION, lead=gated(FIRST), applicationTolerations=timeouts)
    job.wait(schedulingGates=[FIRST])
    stays(lambda: job.status()["phase"] == "Admitted")

    tenant.steer(job.lead(), image_missing=True)
    keep_gates(tenant, job.lead())
    job.wait(phase="Failed")
    job.wait_event("DriverStartTimedOut")
    tenant.wait_usage(0)


def test_the_executors_start_timeout_does_not_run_behind_gates(tenant):
    tenant.queue(cpu=3)
    job = submit(
        tenant,
        APPLICATION,
        scaled=gated(FIRST),
        applicationTolerations={"instanceConfig": {"initExecutors": 2}},
    )
    job.wait(schedulingGates=[FIRST])

    job.patch(
        spec={"applicationTolerations": {"applicationTimeoutConfig": {"executorStartTimeoutMillis": 1}}}
    )
    job.wait(observedGeneration=2)
    stays(lambda: job.status()["phase"] == "Admitted", seconds=1)
    tenant.wait_usage(3)


@both_kinds
def test_admission_gates_keep_a_job_out_of_its_queue(tenant, kind):
    tenant.queue(cpu=3)
    job = submit(tenant, kind, annotations={keys.ADMISSION_GATED_BY: f"{FIRST},{SECOND}"})
    assert FIRST in job.wait(phase="Submitted", reason="AdmissionGated")["message"]

    job.patch(metadata={"annotations": {keys.ADMISSION_GATED_BY: f"{SECOND},example.com/added"}})
    until(lambda: job.workload()["metadata"]["annotations"][keys.ADMISSION_GATED_BY] == SECOND)
    assert condition(job.workload(), "QuotaReserved")["reason"] == "AdmissionGated"
    assert (tenant.usage(), tenant.api.list("Pod")) == ("0", [])

    job.patch(metadata={"annotations": {keys.ADMISSION_GATED_BY: None}})
    job.wait(phase="Running")
    tenant.wait_usage(3)
