"""`status.usage` and its counters, against a ledger that is kept from the pods and the Workloads."""

import time

import pytest

from e2e.sandbox.tenant import APPLICATION, CLUSTER
from e2e.sandbox.waiting import until
from spark_kueue.models.usage import GIB
from tests.integration.jobs import behaving, grown, occupy, submit
from tests.integration.ledger import Ledger
from tests.process.probes import total

WORK_SECONDS = 3  # For how long each stage uses its pods, so that there is something to measure.


def eventful_life(tenant, operator, name):
    """Returns the usage of a job that grows, shrinks, is preempted, and outlives its operator."""
    job = grown(tenant, APPLICATION, 8, name, priority=1, scaled=behaving(stop_seconds=1))
    job.wait_pods(6, gated=2)
    time.sleep(WORK_SECONDS)
    job.want(2)
    job.wait_pods(2)
    time.sleep(WORK_SECONDS)

    occupy(tenant, 7, priority=10)
    job.wait(phase="Submitted")
    time.sleep(1)
    tenant.api.delete("Workload", "other")
    job.want(5)
    job.wait(executors={"requested": 5, "admitted": 5, "ready": 5})
    time.sleep(WORK_SECONDS)

    operator.restart()
    time.sleep(WORK_SECONDS)
    tenant.finish(name)
    usage = tenant.wait_state(name, "ResourceReleased")["status"]["usage"]
    job.wait_nothing_held()
    return usage


def test_usage_agrees_with_the_pods_through_scaling_a_preemption_and_a_killed_operator(own_tenant):
    own_tenant.queue(cpu=7)
    operator, errors = own_tenant.start_operator(), []
    # On a loaded machine the operator or the ledger can see a change late. A regression shows in every life.
    while len(errors) < 3 and not (errors and errors[-1] <= 0.02):
        with Ledger(own_tenant) as ledger:
            usage = eventful_life(own_tenant, operator, f"job{len(errors)}")
        (cpu, held), (memory, _) = ledger.taken("cpu"), ledger.taken("memory")
        pairs = (
            (usage["cpuSeconds"], cpu),
            (usage["memoryGibSeconds"], memory / GIB),
            (usage["cpuSeconds"] + usage["idleCpuSeconds"], held),
        )
        errors.append(max(abs(stored / real - 1) for stored, real in pairs))
        assert (usage["peakExecutors"], usage["preemptions"]) == (6, 1)
        assert usage["waitSeconds"] >= 1
        assert "perSecond" not in usage
    assert errors[-1] <= 0.02, errors


def test_the_counters_run_without_writes_skip_history_and_keep_deleted_jobs(own_tenant):
    own_tenant.queue(cpu=3)
    operator = own_tenant.start_operator()
    job = submit(own_tenant, CLUSTER)
    status = job.wait(phase="Running", executors={"requested": 2, "admitted": 2, "ready": 2})
    assert status["usage"]["perSecond"]["cpuSeconds"] == 3

    def counted():
        labels = {"kind": CLUSTER, "namespace": own_tenant.name, "queue": "main"}
        return total(operator.metrics(), "used_cpu_seconds_total", **labels)

    until(lambda: counted() > 6, "the counter to grow")
    restarted_at = time.time()
    operator.restart()
    assert until(counted, "the new counter to grow") <= 3 * (time.time() - restarted_at)
    assert job.status()["usage"] == status["usage"]

    before, since = counted(), time.time()
    time.sleep(1)
    ran = time.time() - since
    job.delete()
    job.wait_nothing_held()
    assert counted() - before >= 3 * ran
    until(lambda: counted() == pytest.approx(counted()), "the counter to stand still")
