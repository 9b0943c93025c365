"""Turns a decided status into a plan: derives the phase and the conditions, and writes only news."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Event, Lookup, Plan, Replace, Step, earliest
from spark_kueue.controller.lifecycle.history import last_key, outcome, states
from spark_kueue.controller.lifecycle.job import Job
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.models import keys, reasons
from spark_kueue.models.reason import Reason
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import (
    ACTIVE,
    FAILURES,
    FINAL,
    RUNNING,
    STOPPING,
    UNSTARTED,
    Condition,
    Phase,
    State,
    StateName,
    Status,
)

# Counts and wording change with every executor and every pass of Kueue's scheduler.
_DETAIL_INTERVAL = timedelta(seconds=2)
# With many jobs on the move, they would take more of the API server than all real work, so they give way.
_INTERVAL_PER_KEY_IN_BACKLOG = timedelta(seconds=0.25)
_LONGEST_INTERVAL = timedelta(seconds=30)
_WARNING_STATES = FAILURES | {StateName.RUNNING_BELOW_THRESHOLD, StateName.TERMINATED_WITHOUT_RELEASE}


def publish(
    job: Job[SparkSpec],
    status: Status,
    notice: Notice | None = None,
    *,
    ready: bool = False,
    before: tuple[Step, ...] = (),
    after: tuple[Step, ...] = (),
    wake_at: datetime | None = None,
    events: tuple[Event, ...] = (),
    lookups: tuple[Lookup, ...] = (),
    remember: tuple[str, ...] = (),
) -> Plan:
    """The status write, if there is one, comes between `before` and `after`."""
    stored, status = job.stored, _derive(job, status, notice, ready)
    if notice and notice.warning:
        events += (Event(notice.reason, status.message or ""),)
    write: tuple[Step, ...] = ()
    if status != stored:
        written_at = stored.last_update_time
        # The first test guards against a time written by a machine whose clock was ahead.
        if written_at and written_at <= job.now < (due := written_at + _pause_before(job, status)):
            wake_at = earliest(wake_at, due)
        else:
            body = {"status": status.replace(last_update_time=job.now).wire()}
            write, events = (Replace(job.resource.ref, body, status=True),), (*events, *_news(stored, status))
    return Plan((*before, *write, *after), wake_at, events, lookups, remember)


def _derive(job: Job[SparkSpec], status: Status, notice: Notice | None, ready: bool) -> Status:
    state = status.current_state or job.state
    summary = state.current_state_summary
    if summary in FINAL:
        state = outcome(status) or state
    phase = notice.phase if notice and notice.phase else _phase(state.current_state_summary)
    reason: str | None = None
    message = None
    if notice:
        reason, message = notice.reason, redacted(job, notice.message)
    elif phase not in (Phase.RUNNING, Phase.SUCCEEDED) or summary == StateName.RUNNING_BELOW_THRESHOLD:
        reason, message = (
            state.reason or state.suspend_reason or state.current_state_summary.value,
            state.message,
        )
    # A MultiKueue manager reads from this that the worker's pods are gone.
    holds_quota = summary in ACTIVE or (
        summary not in UNSTARTED | FINAL and any(pod.live for pod in job.pods)
    )
    truths = {
        "Admitted": holds_quota,
        "Ready": ready,
        "Suspended": phase == Phase.SUSPENDED,
        "Succeeded": phase == Phase.SUCCEEDED,
        "Failed": phase == Phase.FAILED,
    }
    if summary not in ACTIVE:
        status = status.replace(executors=None, scheduling_gates=None)
    return status.replace(
        phase=phase,
        reason=reason,
        # A timeout keeps the reason of the wait that caused it, and so also its detail.
        reason_detail=notice.detail if notice else status.reason_detail if reason == status.reason else None,
        message=message,
        conditions=list(_conditions(job, truths, reason or phase.value, message)),
        # The manager's copy has other generations, and `kubectl wait` there would wait for ever.
        observed_generation=None if job.on_worker_cluster else job.resource.generation,
    )


def _phase(summary: StateName) -> Phase:
    if summary in RUNNING:
        return Phase.RUNNING
    if summary in ACTIVE:
        return Phase.ADMITTED
    if summary in FAILURES | FINAL:  # A final state only stands for itself if no outcome was recorded.
        return Phase.FAILED
    return Phase(summary.value)


def _conditions(
    job: Job[SparkSpec], truths: dict[str, bool], reason: str, message: str | None
) -> Iterator[Condition]:
    earlier = {each.type: each for each in job.stored.conditions}
    for name, holds in truths.items():
        old = earlier.get(name)
        if old is None and not holds and name not in ("Admitted", "Ready"):
            continue
        explains = holds == (name in ("Suspended", "Failed"))
        word = reason if explains else name if holds else f"Not{name}"
        detail = message if explains and name in ("Ready", "Suspended", "Failed") else None
        yield Condition.following(old, name, holds, word, detail, job.now)


def _pause_before(job: Job[SparkSpec], status: Status) -> timedelta:
    """How long after the last write this one may follow."""
    stored = job.stored
    if _essence(status) != _essence(stored):
        return timedelta(0)
    # Clocks run from what is stored: start timeouts from the gates, and readiness from a loss of pods.
    gates_changed = (status.scheduling_gates, status.ungated_time) != (
        stored.scheduling_gates,
        stored.ungated_time,
    )
    if gates_changed or _ready_count(status) < _ready_count(stored) or status.reason != stored.reason:
        return _DETAIL_INTERVAL
    return min(max(job.snapshot.backlog * _INTERVAL_PER_KEY_IN_BACKLOG, _DETAIL_INTERVAL), _LONGEST_INTERVAL)


def _ready_count(status: Status) -> int:
    return status.executors.ready if status.executors else 0


def _essence(status: Status) -> object:
    """What may never be written late."""
    return (
        status.phase,
        status.current_state,
        status.observed_generation,
        status.applied_generation,
        status.queue,
        status.driver,
        status.last_executor_failure,
        [(each.type, each.status) for each in status.conditions],
    )


def _news(stored: Status, status: Status) -> Iterator[Event]:
    entered: list[State] = states(
        status.state_transition_history, after=last_key(stored.state_transition_history)
    )
    for previous, state in zip([stored.current_state, *entered], entered, strict=False):
        summary = state.current_state_summary
        message = state.message or summary.value
        # A refusal's details stay in its own event, so that excluding that reason keeps them out of events.
        if (
            previous
            and previous.current_state_summary == StateName.SCHEDULING_FAILURE
            and summary not in FINAL
        ):
            message = f"{summary} follows {StateName.SCHEDULING_FAILURE}. The status has the cause."
        if summary != StateName.SUBMITTED or previous:
            yield Event(Reason(summary, warning=summary in _WARNING_STATES), message)
    gates = status.scheduling_gates or []
    if not set(gates) <= set(stored.scheduling_gates or ()):
        yield Event(reasons.SCHEDULING_GATED, gates_notice(gates).message)


def gates_notice(gates: list[str]) -> Notice:
    """Names the scheduling gates that hold pods back.

    The operator and Kueue lift their own gates. If there are no others, the detail says what the pods
    really wait for, so that nobody is advised to lift a gate that guards quota.
    """
    awaited = reasons.WAITING_FOR_QUOTA if keys.QUOTA_GATE in gates else reasons.WAITING_FOR_TOPOLOGY
    detail = awaited if set(gates) <= {keys.QUOTA_GATE, keys.TOPOLOGY_GATE} else None
    return Notice(reasons.SCHEDULING_GATED, f"waiting for scheduling gates: {','.join(gates)}", detail=detail)


def is_terminal(status: Status) -> bool:
    """Whether an outcome has been announced that no restart follows."""
    summary = status.current_state and status.current_state.current_state_summary
    return status.phase in (Phase.SUCCEEDED, Phase.FAILED) and summary in STOPPING | FINAL
