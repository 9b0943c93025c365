"""The writes that a job's controller owes its Workload.

Each is one merge patch with the whole condition list. Server-side apply cannot remove `admission`,
which Kueue's own field manager holds.
"""

from datetime import datetime

from spark_kueue.controller.decision.metadata import owner_reference
from spark_kueue.controller.decision.plan import Delete, Patch, Ref, Step
from spark_kueue.controller.kueue.queued import workload_ref
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import Condition

ON_HOLD = "OnHold"
_REQUEUED_AT_ONCE = {"Preempted", "NodeFailures"}
_Change = tuple[str, bool, str, str]  # type, status, reason, message


def adopt(workload: Workload | None, owner: Ref) -> tuple[Step, ...]:
    """A prebuilt Workload, if it is there and has no owner."""
    if workload is None or workload.owner is not None:
        return ()
    # In one patch: with the label alone, Kueue finishes it as an orphan.
    metadata = {"ownerReferences": [owner_reference(owner)], "labels": {keys.JOB_UID: owner.uid}}
    return (Patch(workload_ref(workload), {"metadata": metadata}),)


def clear_reservation(workload: Workload, now: datetime, *, hold: bool = False) -> Patch:
    """Gives the quota back and keeps the Workload, with its place in the queue and its backoff."""
    evicted, admitted = workload.holds("Evicted"), workload.holds("Admitted")
    message = evicted.message or "" if evicted else ""
    why_unreserved = (
        (ON_HOLD, "The job is suspended or being resized") if hold else ("PendingEvaluation", message)
    )
    changes: list[_Change] = [
        ("QuotaReserved", False, *why_unreserved),
        ("Admitted", False, reasons.NO_RESERVATION, "The workload has no reservation"),
        ("PodsReady", False, "WaitForStart", "The pods have stopped"),
    ]
    if evicted and workload.reserved:
        # Kueue reactivates only after the plain reason, and parks a Workload with any other for good.
        reason = "Deactivated" if evicted.reason.startswith("Deactivated") else evicted.reason
        changes.append(("Requeued", reason in _REQUEUED_AT_ONCE, reason, message))
    target = None if workload.spec.active else workload.holds("DeactivationTarget")
    if target:  # Kueue leaves this on a Workload that was evicted already, and it would undo a reactivation.
        changes.append(("Evicted", True, f"DeactivatedDueTo{target.reason}", target.message or ""))
    seconds = workload.status.accumulated_past_execution_time_seconds
    seconds += max(int((now - admitted.last_transition_time).total_seconds()), 0) if admitted else 0
    # After the time limit, a reactivated job gets a whole new budget instead of stopping at once.
    spent = any(each and each.reason.endswith(reasons.TIME_LIMIT_EXCEEDED) for each in (evicted, target))
    fields: Object = {
        "admission": None,
        "reclaimablePods": None,
        "accumulatedPastExecutionTimeSeconds": None if spent else seconds,
    }
    if hold:  # At an eviction Kueue does this itself. Left as they are, they would stop the next dispatch.
        pending = {"state": "Pending", "message": "On hold", "lastTransitionTime": f"{now:%FT%TZ}"}
        checks = [{"name": check.name} | pending for check in workload.status.admission_checks]
        fields |= {"admissionChecks": checks, "clusterName": None, "nominatedClusterNames": None}
    return _set_conditions(workload, now, changes, fields, drop=target.type if target else None)


def lift_hold(workload: Workload, now: datetime) -> Patch:
    return _set_conditions(
        workload, now, [("QuotaReserved", False, "PendingEvaluation", "The job was resumed")]
    )


def on_hold(workload: Workload) -> bool:
    reservation = workload.condition("QuotaReserved")
    return reservation is not None and reservation.reason == ON_HOLD


def is_blocked(workload: Workload) -> bool:
    """By a stopped queue or an admission gate. Kueue would write these reasons over `OnHold`, for ever."""
    reservation = workload.condition("QuotaReserved")
    # With UnadmittedWorkloadsObservability, Kueue says Suspended or Misconfigured in place of Inadmissible.
    blocks = ("Inadmissible", "Suspended", "Misconfigured", "AdmissionGated")
    return reservation is not None and reservation.reason in blocks


def has_been_ready(workload: Workload) -> bool:
    condition = workload.condition("PodsReady")
    return condition is not None and (condition.status == "True" or condition.reason == "WaitForRecovery")


def report_readiness(workload: Workload, ready: bool, now: datetime) -> tuple[Step, ...]:
    """No condition at all means the same to Kueue as `WaitForStart`, so that one is never written here."""
    if ready == bool(workload.holds("PodsReady")):
        return ()
    if ready:
        change = (
            "PodsReady",
            True,
            "Recovered" if has_been_ready(workload) else "Started",
            "The pods are ready",
        )
    else:
        change = ("PodsReady", False, "WaitForRecovery", "Pods were lost or are not ready")
    return (_set_conditions(workload, now, [change]),)


def reclaim(workload: Workload, role: str, keep: int) -> tuple[Step, ...]:
    """Gives back the quota of a role's pods beyond `keep`. It cannot be taken again in this admission."""
    pod_set = workload.pod_set(role)
    if pod_set is None or not workload.admitted or workload.granted(role) <= keep:
        return ()
    body = {"status": {"reclaimablePods": [{"name": role, "count": pod_set.count - keep}]}}
    return (Patch(workload_ref(workload), body, status=True),)


def deactivate(workload: Workload) -> tuple[Step, ...]:
    """Frees the quota at once, and keeps the Workload out of its queue."""
    return (Patch(workload_ref(workload), {"spec": {"active": False}}),) if workload.spec.active else ()


def finish(workload: Workload, reason: str, message: str, now: datetime) -> tuple[Step, ...]:
    if workload.holds("Finished"):
        return drop_finalizer(workload)
    return _set_conditions(workload, now, [("Finished", True, reason, message)]), *drop_finalizer(workload)


def remove(workload: Workload) -> tuple[Step, ...]:
    delete = () if workload.metadata.deletion_timestamp else (Delete(workload_ref(workload)),)
    return *drop_finalizer(workload), *delete


def drop_finalizer(workload: Workload) -> tuple[Step, ...]:
    finalizers = workload.metadata.finalizers
    if keys.RESOURCE_IN_USE not in finalizers:
        return ()
    others = [name for name in finalizers if name != keys.RESOURCE_IN_USE]
    return (Patch(workload_ref(workload), {"metadata": {"finalizers": others}}),)


def keep_finalizer(workload: Workload) -> tuple[Step, ...]:
    """A Workload that we took over, or were about to delete, has none."""
    finalizers = workload.metadata.finalizers
    if keys.RESOURCE_IN_USE in finalizers:
        return ()
    return (Patch(workload_ref(workload), {"metadata": {"finalizers": [*finalizers, keys.RESOURCE_IN_USE]}}),)


def _set_conditions(
    workload: Workload,
    now: datetime,
    changes: list[_Change],
    fields: Object | None = None,
    drop: str | None = None,
) -> Patch:
    conditions = {each.type: each for each in workload.status.conditions if each.type != drop}
    for name, holds, reason, message in changes:
        conditions[name] = Condition.following(conditions.get(name), name, holds, reason, message, now)
    status = {"conditions": [each.wire() for each in conditions.values()]} | (fields or {})
    return Patch(workload_ref(workload), {"status": status}, status=True)
