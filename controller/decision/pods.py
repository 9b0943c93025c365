"""The fields of a pod that decisions use. Only these are cached, which keeps large jobs cheap."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import nlargest

from spark_kueue.controller.decision.plan import Ref
from spark_kueue.models.base import Object
from spark_kueue.models.footprint import Footprint

_MOST_CONTAINERS_STORED = 5
_MOST_CONDITIONS_STORED = 10


@dataclass(frozen=True, slots=True)
class Trouble:
    """Why a pod is not running properly, such as Unschedulable or ImagePullBackOff."""

    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Driver:
    """The fields that are kept only for driver pods."""

    container: str  # The name of the container that runs Spark.
    sidecars: frozenset[str]  # Init containers that keep running.
    stopped_at: datetime | None  # When we set activeDeadlineSeconds, which stops the pod and keeps it.
    status: Object
    app_id: str | None = None
    # While the pod is Pending, the keys that its volumes need, each after the name of its ConfigMap.
    awaited_keys: tuple[tuple[str, str], ...] = ()

    @property
    def spark(self) -> Object:
        """The status of Spark's container, or an empty one."""
        statuses = self.status.get("containerStatuses", ())
        return next((each for each in statuses if each["name"] == self.container), {})

    @property
    def evidence(self) -> Object:
        """A short copy of the pod's status to store. It prefers Spark's container and unhealthy ones."""

        def importance(container: Object) -> tuple[bool, bool]:
            is_well = container.get("ready") or has_exited_cleanly(container)
            return container["name"] == self.container, not is_well

        kept = dict(self.status)
        for group in ("initContainerStatuses", "containerStatuses"):
            if len(kept.get(group, ())) > _MOST_CONTAINERS_STORED:
                kept[group] = nlargest(_MOST_CONTAINERS_STORED, kept[group], key=importance)
        if "conditions" in kept:
            kept["conditions"] = kept["conditions"][:_MOST_CONDITIONS_STORED]
        return kept


@dataclass(frozen=True, slots=True)
class Pod:
    ref: Ref
    job: str  # The resource's name, from a label. Anyone can set a label, so only the owner is proof.
    role: str
    owner_kind: str | None
    owner_name: str | None
    owner_uid: str | None
    created: str
    phase: str
    ready: bool
    exited_cleanly: bool  # A container exited 0. The kubelet reports that just before the phase.
    has_running_container: bool
    # An executor's Spark container has exited, and a sidecar keeps the pod alive. The exit is in `trouble`.
    outlives_spark: bool
    death: str | None  # The cause, if this is an executor that has died.
    node: str | None
    placed: str | None  # When it got its node, if it has.
    finished: str | None  # When its last container exited, if it has ended.
    gates: tuple[str, ...]
    workload: str | None  # The name of the Workload whose quota it uses.
    footprint: Footprint
    overhead: Footprint  # What its RuntimeClass adds to the requests.
    added_devices: frozenset[str]  # Extended resources, such as GPUs, that a webhook added.
    applied_hash: str | None  # The hash of the spec that a driver was built from.
    trouble: Trouble | None
    counted_by_kueue: bool  # Kueue's pod integration has queued it on its own.
    deletion_deadline: datetime | None
    deletion_grace: timedelta
    # Whether its deletion was interrupted between the two writes that the API server makes for it.
    half_deleted: bool
    gated_manifest: Object | None  # Its metadata and scheduling fields, while it has the quota gate.
    sizing: Object | None  # The scheduling fields of a queued master, or of a driver that has not started.
    driver: Driver | None

    @property
    def live(self) -> bool:
        """Whether the pod occupies a node or may do so later. A terminating pod still counts."""
        return self.phase not in ("Succeeded", "Failed")

    @property
    def deleting(self) -> bool:
        return self.deletion_deadline is not None

    @property
    def leaving(self) -> bool:
        """Whether a live pod is about to end. Unlike an executor, a worker that exits is restarted."""
        return self.deleting or (self.role == "executor" and self.exited_cleanly)

    @property
    def ended_by_kubelet(self) -> bool:
        """Whether the kubelet stopped this driver for a reason of its own, such as a shutdown."""
        return not self.live and self.driver is not None and "reason" in self.driver.status


def has_exited_cleanly(container: Object) -> bool:
    """Whether this container status shows an exit with code 0."""
    return bool(container.get("state", {}).get("terminated", {}).get("exitCode") == 0)
