"""Topology Aware Scheduling, with the real scheduler binding the pods."""

import contextlib
import json

import pytest

from e2e.sandbox.client import ApiError
from e2e.sandbox.tenant import APPLICATION, RACK_LABEL
from spark_kueue.models import keys
from tests.integration.jobs import annotated, both_kinds, submit, uids
from tests.integration.ledger import Ledger

PREFIX = "kueue.x-k8s.io/podset-"
REQUIRED = {PREFIX + "required-topology": RACK_LABEL}
PREFERRED = {PREFIX + "preferred-topology": RACK_LABEL}
UNCONSTRAINED = {PREFIX + "unconstrained-topology": "true"}
GROUPED = REQUIRED | {PREFIX + "group-name": "job"}
SLICED = {PREFIX + "slice-required-topology": "kubernetes.io/hostname", PREFIX + "slice-size": "2"}


def racks_queue(tenant, racks=2, nodes_each=2, cpu=2):
    tenant.queue(flavors={tenant.add_racks(racks, nodes_each, cpu): {"cpu": 100}})


def nodes(pods):
    """Each is where Kueue, not only the scheduler, has put it."""
    assert all(
        pod["spec"]["nodeSelector"]["kubernetes.io/hostname"] == pod["spec"]["nodeName"] for pod in pods
    )
    return sorted(pod["spec"]["nodeName"] for pod in pods)


def racks(pods):
    return {node.split("-")[-2] for node in nodes(pods)}


@both_kinds
def test_required_keeps_pods_and_their_replacements_in_one_rack(tenant, kind):
    racks_queue(tenant)
    with Ledger(tenant):
        job = submit(tenant, kind, size=3, scaled=annotated(REQUIRED))
        pods = job.wait_pods(3)
        assert len(racks(pods)) == 1

        tenant.api.delete("Pod", pods[0]["metadata"]["name"])
        assert nodes(job.wait_pods(3, without=pods[:1])) == nodes(pods)
        tenant.wait_usage(4)


@both_kinds
def test_required_waits_where_preferred_spreads(tenant, kind):
    racks_queue(tenant)
    strict = submit(tenant, kind, "strict", size=5, scaled=annotated(REQUIRED))
    strict.wait_message("topology")
    assert tenant.usage() == "0"

    lenient = submit(tenant, kind, "lenient", size=5, scaled=annotated(PREFERRED))
    assert len(racks(lenient.wait_pods(5))) == 2
    tenant.wait_usage(6)
    assert not strict.pods()


@both_kinds
@pytest.mark.parametrize("asked", [UNCONSTRAINED, {}], ids=["asked", "unasked"])
def test_unconstrained_pods_are_placed_too(tenant, kind, asked):
    racks_queue(tenant, nodes_each=1)
    job = submit(tenant, kind, size=3, lead=annotated(asked), scaled=annotated(asked))
    assert len(racks([*job.wait_pods(3), job.lead()])) == 2
    job.wait(phase="Running")
    tenant.wait_usage(4)


@both_kinds
def test_a_group_shares_a_rack(tenant, kind):
    racks_queue(tenant)
    # Each role would fit a rack of its own.
    too_large = submit(tenant, kind, "large", size=4, lead=annotated(GROUPED), scaled=annotated(GROUPED))
    too_large.wait_message("topology")

    job = submit(tenant, kind, size=3, lead=annotated(GROUPED), scaled=annotated(GROUPED))
    assert len(racks([*job.wait_pods(3), job.lead()])) == 1
    tenant.wait_usage(4)


def test_slices_are_kept_together(tenant):
    racks_queue(tenant, cpu=3)
    job = submit(tenant, APPLICATION, size=4, scaled=annotated(SLICED))
    first, second, third, fourth = nodes(job.wait_pods(4))
    assert first == second != third == fourth
    tenant.wait_usage(5)


@both_kinds
def test_a_last_slice_that_kueue_does_not_place_fails_the_job_before_any_pod_exists(tenant, kind):
    racks_queue(tenant, cpu=3)
    job = submit(tenant, kind, size=3, scaled=annotated(SLICED))
    assert "Kueue placed only 2 of the 3 pods" in job.wait(phase="Failed", reason="InvalidSpec")["message"]
    assert not tenant.api.list("Pod")
    tenant.wait_usage(0)


@both_kinds
def test_kueue_judges_a_group_with_slices_before_the_job_is_queued(tenant, kind):
    racks_queue(tenant)
    job = submit(tenant, kind, lead=annotated(GROUPED), scaled=annotated(GROUPED | SLICED))
    message = job.wait(phase="Failed", reason="InvalidSpec")["message"]
    assert message.startswith(f"{job.scaled_role} annotations: Kueue refuses them")
    assert "may not be set when" in message
    assert not job.workloads()
    assert not tenant.api.list("Pod")


