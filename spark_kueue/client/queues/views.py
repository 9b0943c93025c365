"""Builds the picture of each ClusterQueue from objects that were read or watched. It makes no request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spark_kueue.client.queues.causes import Cause, recorded_cause, waiting_cause
from spark_kueue.client.queues.claims import Claim, Owner
from spark_kueue.client.queues.order import Waiter, as_reported, by_rules
from spark_kueue.client.queues.sizes import Total, asked, held
from spark_kueue.client.queues.state import QueueState, queue_state, why_inactive
from spark_kueue.controller.kueue.explanations import is_evaluated
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload


class Entry(NamedTuple):
    """A job that holds quota, with all its Workloads, or one Workload that waits."""

    owner: Owner
    local_queue: str
    priority: int
    since: str  # When it got its quota, or the time by which Kueue orders it.
    size: Total | None  # None if the user may not read the Workload.
    reason: str = ""  # Why it waits. For a holder, why it has yet to start or must stop.
    message: str = ""
    position: int | None = None  # From 1. None for a holder, and for a Workload that has no place in line.
    is_extra: bool = False  # Whether a job that runs waits for more executors or workers.


class QueueView(NamedTuple):
    """One ClusterQueue. Its lists may be cut short, but its counts are not."""

    state: QueueState
    local_queues: list[tuple[str, str]]  # The namespace and name of each that is known to lead to it.
    holders: list[Entry]  # The largest first.
    holder_count: int
    waiting: list[Entry]  # In Kueue's order, and then those without a place.
    waiting_count: int
    exact: bool  # If not, hidden Workloads may be ahead, so that each position is only the best case.
    reported: bool  # Whether the order is that of Kueue's visibility API.
    notes: list[str]  # Sentences about what is stopped, hidden or estimated.


@dataclass
class Seen:
    """The objects that the user may read."""

    cluster_queues: Iterable[Object] = ()
    local_queues: Iterable[Object] = ()
    claims: Iterable[Claim] = ()
    everywhere: bool = False  # Whether the LocalQueues and claims are those of all namespaces.
    # The items that Kueue's visibility API has returned, by ClusterQueue. The others are ordered by rule.
    reported: Mapping[str, Sequence[Object]] = field(default_factory=dict)
    placeless_unread: bool = False  # Whether only those waiting Workloads were read that are reported.


class Queue(NamedTuple):
    """All that is known of one ClusterQueue, before any Workload is parsed."""

    state: QueueState
    local_queues: list[Object]
    holding: list[Claim]
    line: list[Waiter]
    reported: bool
    everywhere: bool
    placeless_unread: bool

    @property
    def hidden_waiters(self) -> int:
        """How many more Workloads are in line, by Kueue's count."""
        placed = sum(each.position is not None for each in self.line)
        return 0 if self.everywhere else max(self.state.pending - placed, 0)

    @property
    def exact(self) -> bool:
        return self.reported or self.everywhere or (self.state.readable and not self.hidden_waiters)


def queue_views(seen: Seen, limit: int | None = None) -> list[QueueView]:
    """Returns a view of each ClusterQueue that is seen or named, with at most `limit` entries in a list."""
    return [view_of(queue, limit) for queue in queues_in(seen)]


def queues_in(seen: Seen) -> list[Queue]:
    """Sorts what was seen by ClusterQueue, and puts each line in order."""
    cluster_queues = {each["metadata"]["name"]: each for each in seen.cluster_queues}
    local_queues, leads_to = defaultdict[str, list[Object]](list), dict[tuple[str, str], str]()
    for each in seen.local_queues:
        if name := each.get("spec", {}).get("clusterQueue"):
            local_queues[name].append(each)
            leads_to[each["metadata"]["namespace"], each["metadata"]["name"]] = name
    claims = defaultdict[str | None, list[Claim]](list)
    for claim in seen.claims:
        claims[claim.holds or leads_to.get((claim.namespace, claim.local_queue))].append(claim)
    queues = []
    for name in sorted({*cluster_queues, *local_queues}):
        own, state = claims[name], queue_state(name, cluster_queues.get(name), local_queues[name])
        if name in seen.reported:
            line = as_reported(seen.reported[name], {(each.namespace, each.name): each for each in own})
        else:
            line = by_rules(
                [each for each in own if not (each.holds or each.finished)], state, local_queues[name]
            )
        holding = [each for each in own if each.holds]
        sight = name in seen.reported, seen.everywhere, seen.placeless_unread
        queues.append(Queue(state, local_queues[name], holding, line, *sight))
    return queues


