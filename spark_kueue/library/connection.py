"""Opens a client's connections when they are first needed, and closes them even if nobody asks."""

import asyncio
import math
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from spark_kueue.client.errors import ClientError
from spark_kueue.client.session import Session
from spark_kueue.client.sharing import SharingSession
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.library.errors import public_errors, warn
from spark_kueue.models.base import Object

MOST_REQUESTS = 4  # At one time, and so the number of connections for all but watches and logs.
_CLOSED = "the client was closed during this call"

Load: TypeAlias = Callable[[], Awaitable[Credentials]]


class _Api(Client):
    """Makes requests take turns. The time that one waits for its turn does not count towards its timeout."""

    def __init__(self, credentials: Credentials) -> None:
        super().__init__(credentials)
        self._turns = asyncio.Semaphore(MOST_REQUESTS)
        self.closed = False

    async def request(self, *arguments: Any, **options: Any) -> Object:
        async with self._turns:
            self._require_open()
            return await super().request(*arguments, **options)

    def stream(self, *arguments: Any, **options: Any) -> AsyncGenerator[bytes, None]:
        self._require_open()
        return super().stream(*arguments, **options)

    def _require_open(self) -> None:
        if self.closed:
            raise ClientError(_CLOSED)


class _Keeper(NamedTuple):
    """A task that holds a session open until it is cancelled, as `asyncio.run` does with it at its end."""

    task: asyncio.Task[None]
    session: asyncio.Future[Session]


_Keepers: TypeAlias = dict[asyncio.AbstractEventLoop, _Keeper]


class Connection:
    """Gives each event loop that uses it a session of its own, since sockets cannot be shared."""

    def __init__(self, load: Load, namespace: str | None) -> None:
        self._load, self._namespace = load, namespace
        self._keepers: _Keepers = {}
        weakref.finalize(self, _cancel_all, self._keepers).atexit = False

    def another(self) -> "Connection":
        """Returns a connection to the same cluster that stays open when this one is closed."""
        return Connection(self._load, self._namespace)

    @asynccontextmanager
    async def use(self, namespace: str | None = None) -> AsyncIterator[Session]:
        """Yields the session, and turns the errors of the block into the public ones."""
        with public_errors():
            yield (await asyncio.shield(self._keeper().session)).within(namespace)

    async def close(self) -> None:
        if keeper := self._keepers.pop(asyncio.get_running_loop(), None):
            keeper.task.cancel()
            await asyncio.wait([keeper.task])

    def _keeper(self) -> _Keeper:
        loop = asyncio.get_running_loop()
        keeper = self._keepers.get(loop)
        if keeper is None or keeper.task.done() or keeper.task.cancelling():
            session: asyncio.Future[Session] = loop.create_future()
            keeper = _Keeper(loop.create_task(_keep(self._load, self._namespace, session)), session)
            keeper.task.add_done_callback(partial(_forget, self._keepers, keeper))
            self._keepers[loop] = keeper
        return keeper


async def _keep(load: Load, namespace: str | None, opened: asyncio.Future[Session]) -> None:
    async with _Api(await load()) as api:
        session = SharingSession(api, namespace or api.namespace, warn)
        opened.set_result(session)
        try:
            await asyncio.sleep(math.inf)  # The loop's timer holds the task, and the task the session.
        finally:
            api.closed = True
            await session.close(ClientError(_CLOSED))


def _forget(keepers: _Keepers, keeper: _Keeper, task: asyncio.Task[None]) -> None:
    """Passes on why the session did not open. The next call tries again."""
    if keepers.get(task.get_loop()) is keeper:
        del keepers[task.get_loop()]
    if not keeper.session.done():
        keeper.session.set_exception((None if task.cancelled() else task.exception()) or ClientError(_CLOSED))
        keeper.session.exception()  # Keeps asyncio from logging it if every caller has left.


def _cancel_all(keepers: _Keepers) -> None:
    for loop, keeper in list(keepers.items()):
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(keeper.task.cancel)
