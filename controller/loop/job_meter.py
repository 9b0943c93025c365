"""Says which pods and Workloads count towards a job's usage, and catches up on the time without a meter."""

from collections.abc import Collection
from datetime import datetime

from spark_kueue.controller.decision.amounts import (
    NOTHING,
    Amounts,
    beyond,
    from_rates,
    held_by,
    requested_by,
)
from spark_kueue.controller.decision.meter import Meter
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.models.kueue import Workload
from spark_kueue.models.resource_type import Roles
from spark_kueue.models.status import ACTIVE, Phase
from spark_kueue.models.usage import GROWING, GROWING_FIELDS

_ZEROS = (0.0,) * len(GROWING)
_VANISHED = "vanished"  # Stands for the pods that the stored rates include, and that no longer exist.
_USUAL_GRACE_SECONDS = 30
_USUAL_OUTAGE_SECONDS = 5


class JobMeter(Meter):
    """The meter of one resource. It begins with the stored usage, and the objects that exist `now`."""

    __slots__ = ("_driver_uid", "_roles", "closed", "reported", "resource")

    def __init__(
        self,
        resource: Resource,
        roles: Roles,
        pods: Collection[Pod],
        workloads: Collection[Workload],
        now: float,
    ) -> None:
        self.resource, self._roles = resource, roles
        self.closed = False  # The job is over, so only the pods and the quota that are left still count.
        self._driver_uid = resource.status.driver.uid if resource.status.driver else None
        if usage := resource.status.usage:
            since = usage.time.timestamp() if usage.time else now
            totals = [getattr(usage, field) for field in GROWING_FIELDS]
            super().__init__(min(since, now), totals, usage.peak_executors)
        else:
            super().__init__(min(_created(resource), now), _ZEROS, 0)
        for pod in pods:
            self._note_driver(pod)
        self._catch_up([pod for pod in pods if self._owns(pod)], workloads, now)
        self.reported = self.totals  # The totals that the metrics have had, from this leader or an earlier.

    def follow_resource(self, resource: Resource) -> None:
        self.resource, phase = resource, resource.status.phase
        is_new = not (resource.has_status or resource.raw["spec"].get("suspend"))
        self.waits = (phase == Phase.SUBMITTED or is_new) and not resource.deleting

    def follow_pod(self, pod: Pod, *, gone: bool) -> None:
        self._note_driver(pod)
        own = self.has(pod.ref.uid) or (not self.closed and self._owns(pod))
        if own and pod.placed and pod.live and not gone:
            self._count(pod)
        else:
            self.remove_pod(pod.ref.uid)

    def follow_workload(self, workload: Workload, *, gone: bool) -> None:
        uid, owner = workload.metadata.uid, workload.owner
        if self.has(uid) or (not self.closed and owner and owner.uid == self.resource.ref.uid):
            # A MultiKueue manager's quota has no pods on it, and is not idle.
            self.set_quota(uid, NOTHING if gone or self.resource.managed_elsewhere else held_by(workload))

    def _note_driver(self, pod: Pod) -> None:
        if pod.driver and pod.owner_uid == self.resource.ref.uid and not pod.deleting:
            self._driver_uid = pod.ref.uid

    def _owns(self, pod: Pod) -> bool:
        """Whether a pod with the job's name label is the job's. It may be of an earlier job of that name."""
        if pod.owner_kind in ("StatefulSet", "ReplicaSet"):
            is_newer = pod.created >= self.resource.raw["metadata"]["creationTimestamp"]
            return is_newer and pod.role in (self._roles.lead, self._roles.scaled)
        return pod.owner_uid is not None and pod.owner_uid in (self.resource.ref.uid, self._driver_uid)

    def _count(self, pod: Pod) -> None:
        executor = pod.role == self._roles.scaled and pod.live and not pod.deleting
        self.set_pod(pod.ref.uid, requested_by(pod), executor=executor, until=self._latest_end(pod))

    def _latest_end(self, pod: Pod) -> float:
        """Returns when the pod stops counting, or 0 if that is open.

        A pod on a lost node never ends, so a terminating one counts only until its grace period is over.
        """
        if not pod.live:
            return _seconds(pod.finished or pod.placed or pod.created)
        return pod.deletion_deadline.timestamp() + 1 if pod.deletion_deadline else 0

    def _catch_up(self, pods: list[Pod], workloads: Collection[Workload], now: float) -> None:
        """Replays the time since the usage was stored, by the timestamps of the objects that exist.

        Pods that have vanished have left no timestamp. They count at the stored rates, less the pods that
        still exist or that have taken their place.
        """
        usage = self.resource.status.usage
        starts: list[tuple[float, Pod | Workload | Resource]] = [(self._waits_since(now), self.resource)]
        starts += [(_seconds(pod.placed), pod) for pod in pods if pod.placed]
        for workload in workloads:
            if reserved := workload.holds("QuotaReserved"):
                # Without stored rates, the quota of every pod that has vanished would look idle.
                starts.append((reserved.last_transition_time.timestamp() + 0.5 if usage else now, workload))
        vanished, vanished_at = NOTHING, 0.0
        if usage and usage.per_second:
            vanished = from_rates(*(usage.per_second.get(name, 0) for name in GROWING[:3]))
            vanished_at = self._vanished_at(pods, now)
            self._count_vanished(vanished, vanished_at)
        for time, started in sorted(starts, key=lambda start: start[0]):
            self.advance(min(max(time, self.time), now))
            if isinstance(started, Pod):
                self._count(started)
                if self.has(started.ref.uid):
                    vanished = beyond(vanished, requested_by(started))
                    self._count_vanished(vanished, vanished_at)
            elif isinstance(started, Workload):
                self.follow_workload(started, gone=False)
            else:
                self.follow_resource(started)
        self.advance(now)
        for uid in (
            _VANISHED,
            *(pod.ref.uid for pod in pods if not pod.live),
        ):  # A node's clock may be ahead.
            self.remove_pod(uid)

    def _count_vanished(self, requests: Amounts, until: float) -> None:
        if until:
            self.set_pod(_VANISHED, requests, until=until)

    def _vanished_at(self, pods: list[Pod], now: float) -> float:
        """Estimates when the vanished pods ended."""
        if self.resource.state_name not in ACTIVE:  # They were being stopped when the usage was stored.
            return self.time + min(now - self.time, _USUAL_GRACE_SECONDS) / 2
        # An operator that runs stores the loss of a pod, so they went while none ran.
        driver = next((pod for pod in pods if pod.ref.uid == self._driver_uid), None)
        driver_end = self._latest_end(driver) if driver else 0
        return min(driver_end or now, now - min(now - self.time, _USUAL_OUTAGE_SECONDS) / 2)

    def _waits_since(self, now: float) -> float:
        """Returns since when the job has been in its phase, or else the time of the stored usage."""
        status = self.resource.status
        if status.usage:
            return self.time
        if status.current_state:
            return status.current_state.last_transition_time.timestamp()
        # After an edit, it may have been suspended until now.
        return _created(self.resource) + 1 if self.resource.generation == 1 else now


def _created(resource: Resource) -> float:
    return datetime.fromisoformat(resource.raw["metadata"]["creationTimestamp"]).timestamp()


def _seconds(timestamp: str) -> float:
    """Returns the middle of the second that a timestamp of Kubernetes names."""
    return datetime.fromisoformat(timestamp).timestamp() + 0.5
