"""The fields of Kueue's `v1beta2` objects that the operator reads. See also `workload_writes.py`."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AliasPath, BeforeValidator, Field

from spark_kueue.models import keys
from spark_kueue.models.base import Model, Object
from spark_kueue.models.dicts import pick
from spark_kueue.models.footprint import Footprint, footprint, thousandths
from spark_kueue.models.status import Condition

_LAST_TIMEOUT = "RequeuingLimitExceeded"
_FromPodSpec = Annotated[Footprint, BeforeValidator(footprint)]


class OwnerReference(Model):
    kind: str
    name: str
    uid: str


class Metadata(Model):
    namespace: str
    name: str
    uid: str
    resource_version: str
    creation_timestamp: datetime | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()


class PodSet(Model):
    name: str
    count: int
    min_count: int | None = None
    footprint: Annotated[_FromPodSpec, Field(validation_alias=AliasPath("template", "spec"))] = ()
    topology_request: Object | None = None

    @property
    def required_level(self) -> str | None:
        """The node label, such as that of a rack, whose value all pods of the set must share."""
        return (self.topology_request or {}).get("required")

    @property
    def asks_topology(self) -> bool:
        return not {"required", "preferred", "unconstrained"}.isdisjoint(self.topology_request or ())


class PriorityClassRef(Model):
    group: str
    kind: str
    name: str


class WorkloadSpec(Model):
    queue_name: str = ""
    active: bool = True
    priority: int | None = None
    priority_class_ref: PriorityClassRef | None = None
    maximum_execution_time_seconds: int | None = None
    pod_sets: tuple[PodSet, ...] = ()


class Assignment(Model):
    name: str
    count: int | None = None
    flavors: dict[str, str] = {}
    resource_usage: dict[str, str | int] = {}
    topology_assignment: Object | None = None


class Admission(Model):
    cluster_queue: str
    pod_set_assignments: tuple[Assignment, ...] = ()


class PodSetUpdate(Model):
    name: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[Object, ...] = ()


class CheckState(Model):
    name: str
    state: str = "Pending"
    message: str = ""
    pod_set_updates: tuple[PodSetUpdate, ...] = ()


class Reclaimed(Model):
    name: str
    count: int


class Evictions(Model):
    reason: str
    underlying_cause: str = ""
    count: int = 0


class WorkloadStatus(Model):
    conditions: tuple[Condition, ...] = ()
    admission: Admission | None = None
    admission_checks: tuple[CheckState, ...] = ()
    reclaimable_pods: tuple[Reclaimed, ...] = ()
    cluster_name: str | None = None
    accumulated_past_execution_time_seconds: int = 0
    requeue_at: Annotated[str | None, Field(validation_alias=AliasPath("requeueState", "requeueAt"))] = None
    evictions: Annotated[
        tuple[Evictions, ...], Field(validation_alias=AliasPath("schedulingStats", "evictions"))
    ] = ()

    @property
    def timeouts(self) -> int:
        """How often Kueue has evicted the Workload because its pods were not ready in time."""
        causes = ("PodsReadyTimeout", _LAST_TIMEOUT)
        return sum(each.count for each in self.evictions if {each.reason, each.underlying_cause} & {*causes})


class Workload(Model):
    metadata: Metadata
    spec: WorkloadSpec
    status: WorkloadStatus = WorkloadStatus()

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == name), None)

    def holds(self, name: str) -> Condition | None:
        """Returns the condition of this type if its status is True."""
        found = self.condition(name)
        return found if found and found.status == "True" else None

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def owner(self) -> OwnerReference | None:
        return self.metadata.owner_references[0] if self.metadata.owner_references else None

    @property
    def extra_for(self) -> str | None:
        """On an extra, the UID of the first pod that it was created for. It is `UID/HASH` if `is_surplus`."""
        return self.metadata.annotations.get(keys.EXTRA_FOR_POD)

    @property
    def is_surplus(self) -> bool:
        """Whether it tops up the quota of one running pod, which requests more than Kueue admitted."""
        return "/" in (self.extra_for or "")

    @property
    def is_wave(self) -> bool:
        return keys.WAVE in self.metadata.annotations

    @property
    def shape(self) -> str | None:
        """The shape of the gated pods that a block or a wave is for."""
        return self.metadata.annotations.get(keys.EXTRA_SHAPE)

    @property
    def preempted(self) -> bool:
        """Whether another Workload waits for its quota."""
        evicted = self.holds("Evicted")
        return self.reserved and evicted is not None and evicted.reason == "Preempted"

    @property
    def backs_off(self) -> bool:
        """Whether its pods were once not ready in time, and are not ready now."""
        target = self.holds("DeactivationTarget")
        timed_out = self.status.timeouts or (target and target.reason == _LAST_TIMEOUT)
        return bool(timed_out) and not self.holds("PodsReady")

    @property
    def elastic_minimum(self) -> int | None:
        """How many executors or workers make the job ready. None if their number is fixed."""
        annotations = self.metadata.annotations
        text = annotations.get(keys.ELASTIC_MINIMUM) or annotations.get(keys.PODS_READY_EXECUTOR, "")
        return int(text) if text.isdecimal() and len(text) <= 10 else None

    @property
    def reserved(self) -> bool:
        return self.holds("QuotaReserved") is not None

    @property
    def must_be_cleared(self) -> bool:
        """Whether it is evicted and still has quota. Kueue leaves freeing that to the job's controller."""
        return self.reserved and self.holds("Evicted") is not None

    @property
    def over(self) -> bool:
        """Whether it is finished or being deleted, so that it will never be admitted again."""
        return bool(self.metadata.deletion_timestamp or self.holds("Finished"))

    @property
    def admitted(self) -> bool:
        """Whether pods may run. `Admitted` alone stays true on an evicted or finished Workload."""
        return bool(self.holds("Admitted") and self.spec.active and not (self.holds("Evicted") or self.over))

    def pod_set(self, name: str) -> PodSet | None:
        return next((each for each in self.spec.pod_sets if each.name == name), None)

    def assignment(self, name: str) -> Assignment | None:
        assignments = self.status.admission.pod_set_assignments if self.status.admission else ()
        return next((each for each in assignments if each.name == name), None)

    def in_topology(self, name: str) -> bool:
        """Whether Kueue assigned the pod set a topology. It may do so even if none was requested."""
        assignment = self.assignment(name)
        return bool(assignment and assignment.topology_assignment)

    def admitted_count(self, name: str) -> int:
        """Returns how many pods of the set Kueue admitted, including those whose quota was given back."""
        pod_set, assignment = self.pod_set(name), self.assignment(name)
        if pod_set is None or assignment is None:
            return 0
        return pod_set.count if assignment.count is None else min(pod_set.count, assignment.count)

    def granted(self, name: str) -> int:
        """Returns how many pods of the set have quota.

        Kueue subtracts `reclaimablePods` from the count in the spec, and not from the admitted count.
        """
        pod_set = self.pod_set(name)
        reclaimed = sum(each.count for each in self.status.reclaimable_pods if each.name == name)
        return min(pod_set.count - reclaimed, self.admitted_count(name)) if pod_set else 0


