"""Waits for a job to end, and can read its driver's log meanwhile."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from enum import Enum, auto
from typing import NamedTuple

from spark_kueue.client.errors import ClientError
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.pod_log import KEEP_THE_POD, LogOptions, PodLog
from spark_kueue.client.session import Session, cancel
from spark_kueue.controller.lifecycle import history
from spark_kueue.kube.api import ApiError
from spark_kueue.models.status import INFRASTRUCTURE_FAILURES, DriverRecord, Phase, StateName

# After these failures a retained driver pod may never start or never end, and so its log may never end.
_DRIVER_MAY_LINGER = INFRASTRUCTURE_FAILURES | {StateName.DRIVER_READY_TIMED_OUT}
_LINGER_SECONDS = 3


class Outcome(Enum):
    SUCCEEDED = auto()  # For a kind that serves until it is stopped, this means that it is ready.
    FAILED = auto()
    KUEUE_GAVE_UP = auto()
    TIMED_OUT = auto()  # Only the wait has ended. The job goes on.
    DELETED = auto()


class JobResult(NamedTuple):
    outcome: Outcome
    job: JobView  # The last version that was seen.
    whole_log: bool = False  # Whether the last driver's log was read to its end.


async def wait_for(
    session: Session,
    job: JobView,
    timeout: float | None,
    on_change: Callable[[JobView], None],
    log: LogOptions | None = None,
) -> JobResult:
    """Waits until the job has an outcome, and calls `on_change` with each version of it before that.

    With `log`, it also reads the log of each attempt's driver in turn.
    """
    if job.type.roles is None:
        raise ClientError(f"{job.title} never ends; wait for one of its runs")
    readers, driver = list[asyncio.Task[bool]](), None
    try:
        async with aclosing(watch_job(session, job)) as versions, asyncio.timeout(timeout):
            async for job in versions:
                if log and job.status.driver and job.status.driver != driver:
                    driver = job.status.driver
                    readers.append(asyncio.create_task(_read(session, job, driver, log, readers[-1:])))
                    # Later drivers are read from their first line.
                    log = log._replace(tail=-1, since=None, after=(b"", 0))
                if outcome_of(job):
                    break
                on_change(job)
        whole_log = bool(readers) and await _finish_reading(job, readers[-1])
        return JobResult(outcome_of(job) or Outcome.DELETED, job, whole_log)
    except TimeoutError:
        return JobResult(Outcome.TIMED_OUT, job)
    finally:
        await cancel(readers)


def outcome_of(job: JobView) -> Outcome | None:
    serves = not job.type.runs_to_completion
    edited = serves and job.status.observed_generation not in (None, job.raw["metadata"]["generation"])
    if edited or job.restarting:
        return None  # It was just edited, suspended or restarted, and still shows its old status.
    if job.given_up:
        return Outcome.KUEUE_GAVE_UP
    if job.status.phase == Phase.FAILED:
        return Outcome.FAILED
    return Outcome.SUCCEEDED if job.ended or (serves and job.ready) else None


async def _read(
    session: Session, job: JobView, driver: DriverRecord, log: LogOptions, earlier: list[asyncio.Task[bool]]
) -> bool:
    """Reads a driver's log once the `earlier` readers are done. Returns whether it was read to its end."""
    await asyncio.gather(*earlier)
    try:
        if await PodLog(session, job.namespace, driver.name, driver.uid, log).read():
            return True
        session.warn(f"driver pod {driver.name} went before its log could be read to the end. {KEEP_THE_POD}")
    except (ApiError, ClientError) as error:
        session.warn(f"cannot read the driver's log: {error}")
    return False


async def _finish_reading(job: JobView, reader: asyncio.Task[bool]) -> bool:
    """Waits for the log's last lines, which arrive after the outcome. Returns whether the log was whole."""
    ended = history.outcome(job.status)
    lingers = ended and ended.current_state_summary in _DRIVER_MAY_LINGER
    done, _ = await asyncio.wait([reader], timeout=_LINGER_SECONDS if lingers else None)
    return not done or reader.result()
