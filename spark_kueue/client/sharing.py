"""A session on which any number of jobs are followed over one watch for each kind and namespace."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import TypeAlias

from spark_kueue.client.errors import Warn
from spark_kueue.client.session import LISTED, Session, cancel
from spark_kueue.kube.http import Client
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind

_LINGER_SECONDS = 15  # A watch outlasts its last reader, so that a loop of waits does not open one for each.
_REPLAY_SECONDS = 5
_READ_AGAIN: tuple[str, Object] = LISTED, {}

_Inbox: TypeAlias = asyncio.Queue[tuple[str, Object] | Exception]


class _Feed:
    """One watch, whose events go to the readers of each object.

    It never lists the objects. Once it knows the version that it starts from, it tells each reader to read
    its own object, and every later change arrives as an event. It watches a single name until a reader asks
    for a second one, so a lone wait does not receive the events of a busy namespace.
    """

    def __init__(self, session: Session, kind: Kind, namespace: str) -> None:
        self._session, self._kind, self._namespace = session, kind, namespace
        self._readers: dict[str, list[_Inbox]] = {}
        self._task: asyncio.Task[None] | None = None
        self._fields = ""  # The watch's field selector.
        self._started = False
        self._lingering: asyncio.TimerHandle | None = None

    @contextmanager
    def inbox(self, name: str) -> Iterator[_Inbox]:
        inbox: _Inbox = asyncio.Queue()
        if self._lingering:
            self._lingering.cancel()
        own = f"metadata.name={name}"
        if self._task is None or self._task.done():
            self._watch("" if self._readers else own)
        elif self._fields not in ("", own):
            self._watch("")
        elif self._started:
            inbox.put_nowait(_READ_AGAIN)
        self._readers.setdefault(name, []).append(inbox)
        try:
            yield inbox
        finally:
            self._readers[name].remove(inbox)
            if not self._readers[name]:
                del self._readers[name]
            if not self._readers and self._task:
                self._lingering = self._task.get_loop().call_later(_LINGER_SECONDS, self._stop)

    async def close(self, error: Exception) -> None:
        self._tell_all(error)
        task, self._task = self._task, None
        await cancel([task] if task else [])

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None

    def _watch(self, fields: str) -> None:
        self._stop()
        self._fields, self._started = fields, False
        self._task = asyncio.create_task(self._deliver(fields))

    async def _deliver(self, fields: str) -> None:
        changes = self._session.watch(self._kind, self._namespace, "", fields=fields, changes_only=True)
        try:
            async with aclosing(changes):
                async for change, body in changes:
                    if change == LISTED:
                        self._started = True
                        self._tell_all(_READ_AGAIN)
                    else:
                        for inbox in self._readers.get(body["metadata"]["name"], ()):
                            inbox.put_nowait((change, body))
        except Exception as error:  # Each reader raises it.
            self._tell_all(error)

    def _tell_all(self, news: tuple[str, Object] | Exception) -> None:
        for inboxes in self._readers.values():
            for inbox in inboxes:
                inbox.put_nowait(news)


class SharingSession(Session):
    """A session whose waits share their watches. Call `close` to end those."""

    def __init__(self, api: Client, namespace: str, warn: Warn) -> None:
        super().__init__(api, namespace, warn)
        self._feeds: dict[tuple[Kind, str], _Feed] = {}
        self._replaying = asyncio.Lock()

    async def close(self, error: Exception) -> None:
        """Ends the watches. Whoever still follows a job gets the error."""
        for feed in list(self._feeds.values()):
            await feed.close(error)

    async def versions(
        self, kind: Kind, namespace: str, name: str, uid: str, after: str = ""
    ) -> AsyncGenerator[Object, None]:
        """As in `Session`, but of the versions that were stored before the call, it yields only the last."""
        if not after:  # Only the readers of logs ask so, and each of those has a stream of its own anyway.
            async with aclosing(super().versions(kind, namespace, name, uid)) as own:
                async for each in own:
                    yield each
            return
        if (kind, namespace) not in self._feeds:
            self._feeds[kind, namespace] = _Feed(self, kind, namespace)
        with self._feeds[kind, namespace].inbox(name) as inbox:
            while True:
                if isinstance(news := await inbox.get(), Exception):
                    raise news
                change, body = news
                if change == LISTED:
                    change, body = await self._latest(kind, namespace, name, uid, after)
                if body and int(body["metadata"]["resourceVersion"]) > int(after):
                    if body["metadata"]["uid"] != uid:
                        return
                    after = body["metadata"]["resourceVersion"]
                    yield body
                elif body:  # The event is older than what was read.
                    continue
                if change == "DELETED":
                    return

    async def _latest(
        self, kind: Kind, namespace: str, name: str, uid: str, after: str
    ) -> tuple[str, Object]:
        """Returns the object's last version as an event. Its body is empty if nothing is known of it."""
        async with aclosing(super().versions(kind, namespace, name, uid)) as versions:
            if current := await anext(versions, None):
                return "MODIFIED", current
        # It is gone, but may have ended first. The API server replays the last minutes of its history.
        last: Object = {}
        async with self._replaying, aclosing(super().versions(kind, namespace, name, uid, after)) as versions:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REPLAY_SECONDS):
                    async for each in versions:
                        last = each
        return "DELETED", last
