"""Which change wakes which key, and how urgently."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Key, Memory, OwnedObject, Resource
from spark_kueue.controller.lifecycle.outcome import outcome_of, phase_expected_by
from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from spark_kueue.controller.spark.names import label_value
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.kueue import Workload
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.settings import Settings
from spark_kueue.models.status import FINAL, STOPPING, UNSTARTED, StateName

# A pass looks at all of a job's pods. Waiting in proportion keeps the cost of one pod's event flat.
_DELAY_PER_POD_SECONDS = 0.0002
_FEW_PODS = 50

Observer = Callable[[Kind, Object | None, Object | None], None]


class Wakeups:
    """The caches' listener. It also keeps what only the order of events can tell."""

    def __init__(
        self,
        queue: WorkQueue[Key],
        types: Sequence[ResourceType],
        settings: Settings,
        observe: Observer,
        forget_uid: Callable[[str], None],
    ) -> None:
        self._queue, self._observe, self._forget_uid = queue, observe, forget_uid
        self.caches = Caches(self, types, settings)
        self._changed_setups: set[str | None] = set()  # Namespaces, or None for all.
        self.memories: dict[Key, Memory] = {}
        # Keys that a worker holds, and whether something has changed since its last snapshot.
        self.in_progress: dict[Key, bool] = {}

    def wake(self, key: Key, priority: Priority, delay: float = 0) -> None:
        if key in self.in_progress:
            self.in_progress[key] = True
        elif delay:
            self.wake_later(key, priority, delay)
        else:
            self._queue.add(key, self._rank(key, priority))

    def wake_later(self, key: Key, priority: Priority, delay: float) -> None:
        self._queue.add_after(key, delay, self._rank(key, priority))

    def resource_changed(self, kind: Kind, old: Resource | None, new: Resource | None) -> None:
        self._observe(kind, old.raw if old else None, new.raw if new else None)
        if new:
            self.wake(
                key_of(new), Priority.NEW if old and priority_of(new) == Priority.IDLE else priority_of(new)
            )
        elif old:
            self.memories.pop(key_of(old), None)
            self._forget_uid(old.ref.uid)
            self.wake(key_of(old), Priority.END)

    def pod_changed(self, kind: Kind, pod: Pod, *, gone: bool) -> None:
        job = (pod.ref.namespace, pod.job)
        if pod.driver and self._note_ending(kind, pod, gone=gone):
            priority, delay = Priority.END, 0.0
        else:
            count = 0 if pod.driver else len(self.caches.pods[kind].indexed(job))
            priority = Priority.END if gone or not pod.live else Priority.RUN
            delay = count * _DELAY_PER_POD_SECONDS if count > _FEW_PODS else 0
        for key in self._keys_labelled(kind, *job):
            self.wake(key, priority, delay)

    def workload_changed(self, kind: Kind, workload: Workload) -> None:
        if workload.over or (workload.reserved and (workload.holds("Evicted") or not workload.spec.active)):
            priority = Priority.END
        else:
            priority = Priority.RUN if workload.reserved else Priority.IDLE
        metadata = workload.metadata
        job = (metadata.namespace, metadata.labels[self.caches.types[kind].name_label])
        count = len(self.caches.pods[kind].indexed(job)) if workload.extra_for else 0
        delay = count * _DELAY_PER_POD_SECONDS / 4 if count > _FEW_PODS else 0
        for key in self._keys_labelled(kind, *job):
            self.wake(key, priority, delay)

    def owned_changed(self, kind: Kind, owned: OwnedObject) -> None:
        for key in self._keys_labelled(kind, owned.ref.namespace, owned.job):
            self.wake(key, Priority.RUN)

    def setup_changed(self, namespace: str | None) -> None:
        """A list of hundreds of queues costs one sweep, not hundreds."""
        if not self._changed_setups:
            asyncio.get_running_loop().call_soon(self._sweep)
        self._changed_setups.add(namespace)

    def _rank(self, key: Key, priority: Priority) -> Priority:
        if priority != Priority.END:
            return priority
        workloads = self.caches.workloads[key.kind].indexed((key.namespace, label_value(key.name)))
        return Priority.RELEASE if any(each.reserved for each in workloads) else priority

    def _sweep(self) -> None:
        changed, self._changed_setups = self._changed_setups, set()
        for store in self.caches.resources.values():
            for resource in store.values():
                if (None in changed or resource.ref.namespace in changed) and _summary(resource) not in FINAL:
                    self.wake(key_of(resource), Priority.IDLE)

    def _keys_labelled(self, kind: Kind, namespace: str, label: str) -> Iterator[Key]:
        """A long name is shortened in labels. After a resource's deletion, its Workloads still have it."""
        if resources := self.caches.resources[kind].indexed((namespace, label)):
            yield from map(key_of, resources)
        else:
            owners = (each.owner for each in self.caches.workloads[kind].indexed((namespace, label)))
            # Anyone's Workload can carry the label.
            if owner := next((each for each in owners if each and label_value(each.name) == label), None):
                yield Key(kind, namespace, owner.name)

    def _note_ending(self, kind: Kind, driver: Pod, *, gone: bool) -> bool:
        if outcome_of(driver) is None:
            return gone
        owner = self.caches.resources[kind].get(driver.ref.namespace, driver.owner_name or "")
        if owner and owner.ref.uid == driver.owner_uid and _summary(owner) not in STOPPING | FINAL:
            memory = self.memories.get(key := key_of(owner), Memory())
            noted, current = (
                memory.driver_ending,
                owner.raw["status"].get("driver", {}).get("uid", driver.ref.uid),
            )
            # The first sign of the end counts, except that the kubelet may still add why it ended the pod.
            replaces = (
                noted is None
                or noted.ref.uid != current
                or (phase_expected_by(noted) and (driver.ended_by_kubelet or not driver.deleting))
            )
            if current == driver.ref.uid and replaces:
                self.memories[key] = replace(memory, driver_ending=driver)
        return True


def key_of(resource: Resource) -> Key:
    return Key(resource.ref.kind, resource.ref.namespace, resource.ref.name)


def priority_of(resource: Resource | None) -> Priority:
    if resource is None or resource.deleting:
        return Priority.END
    summary = _summary(resource)
    if summary is None:
        return Priority.NEW
    if summary in STOPPING or summary == StateName.SUSPENDED:
        return Priority.END
    if summary == StateName.SUBMITTED or summary in FINAL:
        return Priority.IDLE
    return Priority.NEW if summary in UNSTARTED else Priority.RUN


def _summary(resource: Resource) -> str | None:
    summary: str | None = resource.raw["status"].get("currentState", {}).get("currentStateSummary")
    return summary
