"""Gives a client a Spark Connect server at an address on loopback."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from spark_kueue.client.deletion import OwningSession, delete_job
from spark_kueue.client.errors import ClientError
from spark_kueue.client.forwarding import NotRunningError, running_lead, tunnel_to
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.outcomes import progress, why_not_succeeded
from spark_kueue.client.relay import Stream, relay
from spark_kueue.client.session import Session
from spark_kueue.client.spark_connect.manifest import PORT, WANTED_SECONDS, ServerRequest
from spark_kueue.client.spark_connect.readiness import is_up, wait_until_listening
from spark_kueue.client.spark_connect.refusal import Refusal
from spark_kueue.client.spark_connect.starting import start_server
from spark_kueue.client.staging import Staged
from spark_kueue.client.waiting import JobResult, Outcome
from spark_kueue.kube.api import ApiError
from spark_kueue.models.status import Phase


class NotStartedError(ClientError):
    """The wait for a server has ended before it listened."""

    def __init__(self, problem: str, outcome: Outcome) -> None:
        super().__init__(problem)
        self.outcome = outcome


class Server:
    """A server as one client sees it. Its address leads to each of its attempts in turn, until `pin`."""

    url: str  # It holds the token.
    job: JobView  # As it was when it began to listen.

    def __init__(self, session: Session) -> None:
        self._session = session
        self._pinned = False
        self.lost = ""  # Why the pinned attempt is gone, once that is known.

    def pin(self) -> None:
        """Refuses all requests once the present driver is gone, since a Spark session ends with it."""
        self._pinned = True

    async def wait_until_lost(self) -> None:
        """Waits until the pinned attempt is gone."""
        async with aclosing(watch_job(self._session, self.job)) as versions:
            async for job in versions:
                if self._why_absent(job):
                    return
        self._why_absent(None)

    @asynccontextmanager
    async def dial(self) -> AsyncIterator[Stream]:
        """Yields a tunnel to the driver, or a refusal that says why there is none.

        It raises for a passing outage, through which the client retries, and then takes up its query again.
        """
        async with AsyncExitStack() as opened:
            try:
                pod = await running_lead(self._session, await self._present())
                stream: Stream = await opened.enter_async_context(tunnel_to(self._session, pod, PORT))
            except NotRunningError as error:
                stream = Refusal(str(error))
            except ApiError as error:
                if error.transient and error.code != 401:
                    raise
                stream = Refusal(f"cannot reach the Spark Connect server {self.job.name}: {error.message}")
            yield stream

    async def _present(self) -> JobView:
        if not hasattr(self, "url"):
            raise NotRunningError("the Spark Connect server has not started yet")
        raw = None if self.lost else await self._session.find(self.job.kind, self.job.name)
        job = JobView(raw) if raw and raw["metadata"]["uid"] == self.job.uid else None
        if (why := self._why_absent(job)) or job is None:
            raise NotRunningError(why)
        return job

    def _why_absent(self, job: JobView | None) -> str:
        """Returns why this version of the job does not serve the client, or nothing if it does."""
        if self.lost:
            return self.lost
        if job is None or "deletionTimestamp" in job.raw["metadata"]:
            why = "was deleted"
        elif job.status.phase == Phase.SUCCEEDED:
            why = "has ended, because it was idle"
        elif not is_up(job):
            why = "is being restarted" if job.restarting else f"is {progress(job).rstrip('.')}"
        elif self._pinned and _driver(job) != _driver(self.job):
            why = "was stopped, and has started again"
        else:
            return ""
        text = f"The Spark Connect server {self.job.name} {why}."
        if self._pinned:
            self.lost = text = f"{text} This Spark session is gone; start a new one."
        return text


@asynccontextmanager
async def open_server(
    session: Session,
    request: ServerRequest,
    staged: Staged,
    timeout: float | None,
    on_change: Callable[[JobView], None],
    local_port: int = 0,
) -> AsyncIterator[Server]:
    """Starts or joins a server, and yields it once it listens. `staged` is from `server_submission`.

    An unnamed server is deleted when the block ends in any way, unless it has failed: then its log stays
    until its time to live has passed.
    """
    owner, server = OwningSession(session), Server(session)
    try:
        async with relay(server.dial, local_port, session.warn) as port:
            server.job, token = await _listening(owner, request, staged, timeout, on_change)
            # With a token, PySpark demands TLS for every host but this name.
            server.url = f"sc://localhost:{port}/;token={token}"
            yield server
    finally:
        for job in [] if request.submission.name else await owner.jobs():
            await withdraw(session, job)


async def withdraw(session: Session, job: JobView) -> None:
    """Deletes an unnamed server, unless it has failed."""
    try:
        raw = await session.find(job.kind, job.name)
        if raw and JobView(raw).status.phase != Phase.FAILED:
            await delete_job(session, job)
    except ApiError as error:
        session.warn(f"{job.title} could not be deleted, and is left to its idle watch: {error.message}")


async def _listening(
    session: Session,
    request: ServerRequest,
    staged: Staged,
    timeout: float | None,
    on_change: Callable[[JobView], None],
) -> tuple[JobView, str]:
    clock, named = asyncio.get_running_loop().time, bool(request.submission.name)
    deadline = None if timeout is None else clock() + timeout
    may_retry = named  # It may go idle just as we join it. If that happens twice, we cannot reach it.
    while True:
        job, token = await start_server(session, request, staged, deadline)
        result = await wait_until_listening(session, job, deadline and deadline - clock(), on_change)
        if not isinstance(result, JobResult):
            return result, token
        if result.outcome != Outcome.SUCCEEDED or not may_retry:
            raise NotStartedError(await _why_not_started(session, result, named), result.outcome)
        may_retry = False


async def _why_not_started(session: Session, result: JobResult, named: bool) -> str:
    if result.outcome == Outcome.SUCCEEDED:
        return f"{result.job.name} has ended, because no client reached it in time"
    if result.outcome == Outcome.TIMED_OUT and not named:
        return f"gave up waiting for {result.job.name}: {progress(result.job)}"
    if result.outcome == Outcome.DELETED and not named:
        rule = f"the operator does that if its client is silent for {WANTED_SECONDS // 60} minutes"
        return f"{result.job.name} was deleted before it started; {rule}"
    return await why_not_succeeded(session, result)


def _driver(job: JobView) -> str | None:
    return job.status.driver.uid if job.status.driver else None
