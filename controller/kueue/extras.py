"""Rules for extra Workloads: which priority they follow, when they leave their queue, and where they run."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import NodeLabels, Step
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue import topology, writes
from spark_kueue.controller.kueue.manifests import extra_priority
from spark_kueue.controller.kueue.queued import Queued, Wait
from spark_kueue.models.kueue import Workload

_CYCLE = timedelta(seconds=60)
_PAUSE = timedelta(seconds=5)


def follow_priority(extra: Workload, base: Workload) -> tuple[Step, ...]:
    """Updates an extra's priority after the priority of the base has changed."""
    priority = extra_priority(base)
    return () if extra.spec.priority == priority else (writes.patch(extra, spec={"priority": priority}),)


def keep_queued(extra: Workload, base: Workload, now: datetime) -> tuple[Step, ...]:
    """Keeps a gated pod's extra able to be admitted. A finished one is deleted, and later created again."""
    if extra.over:
        return writes.remove(extra)
    return (writes.clear_reservation(extra, now),) if extra.must_be_cleared else follow_priority(extra, base)


def strict_fifo_pause(job: Queued, base: Workload, waiting: Sequence[Pod]) -> tuple[bool, datetime | None]:
    """Returns whether the extras of these pods must leave their queue now, and when to ask again.

    In a StrictFIFO queue, an extra that does not fit blocks every Workload behind it. So a job whose pods
    have waited for a while withdraws its extras for the first seconds of each minute.
    """
    queue = job.cluster_queue(base.spec.queue_name) if waiting else None
    if queue is None or queue.queueing_strategy != "StrictFIFO":
        return False, None
    # The cycle follows the wall clock, so that all jobs in the queue pause together.
    began = job.now - timedelta(seconds=job.now.timestamp()) % _CYCLE
    in_pause = job.now < began + _PAUSE
    oldest = datetime.fromisoformat(min(pod.created for pod in waiting))
    return in_pause and began - oldest > _CYCLE / 2, began + (_PAUSE if in_pause else _CYCLE)


def required_domain(job: Queued, base: Workload, in_base: Sequence[Pod]) -> dict[str, str] | Wait:
    """Returns the node selector that keeps extras in the topology domain that the base requires, if any."""
    pod_set, assigned = base.pod_set(job.scaled_role), topology.first_domain(base, job.scaled_role)
    if not (assigned and pod_set and (level := pod_set.required_level)):
        return {}
    if level in assigned:
        return {level: assigned[level]}
    # Kueue's assignment lists only host names, so the domain is read from the labels of a node in it. The
    # node of a running pod is preferred, because a node's name may differ from its host name.
    nodes = [pod.node for pod in in_base] or [assigned.get(topology.HOSTNAME)]
    if (node := min(filter(None, nodes), default=None)) is None:
        return Wait(None)
    answer = job.snapshot.remembered.answers.get(NodeLabels(node))
    if isinstance(answer, dict):
        return {level: answer[level]} if level in answer else {}
    return Wait(answer if isinstance(answer, Notice) else None, lookups=(NodeLabels(node),))
