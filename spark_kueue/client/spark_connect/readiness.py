"""Waits until a server listens. No status shows that, so it asks the port itself."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from spark_kueue.client.forwarding import NotRunningError, running_lead, tunnel_to
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import Session, cancel
from spark_kueue.client.spark_connect.manifest import PORT, WANTED_SECONDS, is_named_server
from spark_kueue.client.waiting import JobResult, wait_for
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.tunnel import TunnelError
from spark_kueue.models import keys
from spark_kueue.models.status import Phase

_PAUSE_SECONDS = 0.2
_ANSWER_SECONDS = 10
_RENEWAL_SECONDS = 120
# What an HTTP/2 client says first: the preface, and an empty frame of settings.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def is_up(job: JobView) -> bool:
    return job.status.phase == Phase.RUNNING and not job.restarting


async def wait_until_listening(
    session: Session, job: JobView, timeout: float | None, on_change: Callable[[JobView], None]
) -> JobView | JobResult:
    """Returns the job once its driver answers, or else what has ended the wait."""
    up = asyncio.Event()

    def changed(later: JobView) -> None:
        nonlocal job
        job = later
        (up.set if is_up(job) else up.clear)()
        on_change(job)

    async def poll() -> JobView:
        while True:
            await up.wait()
            if await _answers(session, asked := job):
                return asked
            await asyncio.sleep(_PAUSE_SECONDS)

    following = asyncio.create_task(wait_for(session, job, timeout, changed))
    polling = asyncio.create_task(poll())
    renewing = [] if is_named_server(job.raw) else [asyncio.create_task(_keep_wanting(session, job))]
    try:
        await asyncio.wait([following, polling], return_when=asyncio.FIRST_COMPLETED)
        return following.result() if following.done() else polling.result()
    finally:
        await cancel([following, polling, *renewing])


async def _keep_wanting(session: Session, job: JobView) -> None:
    """Tells the operator that the client of a new unnamed server still waits for it."""
    began = time.time()  # Unlike the monotonic clock, this one goes on while a laptop sleeps.
    while True:
        await asyncio.sleep(_RENEWAL_SECONDS)
        wanted = {keys.WANTED_SECONDS: str(round(time.time() - began) + WANTED_SECONDS)}
        try:
            await session.patch(job.kind, job.raw, {"metadata": {"annotations": wanted}})
        except ApiError as error:
            session.warn(f"cannot tell the operator that {job.name} is still wanted: {error.message}")


async def _answers(session: Session, job: JobView) -> bool:
    try:
        with suppress(NotRunningError, TunnelError, TimeoutError):
            pod = await running_lead(session, job)
            async with tunnel_to(session, pod, PORT) as tunnel, asyncio.timeout(_ANSWER_SECONDS):
                await tunnel.send(_GREETING)
                return bool(await tunnel.receive())
    except ApiError as error:
        if error.code in (401, 403):
            raise
        if error.code != 404:  # A pod that has just gone is no news.
            session.warn(f"cannot reach the driver of {job.name}: {error.message}; trying again")
            await asyncio.sleep(_ANSWER_SECONDS)
    return False
