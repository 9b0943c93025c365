"""Knows whether the API server answers, and tells the open pages when anything has changed."""

import asyncio
import time
from collections.abc import Awaitable
from typing import NoReturn

from spark_kueue.client.session import Session, cancel
from spark_kueue.kube.api import NO_ANSWER, ApiError

_BEAT_SECONDS = 2
_SILENT_SECONDS = 8


class Signal:
    """Wakes everyone who waits for it, any number of times."""

    def __init__(self) -> None:
        self.next = asyncio.Event()  # Take it before you look at the state, so that you miss no change.

    def send(self) -> None:
        self.next.set()
        self.next = asyncio.Event()


class Connection:
    def __init__(self, session: Session) -> None:
        # A watch would retry in silence while the page looks up to date. This session's watches fail instead.
        self.session = Session(session.api, session.namespace, _fail)
        self._warn = session.warn
        self.changed = Signal()
        self.returned = Signal()  # The API server answers again, and watches may have died unnoticed.
        self.problem: str | None = None

    async def run(self) -> NoReturn:
        """Asks for the API server's version regularly, since an idle watch is as quiet as a dead one."""
        while True:
            began = time.time()  # Unlike the loop's clock, this one goes on while a laptop sleeps.
            # The request is not cut short, since it may be waiting for the user to log in.
            late = asyncio.get_running_loop().call_later(
                _SILENT_SECONDS, self._report, "the API server does not answer"
            )
            try:
                problem = await self._beat()
            finally:
                late.cancel()
            if self.problem and not problem:
                self.returned.send()
            self._report(problem)
            await asyncio.sleep(_BEAT_SECONDS)
            if time.time() - began > _BEAT_SECONDS + 2 * _SILENT_SECONDS:
                self._report(self.problem or "the connection was interrupted")

    async def _beat(self) -> str | None:
        try:
            await self.session.api.request("GET", "/version")
        except ApiError as error:
            if error.transient:
                return error.message + ("; log in to the cluster again" if error.code == 401 else "")
        return None

    def _report(self, problem: str | None) -> None:
        if problem and not self.problem:
            self._warn(f"{problem}; trying again")
        if problem != self.problem:
            self.problem = problem
            self.changed.send()


async def first_of(*work: Awaitable[object]) -> None:
    """Runs the awaitables until one of them ends, and cancels the others."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        await cancel(tasks)


def _fail(message: str) -> NoReturn:
    raise ApiError(NO_ANSWER, "NoAnswer", message)
