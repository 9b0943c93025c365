"""Jobs arrive, grow, shrink, crash and preempt each other while the operator is killed."""

import contextlib
import os
import random
import time

import pytest

from e2e.sandbox.client import ApiError
from e2e.sandbox.tenant import APPLICATION, CLUSTER, is_gated
from e2e.sandbox.waiting import until
from spark_kueue.models import keys
from tests.integration.jobs import behaving, submit
from tests.integration.ledger import Ledger

QUOTA, STEPS = 12, 60
# More are tried with ELASTIC_SEEDS=2,3,4.
SEEDS = [int(seed) for seed in os.environ.get("ELASTIC_SEEDS", "1").split(",")]


class Storm:
    """The seed fixes the actions. How they interleave with the operator is up to the machine."""

    def __init__(self, tenant, seed):
        self.tenant, self.random, self.jobs = tenant, random.Random(seed), []
        self.operator = tenant.start_operator()
        self.arrivals = 0

    def fill_queue(self):
        """So that the first arrival already has to preempt."""
        self.jobs.append(submit(self.tenant, APPLICATION, size=1, up_to=20, lead=behaving(demand=QUOTA)))
        self.jobs[0].wait_pods(QUOTA - 1, gated=1)

    def step(self):
        weights = {
            self.arrive: 4,
            self.resize: 10,
            self.lose_pod: 2,
            self.end: 1,
            self.leave: 2,
            self.operator.restart: 1,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        try:
            (action if len(self.jobs) > 1 else self.arrive)()
        except ApiError as error:
            if error.status != 404:  # The pod or StatefulSet that was chosen has just gone.
                raise
        time.sleep(self.random.uniform(0, 0.4))

    def arrive(self):
        self.arrivals += 1
        pick = self.random.choice
        pods = behaving(stop_seconds=pick([0, 0.5, 1.5]), start_seconds=pick([0, 0.5]))
        options = {"size": pick([1, 2]), "up_to": pick([None, 9, 9, 9]), "priority": pick([10, 20, 30])}
        kind = pick([APPLICATION, APPLICATION, CLUSTER])
        lead = behaving(demand=self.random.randint(0, 9))
        self.jobs.append(submit(self.tenant, kind, f"job-{self.arrivals}", lead=lead, scaled=pods, **options))

    def resize(self):
        job, count = self.random.choice(self.jobs), self.random.randint(0, 9)
        if job.kind == CLUSTER:
            self.tenant.api.patch("StatefulSet", f"{job.name}-worker", {"spec": {"replicas": count}}, "scale")
        for driver in self.tenant.running(job.name, "driver"):
            self.tenant.steer(driver, demand=count)

    def lose_pod(self):
        for pod in self.random.choice(self.jobs).pods()[:1]:
            self.tenant.api.delete("Pod", pod["metadata"]["name"])

    def end(self):
        job, exit_code = self.random.choice(self.jobs), self.random.choice([0, 137])
        for driver in self.tenant.running(job.name, "driver"):
            self.tenant.steer(driver, run_seconds=0, exit_code=exit_code)

    def leave(self):
        self.jobs.pop(self.random.randrange(len(self.jobs))).delete()

    def drain(self):
        """Clusters are deleted. Each application must get its turn, and then ends."""
        for job in self.jobs:
            if job.kind == CLUSTER:
                job.delete()

        def all_ended():
            for driver in self.tenant.api.list("Pod", "spark-role=driver", "status.phase=Running"):
                with contextlib.suppress(ApiError):
                    self.tenant.steer(driver, run_seconds=0)
            phases = {each.get("status", {}).get("phase") for each in self.tenant.api.list(APPLICATION)}
            return phases <= {"Succeeded", "Failed"}

        until(all_ended, "every application to end", timeout=300)


@pytest.mark.parametrize("seed", SEEDS)
def test_pods_never_exceed_the_quota_and_nothing_is_held_at_the_end(own_tenant, seed):
    tenant = own_tenant
    tenant.queue(cpu=QUOTA)
    with Ledger(tenant) as ledger:
        storm = Storm(tenant, seed)
        storm.fill_queue()
        for _ in range(STEPS):
            storm.step()
        storm.drain()
        until(lambda: not tenant.api.list("Workload"), "every Workload to go")
        until(lambda: not tenant.api.list("Pod"), "every pod to go")
        tenant.wait_usage(0)
    assert ledger.peak_cpu == QUOTA


def test_the_ledger_notices_a_pod_that_slips_past_its_gate(own_tenant):
    operator = own_tenant.start_operator()
    own_tenant.queue(cpu=2)
    with pytest.raises(AssertionError, match="executor pods used"), Ledger(own_tenant):
        job = submit(own_tenant, APPLICATION, size=1, up_to=2, lead=behaving(demand=2))
        job.wait_pods(1, gated=1)
        operator.kill()
        (gated,) = filter(is_gated, job.pods())
        slipped = {
            "metadata": {"annotations": {keys.WORKLOAD: job.workload_name}},
            "spec": {"schedulingGates": None},
        }
        own_tenant.api.patch("Pod", gated["metadata"]["name"], slipped)
