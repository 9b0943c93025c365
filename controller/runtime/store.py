"""Caches the objects of one kind. It shows our own last write, and never returns to an older version.

A store is filled by watch events, and by the replies to our writes, which can arrive before those events.
Resource versions are compared as integers, and only within one kind.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Final, Generic, NamedTuple, TypeAlias, TypeVar

import structlog

from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.selectors import Selector

T = TypeVar("T")
_Name: TypeAlias = tuple[str, str]

ALL: Final = ""
log = structlog.get_logger()


class _Entry(NamedTuple, Generic[T]):
    value: T
    uid: str
    version: int


@dataclass(slots=True, eq=False)
class Scope:
    """The part of a store that one informer fills: one namespace, or all."""

    namespace: str
    selector: Selector
    problem: str | None = "not listed yet"
    version: int = 0  # The list or the watch has delivered everything up to here.
    # The versions that came from replies to our writes, and that the watch has not delivered yet.
    ahead: dict[_Name, int] = field(default_factory=dict)
    # UIDs that we removed, with the last version that we held, until the watch reports the deletion.
    removed: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class Listing(Generic[T]):
    """The pages of a list that have been read so far. The store changes only when the list is complete."""

    entries: dict[_Name, _Entry[T]] = field(default_factory=dict)
    uids: set[str] = field(default_factory=set)


class Store(Generic[T]):
    """Holds what `parse` returns for each object, unless that is None.

    Cluster-scoped objects have the namespace "". Handlers are called after the index has been updated.
    """

    def __init__(
        self,
        kind: Kind,
        parse: Callable[[Object], T | None],
        index: Callable[[T], Hashable] | None = None,
        on_change: Callable[[T | None, T | None], None] | None = None,
    ) -> None:
        self.kind = kind
        self._parse = parse
        self._index_of = index
        self._handlers = [on_change] if on_change else []
        self._entries: dict[_Name, _Entry[T]] = {}
        self._index: dict[Hashable, dict[_Name, T]] = {}
        self._scopes: dict[str, Scope] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def subscribe(self, on_change: Callable[[T | None, T | None], None]) -> None:
        """Adds a handler. It gets the old and the new value, with None for an object that does not exist."""
        self._handlers.append(on_change)

    def get(self, namespace: str, name: str) -> T | None:
        entry = self._entries.get((namespace, name))
        return None if entry is None else entry.value

    def indexed(self, key: Hashable) -> Collection[T]:
        """Returns the objects with this index key, as a view that is valid until the next `await`."""
        bucket = self._index.get(key)
        return () if bucket is None else bucket.values()

    def values(self) -> Iterator[T]:
        return (entry.value for entry in self._entries.values())

    def problem(self, namespace: str) -> str | None:
        """Returns why the store may be incomplete for this namespace, or None if it is complete."""
        scope = self._scope_of(namespace)
        return "not watched" if scope is None else scope.problem

    # The writer calls these.

    def offer(self, raw: Object) -> None:
        """Stores an object from a reply, unless the cache is newer or the watch does not select it."""
        metadata = raw["metadata"]
        name, version = _name(metadata), int(metadata["resourceVersion"])
        scope = self._scope_of(name[0])
        if (
            scope is not None
            and version > scope.ahead.get(name, 0)
            and version > scope.version
            and metadata["uid"] not in scope.removed
            and scope.selector.matches(metadata.get("labels") or {})
        ):
            scope.ahead[name] = version
            self._change(name, self._entry(raw, name, version))

    def remove(self, namespace: str, name: str, uid: str, final: Object | None = None) -> None:
        """Drops an object that is known to be gone. `final` is its last version, if the reply had it."""
        entry, scope = self._entries.get((namespace, name)), self._scope_of(namespace)
        if entry is not None and entry.uid == uid and scope is not None:
            scope.removed[uid] = entry.version
            self._delete((namespace, name), final)

    # Informers call these.

    def open(self, namespace: str, selector: str) -> Scope:
        scope = self._scopes[namespace] = Scope(namespace, Selector.parse(selector))
        return scope

    def close(self, scope: Scope) -> None:
        """Removes the scope, and those of its objects that no other scope covers."""
        del self._scopes[scope.namespace]
        uncovered = [name for name in self._entries if self._scope_of(name[0]) is None]
        self._swap(dict.fromkeys(uncovered))

    def observe(self, scope: Scope, event_type: str, raw: Object) -> None:
        """Applies a watch event, unless a reply has already brought that version or a newer one."""
        metadata = raw["metadata"]
        version = scope.version = int(metadata["resourceVersion"])
        if event_type == "BOOKMARK":
            _catch_up(scope)
            return
        name, deleted = _name(metadata), event_type == "DELETED"
        written = scope.ahead.get(name, 0)
        if 0 < written <= version:
            del scope.ahead[name]
        if metadata["uid"] in scope.removed:
            if deleted:
                del scope.removed[metadata["uid"]]
        elif version > written:
            if deleted:
                self._delete(name, raw)
            else:
                self._change(name, self._entry(raw, name, version))

    def stage(self, listing: Listing[T], items: list[Object]) -> None:
        """Adds one page to a list, and parses only the objects that have changed."""
        for raw in items:
            metadata = raw["metadata"]
            name, version = _name(metadata), int(metadata["resourceVersion"])
            listing.uids.add(metadata["uid"])
            entry = self._entries.get(name)
            if entry is None or entry.version != version:
                entry = self._entry(raw, name, version)
            if entry is not None:
                listing.entries[name] = entry

    def commit(self, scope: Scope, listing: Listing[T], version: int) -> None:
        """Replaces the scope's objects with a complete list, except those that we have written since."""
        scope.version, scope.problem = version, None
        _catch_up(scope)
        scope.removed = {
            uid: held for uid, held in scope.removed.items() if uid in listing.uids or held > version
        }
        changes: dict[_Name, _Entry[T] | None] = {
            name: None for name in self._entries if scope.namespace in (ALL, name[0])
        }
        changes.update(item for item in listing.entries.items() if item[1].uid not in scope.removed)
        self._swap({name: entry for name, entry in changes.items() if name not in scope.ahead})

    def _scope_of(self, namespace: str) -> Scope | None:
        return self._scopes.get(namespace) or self._scopes.get(ALL)

    def _entry(self, raw: Object, name: _Name, version: int) -> _Entry[T] | None:
        uid = raw["metadata"]["uid"]
        try:
            value = self._parse(raw)
        except Exception:
            log.exception("Cannot read an object", kind=self.kind.name, namespace=name[0], name=name[1])
            # Keep the last readable version, because dropping the object would look like its deletion.
            held = self._entries.get(name)
            return held if held is not None and held.uid == uid else None
        return None if value is None else _Entry(value, uid, version)

    def _change(self, name: _Name, new: _Entry[T] | None) -> None:
        self._notify(self._put(name, new), new)

    def _delete(self, name: _Name, final: Object | None) -> None:
        if name in self._entries:
            last = self._entry(final, name, 0) if final else None
            held = self._put(name, None)
            self._notify(last or held, None)

    def _swap(self, changes: dict[_Name, _Entry[T] | None]) -> None:
        for old, new in [(self._put(name, entry), entry) for name, entry in changes.items()]:
            self._notify(old, new)

    def _put(self, name: _Name, new: _Entry[T] | None) -> _Entry[T] | None:
        old = self._entries.get(name)
        if new is not None:
            self._entries[name] = new
        elif old is not None:
            del self._entries[name]
        if self._index_of is not None:
            key = None
            if new is not None:
                key = self._index_of(new.value)
                self._index.setdefault(key, {})[name] = new.value
            if old is not None and ((old_key := self._index_of(old.value)) != key or new is None):
                bucket = self._index[old_key]
                del bucket[name]
                if not bucket:
                    del self._index[old_key]
        return old

    def _notify(self, old: _Entry[T] | None, new: _Entry[T] | None) -> None:
        if old is new:
            return
        if old is not None and new is not None and old.uid != new.uid:
            self._notify(old, None)
            old = None
        for handler in self._handlers:
            try:
                handler(None if old is None else old.value, None if new is None else new.value)
            except Exception:  # One bad object must not stop the watch, or the other handlers.
                log.exception("Cannot handle a change", kind=self.kind.name)


def _name(metadata: Object) -> _Name:
    return metadata.get("namespace", ""), metadata["name"]


def _catch_up(scope: Scope) -> None:
    """Forgets the versions of our writes that the watch has reached."""
    scope.ahead = {name: version for name, version in scope.ahead.items() if version > scope.version}
