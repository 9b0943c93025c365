"""Lays out a queue: a bar of its holders for each resource, and the rows of its waiting line."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from spark_kueue.client.queues.sizes import Total
from spark_kueue.client.queues.state import FlavorUse, QueueState
from spark_kueue.client.queues.views import Entry, QueueView

COLOURS = 8  # So many holders get a part of their own. The style sheet has as many colours.
KNOWN_PERCENT = 65  # Of a bar whose quota is hidden, the use fills this much, so that it does not look full.


class Part(NamedTuple):
    holder: Entry | None  # None for all the smaller and the hidden holders together.
    number: int  # The holder's number in the list beside the picture.
    amount: int
    start: float  # In percent of the bar, as is the width.
    width: float


class Bar(NamedTuple):
    resource: str
    parts: list[Part]
    used: int
    nominal: int | None  # None if the ClusterQueue is hidden.
    borrowed: int
    quota_ends: float | None  # Where the queue's own quota ends, if the use goes beyond it.
    flavors: list[FlavorUse]


class Waiting(NamedTuple):
    """A row of the waiting line."""

    entry: Entry
    workloads: int


def bars(view: QueueView, everywhere: bool) -> Iterator[Bar]:
    state, drawn = view.state, view.holders[:COLOURS]
    # Kueue's sum lags behind the Workloads, so it counts only if some holders may not be drawn.
    more = view.holder_count > len(drawn) or not everywhere
    for resource in dict.fromkeys(each.resource for each in state.quota):
        flavors = [each for each in state.quota if each.resource == resource]
        amounts = [each.size.amounts[resource] if each.size else 0 for each in drawn]
        used = max(sum(amounts), state.used[resource] if more else 0)
        nominal = state.nominal[resource] if state.readable else None
        scale = (100 if state.readable else KNOWN_PERCENT) / max(used, nominal or 0, 1)
        parts, start = [], 0.0
        for number, (holder, amount) in enumerate(
            zip([*drawn, None], [*amounts, used - sum(amounts)], strict=True), 1
        ):
            if amount:
                parts.append(Part(holder, number, amount, start, amount * scale))
                start += amount * scale
        ends = nominal * scale if nominal is not None and used > nominal else None
        yield Bar(resource, parts, used, nominal, sum(each.borrowed or 0 for each in flavors), ends, flavors)


def colours(holders: Sequence[Entry]) -> list[int]:
    """Returns a different colour for each of the first holders. A job mostly keeps its own as others come."""
    drawn, taken = holders[:COLOURS], dict[int, int]()
    for index in sorted(range(len(drawn)), key=lambda index: (drawn[index].since, drawn[index].owner)):
        wanted = zlib.crc32(drawn[index].owner.name.encode())
        free = (
            colour for step in range(COLOURS) if (colour := (wanted + step) % COLOURS) not in taken.values()
        )
        taken[index] = next(free)
    return [taken[index] for index in range(len(drawn))]


def borrowed_by_others(state: QueueState, states: Iterable[QueueState]) -> Counter[str]:
    """Returns what the rest of the cohort borrows of the resources that look free in this queue."""
    free = {(each.flavor, each.resource) for each in state.quota if each.used < (each.nominal or 0)}
    borrowed = Counter[str]()
    for other in states:
        for each in other.quota if state.cohort and other.cohort == state.cohort else ():
            if each.borrowed and (each.flavor, each.resource) in free:
                borrowed[each.resource] += each.borrowed
    return borrowed


def rows(line: Iterable[Entry]) -> Iterator[Waiting]:
    """Gives neighbours one row if they are all for further executors of one job."""
    for _, neighbours in groupby(line, lambda each: each.owner if each.is_extra else object()):
        first, *others = entries = list(neighbours)
        sizes = [each.size for each in entries if each.size]
        size = Total(sum(each.pods for each in sizes), sum((each.amounts for each in sizes), Counter[str]()))
        yield Waiting(first._replace(size=size) if others else first, len(entries))
