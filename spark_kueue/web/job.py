"""Follows one job for a page that shows it."""

import asyncio
from contextlib import aclosing, suppress
from typing import NoReturn

from spark_kueue.client.explain import Explanation, explain
from spark_kueue.client.jobs import JobView
from spark_kueue.client.queues.place import Place
from spark_kueue.client.scheduling import is_schedule
from spark_kueue.client.session import LISTED, Session
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.web.connection import Connection, first_of
from spark_kueue.web.feed import Feed
from spark_kueue.web.queues import Queues

_SHORTEST_PAUSE = 0.3
_LONGEST_PAUSE = 5  # Its Workloads and events can change without a change of the job.


class JobFeed(Feed):
    """The job that has a name. After a deletion it keeps the last version, until another takes the name."""

    def __init__(
        self, connection: Connection, queues: Queues, kind: ResourceType, namespace: str, name: str
    ) -> None:
        super().__init__(connection)
        self.type, self.namespace, self.name = kind, namespace, name
        self._queues = queues
        self.job: JobView | None = None
        self.explanation: Explanation | None = None  # A schedule has none.
        self.exists = False
        self._newest: Object | None = None
        self._stale = asyncio.Event()

    async def read(self) -> None:
        self._newest = await self.session.find(self.type.kind, self.name, self.namespace)
        await self._explain()

    async def follow(self) -> None:
        await first_of(self._watch(), self._explain_again())

    async def _watch(self) -> None:
        changes = self.session.watch(self.type.kind, self.namespace, "", fields=f"metadata.name={self.name}")
        async with aclosing(changes):
            async for change, body in changes:
                raw = next(iter(body["items"]), None) if change == LISTED else body
                if (raw := None if change == "DELETED" else raw) != self._newest:
                    self._newest = raw
                    self._stale.set()

    async def _explain_again(self) -> NoReturn:
        settled = False  # Whether the job has stayed as it is for a while, so that its Workloads have too.
        while True:
            with suppress(TimeoutError):
                at_rest = settled and (self.job is None or self.job.ended or not self.exists)
                await asyncio.wait_for(self._stale.wait(), None if at_rest else _LONGEST_PAUSE)
            settled = not self._stale.is_set()
            self._stale.clear()
            await self._explain()
            self.connection.changed.send()
            await asyncio.sleep(_SHORTEST_PAUSE)

    async def _explain(self) -> None:
        if raw := self._newest:
            job = JobView(raw)
            explanation = None if is_schedule(raw) else await explain(self.session, job, self._find_place)
            self.job, self.explanation = job, explanation
        self.exists = raw is not None

    async def _find_place(self, _session: Session, cluster_queue: str, workload: Workload) -> Place | None:
        return self._queues.place(cluster_queue, workload)
