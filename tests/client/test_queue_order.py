"""The rules of Kueue's order that are slow to bring about, and the reading of very long lines."""

from types import SimpleNamespace

import pytest

from e2e.sandbox.manifests import bare_workload, kueue_object, resource_groups
from spark_kueue.client.queues.claims import Claim, sketch
from spark_kueue.client.queues.reading import read_views
from spark_kueue.client.queues.views import Seen, queue_views
from spark_kueue.client.session import Session
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys


def at(minute):
    return f"2027-01-01T00:{minute:02}:00Z"


def workload(name, minute=0, *conditions, queue="main", **spec):
    metadata = {"namespace": "team", "name": name, "uid": name, "resourceVersion": "1"}
    metadata["creationTimestamp"] = at(minute)
    return bare_workload(name, queue, **spec) | {"metadata": metadata, "status": {"conditions": conditions}}


def condition(name, status, reason, minute=0, message=""):
    return {
        "type": name,
        "status": str(status),
        "reason": reason,
        "message": message,
        "lastTransitionTime": at(minute),
    }


def local_queue(name="main", used=0, **spec):
    status = {"fairSharing": {"admissionFairSharingStatus": {"consumedResources": {"cpu": used}}}}
    metadata = {"namespace": "team", "name": name}
    return kueue_object("LocalQueue", name, clusterQueue="shared", **spec) | {
        "metadata": metadata,
        "status": status,
    }


def cluster_queue(**spec):
    return kueue_object("ClusterQueue", "shared", resourceGroups=resource_groups({"default": {}}), **spec)


def line(*workloads, local_queues=None, **spec):
    seen = Seen(
        [cluster_queue(**spec)], local_queues or [local_queue()], map(Claim, workloads), everywhere=True
    )
    return [(each.position, each.owner.name) for each in queue_views(seen)[0].waiting]


@pytest.mark.parametrize(
    ("reason", "first"), [("Preempted", "old"), ("PodsReadyTimeout", "new"), ("AdmissionCheck", "new")]
)
def test_some_evictions_send_a_workload_to_the_back(reason, first):
    assert line(workload("old", 0, condition("Evicted", True, reason, 9)), workload("new", 5))[0] == (
        1,
        first,
    )


@pytest.mark.parametrize(("strategy", "first"), [("BestEffortFIFO", "preempting"), ("StrictFIFO", "higher")])
def test_best_effort_stays_with_a_workload_that_preempts(strategy, first):
    waits = condition("QuotaReserved", False, "Pending", message="Pending the preemption of 1 workload(s)")
    both = workload("preempting", 0, waits), workload("higher", 1, priority=5)
    assert line(*both, queueingStrategy=strategy)[0] == (1, first)


def test_fair_sharing_goes_by_use_over_weight_before_priority():
    queues = [local_queue("busy", 4), local_queue("heavy", 6, fairSharing={"weight": 2})]
    both = workload("busy", queue="busy", priority=9), workload("heavy", queue="heavy")
    scope = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    assert line(*both, local_queues=queues, admissionScope=scope) == [(1, "heavy"), (2, "busy")]
    assert line(*both, local_queues=queues) == [(1, "busy"), (2, "heavy")]


def test_gated_held_and_stopped_workloads_have_no_place_and_finished_ones_are_gone():
    gated = workload("gated", 1)
    gated["metadata"]["annotations"] = {keys.ADMISSION_GATED_BY: "example.com/budget"}
    assert line(
        gated,
        workload("held", 2, condition("QuotaReserved", False, "OnHold")),
        workload("stopped", 3, queue="stopped"),
        workload("finished", 4, condition("Finished", True, "Failed")),
        workload("backs-off", 5, condition("Requeued", False, "PodsReadyTimeout")),
        local_queues=[local_queue(), local_queue("stopped", stopPolicy="Hold")],
    ) == [(1, "backs-off"), (None, "gated"), (None, "held"), (None, "stopped")]


def test_metadata_is_trusted_only_for_a_workload_that_was_neither_edited_nor_evicted():
    def managers(name):
        return [{"fieldsV1": {"f:status": {"f:conditions": {f'k:{{"type":"{name}"}}': {}}}}}]

    labels = {keys.FIRST_PRIORITY: "p-5", keys.QUEUE_NAME: "main"}
    fresh = workload("a")["metadata"] | {
        "labels": labels,
        "generation": 1,
        "managedFields": managers("QuotaReserved"),
    }
    assert (sketch(fresh).priority, sketch(fresh).local_queue) == (-5, "main")
    changes = {"generation": 2}, {"managedFields": managers("Evicted")}, {"managedFields": None}
    for change in (*changes, {"labels": {keys.FIRST_PRIORITY: "high"}}):
        assert sketch(fresh | change) is None


async def test_of_a_long_reported_line_only_the_rows_shown_are_read():
    workloads = {f"w{number}": workload(f"w{number}") for number in range(3000)}
    facts = {"localQueueName": "main", "priority": 0}
    items = [
        {"metadata": each["metadata"], "positionInClusterQueue": position, **facts}
        for position, each in enumerate(reversed(workloads.values()))
    ]
    read = []

    async def request(_method, path, params=None, accept=None):
        name = path.rpartition("/")[2]
        if name == "pendingworkloads":
            return {"items": items[: int(params.get("limit", 1000))]}
        if name == "workloads" and params["fieldSelector"].startswith("metadata.name="):
            read.append(params["fieldSelector"].partition("=")[2])
            return {"items": [workloads[read[-1]]]}
        if name == "workloads" and not params["fieldSelector"].endswith("=shared"):
            raise ApiError(500, "", "the waiting Workloads were listed")
        return {
            "localqueues": {"items": [local_queue()]},
            "workloads": {"items": []},
            "shared": cluster_queue(),
        }[name]

    [view] = await read_views(Session(SimpleNamespace(request=request), "team", print), "main", limit=2)
    assert [each.owner.name for each in view.waiting] == sorted(read, reverse=True) == ["w2999", "w2998"]
    assert (view.waiting_count, view.reported, view.waiting[0].size.pods) == (3000, True, 1)
