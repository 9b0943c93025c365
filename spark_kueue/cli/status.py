"""`status`: where a job stands, why, and what to do."""

from collections.abc import Iterator, Mapping

from spark_kueue.cli.documents import print_object
from spark_kueue.cli.events import last_seen, last_warning
from spark_kueue.cli.hidden_causes import hidden_cause
from spark_kueue.cli.jobs import JobView, find_job
from spark_kueue.cli.quota import Quota, read_quota
from spark_kueue.cli.session import Session
from spark_kueue.cli.terminal import Columns, age, say, span
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.lifecycle.history import states
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.status import FAILURES, State, StateName, SuspendReason

_SETBACKS = FAILURES | {StateName.SUSPENDED}


async def show_status(session: Session, name: str, output: str | None) -> None:
    job = await find_job(session, name)
    if output:
        print_object(job.raw, output)
        return
    quota = await read_quota(session, job)
    rows = [*_facts(job, quota), *_explanation(job, await hidden_cause(session, job, quota))]
    if (event := await last_warning(session, job)) and (advice := job.advice(event["reason"])):
        rows.append(("Warning:", f"{event['reason']}, {age(last_seen(event))} ago. {advice.meaning}"))
        rows += [("", event.get("message", "")), ("", advice.next_step)]
    Columns(wrap=True, colour_column=1).print(rows)
    if quota.rows:
        say()
        Columns(wrap=True).print([("QUOTA", "ASKED", "GRANTED"), *quota.rows])
    for heading, history in _attempts(job):
        say()
        say(heading)
        Columns(indent="  ", wrap=True).print(_timeline(history))


def _facts(job: JobView, quota: Quota) -> Iterator[tuple[str, str]]:
    status, metadata = job.status, job.raw["metadata"]
    yield (
        "Name:",
        f"{job.name} ({job.kind.name} in {job.namespace}, {age(metadata['creationTimestamp'])} old)",
    )
    yield "Phase:", job.standing[0]
    queue = status.queue or metadata.get("labels", {}).get(keys.QUEUE_NAME)
    yield "Queue:", ", ".join([queue, *quota.queue_facts]) if queue else "none"
    if quota.usage:
        yield "In use:", quota.usage
    if counts := status.executors:
        waiting = counts.requested - counts.admitted
        text = f"{counts.ready} of {counts.requested} ready" + (
            f", {waiting} without quota" if waiting else ""
        )
        yield "Executors:" if job.kind == APPLICATION else "Workers:", text


def _explanation(job: JobView, hidden: Notice | None) -> Iterator[tuple[str, str]]:
    reason = hidden.reason if hidden else job.standing[1]
    advice = job.advice(reason)
    if reason:
        yield "Why:", f"{reason}. {advice.meaning if advice else ''}"
    if job.status.message:
        yield "", job.status.message
    if hidden and hidden.message:
        yield "", hidden.message
    if advice:
        yield "Next:", advice.next_step
    attempts = _attempts(job)
    # Back in the queue, a preempted job waits like any other, and its owner last saw it running.
    earlier = [state for _, history in attempts[-2:-1] for state in history if _is_setback(state)]
    cause = earlier and (
        earlier[-1].reason or earlier[-1].suspend_reason or earlier[-1].current_state_summary
    )
    if (
        cause
        and cause != reason
        and not job.ended
        and cause != SuspendReason.SPEC
        and (advice := job.advice(cause))
    ):
        yield "Earlier:", f"{cause}. {advice.meaning} {advice.next_step}"


def _attempts(job: JobView) -> list[tuple[str, list[State]]]:
    status, kept = job.status, list[tuple[str, Mapping[str, State]]]()
    if (previous := status.previous_attempt_summary) and previous.state_transition_history:
        kept.append((f"Attempt {previous.attempt_info.id}", previous.state_transition_history))
    if history := status.state_transition_history:
        number, whole = status.current_attempt_summary.attempt_info.id, previous and not kept
        kept.append(("History" if whole or job.kind != APPLICATION else f"Attempt {number}", history))
    return [
        (f"{heading}, from {ordered[0].last_transition_time:%Y-%m-%d %H:%M:%S} UTC", ordered)
        for heading, each in kept
        if (ordered := states(each))
    ]


def _timeline(history: list[State]) -> Iterator[tuple[str, str]]:
    for state in history:
        elapsed = (state.last_transition_time - history[0].last_transition_time).total_seconds()
        cause = f": {state.message}" if _is_setback(state) and state.message else ""
        yield f"+{span(elapsed)}", f"{state.current_state_summary}{cause}"


def _is_setback(state: State) -> bool:
    return state.current_state_summary in _SETBACKS