def test_annotations_of_a_later_kueue_reach_the_workload_and_hold_no_pod_back(tenant):
    racks_queue(tenant)
    rule = {"topologyKey": RACK_LABEL, "maxShareAllowingPlacement": "0.5"}
    spreading = {PREFIX + "topology-spreading": json.dumps({"rules": [rule]})}
    timeouts = {keys.KUEUE + "wait-for-pods-ready": json.dumps({"timeoutSeconds": 3600})}
    job = submit(tenant, APPLICATION, scaled=annotated(REQUIRED | spreading), annotations=timeouts)
    assert len(racks(job.wait_pods(2))) == 1
    workload = job.workload()
    assert workload["spec"]["podSets"][1]["template"]["metadata"]["annotations"] == spreading
    assert timeouts.items() <= workload["metadata"]["annotations"].items()


def test_a_waiting_workload_follows_an_edit_of_its_readiness_timeouts(tenant):
    tenant.queue(cpu=1)
    job, key = submit(tenant, APPLICATION), keys.PODS_READY_TIMEOUTS
    job.workload()
    job.patch(metadata={"annotations": {key: '{"timeoutSeconds": 60}'}})
    job.workload(lambda workload: key in workload["metadata"]["annotations"])
    tenant.queue(cpu=3)
    job.wait_pods(2)


def test_a_partial_grant_fits_one_rack(tenant):
    racks_queue(tenant)
    job = submit(
        tenant, APPLICATION, size=6, scaled=annotated(REQUIRED), annotations={keys.MIN_EXECUTORS: "2"}
    )
    assert len(racks(job.wait_pods(4))) == 1
    tenant.wait_usage(5)


def lose_node_of(job, pod):
    """As when a cloud's controller deletes the Node, and the pod is collected some time later."""
    tenant, node = job.tenant, pod["spec"]["nodeName"]
    admission = job.workload()["status"]["admission"]

    def noticed(workload):
        status = workload["status"]
        return status.get("unhealthyNodes") or status.get("admission") != admission

    tenant.lose_node(node)
    tenant.api.delete("Node", node)
    job.workload(noticed)  # Until then, Kueue would pin a replacement to the lost node.
    with contextlib.suppress(ApiError):  # The eviction may have been quicker.
        tenant.api.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)


@both_kinds
def test_a_lost_node_is_replaced_within_the_rack(tenant, kind):
    racks_queue(tenant, nodes_each=4, cpu=1)
    job = submit(tenant, kind, scaled=annotated(REQUIRED))
    pods, lead = job.wait_pods(2), job.lead()

    lose_node_of(job, pods[0])

    after = job.wait_pods(2, without=pods[:1])
    assert racks(after) == racks(pods)
    assert pods[0]["spec"]["nodeName"] not in nodes(after)
    assert uids([job.lead()]) == uids([lead])


def test_an_executor_that_is_stuck_on_an_unreachable_node_does_not_hold_up_its_replacement(tenant):
    racks_queue(tenant, racks=1, nodes_each=4, cpu=1)
    needs_both = {"spark.scheduler.minRegisteredResourcesRatio": 1}
    job = submit(tenant, APPLICATION, scaled=annotated(REQUIRED), conf=needs_both)
    stuck, _ = job.wait_pods(2)
    job.wait_condition("PodsReady", True)

    tenant.lose_node(stuck["spec"]["nodeName"])
    job.wait_condition("PodsReady", False, "WaitForRecovery")
    tenant.api.delete("Pod", stuck["metadata"]["name"], gracePeriodSeconds=1)

    job.wait_condition("PodsReady", True, "Recovered")
    assert uids([stuck]) < uids(job.pods())
    tenant.wait_usage(3)


@both_kinds
def test_without_a_spare_node_the_job_is_requeued(tenant, kind):
    racks_queue(tenant, racks=1, nodes_each=3, cpu=1)
    job = submit(tenant, kind, scaled=annotated(REQUIRED))
    pods, workload = job.wait_pods(2), job.workload()

    lose_node_of(job, pods[0])
    job.wait_condition("Requeued", True, "NodeFailures")
    job.wait_no_pods()
    tenant.wait_usage(0)

    tenant.add_node("r0-spare", {RACK_LABEL: "rack-0"}, cpu="1")
    job.wait_pods(2, without=pods)
    tenant.wait_usage(3)
    assert uids(job.workloads()) == uids([workload])


@both_kinds
def test_extras_stay_in_the_required_rack(tenant, kind):
    racks_queue(tenant)
    with Ledger(tenant):
        job = submit(tenant, kind, size=1, up_to=8, lead=annotated(GROUPED), scaled=annotated(GROUPED))
        job.want(5)
        assert len(racks([*job.wait_pods(3, gated=2), job.lead()])) == 1
        job.wait_message("doesn't allow to fit")
        tenant.wait_usage(4)
