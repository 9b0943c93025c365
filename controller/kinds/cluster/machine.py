"""Which step of its life a cluster is at, and what follows."""

from datetime import datetime

from controller.kinds import setbacks
from controller.kinds.cluster.parts import converge, delete_parts, has_stateful_sets, stop_pods
from controller.kinds.cluster.upkeep import START_TIMEOUT, after_rejection, fail, not_ready, run
from controller.kinds.cluster.view import Cluster, cluster_objects, quota_request, view
from controller.kinds.delegated import follow_worker
from controller.kinds.history import begin_attempt, enter, last_key, outcome
from controller.kinds.job import read_spec
from controller.kinds.publish import publish
from controller.kinds.suspension import resume_when_allowed, stop_demanded_by_kueue, suspend
from controller.kinds.waiting import await_admission, find_queue, hold_for_suspend, start_events
from controller.kueue.release import finish, release, requeue
from controller.kueue.routing import Unqueued, route
from controller.placement import Placement
from controller.plan import Plan, Rejection, Step
from controller.snapshot import Notice, Resource, Snapshot
from models.base import SpecError
from models.cluster import ClusterSpec
from models.status import INVALID_SPEC, Phase, Summary

_EARLIER_PODS = Notice("PodsTerminating", "Waiting for the earlier pods to go.")
_EMPTY_SPEC = ClusterSpec.model_validate(
    {
        "runtimeVersions": {"sparkVersion": ""},
        "clusterTolerations": {"instanceConfig": {"initWorkers": 0, "minWorkers": 0, "maxWorkers": 0}},
    }
)


def decide_cluster(snapshot: Snapshot, resource: Resource, now: datetime) -> Plan:
    spec, unreadable = read_spec(snapshot, resource, _EMPTY_SPEC)
    cluster = view(snapshot, resource, spec, now)
    if rejection := snapshot.rejection:
        return _after_rejection(cluster, rejection)
    if resource.deleting:
        return stop_pods(cluster) or Plan(_release(cluster))
    if cluster.delegated and (plan := follow_worker(cluster)):
        return plan
    match cluster.summary:
        case Summary.SUBMITTED:
            try:
                if unreadable:
                    raise unreadable
                return _start(cluster)
            except SpecError as error:
                return fail(cluster, INVALID_SPEC, str(error))
        case Summary.RUNNING_HEALTHY:
            return run(cluster, unreadable)
        case Summary.SUSPENDED:
            return _while_suspended(cluster)
        case _:
            return _after_failure(cluster)


def _after_rejection(cluster: Cluster, rejection: Rejection) -> Plan:
    running = cluster.summary == Summary.RUNNING_HEALTHY
    if setbacks.has_no_room_for_status(rejection):
        working = running and not (cluster.spec.suspend or stop_demanded_by_kueue(cluster))
        return setbacks.without_status(cluster, stop_pods(cluster), working=working)
    deadline = setbacks.start_deadline(cluster, rejection, START_TIMEOUT) if cluster.workload else None
    overdue = deadline and cluster.now >= deadline and not rejection.passing
    if overdue or (cluster.summary == Summary.SUBMITTED and setbacks.is_fatal(cluster, rejection)):
        return fail(cluster, "CreateRefused", setbacks.describe(rejection))
    refused_edit = after_rejection(cluster, rejection) if running else None
    return refused_edit or setbacks.report(cluster, rejection, deadline)


def _start(cluster: Cluster) -> Plan:
    if cluster.spec.suspend and _has_run(cluster):
        return suspend(cluster, None)
    if isinstance(clearance := _clearance(cluster), Plan):
        # A start that was cut short may have left pods, which have no claim to quota while it waits.
        stopping = stop_pods(cluster)
        if stopping is None or cluster.spec.suspend:
            return stopping or clearance
        return publish(
            cluster, cluster.status, _EARLIER_PODS, before=stopping.steps, wake_at=stopping.wake_at
        )
    queue, placements = clearance
    if has_stateful_sets(cluster, deleting=True):
        return publish(cluster, cluster.status, _EARLIER_PODS)
    applying = converge(cluster, cluster_objects(cluster, placements), edited=True)
    status = cluster.status.but(
        applied_generation=cluster.resource.generation, queue=None if isinstance(queue, Unqueued) else queue
    )
    status = enter(cluster, status, Summary.RUNNING_HEALTHY, "The master and the workers were requested.")
    status = status.but(refused_since=cluster.now if cluster.workload else None)  # Until its pods exist.
    return publish(
        cluster, status, not_ready(cluster), before=applying.steps, events=start_events(cluster, queue)
    )


def _has_run(cluster: Cluster) -> bool:
    return last_key(cluster.status.state_transition_history) > 0 or has_stateful_sets(cluster, deleting=False)


def _clearance(cluster: Cluster) -> tuple[str | Unqueued, dict[str, Placement] | None] | Plan:
    """The queue and the placements to start with, or the plan while it has to wait."""
    if cluster.spec.suspend:
        return hold_for_suspend(cluster)
    if isinstance(queue := find_queue(cluster), Plan):
        return queue
    if isinstance(queue, Unqueued):
        return queue, None
    placements = await_admission(cluster, queue, quota_request(cluster))
    return placements if isinstance(placements, Plan) else (queue, placements)


def _while_suspended(cluster: Cluster) -> Plan:
    if stopping := stop_pods(cluster):
        return publish(cluster, cluster.status, before=stopping.steps, wake_at=stopping.wake_at)
    if any(pod.live for pod in cluster.pods):  # Given up on, yet it holds a name that the next start needs.
        notice = Notice("PodsTerminating", "A pod that does not stop holds its name.", Phase.SUSPENDED)
        # Only its Workload knows of a deactivation.
        keep = cluster.prebuilt or (cluster.workload and not cluster.workload.spec.active)
        return publish(cluster, cluster.status, notice, before=requeue(cluster) if keep else release(cluster))
    return resume_when_allowed(cluster, None)


def _after_failure(cluster: Cluster) -> Plan:
    if stopping := stop_pods(cluster) or ((steps := _release(cluster)) and Plan(steps)):
        return stopping
    status, generation = cluster.status, cluster.resource.generation
    edited = status.applied_generation not in (None, generation) or _metadata_was_mended(cluster)
    from_worker = cluster.delegated and status.observed_generation is None  # With the worker's generation.
    if not edited or cluster.prebuilt or from_worker:
        if cluster.summary != Summary.RESOURCE_RELEASED:
            status = enter(cluster, status, Summary.RESOURCE_RELEASED, "The cluster's objects were released.")
        return publish(cluster, status.but(applied_generation=generation), before=delete_parts(cluster))
    return publish(
        cluster, begin_attempt(cluster, status, Summary.SUBMITTED, "Submitted again after an edit.", None)
    )


def _metadata_was_mended(cluster: Cluster) -> bool:
    """An edit of a label or an annotation raises no generation."""
    failure = outcome(cluster.status) or cluster.state
    if failure.reason != INVALID_SPEC or not (failure.message or "").startswith("metadata."):
        return False
    try:
        return not isinstance(route(cluster), str) or bool(quota_request(cluster))
    except SpecError:
        return False


def _release(cluster: Cluster) -> tuple[Step, ...]:
    return finish(cluster, succeeded=False) if cluster.prebuilt else release(cluster)