def view_of(queue: Queue, limit: int | None) -> QueueView:
    jobs = defaultdict[object, list[Claim]](list)
    for claim in queue.holding:
        jobs[claim.owner if claim.owner.is_spark else claim.uid].append(claim)
    nominal = queue.state.nominal or queue.state.used

    def rank(holder: Entry) -> tuple[float, str, Owner]:
        amounts = holder.size.amounts if holder.size else {}
        share = max((amounts.get(name, 0) / most for name, most in nominal.items() if most), default=0)
        return -share, holder.since, holder.owner

    holders = sorted(map(_holder, jobs.values()), key=rank)
    names = sorted((each["metadata"]["namespace"], each["metadata"]["name"]) for each in queue.local_queues)
    return QueueView(
        queue.state,
        names,
        holders[:limit],
        len(holders),
        list(entries(queue.line[:limit], queue.state)),
        len(queue.line),
        queue.exact,
        queue.reported,
        list(_notes(queue)),
    )


def entries(waiters: Iterable[Waiter], state: QueueState) -> Iterator[Entry]:
    """Adds each waiter's size and reason, where its Workload was read."""
    tried = dict[object, Workload]()  # One evaluated Workload for each shape of pods.
    for position, _, owner, local_queue, priority, since, claim in waiters:
        if claim is None:
            yield Entry(owner, local_queue, priority, since, None, position=position)
            continue
        workload = claim.workload
        shape = tuple((each.count, each.footprint) for each in workload.spec.pod_sets)
        reason, message, _ = waiting_cause(
            workload, state, position, [tried[shape]] if shape in tried else []
        )
        if is_evaluated(workload) and not claim.set_aside:
            tried.setdefault(shape, workload)
        yield Entry(
            owner, local_queue, priority, since, asked(workload), reason, message, position, claim.is_extra
        )


def _holder(claims: Sequence[Claim]) -> Entry:
    base = min(claims, key=lambda each: (each.is_extra, each.since))
    cause = Cause("")
    if evicted := base.workload.holds("Evicted"):
        cause = Cause(evicted.reason, evicted.message or "")
    elif not base.workload.admitted and not base.workload.over:
        cause = recorded_cause(base.workload)
    size = held(each.workload for each in claims)
    return Entry(base.owner, base.local_queue, base.priority, base.since, size, cause.reason, cause.message)


def _notes(queue: Queue) -> Iterator[str]:
    state = queue.state
    if state.problem:
        yield f"It admits nothing: {state.problem}"
    else:
        for each in queue.local_queues:
            if problem := why_inactive(each):
                name = f"{each['metadata']['namespace']}/{each['metadata']['name']}"
                yield f"LocalQueue {name} admits nothing: {problem}"
    if not state.readable:
        yield (
            f"ClusterQueue {state.name} is hidden from you, or does not exist, so its quota is unknown. "
            "The use is that of the LocalQueues that you may read."
        )
    if not queue.everywhere:
        hidden = max(state.reserving - len(queue.holding), 0), queue.hidden_waiters
        if any(hidden):
            yield "Of the Workloads that you may not list, {} hold quota and {} wait.".format(*hidden)
        if not state.readable:
            yield "Namespaces that you may not read may also hold its quota, or wait for it."
    if not queue.exact and queue.line:
        yield "Hidden Workloads may be ahead, so each place is only the best case."
    if queue.placeless_unread:
        yield "With so many in line, gated and deactivated Workloads are left out. They have no place in it."
    if state.fair_sharing and queue.line:
        estimate = "" if queue.reported else " Without Kueue's visibility API, the order is an estimate."
        yield f"LocalQueues that have used less go first, so each admission may change the order.{estimate}"
