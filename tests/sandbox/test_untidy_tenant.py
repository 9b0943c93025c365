"""The webhook, the untidy tenant and the quota ledger, with pods made by hand."""

import pytest

from e2e.sandbox import manifests, steering, untidy
from e2e.sandbox.client import ApiError, is_true
from e2e.sandbox.webhook import Mutation
from spark_kueue.models import keys
from tests.integration.ledger import Ledger


def pod(role="driver", **behaviour):
    annotations = {keys.WORKLOAD: "slot", **steering.annotations(**behaviour)}
    metadata = {"name": role, "labels": {keys.ROLE: role}, "annotations": annotations}
    spec = {"restartPolicy": "Never", "containers": [untidy.container("main", {"cpu": "1"})]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def requests(created):
    return {each["name"]: each["resources"]["requests"] for each in created["spec"]["containers"]}


def admit_slot(tenant, role, quota=None):
    """A Workload with room for one pod of 1 CPU."""
    tenant.queue(quota=quota)
    workload = manifests.bare_workload("slot", "main")
    workload["spec"]["podSets"][0]["name"] = role
    tenant.api.create(workload)
    tenant.api.wait("Workload", "slot", lambda workload: is_true(workload, "Admitted"))


def test_an_untidy_tenant_changes_pods_and_refuses_unrestricted_ones(own_tenant):
    own_tenant.make_untidy()
    assert requests(own_tenant.api.create(pod(), dry_run=True)) == {
        "main": {"cpu": "1", "memory": "64Mi"},
        "proxy": {"cpu": "500m", "memory": "64Mi"},
    }
    with pytest.raises(ApiError, match="violates PodSecurity"):
        own_tenant.api.create(pod() | {"spec": {"containers": [{"name": "main", "image": "main"}]}})


def test_the_webhook_changes_only_the_chosen_role(own_tenant):
    own_tenant.mutate_pods(Mutation(raise_percent=10, resources={"example.com/nic": "1"}, role="executor"))
    assert requests(own_tenant.api.create(pod("driver"))) == {"main": {"cpu": "1"}}
    raised = {"main": {"cpu": "1100m", "example.com/nic": "1"}}
    assert requests(own_tenant.api.create(pod("executor"))) == raised


@pytest.mark.parametrize(
    "mutation",
    [
        Mutation(containers=[untidy.container("proxy", {"cpu": "1m"})]),
        Mutation(init_containers=[untidy.container("proxy", {"cpu": "1m"}, restartPolicy="Always")]),
        Mutation(init_containers=[untidy.container("setup", {"cpu": "2"})]),
        Mutation(resources={"ephemeral-storage": "1Gi"}),
    ],
    ids=["sidecar", "native sidecar", "init container", "covered resource"],
)
def test_the_ledger_notices_what_admission_adds(own_tenant, mutation):
    own_tenant.mutate_pods(mutation)
    with pytest.raises(AssertionError, match="executor pods used"), Ledger(own_tenant):
        admit_slot(own_tenant, "executor", {"ephemeral-storage": "10Gi"})
        own_tenant.api.create(pod("executor", image_missing=True))
        own_tenant.api.delete("Pod", "executor")


def test_the_ledger_leaves_out_a_resource_that_the_queue_does_not_cover(own_tenant):
    own_tenant.mutate_pods(Mutation(resources={"ephemeral-storage": "1Gi"}))
    with Ledger(own_tenant) as ledger:
        admit_slot(own_tenant, "executor")
        own_tenant.api.create(pod("executor"))
    assert ledger.peak_cpu == 1


def test_the_ledger_allows_a_larger_driver_only_if_it_is_deleted_before_it_starts(own_tenant):
    own_tenant.mutate_pods(Mutation(raise_percent=10))
    with Ledger(own_tenant):
        admit_slot(own_tenant, "driver")
        own_tenant.api.create(pod(image_missing=True))
        own_tenant.api.delete("Pod", "driver")
        own_tenant.api.wait_gone("Pod", "driver")
        own_tenant.api.delete("Workload", "slot")
        own_tenant.api.wait_gone("Workload", "slot")
    with pytest.raises(AssertionError, match=r"driver pods used .*1\.1"), Ledger(own_tenant):
        admit_slot(own_tenant, "driver")
        own_tenant.api.create(pod())
        own_tenant.api.wait("Pod", "driver", lambda driver: is_true(driver, "Ready"))
        own_tenant.api.delete("Pod", "driver")
