"""What the code in this package knows about a job. It is the same for every kind of resource."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Lookup, Ref, Step
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import ClusterQueue, Workload


@dataclass(frozen=True, slots=True)
class Queued:
    snapshot: Snapshot
    resource: Resource
    now: datetime
    raw_spec: Object  # The effective spec before it is parsed.
    name_label: Mapping[str, str]
    workload_name: str
    workload: Workload | None  # The base, which is the job's main Workload.
    extras: tuple[Workload, ...]  # Its Workloads for single pods, surpluses included.
    scaled_role: str  # "executor" or "worker".
    # Steps that ask the API server for pods that the cache has missed. They run before quota is given back.
    confirm_no_pods: tuple[Step, ...]

    @property
    def prebuilt(self) -> bool:
        """Whether someone else, usually MultiKueue, creates the Workload. We never resize or delete that."""
        return prebuilt_name(self.resource) is not None

    @property
    def on_worker_cluster(self) -> bool:
        """Whether a MultiKueue manager dispatched the job to this cluster."""
        return self.prebuilt and keys.MULTIKUEUE_ORIGIN in self.resource.labels

    @property
    def workload_by_name(self) -> Workload | None:
        """The Workload that has the name of the job's base, even if the job does not own it."""
        return next((each for each in self.snapshot.workloads if each.name == self.workload_name), None)

    def cluster_queue(self, local_queue: str) -> ClusterQueue | None:
        """Returns the ClusterQueue behind a LocalQueue in the job's namespace, if both can be read."""
        local = self.snapshot.catalog.local_queues.get(self.resource.ref.namespace, local_queue)
        return self.snapshot.catalog.cluster_queues.get("", local.cluster_queue) if local else None


@dataclass(frozen=True, slots=True)
class Wait:
    """The job cannot start yet. It is decided again after the steps, the lookups or a change in Kueue."""

    notice: Notice | None  # What to tell the user. None if the job only waits for the steps or lookups.
    steps: tuple[Step, ...] = ()
    lookups: tuple[Lookup, ...] = ()


def prebuilt_name(resource: Resource) -> str | None:
    """Returns the name of the existing Workload that the resource asks to use, if it names one."""
    return resource.annotations.get(keys.PREBUILT_WORKLOAD) or resource.labels.get(keys.PREBUILT_WORKLOAD)


def pod_creators(snapshot: Snapshot) -> set[str | None]:
    """Returns the UIDs of the resources of this name that still own a StatefulSet or another pod creator."""
    creator = snapshot.type.roles and snapshot.type.roles.created_by
    return {each.owner_uid for each in snapshot.owned if each.ref.kind == creator}


def workload_ref(workload: Workload) -> Ref:
    metadata = workload.metadata
    return Ref(WORKLOAD, metadata.namespace, metadata.name, metadata.uid, metadata.resource_version)
