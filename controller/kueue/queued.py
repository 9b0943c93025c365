"""A resource as Kueue's side sees it, whatever its kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Lookup, Ref, Step
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import Workload


@dataclass(frozen=True, slots=True)
class Queued:
    snapshot: Snapshot
    resource: Resource
    now: datetime
    raw_spec: Object  # The effective spec before it is parsed.
    name_label: Mapping[str, str]
    workload_name: str
    workload: Workload | None  # The base: driver or master, and the fewest executors or workers.
    extras: tuple[Workload, ...]
    scaled_role: str  # "executor" or "worker".
    # Live checks that no pod is hidden by a stale cache. They come before quota is given back.
    confirm_no_pods: tuple[Step, ...]

    @property
    def prebuilt(self) -> bool:
        """Someone else, MultiKueue as a rule, made the Workload. We never create, edit or delete it."""
        return prebuilt_name(self.resource) is not None

    @property
    def on_worker_cluster(self) -> bool:
        return self.prebuilt and keys.MULTIKUEUE_ORIGIN in self.resource.labels

    @property
    def namesake(self) -> Workload | None:
        """The Workload with our name, even if it is not ours."""
        return next(
            (each for each in self.snapshot.workloads if each.metadata.name == self.workload_name), None
        )


@dataclass(frozen=True, slots=True)
class Wait:
    """The job cannot start yet. It is decided again after the steps, the lookups or a change in Kueue."""

    notice: Notice | None  # What to tell the user. None if the job only waits for the steps or lookups.
    steps: tuple[Step, ...] = ()
    lookups: tuple[Lookup, ...] = ()


def prebuilt_name(resource: Resource) -> str | None:
    return resource.annotations.get(keys.PREBUILT_WORKLOAD) or resource.labels.get(keys.PREBUILT_WORKLOAD)


def pod_creators(snapshot: Snapshot) -> set[str | None]:
    """Returns the UIDs of the resources of this name that still have an object that creates pods."""
    creator = snapshot.type.roles and snapshot.type.roles.created_by
    return {each.owner_uid for each in snapshot.owned if each.ref.kind == creator}


def workload_ref(workload: Workload) -> Ref:
    metadata = workload.metadata
    return Ref(WORKLOAD, metadata.namespace, metadata.name, metadata.uid, metadata.resource_version)
