"""Reads the quota that a job has asked of Kueue, what it was granted, and where it stands in its queue."""

from dataclasses import dataclass, field

from spark_kueue.client.jobs import JobView, workloads_of
from spark_kueue.client.queues.place import FindPlace, Place
from spark_kueue.client.queues.sizes import Total
from spark_kueue.client.queues.state import QueueState, queue_state
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.models.footprint import charged
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE
from spark_kueue.models.kueue import Workload


@dataclass(slots=True)
class Quota:
    pod_sets: dict[str, tuple[Total, Total]] = field(default_factory=dict)  # Asked and granted, by role.
    workload: Workload | None = None  # The job's main Workload.
    cluster_queue: str | None = None
    state: QueueState | None = None  # That of the ClusterQueue.
    place: Place | None = None


async def read_quota(session: Session, job: JobView, find_place: FindPlace) -> Quota:
    """Returns the job's quota. What the user may not read is left out."""
    quota, raws = Quota(), await unless_hidden(workloads_of(session, job, cached=True)) or []
    parsed = (Workload.parse(raw, "workload") for raw in raws)
    workloads = [each for each in parsed if not (each.over or each.is_wave)]
    for workload in sorted(workloads, key=lambda each: each.extra_for is not None):
        for pod_set in workload.spec.pod_sets:
            role, each = pod_set.name, charged(pod_set.footprint)
            title = f"extra {role}" if workload.extra_for else role
            asked, granted = quota.pod_sets.setdefault(title, (Total(), Total()))
            shrinks = workload.extra_for and workload.reserved  # The job no longer asks for the rest.
            asked.add(workload.granted(role) if shrinks else pod_set.count, each)
            if assignment := workload.assignment(role):
                granted.add(workload.granted(role), each, assignment.flavors.values())
        if not workload.extra_for:
            quota.workload = workload
    name = quota.workload and quota.workload.spec.queue_name
    if name and (local := await unless_hidden(session.find(LOCAL_QUEUE, name, job.namespace))):
        quota.cluster_queue = local["spec"].get("clusterQueue")
    if quota.workload and quota.cluster_queue:
        if found := await unless_hidden(session.find(CLUSTER_QUEUE, quota.cluster_queue)):
            quota.state = queue_state(quota.cluster_queue, found)
        if any(each.spec.active and not each.reserved for each in workloads):
            quota.place = await find_place(session, quota.cluster_queue, quota.workload)
    return quota
