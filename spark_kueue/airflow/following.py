"""Follows a job to its end, and copies its driver's log to the task's. Workers and triggerers both use it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import NamedTuple, TypeVar

import spark_kueue

T = TypeVar("T")

_LARGEST_BATCH = 1000
_BATCH_SECONDS = 5  # Each batch costs a write to Airflow's database.
_RETRY_SECONDS = 5
_STOP_SECONDS = 30  # The time that Airflow gives a trigger's `on_kill`.

log = logging.getLogger(__package__)
_driver_log = logging.getLogger("driver")
# One batch at a time, so that many talkative jobs slow each other down, and not the triggerer's own work.
_turn = asyncio.Lock()


class Bookmark(NamedTuple):
    """Where to go on with the log, and how to store the position of the last line that was copied."""

    position: str | None = None
    save: Callable[[str], Awaitable[None]] | None = None


def blocking(work: Awaitable[T]) -> T:
    """Runs the work for a worker. Its main thread only waits, so Airflow's signals interrupt nothing else."""
    from spark_kueue.library.bridge import run

    return run(lambda: work)


def require_application(job: "spark_kueue.AsyncJob") -> None:
    if job.kind not in ("app", "kubeflow"):
        raise spark_kueue.ClientError(f"{job.title} never ends; a task can wait only for an application")


async def follow(job: "spark_kueue.AsyncJob", bookmark: Bookmark) -> str | None:
    """Returns why the job did not succeed, or None if it did."""
    require_application(job)
    copying = asyncio.create_task(_copy_log(job, bookmark))
    try:
        try:
            cause = (await through_outages(job.wait)).cause
        except spark_kueue.JobDeletedError as error:
            cause = str(error)
        await copying
    finally:
        copying.cancel()
    if cause is None:
        log.info("%s succeeded.", job.name)
    return cause


async def stop(client: "spark_kueue.AsyncClient", name: str, namespace: str | None, uid: str | None) -> None:
    """Deletes the job. One that is over holds no quota, and is kept for a retry and for people to look at."""

    async def delete() -> None:
        job = await client.get(name, namespace=namespace, uid=uid)
        if not job.state.over:
            log.info("Deleting %s.", job.name)
            await job.delete(wait=False, unless_ended=True)

    try:
        async with asyncio.timeout(_STOP_SECONDS):
            await through_outages(delete)
    except spark_kueue.JobNotFoundError:
        pass
    except (spark_kueue.ClientError, TimeoutError) as error:
        log.error("Cannot delete %s, which goes on: %s", name, str(error) or "the API server does not answer")


def is_outage(error: "spark_kueue.ClusterError") -> bool:
    return error.transient and error.code != 401  # The same credentials would be refused again.


async def through_outages(call: Callable[[], Awaitable[T]]) -> T:
    """Repeats the call while the API server is away, since the job may well be running meanwhile."""
    while True:
        try:
            return await call()
        except spark_kueue.ClusterError as error:
            if not is_outage(error):
                raise
            log.warning("%s; trying again", error)
        await asyncio.sleep(_RETRY_SECONDS)


async def _copy_log(job: "spark_kueue.AsyncJob", bookmark: Bookmark) -> None:
    """Writes lines only together with their position, so that a successor neither repeats nor skips any."""
    lines: asyncio.Queue[spark_kueue.LogLine | None] = asyncio.Queue(_LARGEST_BATCH)
    reading = asyncio.create_task(_read_log(job, bookmark.position, lines))
    try:
        while True:
            taken = [await lines.get(), *(lines.get_nowait() for _ in range(lines.qsize()))]
            if batch := [line for line in taken if line is not None]:
                async with _turn:
                    await asyncio.to_thread(_write, batch)
                    if bookmark.save:
                        await bookmark.save(batch[-1].position)
            if taken[-1] is None:
                return
            if not lines.full():
                await asyncio.wait([reading], timeout=_BATCH_SECONDS)
    finally:
        reading.cancel()


async def _read_log(
    job: "spark_kueue.AsyncJob", position: str | None, lines: "asyncio.Queue[spark_kueue.LogLine | None]"
) -> None:
    async def read() -> None:
        nonlocal position
        async with aclosing(job.logs(follow=True, after=position)) as stream:
            async for line in stream:
                await lines.put(line)
                position = line.position

    try:
        await through_outages(read)
    except Exception as error:  # The job's outcome does not depend on its log.
        log.warning("Cannot read the driver's log: %s", error)
    await lines.put(None)


def _write(batch: "list[spark_kueue.LogLine]") -> None:
    for line in batch:
        _driver_log.info("%s", str(line))
