"""Compares real pods with the quota that Kueue holds for them.

Admission webhooks may add containers to a pod or raise its requests, so a real pod can be larger than the
template that was admitted. A slot is the quota for one pod of a pod set.
"""

from collections import Counter
from collections.abc import Collection

from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.routing import cluster_queue_behind
from spark_kueue.models.base import Object
from spark_kueue.models.footprint import Footprint, charged, is_resource, thousandths
from spark_kueue.models.kueue import Workload


class Slot:
    """The quota for one pod of a role in an admitted Workload."""

    def __init__(self, job: Queued, workload: Workload, role: str) -> None:
        pod_set, self._assignment = workload.pod_set(role), workload.assignment(role)
        self._job, self._queue = job, workload.spec.queue_name
        self._is_lead = role != job.scaled_role
        self._template = pod_set.footprint if pod_set else ()
        self._shortfalls: dict[tuple[Footprint, frozenset[str]], Counter[str]] = {}

    def fits(self, pod: Pod) -> bool:
        return not self.shortfall(pod)

    def shortfall(self, pod: Pod) -> Counter[str]:
        """Returns what the pod requests beyond the slot, in thousandths."""
        if pod.footprint == self._template:
            return Counter()
        if (key := (pod.footprint, pod.added_devices)) not in self._shortfalls:
            left_out = self.left_out(pod)
            asked = Counter(
                {name: each for name, each in charged(pod.footprint).items() if name not in left_out}
            )
            # Kueue's own sum includes what it adds itself: a LimitRange's defaults, and a runtime's overhead.
            room = charged(self._template) | (self._usage() - charged(pod.overhead))
            self._shortfalls[key] = asked - room
        return self._shortfalls[key]

    def left_out(self, pod: Pod) -> set[str]:
        """Returns the pod's resources that Kueue is not told of."""
        # A job's own code can make Spark ask for devices for executors, but for no other new resource.
        added = {
            name
            for name in charged(pod.footprint).keys() - charged(self._template).keys()
            if "/" not in name or name in pod.added_devices or self._is_lead
        }
        return uncovered(self._job, self._queue, added) - set(
            self._assignment.flavors if self._assignment else ()
        )

    def _usage(self) -> Counter[str]:
        if not (self._assignment and (count := self._assignment.count)):
            return Counter()
        usage = self._assignment.resource_usage
        return Counter({name: thousandths(str(total)) // count for name, total in usage.items()})


def uncovered(job: Queued, queue: str, added: Collection[str]) -> set[str]:
    """Of the resources that admission added, returns those that the queue has no quota for.

    Kueue would never admit a Workload that asks for one.
    """
    cluster_queue = cluster_queue_behind(job.snapshot.catalog, job.resource.ref.namespace, queue)
    groups = cluster_queue.resource_groups if cluster_queue else ()
    return set(filter(is_resource, added)).difference(*(group.covered_resources for group in groups))


def without_resources(pod_spec: Object, names: Collection[str]) -> Object:
    """Returns a copy of a pod's spec that neither requests nor limits these resources."""

    def stripped(holder: Object) -> Object:
        resources = holder.get("resources", {})
        kept = {
            group: {name: amount for name, amount in resources[group].items() if name not in names}
            for group in ("requests", "limits")
            if group in resources
        }
        return holder | {"resources": resources | kept} if kept else holder

    groups = (group for group in ("initContainers", "containers") if group in pod_spec)
    return stripped(pod_spec) | {group: list(map(stripped, pod_spec[group])) for group in groups}
