"""Finds a waiting Workload's place in its queue, and what is ahead of it."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

from spark_kueue.client.queues.order import Waiter
from spark_kueue.client.queues.reading import known_local_queues, read_queues
from spark_kueue.client.queues.views import Entry, Queue, entries
from spark_kueue.client.session import Session
from spark_kueue.controller.kueue.explanations import is_evaluated
from spark_kueue.models import keys
from spark_kueue.models.kueue import Workload

_NAMED = 3
_TWINS = 20


class Place(NamedTuple):
    position: int  # From 1.
    length: int | None  # That of the whole line, if it is known.
    exact: bool  # If not, hidden Workloads may also be ahead.
    is_extra: bool  # Whether the job runs, and this is the place of its next executors or workers.
    ahead: list[Entry]  # The first few of those ahead that the user may see.
    hidden_ahead: int  # How many of those before `position` the user may not see.
    twins: list[Workload]  # If Kueue has skipped the job, some Workloads that may have the same pods.


FindPlace: TypeAlias = Callable[[Session, str, Workload], Awaitable[Place | None]]


async def read_place(session: Session, cluster_queue: str, workload: Workload) -> Place | None:
    """Reads the ClusterQueue's line, and returns what `place_in` does."""

    def shown(queue: Queue) -> list[Waiter]:
        return [*queue.line[:_NAMED], *_twins(queue, workload)]

    local_queues, everywhere = await known_local_queues(session, workload.metadata.namespace)
    read = await read_queues(session, [cluster_queue], local_queues or [], everywhere, shown, holders=False)
    return place_in(read[0], workload) if read else None


def place_in(queue: Queue, workload: Workload) -> Place | None:
    """Returns the first place that the job of this main Workload has in the line, or None if it has none."""
    job_uid, line = workload.owner and workload.owner.uid, [each for each in queue.line if each.position]
    index = next((index for index, each in enumerate(line) if each.owner.uid == job_uid), None)
    if index is None:
        return None
    position, last = line[index].position or 0, line[-1].position or 0
    return Place(
        position,
        last if queue.everywhere else max(last, queue.state.pending) if queue.state.readable else None,
        queue.exact,
        workload.reserved,
        list(entries(line[: min(index, _NAMED)], queue.state)),
        position - 1 - index,
        [each.claim.workload for each in _twins(queue, workload) if each.claim and each.claim.is_whole],
    )


def _twins(queue: Queue, workload: Workload) -> Iterator[Waiter]:
    digest = workload.metadata.annotations.get(keys.POD_SETS_HASH)
    alike = (each for each in queue.line if not each.claim or each.claim.digest == digest)
    return islice(alike, 0 if is_evaluated(workload) else _TWINS)
