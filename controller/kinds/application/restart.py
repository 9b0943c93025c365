"""Whether an ended attempt is followed by another, and when."""

from datetime import datetime

from spark_kueue.controller.kinds.application.view import Application, duration, tolerations
from spark_kueue.controller.lifecycle.history import outcome, states
from spark_kueue.controller.lifecycle.publish import is_terminal
from spark_kueue.models import reasons
from spark_kueue.models.status import (
    FAILURES,
    INFRASTRUCTURE_FAILURES,
    UNSTARTED,
    AttemptInfo,
    State,
    StateName,
    Status,
)

_NO_USE_RESTARTING = (reasons.INVALID_SPEC, reasons.TIME_LIMIT_EXCEEDED)


def next_attempt(app: Application, status: Status, end: State) -> AttemptInfo | None:
    """The counters of the attempt that follows `end`, or None if none does."""
    config, summary = tolerations(app).restart_config, end.current_state_summary
    due = {
        "Never": False,
        "Always": True,
        "OnFailure": summary in FAILURES and end.reason != reasons.OUTCOME_UNKNOWN,
        "OnInfrastructureFailure": summary in INFRASTRUCTURE_FAILURES or _was_disrupted(end),
    }[config.restart_policy]
    if not due or end.reason in _NO_USE_RESTARTING or is_terminal(app.stored):
        return None
    info, unscheduled = status.current_attempt_summary.attempt_info, summary == StateName.SCHEDULING_FAILURE
    restarts = info.restart_counter + 1
    failures = (info.failure_restart_counter or 0) + 1 if summary in FAILURES else 0
    scheduling_failures = (info.scheduling_failure_restart_counter or 0) + 1 if unscheduled else 0
    reset_after = config.restart_counter_reset_millis
    if reset_after >= 0 and end.last_transition_time - _start_of_attempt(status, end) >= duration(
        reset_after
    ):
        restarts, failures, scheduling_failures = 1, 0, 0
    if unscheduled and config.max_restart_on_scheduling_failure is not None:
        exceeded = _exceeds(scheduling_failures, config.max_restart_on_scheduling_failure)
    else:
        exceeded = _exceeds(failures, config.max_restart_on_failure)
    if exceeded or _exceeds(restarts, config.max_restart_attempts):
        return None
    return AttemptInfo(
        id=info.id + 1,
        restart_counter=restarts,
        failure_restart_counter=failures,
        scheduling_failure_restart_counter=scheduling_failures,
    )


def attempt_after_suspension(app: Application) -> AttemptInfo:
    info = app.status.current_attempt_summary.attempt_info
    return info.replace(id=info.id + 1, scheduling_failure_restart_counter=0)


def restart_time(app: Application) -> datetime | None:
    """Counted from the stored state, so that a new leader does not start the wait over."""
    if app.state_name != StateName.SCHEDULED_TO_RESTART:
        return None
    config, previous = tolerations(app).restart_config, app.status.previous_attempt_summary
    history = (previous and previous.state_transition_history) or app.status.state_transition_history
    end = outcome(app.status.replace(state_transition_history=history))
    summary = end.current_state_summary if end else None
    choices = (
        config.restart_backoff_millis_for_scheduling_failure
        if summary == StateName.SCHEDULING_FAILURE
        else None,
        config.restart_backoff_millis_for_failure if summary in FAILURES else None,
    )
    millis = next((each for each in choices if each is not None), config.restart_backoff_millis)
    return app.state.last_transition_time + duration(millis)


def _was_disrupted(end: State) -> bool:
    return end.current_state_summary == StateName.DRIVER_EVICTED and end.reason in reasons.INFRASTRUCTURE


def _exceeds(count: int, limit: int | None) -> bool:
    """A limit that is absent or negative is no limit."""
    return limit is not None and 0 <= limit < count


def _start_of_attempt(status: Status, end: State) -> datetime:
    started = end.last_transition_time
    for state in reversed(states(status.state_transition_history)):
        if state.current_state_summary in UNSTARTED:
            break
        started = state.last_transition_time
    return started
