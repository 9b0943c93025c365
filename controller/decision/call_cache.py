"""Caches the results of pure functions, since the decisions about one resource mostly repeat their calls."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_RESULTS_PER_FUNCTION = 3  # A driver is built at most for its quota, for its pod and for its ConfigMap.


class CallCache:
    """Finds a recent call by comparing arguments, since most are dictionaries and cannot be hashed.

    Callers share the results, so they must not mutate them.
    """

    __slots__ = ("_calls",)

    def __init__(self) -> None:
        self._calls: defaultdict[object, list[tuple[object, Any]]] = defaultdict(list)

    def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        calls = self._calls[function]
        result: T
        for earlier, result in calls:
            if earlier == arguments:
                return result
        result = function(*arguments)
        calls.insert(0, (arguments, result))
        del calls[_RESULTS_PER_FUNCTION:]
        return result
