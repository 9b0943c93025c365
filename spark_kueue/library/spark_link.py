"""Keeps one Spark session's server and relay open, on the bridge's event loop.

PySpark's calls block, so the relay that carries them must never run on the caller's own loop.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from spark_kueue.client.errors import ClientError, JobDeletedError
from spark_kueue.client.outcomes import milestone, on_news, progress
from spark_kueue.client.session import Session
from spark_kueue.client.spark_connect.manifest import ServerRequest, server_submission
from spark_kueue.client.spark_connect.server import NotStartedError, Server, open_server, withdraw
from spark_kueue.client.waiting import Outcome
from spark_kueue.kube.api import ApiError
from spark_kueue.library.bridge import run
from spark_kueue.library.connection import Connection
from spark_kueue.library.errors import JobFailedError, WaitTimeoutError
from spark_kueue.library.submitting import staged

_ERRORS = {Outcome.TIMED_OUT: WaitTimeoutError, Outcome.DELETED: JobDeletedError}


class Link:
    """It starts the server at once. Its methods block, and any thread may call them."""

    def __init__(self, connection: Connection, request: ServerRequest, timeout: float | None) -> None:
        self._connection, self._request, self._timeout = connection, request, timeout
        self._submission = server_submission(request)
        self.named = bool(request.submission.name)
        self._news = SimpleQueue[str | Server | BaseException]()

        async def start() -> asyncio.Task[None]:
            return asyncio.create_task(self._hold())

        self._holding = run(start)

    def wait(self, show: Callable[[str], object]) -> Server:
        """Returns the server once it listens. `show` runs in this thread, so a notebook knows its cell."""
        while isinstance(news := self._news.get(), str):
            show(news)
        if isinstance(news, BaseException):
            raise news
        return news

    def close(self) -> None:
        """Closes the relay, and deletes an unnamed server."""
        self._news.put(ClientError("the Spark session was closed while it started"))
        run(self._let_go)

    async def _let_go(self) -> None:
        if not self._holding.cancelling():  # A second cancellation would cut the deletion short.
            self._holding.cancel()
        await asyncio.wait([self._holding])

    async def _hold(self) -> None:
        try:
            async with self._connection.use(self._submission.namespace) as session:
                try:
                    await self._serve(session)
                except NotStartedError as error:
                    raise _ERRORS.get(error.outcome, JobFailedError)(*error.problems) from None
        except Exception as error:
            self._news.put(error)
        finally:
            await self._connection.close()

    async def _serve(self, session: Session) -> None:
        files = await staged(self._connection, self._submission, lambda _: None, dry_run=False)
        report = on_news(milestone, lambda job: self._news.put(f"{job.name}: {progress(job)}"))
        async with open_server(session, self._request, files, self._timeout, report) as server:
            server.pin()
            self._news.put(server)
            with suppress(ApiError):  # Each new connection looks at the job too.
                await server.wait_until_lost()
                session.warn(server.lost)
                if not self.named:  # Its next attempt would take quota for nobody.
                    await withdraw(session, server.job)
            await asyncio.sleep(math.inf)  # The relay goes on telling the client what has happened.
