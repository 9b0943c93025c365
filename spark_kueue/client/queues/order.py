"""Puts waiting Workloads in the order in which Kueue tries them.

Kueue's visibility API reports that order. Without it, the rules of Kueue 0.19 on its default settings apply.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from spark_kueue.client.queues.claims import Claim, Owner, owner_of
from spark_kueue.client.queues.state import QueueState
from spark_kueue.models.base import Object
from spark_kueue.models.footprint import thousandths


class Waiter(NamedTuple):
    """A Workload without quota."""

    position: int | None  # From 1. It is None for a Workload that has no place in the line.
    name: str
    owner: Owner
    local_queue: str
    priority: int
    since: str
    claim: Claim | None  # None if only the visibility API has told of it.


def by_rules(claims: Sequence[Claim], state: QueueState, local_queues: Iterable[Object]) -> list[Waiter]:
    """Returns the waiters of one ClusterQueue in order, and then those that have no place."""
    queues = {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in local_queues}
    stopped = {key for key, each in queues.items() if each["spec"].get("stopPolicy", "None") != "None"}
    usage = {key: _past_usage(each) for key, each in queues.items()} if state.fair_sharing else {}
    keeps_head = not state.strict_fifo  # BestEffortFIFO stays with a Workload until its victims have gone.

    def rank(claim: Claim) -> tuple[float, bool, int, str, str]:
        used = usage.get((claim.namespace, claim.local_queue), 0)
        return used, not (keeps_head and claim.is_preempting), -claim.priority, claim.since, claim.uid

    line, aside = list[Claim](), list[Claim]()
    for claim in sorted(claims, key=rank):
        (aside if claim.set_aside or (claim.namespace, claim.local_queue) in stopped else line).append(claim)
    placed = [_waiter(position, claim) for position, claim in enumerate(line, 1)]
    return placed + [_waiter(None, claim) for claim in aside]


def as_reported(pending: Iterable[Object], claims: Mapping[tuple[str, str], Claim]) -> list[Waiter]:
    """Returns the waiters in the visibility API's items, and then the other claims that have no quota.

    The claims are by namespace and name. An item is left out if its claim has got quota since.
    """
    line, others = [], dict(claims)
    for item in sorted(pending, key=lambda each: each["positionInClusterQueue"]):
        metadata, position = item["metadata"], item["positionInClusterQueue"] + 1
        if (claim := others.pop((metadata["namespace"], metadata["name"]), None)) is None:
            facts = item["localQueueName"], item["priority"], metadata["creationTimestamp"]
            line.append(Waiter(position, metadata["name"], owner_of(metadata), *facts, None))
        elif not (claim.holds or claim.finished):
            line.append(_waiter(position, claim))
    return line + [_waiter(None, each) for each in others.values() if not (each.holds or each.finished)]


def _waiter(position: int | None, claim: Claim) -> Waiter:
    return Waiter(position, claim.name, claim.owner, claim.local_queue, claim.priority, claim.since, claim)


def _past_usage(local_queue: Object) -> float:
    """Returns what admission fair sharing sorts by. Each resource has its default weight, which is 1."""
    sharing = local_queue.get("status", {}).get("fairSharing", {}).get("admissionFairSharingStatus", {})
    used = sum(thousandths(str(amount)) for amount in (sharing.get("consumedResources") or {}).values())
    weight = thousandths(str(local_queue["spec"].get("fairSharing", {}).get("weight", 1)))
    return used / weight if weight > 0 else inf
