"""Groups resources whose decisions depend on each other, such as a schedule and its runs."""

from collections.abc import Collection, Iterator, Mapping

from spark_kueue.controller.decision.snapshot import Key, Resource
from spark_kueue.controller.loop.groups import Groups
from spark_kueue.models.kinds import Kind
from spark_kueue.models.resource_type import ResourceType


class Families:
    """An index of the cached resources of all kinds, by their namespace and their `ResourceType.family`."""

    def __init__(self, types: Mapping[Kind, ResourceType]) -> None:
        self._types = types
        self._groups = Groups[tuple[str, str], Key, Resource](self._name, lambda each: each.key)
        self.update = self._groups.update

    def of(self, resource: Resource | None) -> Collection[Resource]:
        """Returns the resource's family, itself included, as a view that is valid until the next `await`."""
        members = self._groups.members
        name = self._name(resource) if resource and members else None
        return members.get(name, {}).values() if name else ()

    def affected_by(self, old: Resource | None, new: Resource | None) -> Iterator[Key]:
        """Yields the members that may decide otherwise after this change of another."""
        changed = new or old
        assert changed
        has_pods = self._types[changed.ref.kind].roles is not None
        if (
            has_pods
            and old
            and new
            and (old.state_name, old.status.phase) == (new.state_name, new.status.phase)
        ):
            return
        for each in self.of(changed):
            follows = self._types[each.ref.kind].follows_family if has_pods else not each.has_status
            if follows and each.key != changed.key:
                yield each.key

    def _name(self, resource: Resource) -> tuple[str, str] | None:
        family = self._types[resource.ref.kind].family(resource.raw)
        return None if family is None else (resource.ref.namespace, family)
