"""What a decision returns: guarded writes in order, as frozen data.

A plan stops at its first failure and the process may die between any two steps, so every prefix of a
plan must be safe. After a plan with steps, the resource is decided afresh.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeAlias

from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.reason import Reason

LONGEST_MESSAGE = 1024  # Of an event, and so of a status.
TOO_LARGE = 413


class Ref(NamedTuple):
    """An object as the decision saw it. A write to any other version of it is a conflict."""

    kind: Kind
    namespace: str
    name: str
    uid: str
    version: str


def ref_of(kind: Kind, metadata: Object) -> Ref:
    return Ref(
        kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"], metadata["resourceVersion"]
    )


@dataclass(frozen=True, slots=True)
class Reuse:
    """Lets a Create succeed on someone else's object that has the same content. It is left as it is."""

    # An owned object with these labels is left over from an earlier run, and is about to be collected.
    unless_labelled: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Create:
    """If the name is taken, that is success when the object there has the body's first owner."""

    body: Object
    reuse: Reuse | None = None
    # An annotation. If our own earlier object has another value, that is a conflict instead of success.
    stamp: str | None = None


@dataclass(frozen=True, slots=True)
class Patch:
    """A JSON merge patch, guarded by the version."""

    ref: Ref
    body: Object
    status: bool = False


@dataclass(frozen=True, slots=True)
class Replace:
    """A PUT, guarded by the version. The writer adds the kind and the identity to the body."""

    ref: Ref
    body: Object
    status: bool = False


@dataclass(frozen=True, slots=True)
class Delete:
    """Guarded by the UID alone. An object that is already gone is success."""

    ref: Ref
    force: bool = False
    foreground: bool = False


@dataclass(frozen=True, slots=True)
class ConfirmNoOthers:
    """Lists live. Objects outside `known_uids` enter the cache and end the plan as a conflict."""

    kind: Kind
    namespace: str
    selector: str
    known_uids: frozenset[str]


@dataclass(frozen=True, slots=True)
class ConfirmNameFree:
    """Reads live. If the name is taken, the Create that is to come later is rejected now."""

    create: Create


@dataclass(frozen=True, slots=True)
class Together:
    """Independent sequences, run side by side. All are tried; the first failure is the step's."""

    branches: tuple[tuple["Step", ...], ...]


Step: TypeAlias = Create | Patch | Replace | Delete | ConfirmNoOthers | ConfirmNameFree | Together


@dataclass(frozen=True, slots=True)
class Rejection:
    """The API server refused a step, or keeps failing it. A conflict is neither."""

    step: Step
    code: int
    message: str
    existing: Object | None = None  # The metadata of the foreign object that holds a Create's name.

    @property
    def transient(self) -> bool:
        return self.code >= 500

    @property
    def too_large(self) -> bool:
        return self.code == TOO_LARGE


@dataclass(frozen=True, slots=True)
class Event:
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class TemplateFile:
    location: str


@dataclass(frozen=True, slots=True)
class NodeLabels:
    node: str


@dataclass(frozen=True, slots=True)
class TrialPod:
    """Creates a pod as a dry run. The answer is its spec after admission, or empty if it was refused."""

    namespace: str
    manifest: bytes  # JSON, so that the lookup can be a dictionary's key.


# A slow or rare read. It runs beside the workers, and its answer is in the next snapshot.
Lookup: TypeAlias = TemplateFile | NodeLabels | TrialPod


@dataclass(frozen=True, slots=True)
class Plan:
    steps: tuple[Step, ...] = ()
    wake_at: datetime | None = None
    events: tuple[Event, ...] = ()  # Sent once the steps have succeeded, or at least the status write.
    lookups: tuple[Lookup, ...] = ()
    # If any, they are the facts of later snapshots once the steps have succeeded.
    remember: tuple[str, ...] = ()


def unchanged(ref: Ref) -> Patch:
    """A write that changes nothing, and so only fails if the cache is behind."""
    return Patch(ref, {})


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
