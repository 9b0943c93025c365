"""`wait` and `logs`: print a job's progress and its log while the client follows it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.terminal import note, write_log
from spark_kueue.client.jobs import JobView, find_job
from spark_kueue.client.logs import read_log
from spark_kueue.client.outcomes import milestone, on_news, progress, why_not_succeeded
from spark_kueue.client.pod_log import LogOptions
from spark_kueue.client.session import Session
from spark_kueue.client.waiting import Outcome, wait_for

EXITS = {
    Outcome.FAILED: Exit.JOB_FAILED,
    Outcome.KUEUE_GAVE_UP: Exit.KUEUE_GAVE_UP,
    Outcome.TIMED_OUT: Exit.TIMED_OUT,
    Outcome.DELETED: Exit.JOB_DELETED,
}


def progress_notes() -> Callable[[JobView], None]:
    """Returns a callback that prints a line with the time whenever the job has news."""
    return on_news(
        milestone, lambda job: note(f"[{datetime.now(UTC).astimezone():%H:%M:%S}] {progress(job)}")
    )


async def wait_for_end(
    session: Session, job: JobView, timeout: float | None, log: LogOptions | None = None
) -> None:
    """Prints the job's progress. Returns if it succeeds or is ready, and else raises with the exit code."""
    result = await wait_for(session, job, timeout, progress_notes(), log)
    if result.outcome != Outcome.SUCCEEDED:
        raise CommandError(await why_not_succeeded(session, result), code=EXITS[result.outcome])
    note(f"{job.name} {'succeeded' if job.type.runs_to_completion else 'is ready'}.")


async def show_log(session: Session, name: str, number: int | None, flags: dict[str, Any]) -> None:
    show = on_news(
        lambda job: job.status.driver is None and job.standing,
        lambda job: note(f"Waiting for a driver: {job.name} is {job.summary}."),
    )
    job = await find_job(session, name)
    if not await read_log(session, job, number, LogOptions(write_log, **flags), show):
        raise CommandError  # A warning has already said why.
