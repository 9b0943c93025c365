"""Objects that the real API server refuses, or that exist already."""

from e2e.sandbox.client import ApiError
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant, history
from e2e.sandbox.waiting import until
from tests.integration.jobs import occupy, submit, uids

WORKLOADS = "workloads.kueue.x-k8s.io"


def logging_conf(level):
    return [{"name": "logging", "data": {"level": level}}]


def test_a_config_map_that_exists_is_used_only_if_it_has_the_same_entries(tenant):
    def run(name, level):
        return submit(tenant, APPLICATION, name, size=0, queue=None, configMapSpecs=logging_conf(level))

    run("monday", "warn").wait(phase="Running")
    shared = tenant.api.get("ConfigMap", "logging")
    run("tuesday", "warn").wait(phase="Running")
    assert "other content" in run("wednesday", "debug").wait(reason="CreateRefused")["message"]
    assert tenant.api.get("ConfigMap", "logging") == shared


def test_a_full_resource_quota_fails_an_unqueued_application_at_its_start_timeout(tenant):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    tenant.api.create(quota | {"spec": {"hard": {"pods": "0"}}})
    tenant.api.wait("ResourceQuota", "none", lambda each: each.get("status", {}).get("used"))
    brief = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 1000}}
    job = submit(tenant, APPLICATION, queue=None, applicationTolerations=brief)
    assert "exceeded quota" in job.wait(phase="Failed", reason="CreateRefused")["message"]


def test_a_refused_cluster_is_released_and_keeps_the_details_out_of_its_failed_event(tenant):
    job = submit(tenant, CLUSTER, queue=None, scaled={"spec": {"dnsPolicy": "Guess"}})
    released = tenant.wait_state(job.name, "ResourceReleased", CLUSTER)
    assert history(released) == ["Submitted", "SchedulingFailure", "Failed", "ResourceReleased"]
    assert (released["status"]["phase"], released["status"]["reason"]) == ("Failed", "CreateRefused")
    assert tenant.api.list("Service") + tenant.api.list("NetworkPolicy") == []
    assert "Guess" in job.wait_event("SchedulingFailure")["message"]
    assert "Guess" not in job.wait_event("Failed")["message"]


def test_a_job_that_finishes_with_no_room_for_its_status_gives_its_quota_back(own_tenant):
    operator = own_tenant.start_operator()
    own_tenant.queue(cpu=2)
    job = submit(own_tenant, APPLICATION, size=1)
    job.wait(phase="Running", executors={"requested": 1, "admitted": 1, "ready": 1})
    size, step = 0, 2**20
    while step > 16:  # Fills the resource up to etcd's limit.
        try:
            job.patch(spec={"sparkConf": {"filler": "x" * (size + step)}})
            size += step
        except ApiError as error:
            assert "large" in str(error)
        step //= 2
    own_tenant.finish(job.name, exit_code=1)
    own_tenant.wait_usage(0)
    until(lambda: "status cannot be stored" in operator.log.read_text(), "the cause in the log")

    job.patch(spec={"sparkConf": {"filler": None}})
    job.wait(phase="Failed", reason="Error")


def test_jobs_outlast_the_deletion_of_kueues_definitions(new_plane):
    with Tenant(plane := new_plane()) as tenant:
        tenant.start_operator()
        tenant.queue(cpu=3)
        occupy(tenant, 3)
        # This keeps the definition terminating, and so refusing new Workloads, until the test has seen that.
        tenant.api.patch("Workload", "other", {"metadata": {"finalizers": ["example.com/hold"]}})
        jobs = [submit(tenant, kind, kind.lower(), size=0) for kind in (APPLICATION, CLUSTER)]
        before = uids(job.wait_condition("QuotaReserved", False) for job in jobs)

        stored = plane.api.get("CustomResourceDefinition", WORKLOADS)
        definition = {key: stored[key] for key in ("apiVersion", "kind", "spec")} | {
            "metadata": {"name": WORKLOADS}
        }
        plane.api.delete("CustomResourceDefinition", WORKLOADS)
        for job in jobs:
            assert job.wait_message("terminating")["phase"] == "Submitted"
        plane.kueue.stop()
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            plane.api.delete_all(kind)
        tenant.api.patch("Workload", "other", {"metadata": {"finalizers": None}})
        until(lambda: not plane.api.find("CustomResourceDefinition", WORKLOADS), "it to go")

        plane.install_definitions([definition])
        plane.kueue.start()
        for job in jobs:
            job.wait(phase="Running")
        assert not before & uids(tenant.api.list("Workload"))
