"""Reads a Workload's conditions, and explains for the job's status why the job waits or must stop."""

import re
from collections.abc import Sequence

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.real_size import noted_sizes
from spark_kueue.models import keys, reasons
from spark_kueue.models.footprint import thousandths
from spark_kueue.models.kueue import Workload
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import Phase

_SHORTAGE = re.compile(r"insufficient unused quota for (\S+) in flavor (\S+), (\S+) more needed")
PREEMPTING = "Pending the preemption of"  # What Kueue says of a Workload for which it has evicted others.
GIVING_WAY = Notice(
    reasons.TAKING_TURNS,
    "The job gives way, because its driver and those of other jobs left no quota for their executors. "
    "It queues again with room for its own.",
)


def interruption(job: Queued) -> Notice | None:
    """Returns why Kueue wants a started job to stop its pods, or None if the job may go on."""
    workload = job.workload
    if job.snapshot.kueue_problem:
        return None
    if workload and workload.admitted:
        return GIVING_WAY if keys.LARGER_SLOT in noted_sizes(workload) and not job.prebuilt else None
    if workload is None or workload.over:
        why = f"Stopped because Workload {job.workload_name} was deleted or finished."
        return Notice(reasons.WORKLOAD_DELETED, why)
    if not workload.spec.active:
        return _deactivation(workload)
    evicted = workload.holds("Evicted")
    reason = Reason(evicted.reason) if evicted else reasons.NO_RESERVATION
    message = evicted.message if evicted else "its quota was withdrawn"
    return Notice(reason, f"The job was evicted by Kueue ({reason}): {message}")


def why_waiting(workload: Workload) -> Notice:
    """Returns why Kueue has not admitted the Workload."""
    if not workload.spec.active:
        return _deactivation(workload)
    name, queue = workload.name, workload.spec.queue_name
    if not queue:
        message = f"Workload {name} waits for the label {keys.QUEUE_NAME} to name a queue."
        return Notice(reasons.QUEUE_NAME_MISSING, message, quiet=True)
    waits = f"Workload {name} waits in queue {queue}"
    if backoff := why_held_back(workload):
        return backoff
    if workload.reserved:
        pending = [check for check in workload.status.admission_checks if check.state != "Ready"]
        checks = "; ".join(f"{check.name} ({check.message or check.state})" for check in pending)
        message = f"{waits} with quota reserved, for: {checks or 'its topology'}"
        return Notice(reasons.ADMISSION_CHECK_PENDING, message)
    reservation = workload.condition("QuotaReserved")
    if reservation and reservation.message:
        return Notice(Reason(reservation.reason), f"{waits}: {reservation.message}")
    return Notice(reasons.PENDING, f"{waits} for quota.")


def is_evaluated(workload: Workload) -> bool:
    """Whether Kueue has said why the Workload waits. Kueue evaluates only one of several equal ones."""
    reservation = workload.condition("QuotaReserved")
    if reservation is None or reservation.reason == "PendingEvaluation":
        return False
    return not (reservation.message or "").startswith("Bypassed scheduling evaluation")


def is_preempting(workload: Workload) -> bool:
    """Whether Kueue has evicted other Workloads for this one, and waits for their quota."""
    return PREEMPTING in _why_unreserved(workload)


def shortages(workload: Workload) -> dict[tuple[str, str], int]:
    """Returns how much quota Kueue lacks for the Workload, in thousandths, by flavor and resource."""
    found = _SHORTAGE.findall(_why_unreserved(workload))
    return {(flavor, resource): thousandths(amount) for resource, flavor, amount in found}


def _why_unreserved(workload: Workload) -> str:
    reservation = workload.condition("QuotaReserved")
    return reservation.message or "" if reservation and not workload.reserved else ""


def why_extras_wait(extras: Sequence[Workload], role: str) -> Notice:
    """Returns why some executors or workers have no quota, from the first extra that has an explanation."""
    extra = next((each for each in extras if not each.spec.active or is_evaluated(each)), extras[0])
    if extra.spec.active:
        message = f"Some {role}s have no quota yet. {why_waiting(extra).message}"
        return Notice(reasons.WAITING_FOR_QUOTA, message)
    cause = evicted.message if (evicted := extra.holds("Evicted")) else "it is deactivated"
    message = f"Some {role}s were refused quota. Workload {extra.name}: {cause}"
    return Notice(reasons.WAITING_FOR_QUOTA, message, detail=reasons.QUOTA_REFUSED)


def why_held_back(workload: Workload) -> Notice | None:
    """Returns why an evicted Workload is not back in its queue yet, or None if it is."""
    if not workload.spec.active:
        return _deactivation(workload)
    requeued = workload.condition("Requeued")
    if workload.reserved or requeued is None or requeued.status == "True" or has_refused_claims(workload):
        return None
    until = f" until {workload.status.requeue_at}" if workload.status.requeue_at else ""
    message = f"Workload {workload.name} was evicted by Kueue ({requeued.reason}) and is held back{until}"
    return Notice(Reason(requeued.reason), f"{message}: {requeued.message}")


def has_refused_claims(workload: Workload) -> bool:
    """Whether Kueue has marked the Workload as inadmissible for device claims that it cannot count.

    Kueue does not take that mark off when an edit removes the claims, so the edit needs a new Workload.
    """
    requeued = workload.condition("Requeued")
    return requeued is not None and (requeued.status, requeued.reason) == ("False", "Inadmissible")


def _deactivation(workload: Workload) -> Notice:
    target, evicted = workload.holds("DeactivationTarget"), workload.holds("Evicted")
    if target:  # Kueue names the cause here first, and moves it to Evicted a moment later.
        reason, cause = f"DeactivatedDueTo{target.reason}", target.message
    elif evicted and evicted.reason.startswith("Deactivated"):
        reason, cause = evicted.reason, evicted.message
    else:
        reason, cause = "Deactivated", "The workload is deactivated"
    if reason.endswith(reasons.TIME_LIMIT_EXCEEDED):
        limit = f"{workload.spec.maximum_execution_time_seconds} s ({keys.MAX_EXEC_TIME})"
        message = f"Stopped by the execution time limit of {limit} of Workload {workload.name}."
        return Notice(reasons.TIME_LIMIT_EXCEEDED, message, Phase.SUSPENDED)
    cure = f"Set spec.active of Workload {workload.name} to true to go on."
    message = f"The job was evicted by Kueue ({reason}): {cause}. {cure}"
    return Notice(Reason(reason), message, Phase.SUSPENDED)
