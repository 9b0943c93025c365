"""Everything that one decision may look at, taken from the caches at one moment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from spark_kueue.controller.decision.call_cache import CallCache
from spark_kueue.controller.decision.executor_deaths import DeathCounts
from spark_kueue.controller.decision.meter import Meter
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Lookup, Note, Ref, Rejection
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
from spark_kueue.models.status import StateName, Status

T_co = TypeVar("T_co", covariant=True)


_NO_STATUS = Status()
_NO_FIELDS: set[str] = set()


class Key(NamedTuple):
    """Identifies a custom resource in the work queue."""

    kind: Kind
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Resource:
    """A custom resource that the operator serves.

    Its spec is validated only when it is reconciled, so an invalid spec cannot stop the watch.
    """

    ref: Ref
    raw: Object  # Without the status.
    status: Status = _NO_STATUS
    status_error: SpecError | None = None  # Why the stored status cannot be parsed. `status` is then empty.

    @staticmethod
    def parse(ref: Ref, manifest: Object, status_type: type[Status] = Status) -> "Resource":
        """Returns the resource with its status parsed. An invalid status is recorded, not raised."""
        raw = {key: value for key, value in manifest.items() if key != "status"}
        if not (stored := manifest.get("status")):
            return Resource(ref, raw)
        try:
            status = status_type.parse(stored, "status")
        except SpecError as error:
            return Resource(ref, raw, Status(), error)
        # Pydantic gives each model its own set of the fields that were given. Nothing reads those of a
        # status, and they would take a third of its memory.
        states = (status.current_state, *status.state_transition_history.values())
        for model in filter(None, (status, status.usage, *states, *status.conditions)):
            object.__setattr__(model, "__pydantic_fields_set__", _NO_FIELDS)
        return Resource(ref, raw, status)

    @property
    def key(self) -> Key:
        return Key(self.ref.kind, self.ref.namespace, self.ref.name)

    @property
    def has_status(self) -> bool:
        return self.status is not _NO_STATUS

    @property
    def state_name(self) -> StateName | None:
        return self.status.current_state.current_state_summary if self.status.current_state else None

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
    def queue(self) -> str:
        """The LocalQueue of its attempt, or else the one that it names. It is empty if there is none."""
        return self.status.queue or self.labels.get(keys.QUEUE_NAME, "")

    @property
    def managed_elsewhere(self) -> bool:
        """Whether its spec hands it to MultiKueue."""
        return "managedBy" in self.raw["spec"]

    @property
    def sentinel(self) -> bool:
        """Whether it is a dummy resource for the operator's health check, which gets no pods.

        A resource that has a status is a real job, so adding the label cannot take it out of our control.
        """
        return self.labels.get(keys.SENTINEL, "").lower() == "true" and not self.has_status

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.raw["metadata"]


@dataclass(frozen=True, slots=True)
class OwnedObject:
    """An object of a kind that the resource owns, such as a cluster's StatefulSet or Service."""

    ref: Ref
    job: str  # The value of its name label.
    owner_uid: str | None
    raw: Object  # Without its status.


class NamespaceDefaults(NamedTuple):
    """A namespace's SparkDefaults. Its spec is checked only when a job needs it."""

    ref: Ref
    spec: str  # As JSON.


class Lister(Protocol[T_co]):
    """The cached objects of one kind. Cluster-scoped ones have the namespace ""."""

    def get(self, namespace: str, name: str) -> T_co | None: ...
    def values(self) -> Iterable[T_co]: ...
    def problem(self, namespace: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Catalog:
    """The queues, flavors, priority classes, namespaces and defaults that administrators have set up."""

    flavors: Lister[ResourceFlavor]
    local_queues: Lister[LocalQueue]
    cluster_queues: Lister[ClusterQueue]
    admission_checks: Lister[AdmissionCheck]
    workload_priorities: Lister[PriorityClass]
    pod_priorities: Lister[PriorityClass]
    namespace_labels: Lister[Mapping[str, str]]
    defaults: Lister[NamespaceDefaults]


@dataclass(frozen=True, slots=True)
class Remembered:
    """What the operator knows about a resource only in memory. A restart loses it, which must be harmless."""

    facts: frozenset[str] = frozenset()  # The `remember` of the last plan that had one and succeeded.
    answers: Mapping[Lookup, Object | SpecError | Notice] = field(default_factory=dict)
    # The driver pod as it was when it first exited or was deleted. Later versions of the pod do not show
    # which came first, and a driver that exits because it is being deleted has not succeeded.
    driver_ending: Pod | None = None
    # Spark deletes a dead executor's pod at once, so the deaths are counted as the watch shows them.
    executor_deaths: DeathCounts = field(default_factory=dict)
    notes: Mapping[str, Note] = field(default_factory=dict)  # The newest `Plan.notes` of each name.


@dataclass(frozen=True, slots=True)
class Snapshot:
    type: ResourceType
    key: Key
    resource: Resource | None
    # These three are selected by the resource's name label, so some of them may have another owner.
    pods: Collection[Pod]
    workloads: Collection[Workload]
    owned: Collection[OwnedObject]
    kueue_problem: str | None  # Why Workloads cannot be listed, if they cannot.
    catalog: Catalog
    settings: Settings
    remembered: Remembered = Remembered()
    rejection: Rejection | None = None  # Set if the API server refused a step of the previous plan.
    backlog: int = 0  # How many resources wait for a worker or are being reconciled.
    call_cache: CallCache = field(default_factory=CallCache)  # It lasts for one reconcile.
    # For small results that follow from the spec. It lasts for as long as the resource has live pods.
    spec_cache: CallCache = field(default_factory=CallCache)
    pods_get_changed: bool = False  # Whether a webhook or LimitRange has changed pods' requests here.
    family: Collection[Resource] = ()  # See `ResourceType.family`. It includes the resource itself.
    # The Workloads of all jobs that have quota or wait for more, by their namespace and LocalQueue, then UID.
    active_workloads: Mapping[tuple[str, str], Mapping[str, Workload]] = field(default_factory=dict)
    awaiting_kueue: int = 0  # How many new resources have a Workload that Kueue has not looked at yet.
    meter: Meter | None = None  # What the job has used until now. A job that has ended has none.
