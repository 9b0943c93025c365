"""The metrics of reconciles and of Spark resources. No label holds a resource's name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import add
from typing import Final, NamedTuple

from prometheus_client import ProcessCollector

from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.controller.runtime.metrics import REGISTRY, counter, gauge, histogram
from spark_kueue.models.status import Phase, SuspendReason, preempted_since
from spark_kueue.models.usage import GIB

ProcessCollector(registry=REGISTRY)

RECONCILES = counter("reconciles_total", "Passes over a resource, by how they ended.", ["kind", "outcome"])
RECONCILE_ERRORS = counter("reconcile_errors_total", "Passes that met an unexpected error.", ["kind"])
RECONCILE_SECONDS = histogram("reconcile_seconds", "Duration of a pass, with its requests.", ["kind"])


class _Group(NamedTuple):
    """The labels by which resources are counted."""

    kind: str
    namespace: str
    queue: str


_BY_GROUP: Final = list(_Group._fields)
_WAITS: Final = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 120, 300, 900, 3600, 14400, 86400)
_RESOURCES = gauge("resources", "Applications and clusters.", [*_BY_GROUP, "phase"])
_EXECUTORS = gauge("executors", "Executors and workers: requested, admitted or ready.", [*_BY_GROUP, "state"])
_FINISHED = counter("finished_total", "Resources that reached a lasting outcome.", [*_BY_GROUP, "phase"])
_EVICTIONS = counter("evictions_total", "Evictions by Kueue, with its reason.", [*_BY_GROUP, "reason"])
_PREEMPTED = counter("preempted_executors_total", "Executors and workers that running jobs lost.", _BY_GROUP)
_ADMISSION_WAIT = histogram(
    "admission_wait_seconds", "From entering the queue to the start of the pods.", _BY_GROUP, buckets=_WAITS
)
_START_LATENCY = histogram(
    "start_latency_seconds", "From the start of the pods to the phase Running.", _BY_GROUP, buckets=_WAITS
)
# These are in the order of `GROWING`. Each comes with the factor from that figure's unit to its own.
_USAGE: Final = [
    (counter(f"{name}_seconds_total", text, _BY_GROUP), factor)
    for name, factor, text in (
        ("used_cpu", 1, "CPUs that pods on nodes requested, times seconds."),
        ("used_memory_byte", GIB, "Memory that pods on nodes requested, times seconds."),
        ("used_gpu", 1, "GPUs that pods on nodes requested, times seconds."),
        ("idle_cpu", 1, "CPUs of quota that jobs held with no pod on them, times seconds."),
        ("idle_memory_byte", GIB, "Memory of quota that jobs held with no pod on it, times seconds."),
        ("idle_gpu", 1, "GPUs of quota that jobs held with no pod on them, times seconds."),
        ("waited", 1, "Time that jobs have spent waiting to start."),
    )
]
# A group's series are removed this long after its last resource, or old queues and namespaces would pile up.
_LINGER: Final = timedelta(minutes=10)


class ResourceMetrics:
    def __init__(self) -> None:
        self._last_seen: dict[_Group, datetime] = {}
        self._eviction_reasons: defaultdict[_Group, set[str]] = defaultdict(set)
        self._use: dict[_Group, Sequence[float]] = {}  # What the next refresh adds to the counters of usage.

    def add_use(self, resource: Resource, use: Sequence[float]) -> None:
        """Counts what a job has used since the last call, in the order of `GROWING`."""
        earlier = self._use.get(group := _group(resource))
        self._use[group] = list(map(add, earlier, use)) if earlier else use

    def observe(self, old: Resource, new: Resource, now: datetime) -> None:
        """Counts what happened between two versions of a resource."""
        was, phase, state = old.status.phase, new.status.phase, new.status.current_state
        if lost := preempted_since(old.status, new.status):
            self._note(_group(new), now)
            _PREEMPTED.labels(*_group(new)).inc(lost)
        # Apache's operator writes no phase, so the first one after a takeover is not a change.
        if phase == was or (was is None and old.has_status):
            return
        group = _group(new)
        self._note(group, now)
        if phase in (Phase.SUCCEEDED, Phase.FAILED):
            _FINISHED.labels(*group, phase).inc()
        elif state and state.suspend_reason == SuspendReason.EVICTION and state != old.status.current_state:
            self._eviction_reasons[group].add(reason := state.reason or "")
            _EVICTIONS.labels(*group, reason).inc()
        elif phase in (Phase.ADMITTED, Phase.RUNNING):
            if was in (None, Phase.SUBMITTED, Phase.SCHEDULED_TO_RESTART, Phase.SUSPENDED) and group.queue:
                _ADMISSION_WAIT.labels(*group).observe(_seconds(_queued_at(old), now))
            admitted = next((each for each in new.status.conditions if each.type == "Admitted"), None)
            if phase == Phase.RUNNING and admitted:
                _START_LATENCY.labels(*group).observe(_seconds(admitted.last_transition_time, now))

    def refresh_gauges(self, resources: Iterable[Resource], now: datetime) -> None:
        """Counts the cached resources anew, so that the gauges cannot drift from the cache."""
        phases: Counter[tuple[_Group, str]] = Counter()
        executors: Counter[tuple[_Group, str]] = Counter()
        for resource in resources:
            group, status = _group(resource), resource.status
            # A resource that was created suspended has no status.
            initial = Phase.SUSPENDED if resource.raw["spec"].get("suspend") else Phase.SUBMITTED
            phases[group, status.phase or initial] += 1
            for state, count in status.executors or ():
                executors[group, state] += count
        for metric, counts in ((_RESOURCES, phases), (_EXECUTORS, executors)):
            metric.clear()
            for (group, label), count in counts.items():
                metric.labels(*group, label).set(count)
        for group, _ in phases:
            self._note(group, now)
        while self._use:
            group, use = self._use.popitem()
            self._note(group, now)
            for (usage, factor), figure in zip(_USAGE, use, strict=True):
                usage.labels(*group).inc(figure * factor)
        for group in [group for group, seen in self._last_seen.items() if now - seen > _LINGER]:
            self._drop(group)

    def _drop(self, group: _Group) -> None:
        """Removes a group's series. Each is named in full, since a partial match would scan all series."""
        del self._last_seen[group]
        for reason in self._eviction_reasons.pop(group, ()):
            _EVICTIONS.remove(*group, reason)
        _FINISHED.remove(*group, Phase.SUCCEEDED)
        _FINISHED.remove(*group, Phase.FAILED)
        _PREEMPTED.remove(*group)
        _ADMISSION_WAIT.remove(*group)
        _START_LATENCY.remove(*group)
        for usage, _ in _USAGE:
            usage.remove(*group)

    def _note(self, group: _Group, now: datetime) -> None:
        """Marks the group as in use. Its series start at 0, or Prometheus would miss the first increment."""
        if group not in self._last_seen:
            _FINISHED.labels(*group, Phase.SUCCEEDED)
            _FINISHED.labels(*group, Phase.FAILED)
            _PREEMPTED.labels(*group)
            _ADMISSION_WAIT.labels(*group)
            _START_LATENCY.labels(*group)
            for usage, _ in _USAGE:
                usage.labels(*group)
        self._last_seen[group] = now


def _group(resource: Resource) -> _Group:
    return _Group(resource.ref.kind.name, resource.ref.namespace, resource.queue)


def _queued_at(resource: Resource) -> datetime:
    if state := resource.status.current_state:
        return state.last_transition_time
    return datetime.fromisoformat(resource.raw["metadata"]["creationTimestamp"])


def _seconds(since: datetime, now: datetime) -> float:
    return max((now - since).total_seconds(), 0)
