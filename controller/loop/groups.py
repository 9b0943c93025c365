"""An index that keeps cached objects in groups, across the stores of several kinds."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Group = TypeVar("Group", bound=Hashable)
Identity = TypeVar("Identity", bound=Hashable)
T = TypeVar("T")


class Groups(Generic[Group, Identity, T]):
    """Has each group's members by their identity. An object whose group is None is left out."""

    def __init__(self, group_of: Callable[[T], Group | None], identify: Callable[[T], Identity]) -> None:
        self._group_of, self._identify = group_of, identify
        self.members: dict[Group, dict[Identity, T]] = {}

    def update(self, old: T | None, new: T | None) -> None:
        """Follows one change of a store."""
        if old and (group := self._group_of(old)) is not None and group in self.members:
            self.members[group].pop(self._identify(old), None)
            if not self.members[group]:
                del self.members[group]
        if new and (group := self._group_of(new)) is not None:
            self.members.setdefault(group, {})[self._identify(new)] = new
