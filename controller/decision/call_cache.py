"""Caches the results of pure functions during one reconcile.

A reconcile makes several decisions, which mostly repeat the same calls.
"""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class CallCache:
    """Finds an earlier call by comparing arguments, since most are dictionaries and cannot be hashed.

    Callers share the results, so they must not mutate them.
    """

    __slots__ = ("_calls",)

    def __init__(self) -> None:
        self._calls: dict[object, list[tuple[object, Any]]] = {}

    def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        calls = self._calls.setdefault(function, [])
        result: T
        for earlier, result in calls:
            if earlier == arguments:
                return result
        result = function(*arguments)
        calls.append((arguments, result))
        return result
