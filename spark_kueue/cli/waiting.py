"""Following a job to its end, for `wait` and `submit --wait`."""

import asyncio
from datetime import UTC, datetime

from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.jobs import JobView, changes
from spark_kueue.cli.logs import DriverLogs
from spark_kueue.cli.session import Session
from spark_kueue.cli.terminal import note
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.status import Phase


async def wait_for_end(
    session: Session, job: JobView, timeout: float | None, logs: DriverLogs | None = None
) -> None:
    """Returns only if an application succeeded or a cluster is ready."""
    progress = _Progress()
    try:
        async with asyncio.timeout(timeout):
            async for job in changes(session, job):  # noqa: B020
                if logs:
                    logs.see(job)
                if _is_over(job):
                    break
                progress.show(job)
    except TimeoutError:
        raise CommandError(
            f"gave up waiting; {job.name} goes on: {_describe(job)}", code=Exit.TIMED_OUT
        ) from None
    if logs:
        await logs.drain(job)
    if not _is_over(job):
        raise CommandError(f"{job.name} was deleted before it ended", code=Exit.JOB_DELETED)
    if job.status.phase == Phase.FAILED or job.given_up:
        advice, code = job.advice(), Exit.KUEUE_GAVE_UP if job.given_up else Exit.JOB_FAILED
        raise CommandError(f"{job.name}: {_describe(job)} {advice.next_step if advice else ''}", code=code)
    note(f"{job.name} {'succeeded' if job.kind == APPLICATION else 'is ready'}.")


def _is_over(job: JobView) -> bool:
    if job.kind == APPLICATION:
        return job.over
    # A cluster that was just edited or suspended still shows its old status.
    current = job.status.observed_generation in (None, job.raw["metadata"]["generation"])
    return current and (job.over or job.ready)


def _describe(job: JobView) -> str:
    counts = job.status.executors
    pods = "executors" if job.kind == APPLICATION else "workers"
    detail = job.status.message or (counts and f"{counts.ready} of {counts.requested} {pods} ready")
    return f"{job.summary}: {detail}" if detail else job.summary


class _Progress:
    """A line for each change of phase, reason or size. Kueue's wording alone changes too often."""

    def __init__(self) -> None:
        self._shown: object = None

    def show(self, job: JobView) -> None:
        news = job.standing, job.status.executors and job.status.executors.ready
        if news != self._shown:
            self._shown = news
            note(f"[{datetime.now(UTC).astimezone():%H:%M:%S}] {_describe(job)}")
