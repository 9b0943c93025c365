"""Appending to `stateTransitionHistory`, whose exact sequences tools compare."""

from collections.abc import Mapping
from itertools import pairwise

from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.models.base import Object
from spark_kueue.models.status import (
    RUNNING,
    STOPPING,
    AttemptInfo,
    AttemptSummary,
    State,
    StateName,
    Status,
    SuspendReason,
)

MOST_ENTRIES = 64


def enter(
    job: Queued,
    status: Status,
    summary: StateName,
    message: str,
    *,
    reason: str | None = None,
    suspend_reason: SuspendReason | None = None,
    driver_status: Object | None = None,
) -> Status:
    # Only a state with a cause repeats what others have said.
    message, driver_status = redacted(job, [message, driver_status]) if reason else (message, driver_status)
    state = State(
        current_state_summary=summary,
        last_transition_time=job.now,
        message=message,
        reason=None if reason == summary else reason,
        suspend_reason=suspend_reason,
        last_observed_driver_status=driver_status,
    )
    history = status.state_transition_history
    history = _bounded({**history, str(last_key(history) + 1): state})
    return status.replace(current_state=state, state_transition_history=history, refused_since=None)


def begin_attempt(
    job: Queued, status: Status, summary: StateName, message: str, info: AttemptInfo | None
) -> Status:
    """Without `info`, as for a cluster, the attempt summaries stay as they are."""
    trim, earlier = job.snapshot.settings.trim_history, status.state_transition_history
    status = enter(job, status, summary, message)
    status = status.replace(
        driver=None, queue=None, ungated_time=None, last_executor_failure=None, invalid_field=None
    )
    if trim:
        key = str(last_key(status.state_transition_history))
        status = status.replace(state_transition_history={key: status.current_state})
    if info is None:
        return status
    previous = status.current_attempt_summary.replace(state_transition_history=earlier if trim else None)
    return status.replace(
        current_attempt_summary=AttemptSummary(attempt_info=info), previous_attempt_summary=previous
    )


def last_key(history: Mapping[str, State]) -> int:
    return max((int(key) for key in history if key.isdecimal()), default=-1)


def states(history: Mapping[str, State], after: int = -1) -> list[State]:
    """In order. The API server sorts the keys as text, which puts 10 before 2."""
    numbers = sorted((int(key), key) for key in history if key.isdecimal())
    return [history[key] for number, key in numbers if number > after]


def outcome(status: Status) -> State | None:
    """The newest state that ended an attempt."""
    newest_first = reversed(states(status.state_transition_history))
    return next((state for state in newest_first if state.current_state_summary in STOPPING), None)


def _bounded(history: dict[str, State]) -> dict[str, State]:
    """Drops the oldest swing between running states if there is one, and otherwise the oldest entry."""
    while len(history) > MOST_ENTRIES:
        order = sorted(history, key=lambda key: (len(key), key))
        swings = (
            key
            for before, key in pairwise(order[:-1])
            if {history[before].current_state_summary, history[key].current_state_summary} <= RUNNING
        )
        del history[next(swings, order[0])]
    return history
