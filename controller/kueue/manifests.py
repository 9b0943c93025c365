"""Builds the manifests of the Workloads that the operator creates: a job's base, and its extras."""

from collections.abc import Mapping
from hashlib import sha256

from spark_kueue.controller.decision.metadata import owner_reference
from spark_kueue.controller.kueue.blocks import Gated
from spark_kueue.controller.kueue.priority import LOWEST_PRIORITY
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.real_size import Sized
from spark_kueue.controller.kueue.request import Request, scheduling_template
from spark_kueue.controller.kueue.slots import container_for
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.dicts import pick, without_empty
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.workload_writes import MetadataFields, PodSetFields, SpecFields

_PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"
# The job's labels that its Workloads do not get. With the origin label, MultiKueue would mistake an extra
# for the Workload that it dispatched.
_NOT_COPIED = {*keys.NAME_LABELS, keys.MULTIKUEUE_ORIGIN, keys.PREBUILT_WORKLOAD, keys.FIRST_PRIORITY}


def base_workload(
    job: Queued, queue: str, request: Request, priority: SpecFields, sized: Sized | None = None
) -> Object:
    """Returns the job's main Workload. Without `sized`, it has the request's pod sets as they are."""
    sized = sized or Sized(request.pod_sets, {})
    annotations = size_annotations(request, sized)
    annotations[keys.ADMISSION_GATED_BY] = ",".join(request.options.admission_gates)
    spec: SpecFields = {"active": True, "podSets": list(sized.pod_sets), **priority}
    spec |= {"queueName": queue or None, "maximumExecutionTimeSeconds": request.options.time_limit_seconds}
    workload = _workload(job, job.workload_name, annotations, spec)
    if "priority" in priority:
        # With this, a client can order a long queue from metadata alone. A label cannot start with a minus.
        workload["metadata"]["labels"][keys.FIRST_PRIORITY] = f"p{priority['priority']}"
    return workload


def size_annotations(request: Request, sized: Sized) -> dict[str, str | None]:
    """Returns the annotations that must change whenever the Workload's pod sets do."""
    minimum = None if request.elastic_minimum is None else str(request.elastic_minimum)
    reserves_executors = request.options.reserve_max and request.pod_sets[-1]["name"] == "executor"
    return {
        keys.POD_SETS_HASH: request.digest,
        keys.ELASTIC_MINIMUM: minimum,
        keys.PODS_READY_EXECUTOR: minimum if reserves_executors else None,
        **sized.annotations,
    }


def edited_timeouts(job: Queued, workload: Workload) -> dict[str, str | None]:
    """Returns the annotation patch that gives a waiting Workload its job's `waitForPodsReady` timeouts."""
    wanted = job.resource.annotations.get(keys.PODS_READY_TIMEOUTS)
    current = workload.metadata.annotations.get(keys.PODS_READY_TIMEOUTS)
    return {} if wanted == current else {keys.PODS_READY_TIMEOUTS: wanted}


def extra_name(job: Queued, purpose: str) -> str:
    return f"{job.workload_name[:240].rstrip('.-')}-{sha256(purpose.encode()).hexdigest()[:10]}"


def extra_pod_set(base: Workload, role: str, pod: Object, count: int) -> PodSetFields:
    """Returns an extra's pod set. Kueue may admit any part of it.

    It has the pod's labels and spread constraints, which an autoscaler reads from a ProvisioningRequest.
    """
    template = scheduling_template(pod)
    template["spec"] |= pick(pod["spec"], "topologySpreadConstraints")
    given = pod.get("metadata", {}).get("labels", {})
    if labels := {key: value for key, value in given.items() if not key.startswith(keys.KUEUE)}:
        template["metadata"] = {"labels": labels}
    pod_set: PodSetFields = {"name": role, "count": count, "template": template}
    if count > 1:
        pod_set["minCount"] = 1
    if base.in_topology(role):
        pod_set["topologyRequest"] = {"unconstrained": True}
    return pod_set


def block(
    job: Queued, base: Workload, name: str, first: Gated, pod_set: PodSetFields, priority: int, *, wave: bool
) -> Object:
    """Returns a block or a wave for gated pods of one shape."""
    annotations = {keys.EXTRA_FOR_POD: first.pod.ref.uid, keys.EXTRA_SHAPE: first.shape}
    return _extra(job, base, name, annotations | ({keys.WAVE: "true"} if wave else {}), pod_set, priority)


def nudge(job: Queued, base: Workload) -> Object:
    """Returns a wave for no pods. Its deletion makes Kueue try the waiting Workloads again.

    Kueue does not do that by itself when the priority of a Workload without a class falls.
    """
    pod_set = extra_pod_set(
        base, job.scaled_role, {"spec": {"containers": [container_for("none", {"cpu": "1"})]}}, 0
    )
    annotations = {keys.EXTRA_FOR_POD: "none", keys.WAVE: "true"}
    return _extra(job, base, extra_name(job, "nudge"), annotations, pod_set, LOWEST_PRIORITY)


def is_nudge(workload: Workload) -> bool:
    return workload.is_wave and not workload.spec.pod_sets[0].count


def surplus(job: Queued, base: Workload, purpose: str, pod_set: PodSetFields, priority: int) -> Object:
    """Returns a surplus. `purpose` is stored on it, and `Workload.extra_for` reads it back."""
    return _extra(job, base, extra_name(job, purpose), {keys.EXTRA_FOR_POD: purpose}, pod_set, priority)


def _extra(
    job: Queued, base: Workload, name: str, annotations: dict[str, str], pod_set: PodSetFields, priority: int
) -> Object:
    # An extra names no priority class, because Kueue would then overwrite the priority with the class's.
    spec = SpecFields(queueName=base.spec.queue_name, podSets=[pod_set], priority=priority)
    workload = _workload(job, name, annotations, spec)
    if keys.WAVE in annotations:  # It has no pods to outlast, and so one request can delete it.
        del workload["metadata"]["finalizers"]
    return workload


def _workload(job: Queued, name: str, annotations: Mapping[str, str | None], spec: SpecFields) -> Object:
    resource = job.resource
    labels = {key: value for key, value in resource.labels.items() if key not in _NOT_COPIED}
    passed_on = {
        key: value
        for key, value in resource.annotations.items()
        if key.startswith(_PROVISIONING_PREFIX) or key == keys.PODS_READY_TIMEOUTS
    }
    metadata: MetadataFields = {
        "name": name,
        "namespace": resource.ref.namespace,
        "labels": {**labels, **job.name_label, keys.JOB_UID: resource.ref.uid},
        "annotations": passed_on | without_empty(annotations),
        # Without the finalizer, deleting the resource would free the quota while its pods still run.
        "finalizers": [keys.RESOURCE_IN_USE],
        "ownerReferences": [owner_reference(resource.ref)],
    }
    given = {key: value for key, value in spec.items() if value is not None}
    return {"apiVersion": WORKLOAD.api_version, "kind": WORKLOAD.name, "metadata": metadata, "spec": given}
