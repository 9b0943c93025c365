"""Reads and appends to `status.stateTransitionHistory`. Users' tools rely on its exact sequence of states."""

from collections.abc import Mapping
from itertools import pairwise

from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.models.base import Object
from spark_kueue.models.status import RUNNING, STOPPING, AttemptInfo, State, StateName, Status, SuspendReason

MOST_ENTRIES = 64
_OF_ONE_ATTEMPT = ("driver", "queue", "ungated_time", "last_executor_failure", "invalid_field")


def enter(
    job: AnyJob,
    state_name: StateName,
    message: str,
    reason: str | None = None,
    *,
    status: Status | None = None,
    suspend_reason: SuspendReason | None = None,
    driver_status: Object | None = None,
) -> Status:
    """Returns `status`, by default the job's, with a new current state that is also added to the history."""
    # Only a state with a reason quotes Kubernetes, Kueue or the spec, so only it can contain a secret.
    message, driver_status = redacted(job, [message, driver_status]) if reason else (message, driver_status)
    state = State(
        current_state_summary=state_name,
        last_transition_time=job.now,
        message=message,
        reason=None if reason == state_name else reason,
        suspend_reason=suspend_reason,
        last_observed_driver_status=driver_status,
    )
    status = status or job.status
    history = status.state_transition_history
    history = _bounded({**history, str(last_key(history) + 1): state})
    return status.replace(current_state=state, state_transition_history=history, refused_since=None)


def begin_attempt(
    job: AnyJob, state_name: StateName, message: str, info: AttemptInfo | None = None
) -> Status:
    """Returns the job's status in the first state of a new attempt, without the details of the last one.

    `info` has the new attempt's counters. A cluster counts no attempts and passes none.
    """
    trim, earlier = job.snapshot.settings.trim_history, job.status.state_transition_history
    status = enter(job, state_name, message).replace(**dict.fromkeys(_OF_ONE_ATTEMPT))
    if trim:
        key = str(last_key(status.state_transition_history))
        status = status.replace(state_transition_history={key: status.current_state})
    if info is None:
        return status
    previous = status.current_attempt_summary.replace(state_transition_history=earlier if trim else None)
    current = previous.replace(attempt_info=info, state_transition_history=None, history_url=None)
    return status.replace(current_attempt_summary=current, previous_attempt_summary=previous)


def last_key(history: Mapping[str, State]) -> int:
    """Returns the number of the newest entry, or -1 if there is none."""
    return max((int(key) for key in history if key.isdecimal()), default=-1)


def states(history: Mapping[str, State], after: int = -1) -> list[State]:
    """Returns the states in the order of their numbers. The API server sorts them as text, 10 before 2."""
    numbers = sorted((int(key), key) for key in history if key.isdecimal())
    return [history[key] for number, key in numbers if number > after]


def outcome(status: Status) -> State | None:
    """Returns the newest state that ended an attempt."""
    newest_first = reversed(states(status.state_transition_history))
    return next((state for state in newest_first if state.current_state_summary in STOPPING), None)


def _bounded(history: dict[str, State]) -> dict[str, State]:
    """Shortens the history. Changes from one running state to another go first, then the oldest entries."""
    while len(history) > MOST_ENTRIES:
        order = sorted(history, key=lambda key: (len(key), key))
        minor = (
            key
            for before, key in pairwise(order[:-1])
            if {history[before].current_state_summary, history[key].current_state_summary} <= RUNNING
        )
        del history[next(minor, order[0])]
    return history
