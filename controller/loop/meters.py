"""Keeps a meter for each job that has not ended, and tells it of every change that the caches see.

So a pod counts even if it comes and goes between two decisions.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from operator import sub

from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Key, Resource
from spark_kueue.controller.loop.caches import Caches, KindCaches
from spark_kueue.controller.loop.job_meter import JobMeter
from spark_kueue.controller.spark.names import label_value
from spark_kueue.models.kinds import Kind
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import FINAL


class Meters:
    def __init__(self, caches: Caches, now: Callable[[], datetime]) -> None:
        # It gets what a job has used since the last call, in the order of `GROWING`.
        self.on_use: Callable[[Resource, Sequence[float]], None] = lambda *_: None
        self._now = now
        # The key has the value of the name label. A deleted job's meter stays until its pods are gone, so a
        # name can have several. Only the last of them can be open.
        self._meters: dict[Key, list[JobMeter]] = {}
        for each in caches.kinds.values():
            if each.type.roles:
                each.resources.subscribe(self._resource_changed)
                each.pods.subscribe(partial(self._pod_changed, each.type.kind))
                each.workloads.subscribe(
                    partial(self._workload_changed, each.type.kind, each.type.name_label)
                )

    def read(self, caches: KindCaches, resource: Resource, label: str, now: datetime) -> JobMeter | None:
        """Returns the job's meter as of `now`, or None if the job has ended. The caches must be filled."""
        key, roles = Key(resource.ref.kind, resource.ref.namespace, label), caches.type.roles
        if (meters := self._meters.get(key)) and not meters[-1].closed:
            meters[-1].advance(now.timestamp())
            return meters[-1]
        if roles is None or resource.state_name in FINAL or resource.sentinel or resource.status_error:
            return None
        pods, workloads = caches.pods.indexed(key[1:]), caches.workloads.indexed(key[1:])
        meter = JobMeter(resource, roles, pods, workloads, now.timestamp())
        self._meters.setdefault(key, []).append(meter)
        return meter

    def report_all(self) -> None:
        """Passes on what all jobs have used until now."""
        for key in list(self._meters):
            for meter in self._advanced(key):
                self._report(meter)
            self._drop_finished(key)

    def _resource_changed(self, old: Resource | None, new: Resource | None) -> None:
        if old is None:
            return
        key = Key(old.ref.kind, old.ref.namespace, label_value(old.ref.name))
        if not (meters := self._advanced(key)) or (meter := meters[-1]).closed:
            return
        if new and new.queue != old.queue:
            self._report(meter)
        # A worker's usage replaces the stored one, so a job that leaves MultiKueue gets a new meter.
        if new and new.state_name not in FINAL and (new.managed_elsewhere or not old.managed_elsewhere):
            meter.follow_resource(new)
        else:
            meter.closed, meter.waits = True, False
            self._drop_finished(key)

    def _pod_changed(self, kind: Kind, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if old and new and _counts_as(old) == _counts_as(new):
            return
        key = Key(kind, pod.ref.namespace, pod.job)
        for meter in self._advanced(key):
            meter.follow_pod(pod, gone=new is None)
        self._drop_finished(key)

    def _workload_changed(self, kind: Kind, label: str, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload
        key = Key(kind, workload.metadata.namespace, workload.metadata.labels[label])
        for meter in self._advanced(key):
            meter.follow_workload(workload, gone=new is None)
        self._drop_finished(key)

    def _advanced(self, key: Key) -> Sequence[JobMeter]:
        meters = self._meters.get(key, ())
        for meter in meters:
            meter.advance(self._now().timestamp())
        return meters

    def _drop_finished(self, key: Key) -> None:
        meters = self._meters.get(key, [])
        for meter in [each for each in meters if each.closed and each.stands_still]:
            self._report(meter)
            meters.remove(meter)
            if not meters:
                del self._meters[key]

    def _report(self, meter: JobMeter) -> None:
        if meter.totals is not meter.reported:
            self.on_use(meter.resource, list(map(sub, meter.totals, meter.reported)))
            meter.reported = meter.totals


def _counts_as(pod: Pod) -> object:
    return pod.placed is None, pod.live, pod.deletion_deadline, pod.footprint
