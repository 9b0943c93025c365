"""Holds all objects of one of Kueue's kinds, as far as the user's rights go."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Generic, TypeVar

from spark_kueue.client.queues.claims import Claim
from spark_kueue.client.session import LISTED, run_all, unless_hidden
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import WORKLOAD, Kind
from spark_kueue.web.connection import Connection
from spark_kueue.web.feed import Feed

T = TypeVar("T")


class Mirror(Feed, Generic[T]):
    """The objects of one kind in all namespaces, or else in the session's own."""

    def __init__(self, connection: Connection, kind: Kind, slim: Callable[[Object], T]) -> None:
        super().__init__(connection)
        self._kind, self._slim = kind, slim
        self._items: dict[str, T] = {}
        self.namespace = self.version = ""

    def items(self) -> list[T]:
        return list(self._items.values()) if self.loaded else []

    async def read(self) -> None:
        everywhere = self.session.list(self._kind, "", cached=True)
        listed = await (unless_hidden(everywhere) if self._kind.namespaced else everywhere)
        namespace = "" if listed else self.session.namespace
        self._apply(LISTED, listed or await self.session.list(self._kind, namespace, cached=True))
        self.namespace = namespace

    async def follow(self) -> None:
        async with aclosing(self.session.watch(self._kind, self.namespace, self.version)) as changes:
            async for change, body in changes:
                self._apply(change, body)
                self.connection.changed.send()

    def _apply(self, change: str, body: Object) -> None:
        self.version = body["metadata"]["resourceVersion"]
        if change == LISTED:
            self._items = {each["metadata"]["uid"]: self._slim(each) for each in body["items"]}
        elif change == "DELETED":
            self._items.pop(body["metadata"]["uid"], None)
        else:
            self._items[body["metadata"]["uid"]] = self._slim(body)


class Claims(Mirror[Claim]):
    """Workloads. A claim drops its JSON once it is parsed, which is too slow to do before the first page."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, WORKLOAD, Claim)

    async def follow(self) -> None:
        await run_all([super().follow(), self._parse_all()])

    async def _parse_all(self) -> None:
        while True:
            for number, claim in enumerate(self.items()):
                _ = claim.workload
                if number % 50 == 0:
                    await asyncio.sleep(0)
            await asyncio.sleep(10)
