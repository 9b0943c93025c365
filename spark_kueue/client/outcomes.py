"""Puts a job's progress, and the reason why a wait did not end in success, into one line of text."""

from collections.abc import Callable

from spark_kueue.client.failure import exception_message, paragraph
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import Session
from spark_kueue.client.waiting import JobResult, Outcome


def progress(job: JobView) -> str:
    """Returns a text such as `Running: 2 of 4 executors ready`."""
    counts = job.status.executors
    detail = job.status.message or (
        counts and f"{counts.ready} of {counts.requested} {job.scaled_pods} ready"
    )
    return f"{job.summary}: {detail}" if detail else job.summary


def milestone(job: JobView) -> object:
    """Returns what must change for `progress` to be news. Kueue rewords the message often, so not that."""
    return job.standing, job.status.executors and job.status.executors.ready


def on_news(key: Callable[[JobView], object], report: Callable[[JobView], None]) -> Callable[[JobView], None]:
    """Returns a callback that reports the job whenever `key(job)` changes and is not empty."""
    last: object = None

    def on_change(job: JobView) -> None:
        nonlocal last
        if (news := key(job)) and news != last:
            last = news
            report(job)

    return on_change


async def why_not_succeeded(session: Session, result: JobResult) -> str:
    """Returns the cause of any outcome other than success, with the advice for it."""
    outcome, job, _ = result
    if outcome == Outcome.TIMED_OUT:
        return f"gave up waiting; {job.name} goes on: {progress(job)}"
    if outcome == Outcome.DELETED:
        return f"{job.name} was deleted before it ended"
    if outcome == Outcome.FAILED and (failure := job.status.failure):
        return f"{job.name}: {job.summary}: {paragraph(failure, await exception_message(session, job))}"
    advice = job.advice()
    return f"{job.name}: {progress(job)} {advice.next_step if advice else ''}".rstrip()
