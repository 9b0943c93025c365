"""Explains a job as data: why it waits or failed, its quota, and the history of its attempts."""

from typing import NamedTuple

from spark_kueue.client.failure import details, exception_message
from spark_kueue.client.hidden_causes import hidden_cause, last_warning
from spark_kueue.client.jobs import JobView
from spark_kueue.client.queues.causes import Cause
from spark_kueue.client.queues.place import FindPlace, read_place
from spark_kueue.client.quota import Quota, read_quota
from spark_kueue.client.session import Session
from spark_kueue.controller.lifecycle.history import states
from spark_kueue.models.status import FAILURES, Failure, State, StateName, SuspendReason

SETBACKS = FAILURES | {StateName.SUSPENDED}  # The states in which an attempt stops before it is done.


class Attempt(NamedTuple):
    number: int | None  # None if the history is the whole job's, and not one attempt's.
    states: list[State]  # Oldest first.


class Explanation(NamedTuple):
    """`job.advice(reason)` says what each of the reasons here means, and what to do about it."""

    job: JobView
    quota: Quota
    reason: str  # The job's own reason, or a more exact one that its queue or an event shows.
    messages: list[str]
    earlier_reason: str | None  # Why the previous attempt stopped, such as a preemption.
    earlier_failure: Failure | None  # Why an earlier attempt failed.
    warning: Cause | None  # The newest Warning event about something that the status cannot show.
    attempts: list[Attempt]  # The previous attempt, if the status keeps it, and the current one.


async def explain(session: Session, job: JobView, find_place: FindPlace = read_place) -> Explanation:
    """A caller that watches the queues passes its own `find_place`, which saves reading the line."""
    quota, attempts = await read_quota(session, job, find_place), _attempts(job)
    cause = await hidden_cause(session, job, quota) or Cause(job.standing[1])
    messages = [each for each in (job.status.message, cause.message) if each]
    failure = None if job.status.awaits_log else job.status.failure
    if failure and failure.attempt == job.status.current_attempt_summary.attempt_info.id:
        cause, messages = Cause(failure.reason), details(failure, await exception_message(session, job))
        failure = None
    earlier = _why_stopped(attempts[0]) if len(attempts) > 1 and not job.ended else None
    if earlier in (cause.reason, SuspendReason.SPEC):  # The user knows of these already.
        earlier = None
    if failure and attempts[0].number == failure.attempt and attempts[0] != attempts[-1]:
        earlier = None  # The failure says more about that attempt.
    warning = await last_warning(session, job)
    return Explanation(job, quota, cause.reason, messages, earlier, failure, warning, attempts)


def _attempts(job: JobView) -> list[Attempt]:
    status, attempts = job.status, []
    numbered = job.type.runs_to_completion
    if (previous := status.previous_attempt_summary) and previous.state_transition_history:
        attempts.append(Attempt(previous.attempt_info.id, states(previous.state_transition_history)))
    elif previous:  # The previous attempt's states were left in the job's own history.
        numbered = False
    number = status.current_attempt_summary.attempt_info.id if numbered else None
    attempts.append(Attempt(number, states(status.state_transition_history)))
    return [each for each in attempts if each.states]


def _why_stopped(attempt: Attempt) -> str | None:
    last = next((each for each in reversed(attempt.states) if each.current_state_summary in SETBACKS), None)
    return (last.reason or last.suspend_reason or last.current_state_summary) if last else None
