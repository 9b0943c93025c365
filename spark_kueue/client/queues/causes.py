"""Says why a Workload waits, also where Kueue has recorded nothing on the Workload itself."""

from collections.abc import Iterable
from typing import NamedTuple

from spark_kueue.client.advice import precise_reason
from spark_kueue.client.queues.sizes import asked
from spark_kueue.client.queues.state import QueueState
from spark_kueue.controller.kueue.explanations import is_evaluated, why_waiting
from spark_kueue.models import keys, reasons
from spark_kueue.models.kueue import Workload

WAITS_FOR_ROOM = (reasons.WAITING_FOR_QUOTA, reasons.PENDING, "PendingEvaluation")


class Cause(NamedTuple):
    reason: str
    message: str = ""
    last_seen: str = ""  # For an event, the time at which it last happened.


def recorded_cause(workload: Workload) -> Cause:
    """Returns the most exact reason that the Workload's own status gives."""
    notice = why_waiting(workload)
    return Cause(precise_reason(notice.reason, notice.message), notice.message)


def is_too_large(workload: Workload, state: QueueState) -> bool:
    """Whether the Workload can never fit.

    Kueue reports only the first pod set that lacks room. In a full queue, it therefore does not say that a
    later pod set could never fit.
    """
    return state.can_never_fit(asked(workload, at_least=True).amounts)


def twin_cause(workload: Workload, others: Iterable[Workload]) -> Cause | None:
    """Returns why another Workload of the queue, with the same pods, finds no flavor.

    Kueue skips a Workload while such a twin does not fit, and records the cause only on the twin.
    """
    digest = workload.metadata.annotations.get(keys.POD_SETS_HASH)
    for twin in others if digest else ():
        same = twin.metadata.annotations.get(keys.POD_SETS_HASH) == digest and not twin.over
        # Other causes, such as an admission gate, apply to the twin alone.
        if same and "assign flavors" in (cause := recorded_cause(twin)).message:
            return Cause(cause.reason, f"Kueue has tried a job with the same pods. {cause.message}")
    return None


def waiting_cause(
    workload: Workload, state: QueueState, position: int | None, tried: Iterable[Workload]
) -> Cause:
    """Returns why the Workload at this position waits. `tried` has others that Kueue has evaluated."""
    cause = recorded_cause(workload)
    if cause.reason not in WAITS_FOR_ROOM:
        return cause
    if is_too_large(workload, state):
        return Cause(reasons.EXCEEDS_MAX_QUOTA, cause.message)
    if state.strict_fifo and position and position > 1:
        return Cause(reasons.BEHIND_OTHER_JOBS)
    return cause if is_evaluated(workload) else twin_cause(workload, tried) or cause