class ResourceFlavor(Model):
    node_labels: dict[str, str] = {}
    tolerations: tuple[Object, ...] = ()
    topology_name: str | None = None


class LocalQueue(Model):
    namespace: Annotated[str, Field(validation_alias=AliasPath("metadata", "namespace"))]
    cluster_queue: Annotated[str, Field(validation_alias=AliasPath("spec", "clusterQueue"))] = ""


class CheckRule(Model):
    name: str


class ResourceQuota(Model):
    name: str
    nominal_quota: str | int = 0
    borrowing_limit: str | int | None = None


class FlavorQuotas(Model):
    name: str
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(Model):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class ClusterQueue(Model):
    cohort_name: str | None = None
    resource_groups: tuple[ResourceGroup, ...] = ()
    queueing_strategy: str = "BestEffortFIFO"
    checks: Annotated[
        tuple[CheckRule, ...], Field(validation_alias=AliasPath("admissionChecksStrategy", "admissionChecks"))
    ] = ()
    reserving_workloads: int = 0  # How many Workloads have its quota, from its status.

    @classmethod
    def from_manifest(cls, manifest: Object) -> Self:
        usage = pick(manifest.get("status", {}), "reservingWorkloads")
        return cls.model_validate(manifest.get("spec", {}) | usage)

    @property
    def flavor_names(self) -> list[str]:
        return [flavor.name for group in self.resource_groups for flavor in group.flavors]

    def nominal(self, resource: str) -> int:
        """Returns the queue's own quota of a resource in all flavors, in thousandths."""
        quotas = (
            each for group in self.resource_groups for flavor in group.flavors for each in flavor.resources
        )
        return sum(thousandths(str(each.nominal_quota)) for each in quotas if each.name == resource)

    def __eq__(self, other: object) -> bool:
        """Compares only the specs, so that an admission does not count as a change that wakes every job."""
        ignored = {"reserving_workloads": 0}
        return isinstance(other, ClusterQueue) and vars(self) | ignored == vars(other) | ignored


class AdmissionCheck(Model):
    controller_name: str


class PriorityClass(Model):
    """Kubernetes' PriorityClass, or Kueue's WorkloadPriorityClass."""

    name: Annotated[str, Field(validation_alias=AliasPath("metadata", "name"))]
    value: int = 0
    global_default: bool = False
