"""The Workloads that we create: a job's base, and an extra for one pod."""

from hashlib import sha256

from spark_kueue.controller.decision.metadata import owner_reference
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.real_size import Sized
from spark_kueue.controller.kueue.request import Request, scheduling_template
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import Workload

_PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"
# With the origin label, MultiKueue would take an extra for the job's own Workload.
_NOT_COPIED = {*keys.NAME_LABELS, keys.MULTIKUEUE_ORIGIN, keys.PREBUILT_WORKLOAD}


def base_workload(
    job: Queued, queue: str, request: Request, priority: Object, sized: Sized | None = None
) -> Object:
    sized = sized or Sized(request.pod_sets, {})
    annotations = size_annotations(request, sized) | {
        keys.ADMISSION_GATED_BY: ",".join(request.options.admission_gates)
    }
    spec = {"active": True, "podSets": list(sized.pod_sets)} | priority | followed_fields(queue, request)
    return _workload(job, job.workload_name, annotations, spec)


def size_annotations(request: Request, sized: Sized) -> Object:
    minimum = None if request.elastic_minimum is None else str(request.elastic_minimum)
    reserves_executors = request.options.reserve_max and request.pod_sets[-1]["name"] == "executor"
    return {
        keys.POD_SETS_HASH: request.digest,
        keys.ELASTIC_MINIMUM: minimum,
        keys.PODS_READY_EXECUTOR: minimum if reserves_executors else None,
        **sized.annotations,
    }


def edited_timeouts(job: Queued, workload: Workload) -> Object:
    """The annotation patch that gives a waiting Workload the job's own `waitForPodsReady` timeouts."""
    wanted = job.resource.annotations.get(keys.PODS_READY_TIMEOUTS)
    current = workload.metadata.annotations.get(keys.PODS_READY_TIMEOUTS)
    return {} if wanted == current else {keys.PODS_READY_TIMEOUTS: wanted}


def followed_fields(queue: str, request: Request) -> Object:
    return {"queueName": queue or None, "maximumExecutionTimeSeconds": request.options.time_limit_seconds}


def extra_workload(job: Queued, base: Workload, role: str, purpose: str, pod_spec: Object) -> Object:
    """`purpose` is what `Workload.extra_for` returns."""
    pod_set = {"name": role, "count": 1, "template": scheduling_template({"spec": pod_spec})}
    if base.in_topology(role):
        pod_set["topologyRequest"] = {"unconstrained": True}
    spec = {
        "queueName": base.spec.queue_name,
        "podSets": [pod_set],
        # Below the base, so that preemption takes executors before the driver. With a class, Kueue
        # would put the value back.
        "priority": extra_priority(base),
    }
    name = f"{job.workload_name[:240].rstrip('.-')}-{sha256(purpose.encode()).hexdigest()[:10]}"
    return _workload(job, name, {keys.EXTRA_FOR_POD: purpose}, spec)


def extra_priority(base: Workload) -> int:
    return max((base.spec.priority or 0) - 1, -(2**31))


def _workload(job: Queued, name: str, annotations: Object, spec: Object) -> Object:
    resource = job.resource
    labels = {key: value for key, value in resource.labels.items() if key not in _NOT_COPIED}
    passed_on = {
        key: value
        for key, value in resource.annotations.items()
        if key.startswith(_PROVISIONING_PREFIX) or key == keys.PODS_READY_TIMEOUTS
    }
    return {
        "apiVersion": WORKLOAD.api_version,
        "kind": WORKLOAD.name,
        "metadata": {
            "name": name,
            "namespace": resource.ref.namespace,
            "labels": {**labels, **job.name_label, keys.JOB_UID: resource.ref.uid},
            "annotations": passed_on | {key: value for key, value in annotations.items() if value},
            # Without it, deleting the resource would free the quota while its pods still run.
            "finalizers": [keys.RESOURCE_IN_USE],
            "ownerReferences": [owner_reference(resource.ref)],
        },
        "spec": {key: value for key, value in spec.items() if value is not None},
    }
