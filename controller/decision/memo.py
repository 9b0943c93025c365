"""Results of pure functions, kept while a worker holds one key: its passes would repeat most of them."""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Memo:
    """Arguments are compared, not hashed, since most are dictionaries. Results must not be mutated."""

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
