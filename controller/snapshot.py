"""Everything that one decision may look at, taken from the caches at one moment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from controller.memo import Memo
from controller.plan import Lookup, Ref, Rejection
from controller.pods import Pod
from models import keys
from models.base import Object, SpecError
from models.kinds import Kind
from models.kueue import AdmissionCheck, ClusterQueue, LocalQueue, PriorityClass, ResourceFlavor, Workload
from models.settings import Settings
from models.status import Phase

T_co = TypeVar("T_co", covariant=True)


class Key(NamedTuple):
    kind: Kind
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Resource:
    """A SparkApplication or SparkCluster, not yet validated, so that a bad one cannot stop the watch."""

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
class Part:
    """One of a cluster's own objects, such as a StatefulSet or a Service."""

    ref: Ref
    job: str
    owner_uid: str | None
    raw: Object  # Without its status.


@dataclass(frozen=True, slots=True)
class Notice:
    """Why a resource is not running, or not in full."""

    reason: str
    message: str
    phase: Phase | None = None  # Where the state alone would suggest another.
    warning: bool = False  # Someone has to act, so an event of this reason is sent.


class Shelf(Protocol[T_co]):
    """The cached objects of one kind. Cluster-scoped ones have the namespace ""."""

    def get(self, namespace: str, name: str) -> T_co | None: ...
    def values(self) -> Iterable[T_co]: ...
    def problem(self, namespace: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Catalog:
    """What administrators have set up, which all resources share."""

    flavors: Shelf[ResourceFlavor]
    local_queues: Shelf[LocalQueue]
    cluster_queues: Shelf[ClusterQueue]
    admission_checks: Shelf[AdmissionCheck]
    workload_priorities: Shelf[PriorityClass]
    pod_priorities: Shelf[PriorityClass]
    namespace_labels: Shelf[Mapping[str, str]]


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
    key: Key
    resource: Resource | None
    # These three carry the resource's name label, which does not make them its own.
    pods: Collection[Pod]
    workloads: Collection[Workload]
    parts: Collection[Part]
    kueue_problem: str | None  # Why `workloads` cannot be known.
    catalog: Catalog
    settings: Settings
    memory: Memory = Memory()
    rejection: Rejection | None = None  # What ended the previous plan.
    backlog: int = 0  # The keys that wait for a worker or have one.
    memo: Memo = field(default_factory=Memo)
    pods_get_changed: bool = False  # Admission has been seen to change pods' requests in this namespace.


def owner_reference(owner: Ref) -> Object:
    """Kueue follows controller references from a pod up to its job."""
    return {
        "apiVersion": owner.kind.api_version,
        "kind": owner.kind.name,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def owned_by(owner: Ref, manifest: Object) -> Object:
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner_reference(owner)]}}


def annotated(manifest: Object, annotations: Mapping[str, str]) -> Object:
    metadata = manifest["metadata"]
    return manifest | {
        "metadata": metadata | {"annotations": {**metadata.get("annotations", {}), **annotations}}
    }
