"""Cuts long lists into pages."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

PAGE_SIZE = 50


class Slice(NamedTuple, Generic[T]):
    """One page of a long list."""

    shown: Sequence[T]
    start: int  # How many items come before it.
    total: int
    number: int  # Pages count from 1.


def page_of(items: Sequence[T], number: str) -> Slice[T]:
    """Returns the page with this number, or the nearest that exists."""
    wanted = int(number) if number.isdecimal() and len(number) < 10 else 1
    start = max(min(wanted - 1, (len(items) - 1) // PAGE_SIZE), 0) * PAGE_SIZE
    return Slice(items[start : start + PAGE_SIZE], start, len(items), start // PAGE_SIZE + 1)
