"""Derives the phase, reason, message and conditions of a status from its current state."""

from collections.abc import Iterator

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.lifecycle.history import outcome
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.models.status import ACTIVE, FINAL, UNSTARTED, Condition, Phase, StateName, Status


def with_phase(job: AnyJob, status: Status, notice: Notice | None, ready: bool) -> Status:
    """Returns the status with its derived fields filled in. The notice overrides what the state says."""
    state = status.current_state or job.state
    state_name = state.current_state_summary
    if state_name in FINAL:
        state = outcome(status) or state
    phase = notice.phase if notice and notice.phase else state.current_state_summary.phase
    reason: str | None = None
    message = None
    if notice:
        reason, message = notice.reason, redacted(job, notice.message)
    elif phase not in (Phase.RUNNING, Phase.SUCCEEDED) or state_name == StateName.RUNNING_BELOW_THRESHOLD:
        reason = state.reason or state.suspend_reason or state.current_state_summary.value
        message = state.message
    # A MultiKueue manager takes `Admitted=False` to mean that the worker's pods are gone.
    stopping = state_name not in UNSTARTED | FINAL and any(pod.live for pod in job.pods)
    truths = {
        "Admitted": state_name in ACTIVE or stopping,
        "Ready": ready,
        "Suspended": phase == Phase.SUSPENDED,
        "Succeeded": phase == Phase.SUCCEEDED,
        "Failed": phase == Phase.FAILED,
    }
    if state_name not in ACTIVE:
        status = status.replace(executors=None, scheduling_gates=None)
    return status.replace(
        phase=phase,
        reason=reason,
        # A timeout keeps the reason of the wait that caused it, and so also its detail.
        reason_detail=notice.detail if notice else status.reason_detail if reason == status.reason else None,
        message=message,
        conditions=list(_conditions(job, truths, reason or phase.value, message)),
        # A worker's status is copied to the manager, where its generation would make `kubectl wait` hang.
        observed_generation=None if job.on_worker_cluster else job.resource.generation,
    )


def _conditions(
    job: AnyJob, truths: dict[str, bool], reason: str, message: str | None
) -> Iterator[Condition]:
    """Yields the conditions. Those that report trouble carry the job's reason."""
    earlier = {each.type: each for each in job.stored.conditions}
    for name, holds in truths.items():
        old = earlier.get(name)
        if old is None and not holds and name not in ("Admitted", "Ready"):
            continue
        troubled = holds == (name in ("Suspended", "Failed"))
        word = reason if troubled else name if holds else f"Not{name}"
        detail = message if troubled and name in ("Ready", "Suspended", "Failed") else None
        yield Condition.following(old, name, holds, word, detail, job.now)
