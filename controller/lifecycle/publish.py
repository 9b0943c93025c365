"""Builds the plan that writes a status and sends its events. An unchanged status is not written."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Event, Plan, Replace, Step, earliest
from spark_kueue.controller.lifecycle.first_status import backdated
from spark_kueue.controller.lifecycle.history import last_key, states
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.phase import with_phase
from spark_kueue.controller.lifecycle.usage import usage_to_store
from spark_kueue.models import keys, reasons
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import FAILURES, FINAL, StateName, Status, preempted_since

# The least time between writes that change only counts or messages. Those change with every executor and
# with every pass of Kueue's scheduler.
_DETAIL_INTERVAL = timedelta(seconds=2)
# That time grows with the number of resources that wait to be reconciled, so that such writes do not
# crowd out the more important requests.
_INTERVAL_PER_KEY_IN_BACKLOG = timedelta(seconds=0.25)
_LONGEST_INTERVAL = timedelta(seconds=30)
_WARNING_STATES = FAILURES | {StateName.RUNNING_BELOW_THRESHOLD, StateName.TERMINATED_WITHOUT_RELEASE}


def publish(
    job: AnyJob,
    status: Status,
    notice: Notice | None = None,
    *,
    ready: bool = False,
    slots: int | None = None,
    before: tuple[Step, ...] = (),
    wake_at: datetime | None = None,
    then: Sequence[Plan] = (),
) -> Plan:
    """Returns a plan with the steps `before`, then the status write if one is due, then the plans `then`.

    `ready` is the value of the Ready condition. `slots` is for how many executors or workers the base keeps
    quota, if it is about to give some back.
    """
    stored, status = job.stored, with_phase(job, backdated(job, status), notice, ready)
    if job.dialect:
        status = job.dialect.project(job, status)
    events = tuple(event for plan in then for event in plan.events)
    if notice and notice.warning:
        events += (Event(notice.reason, status.message or ""),)
    if status != stored:
        written_at = stored.last_update_time
        # The first test guards against a time written by a machine whose clock was ahead.
        if written_at and written_at <= job.now < (due := written_at + _pause_before(job, status)):
            wake_at = earliest(wake_at, due)
        else:
            body = status.replace(last_update_time=job.now, usage=None).wire()
            if usage := usage_to_store(job, status, slots):
                body["usage"] = usage
            before += (Replace(job.resource.ref, {"status": body}, status=True),)
            events += tuple(_events_for_changes(stored, status))
    plan = Plan(before, wake_at, events)
    for each in then:
        steps, wake_at = plan.steps + each.steps, earliest(plan.wake_at, each.wake_at)
        lookups, remember = plan.lookups + each.lookups, plan.remember + each.remember
        plan = Plan(steps, wake_at, events, lookups, remember, plan.notes + each.notes)
    return plan


def publish_while(job: AnyJob, stopping: Plan, notice: Notice | None = None) -> Plan:
    """Returns the plan that stops the job's pods, followed by a status write if one is due."""
    return publish(job, job.status, notice, before=stopping.steps, wake_at=stopping.wake_at)


def _pause_before(job: AnyJob, status: Status) -> timedelta:
    """Returns how long after the last status write this one may follow."""
    stored = job.stored
    if _urgent_fields(status) != _urgent_fields(stored):
        return timedelta(0)
    # Start timeouts count from the stored time of ungating, and users want to hear of a lost pod soon.
    regated = status.scheduling_gates != stored.scheduling_gates or status.ungated_time != stored.ungated_time
    if regated or _ready_count(status) < _ready_count(stored) or status.reason != stored.reason:
        return _DETAIL_INTERVAL
    return min(max(job.snapshot.backlog * _INTERVAL_PER_KEY_IN_BACKLOG, _DETAIL_INTERVAL), _LONGEST_INTERVAL)


def _ready_count(status: Status) -> int:
    return status.executors.ready if status.executors else 0


def _urgent_fields(status: Status) -> object:
    """Returns the parts of a status whose change is written at once."""
    return (
        status.phase,
        status.current_state,
        status.observed_generation,
        status.applied_generation,
        status.queue,
        status.driver,
        status.last_executor_failure,
        status.failure,
        status.preemptions,
        [(each.type, each.status) for each in status.conditions],
    )


def _events_for_changes(stored: Status, status: Status) -> Iterator[Event]:
    """Yields an event for each new state, and one for new scheduling gates."""
    entered = states(status.state_transition_history, after=last_key(stored.state_transition_history))
    for previous, state in zip([stored.current_state, *entered], entered, strict=False):
        state_name = state.current_state_summary
        message = state.message or state_name.value
        # Only the SchedulingFailure event quotes a refusal, so `events.excludedReasons` can hide the quote.
        refused = previous and previous.current_state_summary == StateName.SCHEDULING_FAILURE
        if refused and state_name not in FINAL:
            message = f"{state_name} follows {StateName.SCHEDULING_FAILURE}. The status has the cause."
        if state_name != StateName.SUBMITTED or previous:
            yield Event(Reason(state_name, warning=state_name in _WARNING_STATES), message)
    if lost := preempted_since(stored, status):
        yield Event(reasons.EXECUTORS_PREEMPTED, f"Kueue preempted {lost} of the job's executors or workers.")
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
