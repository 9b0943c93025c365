"""The ladder that a resource without pods climbs until Kueue lets it start."""

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Create, Patch, Step, unchanged
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.explanations import has_refused_claims, why_waiting
from spark_kueue.controller.kueue.manifests import (
    base_workload,
    edited_timeouts,
    followed_fields,
    size_annotations,
)
from spark_kueue.controller.kueue.options import split_gates
from spark_kueue.controller.kueue.priority import priority_changes, resolve_priority
from spark_kueue.controller.kueue.queued import Queued, Wait, workload_ref
from spark_kueue.controller.kueue.real_size import noted_lead, real_pod_sets
from spark_kueue.controller.kueue.release import release, remove_all
from spark_kueue.controller.kueue.request import Request
from spark_kueue.controller.kueue.topology import check_slices_placed
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload

_PODS_RESIZED = Notice(
    reasons.PODS_RESIZED,
    "Admission made the job's pods larger than its quota, so it queues again at their real size.",
)


def admit(job: Queued, queue: str, request: Request) -> Workload | Wait:
    """The Workload, once it is admitted for exactly what is requested."""
    if problem := job.snapshot.kueue_problem:
        return Wait(Notice(reasons.KUEUE_UNAVAILABLE, f"Waiting for Kueue: {problem}."))
    workload = job.workload
    if workload is None:
        return _adopt(job) if job.prebuilt else _create(job, queue, request)
    if workload.over:
        if job.prebuilt:
            return Wait(
                Notice(reasons.WORKLOAD_FINISHED, f"Workload {job.workload_name} is over."), release(job)
            )
        # The garbage collector may have deleted it for a deletion that our cache has yet to hear of.
        return Wait(None, (unchanged(job.resource.ref), *release(job)))
    if not job.prebuilt and (lead := noted_lead(workload)) and not _is_resized(workload, request):
        return _take_real_size(job, workload, queue, request, lead)
    if writes.on_hold(workload):
        return Wait(None, (writes.lift_hold(workload, job.now),))
    steps = (
        _check_fit(job, workload, request) if job.prebuilt else _follow_edits(job, workload, queue, request)
    )
    if isinstance(steps, Wait):
        return steps
    if steps := steps or writes.keep_finalizer(workload):
        return Wait(None, steps)
    check_slices_placed(workload)
    return workload if workload.admitted else Wait(why_waiting(workload))


def _create(job: Queued, queue: str, request: Request) -> Wait:
    if namesake := job.namesake:
        if namesake.owner is None and namesake.holds("Finished"):  # Left by a deletion with --cascade=orphan.
            return Wait(None, writes.remove(namesake))
        message = f"Waiting for an earlier Workload {job.workload_name}, which is not ours, to go."
        return Wait(Notice(reasons.WORKLOAD_NAME_IN_USE, message))
    priority = resolve_priority(job, request.pod_sets)
    if isinstance(priority, Notice):
        return Wait(priority)
    if (sized := real_pod_sets(job, queue, request)).trials:
        return Wait(None, lookups=sized.trials)
    return Wait(None, (Create(base_workload(job, queue, request, priority, sized)),))


def _take_real_size(job: Queued, workload: Workload, queue: str, request: Request, lead: Object) -> Wait:
    """Resizes the Workload in place, so that it keeps its position. Kueue allows that only without quota."""
    if (sized := real_pod_sets(job, queue, request, lead)).trials:
        return Wait(None, lookups=sized.trials)
    if workload.reserved:
        holding = writes.clear_reservation(workload, job.now, hold=True)
        return Wait(_PODS_RESIZED, (*job.confirm_no_pods, *remove_all(job.extras), holding))
    body = {"metadata": {"annotations": dict(sized.annotations)}, "spec": {"podSets": list(sized.pod_sets)}}
    return Wait(None, (Patch(workload_ref(workload), body),))


def _is_resized(workload: Workload, request: Request) -> bool:
    return workload.metadata.annotations.get(keys.POD_SETS_HASH) != request.digest


def _adopt(job: Queued) -> Wait:
    if steps := writes.adopt(job.namesake, job.resource.ref):
        return Wait(None, steps)
    label = ",".join(f"{key}={value}" for key, value in job.name_label.items())
    message = f"Waiting for the prebuilt Workload {job.workload_name}, with no owner and the label {label}."
    return Wait(Notice(reasons.WORKLOAD_MISSING, message))


def _check_fit(job: Queued, workload: Workload, request: Request) -> tuple[Step, ...]:
    if request.pods_fit(workload):
        return ()
    message = "The prebuilt Workload does not cover the job's pods"  # MultiKueue then dispatches anew.
    return *job.confirm_no_pods, *writes.finish(workload, "OutOfSync", message, job.now)


def _follow_edits(job: Queued, workload: Workload, queue: str, request: Request) -> tuple[Step, ...] | Wait:
    resized = _is_resized(workload, request)
    moved = (workload.spec.queue_name, workload.spec.maximum_execution_time_seconds) != (
        queue,
        request.options.time_limit_seconds,
    )
    if workload.reserved and (resized or moved):  # These fields are frozen now.
        return release(job)
    if resized and has_refused_claims(workload):
        return release(job)
    priority = resolve_priority(job, request.pod_sets)
    if isinstance(priority, Notice):
        return () if workload.admitted else Wait(priority)
    # Edited in place, so that it keeps its position in the queue.
    spec = priority_changes(workload, priority)
    annotations = _lifted_gates(workload, request) | edited_timeouts(job, workload)
    if resized:
        if (sized := real_pod_sets(job, queue, request)).trials:
            return Wait(None, lookups=sized.trials)
        spec |= {"podSets": list(sized.pod_sets)}
        annotations |= size_annotations(request, sized)
    if moved:
        spec |= followed_fields(queue, request)
    if not (spec or annotations):
        return ()
    labels = {key: job.resource.labels.get(key) for key in (keys.QUEUE_NAME, keys.PRIORITY_CLASS)}
    return (
        Patch(
            workload_ref(workload), {"metadata": {"annotations": annotations, "labels": labels}, "spec": spec}
        ),
    )


def _lifted_gates(workload: Workload, request: Request) -> Object:
    """Kueue lets admission gates be removed and never added."""
    gates = split_gates(workload.metadata.annotations.get(keys.ADMISSION_GATED_BY, ""))
    kept = tuple(gate for gate in gates if gate in request.options.admission_gates)
    return {} if kept == gates else {keys.ADMISSION_GATED_BY: ",".join(kept) or None}
