"""Builds the manifests of the Workloads that the operator creates: a job's base, and its extras."""

from hashlib import sha256

from spark_kueue.controller.decision.metadata import owner_reference
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.real_size import Sized
from spark_kueue.controller.kueue.request import Request, scheduling_template
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.dicts import without_empty
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.workload_writes import MetadataFields, PodSetFields, SpecFields

_PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"
# The job's labels that its Workloads do not get. With the origin label, MultiKueue would mistake an extra
# for the Workload that it dispatched.
_NOT_COPIED = {*keys.NAME_LABELS, keys.MULTIKUEUE_ORIGIN, keys.PREBUILT_WORKLOAD}


def base_workload(
    job: Queued, queue: str, request: Request, priority: SpecFields, sized: Sized | None = None
) -> Object:
    """Returns the job's main Workload. Without `sized`, it has the request's pod sets as they are."""
    sized = sized or Sized(request.pod_sets, {})
    annotations = size_annotations(request, sized)
    annotations[keys.ADMISSION_GATED_BY] = ",".join(request.options.admission_gates)
    spec: SpecFields = {"active": True, "podSets": list(sized.pod_sets), **priority}
    spec |= {"queueName": queue or None, "maximumExecutionTimeSeconds": request.options.time_limit_seconds}
    return _workload(job, job.workload_name, annotations, spec)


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


def extra_workload(job: Queued, base: Workload, role: str, purpose: str, pod_spec: Object) -> Object:
    """Returns a Workload for one pod. `purpose` is stored on it, and `Workload.extra_for` reads it back."""
    pod_set: PodSetFields = {"name": role, "count": 1, "template": scheduling_template({"spec": pod_spec})}
    if base.in_topology(role):
        pod_set["topologyRequest"] = {"unconstrained": True}
    # An extra names no priority class, because Kueue would then overwrite the priority with the class's.
    spec = SpecFields(queueName=base.spec.queue_name, podSets=[pod_set], priority=extra_priority(base))
    name = f"{job.workload_name[:240].rstrip('.-')}-{sha256(purpose.encode()).hexdigest()[:10]}"
    return _workload(job, name, {keys.EXTRA_FOR_POD: purpose}, spec)


def extra_priority(base: Workload) -> int:
    """Returns a priority just below that of the base, so that Kueue preempts executors before the driver."""
    return max((base.spec.priority or 0) - 1, -(2**31))


def _workload(job: Queued, name: str, annotations: dict[str, str | None], spec: SpecFields) -> Object:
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
