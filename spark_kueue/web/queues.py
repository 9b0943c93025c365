"""Builds the view of each queue from Kueue's objects, when a page asks for it."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, NoReturn

from spark_kueue.client.queues.order import as_reported, by_rules
from spark_kueue.client.queues.place import Place, place_in
from spark_kueue.client.queues.views import Entry, Queue, QueueView, Seen, entries, queues_in, view_of
from spark_kueue.client.queues.visibility import reported_line
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE
from spark_kueue.models.kueue import Workload
from spark_kueue.web.connection import Connection
from spark_kueue.web.feed import Feed
from spark_kueue.web.mirror import Claims, Mirror
from spark_kueue.web.paging import PAGE_SIZE, Slice, page_of

_REPORT_SECONDS = 2
_REPORT_SECONDS_IF_UNNEEDED = 10
_REPORT_SECONDS_IF_UNSERVED = 30


class Shown(NamedTuple):
    queue: Queue
    view: QueueView

    def waiting(self, page: str) -> Slice[Entry]:
        """Returns one page of the line. Its head is read too, since Kueue tells only that why it waits."""
        part = page_of(self.queue.line, page)
        head = self.queue.line[: min(part.start, PAGE_SIZE)]
        shown = islice(entries([*head, *part.shown], self.queue.state), len(head), None)
        return Slice(list(shown), part.start, part.total, part.number)


class Queues:
    """The ClusterQueues that a namespace can use, or with "" all of them."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        self._connection, self._namespace = connection, namespace
        self._reported: dict[str, list[Object]] = {}
        self._cluster_queues = Mirror[Object](connection, CLUSTER_QUEUE, dict)
        self._local_queues = Mirror[Object](connection, LOCAL_QUEUE, dict)
        self._claims = Claims(connection)
        self._mirrors = self._cluster_queues, self._local_queues, self._claims
        self.feeds: list[Feed] = [*self._mirrors]
        self._built_from: object = None
        self._shown: dict[str, Shown] = {}

    @property
    def ready(self) -> bool:
        """Whether each kind was read or refused. Before that, a queue would look emptier than it is."""
        return all(each.loaded or each.refusal for each in self._mirrors)

    @property
    def complete(self) -> bool:
        """Whether the user may see every queue."""
        return self._cluster_queues.loaded

    @property
    def everywhere(self) -> bool:
        return all(each.loaded and not each.namespace for each in (self._local_queues, self._claims))

    def refusals(self) -> Iterator[str]:
        """Yields why queues or their jobs are missing, where no queue's own notes say so."""
        return (each.refusal for each in (self._local_queues, self._claims) if each.refusal)

    def shown(self) -> dict[str, Shown]:
        sources = [(each.loaded, each.refusal, each.namespace, each.version) for each in self._mirrors]
        if sources != self._built_from:
            self._built_from = sources
            self._shown = {each.state.name: Shown(each, view_of(each, PAGE_SIZE)) for each in self._queues()}
        return self._shown

    def place(self, cluster_queue: str, workload: Workload) -> Place | None:
        shown = self.shown().get(cluster_queue)
        return place_in(shown.queue, workload) if shown else None

    async def follow_reports(self) -> NoReturn:
        while True:
            began = time.monotonic()
            pause = await self.read_reports()
            await asyncio.sleep(max(pause, 4 * (time.monotonic() - began)))

    async def read_reports(self) -> float:
        """Asks Kueue's visibility API for each line, and returns the seconds until it should be asked again.

        It cannot be watched, so its answer is kept only where the rules do not give the same order.
        """
        asked, answered = [queue for queue, _ in self.shown().values() if queue.line], False
        reported = dict[str, list[Object]]()
        for queue in asked:
            line = await reported_line(self._connection.session, queue.state.name, queue.local_queues)
            answered |= line is not None
            if line is not None and not _follows_the_rules(queue, line):
                reported[queue.state.name] = line
        if reported != self._reported:
            self._reported, self._built_from = reported, None
            self._connection.changed.send()
        if asked and not answered:
            return _REPORT_SECONDS_IF_UNSERVED
        return _REPORT_SECONDS if reported or not self.everywhere else _REPORT_SECONDS_IF_UNNEEDED

    def _queues(self) -> Iterator[Queue]:
        cluster_queues, local_queues, claims = self._cluster_queues, self._local_queues, self._claims
        seen = Seen(
            cluster_queues.items(), local_queues.items(), claims.items(), self.everywhere, self._reported
        )
        for queue in queues_in(seen) if self.ready else ():
            if self._namespace in ("", *(each["metadata"]["namespace"] for each in queue.local_queues)):
                yield queue


def _follows_the_rules(queue: Queue, reported: list[Object]) -> bool:
    """Whether the rules give the reported order. They may not if Kueue is not on its default settings."""
    if queue.state.fair_sharing or not queue.everywhere:
        return False
    known = {(each.owner.namespace, each.name): each.claim for each in queue.line if each.claim}
    claims = [each.claim for each in as_reported(reported, known) if each.claim and each.position]
    return claims == [each.claim for each in by_rules(claims, queue.state, queue.local_queues)]
