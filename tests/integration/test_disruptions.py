"""Drains, shutdowns and dead executors, as the real API server and the simulated node report them."""

from e2e.sandbox.tenant import APPLICATION
from tests.integration.jobs import submit
from tests.integration.ledger import Ledger

AFTER_DISRUPTIONS = {"restartConfig": {"restartPolicy": "OnInfrastructureFailure", "restartBackoffMillis": 0}}


def assert_restarted_for(job, reason):
    job.tenant.api.wait("Pod", "job-1-driver")
    job.wait(phase="Running")
    earlier = job.status()["previousAttemptSummary"]["stateTransitionHistory"].values()
    assert [each["reason"] for each in earlier if each["currentStateSummary"] == "DriverEvicted"] == [reason]


def test_a_driver_that_the_eviction_api_takes_is_restarted(tenant):
    tenant.queue(cpu=3)
    with Ledger(tenant):
        job = submit(tenant, APPLICATION, applicationTolerations=AFTER_DISRUPTIONS)
        job.wait_pods(2)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job-0-driver"}}
        tenant.api.request("POST", f"{tenant.api.path('Pod')}/job-0-driver/eviction", eviction)
        assert_restarted_for(job, "Drained")


def test_a_driver_that_exits_cleanly_in_a_shutdown_has_not_succeeded(tenant):
    job = submit(tenant, APPLICATION, queue=None, applicationTolerations=AFTER_DISRUPTIONS)
    tenant.steer(tenant.driver(job.name), node_shutdown=True, stop_exit_code=0)
    assert_restarted_for(job, "NodeShutdown")


def test_an_executor_whose_sidecar_outlives_spark_gives_its_slot_to_the_replacement(tenant):
    tenant.queue(cpu=2)
    containers = [{"name": "spark-kubernetes-executor"}, {"name": "shipper", "image": "shipper"}]
    with Ledger(tenant):
        job = submit(tenant, APPLICATION, size=1, scaled={"spec": {"containers": containers}})
        (dead,) = job.wait_pods(1)
        tenant.steer(dead, run_seconds=0, out_of_memory=True)
        job.wait_pods(1, without=[dead])
    failure = job.status()["lastExecutorFailure"]
    assert (failure["pod"], failure["reason"]) == (dead["metadata"]["name"], "OOMKilled")


def test_an_edit_waits_until_the_annotation_asks_for_a_restart(tenant):
    tenant.queue(cpu=3)
    job = submit(tenant, APPLICATION)
    workload = job.wait_condition("PodsReady", True)
    job.patch(spec={"driverArgs": ["edited"]})
    job.wait(phase="Running", reason="EditPending")
    job.wait_event("EditPending")

    job.patch(metadata={"annotations": {"spark.operator/restart-on-edit": "true"}})
    assert tenant.api.wait("Pod", "job-1-driver")["spec"]["containers"][-1]["args"][-1] == "edited"
    job.wait_pods(2)
    assert job.wait(phase="Running").get("reason") != "EditPending"
    assert job.workload()["metadata"]["uid"] == workload["metadata"]["uid"]
