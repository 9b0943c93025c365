"""Everything that one decision may look at, taken from the caches at one moment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from spark_kueue.controller.decision.memo import Memo
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Lookup, Ref, Rejection
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kinds import Kind
from spark_kueue.models.kueue import (
    AdmissionCheck,
    ClusterQueue,
    LocalQueue,
    PriorityClass,
    ResourceFlavor,
    Workload,
)
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.settings import Settings

T_co = TypeVar("T_co", covariant=True)


class Key(NamedTuple):
    kind: Kind
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Resource:
    """A custom resource that we serve. Its spec is not validated yet, so a bad one cannot stop the watch."""

    ref: Ref
    raw: Object

    @property
    def labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = self.raw["metadata"].get("labels", {})
        return labels

    @property
    def annotations(self) -> Mapping[str, str]:
        annotations: Mapping[str, str] = self.raw["metadata"].get("annotations", {})
        return annotations

    @property
    def generation(self) -> int:
        return int(self.raw["metadata"].get("generation", 1))

    @property
    def sentinel(self) -> bool:
        """A canary, for which nothing is created. The label frees no real job from its controller."""
        return self.labels.get(keys.SENTINEL, "").lower() == "true" and not self.raw.get("status")

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.raw["metadata"]


@dataclass(frozen=True, slots=True)
class OwnedObject:
    """An object of a kind that the resource owns, such as a cluster's StatefulSet or Service."""

    ref: Ref
    job: str
    owner_uid: str | None
    raw: Object  # Without its status.


class Lister(Protocol[T_co]):
    """The cached objects of one kind. Cluster-scoped ones have the namespace ""."""

    def get(self, namespace: str, name: str) -> T_co | None: ...
    def values(self) -> Iterable[T_co]: ...
    def problem(self, namespace: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Catalog:
    """What administrators have set up, which all resources share."""

    flavors: Lister[ResourceFlavor]
    local_queues: Lister[LocalQueue]
    cluster_queues: Lister[ClusterQueue]
    admission_checks: Lister[AdmissionCheck]
    workload_priorities: Lister[PriorityClass]
    pod_priorities: Lister[PriorityClass]
    namespace_labels: Lister[Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Memory:
    """What this process has learnt about a resource. A restart loses it, and that must be harmless."""

    facts: frozenset[str] = frozenset()
    answers: Mapping[Lookup, Object | SpecError | Notice] = field(default_factory=dict)
    # The driver as it was when first seen to end, be deleted or vanish. Later views cannot tell which
    # came first, and a driver that ends because it is being deleted has not succeeded.
    driver_ending: Pod | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    type: ResourceType
    key: Key
    resource: Resource | None
    # These three carry the resource's name label, which does not make them its own.
    pods: Collection[Pod]
    workloads: Collection[Workload]
    owned: Collection[OwnedObject]
    kueue_problem: str | None  # Why `workloads` cannot be known.
    catalog: Catalog
    settings: Settings
    memory: Memory = Memory()
    rejection: Rejection | None = None  # What ended the previous plan.
    backlog: int = 0  # The keys that wait for a worker or have one.
    memo: Memo = field(default_factory=Memo)
    pods_get_changed: bool = False  # Admission has been seen to change pods' requests in this namespace.
