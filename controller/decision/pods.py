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
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Driver:
    """What only a driver pod is asked."""

    container: str  # Spark's own.
    sidecars: frozenset[str]  # Init containers that keep running.
    stopped_at: datetime | None  # When we told the kubelet to stop it and keep it.
    status: Object
    app_id: str | None = None

    @property
    def spark(self) -> Object:
        statuses = self.status.get("containerStatuses", ())
        return next((each for each in statuses if each["name"] == self.container), {})

    @property
    def evidence(self) -> Object:
        """The status, short enough to be stored: Spark's container, and the most telling of the others."""

        def interest(container: Object) -> tuple[bool, bool]:
            is_well = container.get("ready") or has_exited_cleanly(container)
            return container["name"] == self.container, not is_well

        kept = dict(self.status)
        for group in ("initContainerStatuses", "containerStatuses"):
            if len(kept.get(group, ())) > _MOST_CONTAINERS_STORED:
                kept[group] = nlargest(_MOST_CONTAINERS_STORED, kept[group], key=interest)
        if "conditions" in kept:
            kept["conditions"] = kept["conditions"][:_MOST_CONDITIONS_STORED]
        return kept


@dataclass(frozen=True, slots=True)
class Pod:
    ref: Ref
    job: str  # The value of our name label. Anyone can write it, so ownership goes by the owner.
    role: str
    owner_kind: str | None
    owner_name: str | None
    owner_uid: str | None
    created: str
    phase: str
    ready: bool
    exited_cleanly: bool  # The kubelet reports this a moment before the phase.
    has_running_container: bool
    # An executor's Spark container has exited, and a sidecar keeps the pod alive. The exit is in `trouble`.
    outlives_spark: bool
    node: str | None
    gates: tuple[str, ...]
    workload: str | None
    footprint: Footprint
    overhead: Footprint  # What its RuntimeClass costs on top.
    added_devices: frozenset[str]  # Extended resources that admission added, not the pod's creator.
    applied_hash: str | None
    trouble: Trouble | None
    counted_by_kueue: bool
    deletion_deadline: datetime | None
    deletion_grace: timedelta
    # Removing a pod at once takes the API server two writes, and a cut request stops between them.
    half_deleted: bool
    gated_manifest: Object | None  # Only while it carries our gate.
    sizing: Object | None  # The scheduling fields of a queued master, or of a driver that has not started.
    driver: Driver | None

    @property
    def live(self) -> bool:
        """Whether it occupies a node or may come to. A terminating pod still does."""
        return self.phase not in ("Succeeded", "Failed")

    @property
    def deleting(self) -> bool:
        return self.deletion_deadline is not None

    @property
    def ended_by_kubelet(self) -> bool:
        """Whether the kubelet stopped this driver for a reason of its own, such as a shutdown."""
        return not self.live and self.driver is not None and "reason" in self.driver.status


def has_exited_cleanly(container: Object) -> bool:
    return bool(container.get("state", {}).get("terminated", {}).get("exitCode") == 0)
