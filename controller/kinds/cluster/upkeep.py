"""A started cluster: its readiness, the edits of its spec, and the repair of its objects."""

from dataclasses import replace
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Create, Plan, Rejection, Replace, Step, earliest, unchanged
from spark_kueue.controller.kinds.cluster.owned import converge, has_lost_a_role, new_claims
from spark_kueue.controller.kinds.cluster.view import Cluster, cluster_objects, quota_request, worker_counts
from spark_kueue.controller.kueue.assignments import FlavorMissing, template_placements
from spark_kueue.controller.kueue.real_size import note_oversized_lead
from spark_kueue.controller.kueue.release import LOST_POD_PATIENCE
from spark_kueue.controller.kueue.writes import reclaim
from spark_kueue.controller.lifecycle import rejections
from spark_kueue.controller.lifecycle.history import begin_attempt, enter
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.running import keep_up
from spark_kueue.controller.lifecycle.suspension import stop_demanded_by_kueue, suspend
from spark_kueue.models import reasons
from spark_kueue.models.base import SpecError
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.status import Phase, StateName

# How long a queued cluster may hold quota for pods that cannot be created.
START_TIMEOUT = timedelta(minutes=5)
_NO_PODS = (
    "A StatefulSet could not create its pods for five minutes. Its FailedCreate events name the cause, "
    "such as a full ResourceQuota or Pod Security."
)


def run(cluster: Cluster) -> Plan:
    if (stop := stop_demanded_by_kueue(cluster)) or cluster.spec.suspend:
        return suspend(cluster, stop)
    starting = cluster.stored.phase != Phase.RUNNING
    if starting and cluster.lead and (noting := note_oversized_lead(cluster, cluster.lead)):
        message = "Submitted again, since admission made its pods larger than its quota."
        status = begin_attempt(cluster, cluster.status, StateName.SUBMITTED, message, None)
        return publish(cluster, status, before=noting)
    counts = worker_counts(cluster)
    threshold = counts.min_workers if counts.autoscaled else counts.init_workers
    upkeep = keep_up(cluster, max(threshold, 0), LOST_POD_PATIENCE)
    missing_since = None if upkeep.ready else _missing_since(cluster, threshold)
    give_up_at = missing_since and missing_since + START_TIMEOUT
    if give_up_at and cluster.now >= give_up_at:
        return fail(cluster, reasons.CREATE_REFUSED, _NO_PODS, guard=cluster.confirm_no_pods)
    applied = _applied_generation(cluster)
    notice, applying, edited = upkeep.notice, Plan(), applied != cluster.resource.generation
    try:
        cluster.require_spec()
        if upkeep.status.queue is None or (cluster.workload and cluster.workload.admitted):
            obstacle = new_claims(cluster, cluster_objects(cluster, None)) if edited else None
            applying = _apply_spec(cluster, edited=edited, repair_only=obstacle is not None)
            if obstacle:
                notice = _refusal(obstacle)
            elif not applying.steps:
                applied = cluster.resource.generation
            elif edited:
                notice = _standing_refusal(cluster) or notice
    except SpecError as error:
        if again := _submit_again_if_crippled(cluster):
            return again
        notice = _refusal(error)
    except FlavorMissing as missing:
        notice = missing.notice
    # Parts also go when the cluster is deleted, and our cache may hear of that later.
    repairs = (unchanged(cluster.resource.ref), *applying.steps) if applying.steps else ()
    return publish(
        cluster,
        upkeep.status.replace(applied_generation=applied, refused_since=missing_since),
        notice if upkeep.ready else not_ready(cluster, notice),
        ready=upkeep.ready,
        after=(*upkeep.steps, *repairs),
        wake_at=earliest(upkeep.wake_at, give_up_at),
        lookups=upkeep.lookups,
        remember=applying.remember,
    )


def after_rejection(cluster: Cluster, rejection: Rejection) -> Plan | None:
    """Says so if it is an edit that the API server refuses. The write is tried again all the same."""
    step, edited = rejection.step, _applied_generation(cluster) != cluster.resource.generation
    creates_a_part = isinstance(step, Create) and step.body["kind"] != WORKLOAD.name
    replaces_a_part = isinstance(step, Replace) and not step.status
    if rejection.transient or not (edited and (creates_a_part or replaces_a_part)):
        return None
    if rejections.is_fatal(cluster, rejection) and (again := _submit_again_if_crippled(cluster)):
        return again
    notice = Notice(reasons.EDIT_REFUSED, rejections.describe(rejection))
    ready = cluster.stored.holds("Ready")
    return publish(cluster, cluster.status, notice if ready else not_ready(cluster, notice), ready=ready)


def fail(
    cluster: Cluster, reason: str, message: str, guard: tuple[Step, ...] = (), field: str | None = None
) -> Plan:
    status = cluster.status.replace(applied_generation=cluster.resource.generation, invalid_field=field)
    status = enter(cluster, status, StateName.SCHEDULING_FAILURE, message, reason=reason)
    return publish(cluster, enter(cluster, status, StateName.FAILED, message, reason=reason), before=guard)


def _missing_since(cluster: Cluster, workers: int) -> datetime | None:
    """Returns since when a StatefulSet of a starting, queued cluster has failed to create a pod.

    The API server tells that refusal only to the StatefulSet's controller, so we see just the gap. Workers
    may be created in order, each after the last is ready.
    """
    if cluster.workload is None or cluster.stored.phase == Phase.RUNNING:
        return None
    existing = cluster.scaled_pods
    missing = cluster.lead is None or (len(existing) < workers and all(pod.ready for pod in existing))
    return (cluster.status.refused_since or cluster.now) if missing else None


def _submit_again_if_crippled(cluster: Cluster) -> Plan | None:
    """Or it would hold quota for pods that cannot return."""
    if not (cluster.workload and has_lost_a_role(cluster)):
        return None
    message = "Submitted again, since a StatefulSet is gone and the edited spec cannot put it back."
    return publish(cluster, begin_attempt(cluster, cluster.status, StateName.SUBMITTED, message, None))


def _refusal(error: SpecError) -> Notice:
    return Notice(reasons.EDIT_REFUSED, f"The cluster runs on as it was. {error}")


def _applied_generation(cluster: Cluster) -> int:
    """What we take over counts as applied, so that its pods are not restarted."""
    return cluster.status.applied_generation or cluster.resource.generation


def _standing_refusal(cluster: Cluster) -> Notice | None:
    stored = cluster.stored
    stands = (
        stored.reason == reasons.EDIT_REFUSED and stored.observed_generation == cluster.resource.generation
    )
    return Notice(reasons.EDIT_REFUSED, stored.message or "", quiet=True) if stands else None


def _apply_spec(cluster: Cluster, *, edited: bool, repair_only: bool) -> Plan:
    workload, replacing = cluster.workload, edited and not repair_only
    if workload is None or not workload.admitted:
        return converge(cluster, cluster_objects(cluster, None), edited=replacing)
    request = quota_request(cluster)
    if not request.pods_fit(workload):
        if not edited:
            return Plan()
        raise SpecError(
            "spec", "its pods now need more than Kueue admitted; suspend and resume it to queue again"
        )
    applying = converge(
        cluster, cluster_objects(cluster, template_placements(cluster, workload)), edited=replacing
    )
    # More workers than the base come through extras. Fewer give their quota back once they are gone.
    running = sum(pod.live for pod in cluster.scaled_pods)
    keep = max(request.pod_sets[-1]["count"], running)
    return Plan(applying.steps or reclaim(workload, cluster.scaled_role, keep), remember=applying.remember)


def not_ready(cluster: Cluster, cause: Notice | None = None) -> Notice:
    """`RunningHealthy` does not wait for pods, so the phase and the Ready condition do."""
    phase = Phase.RUNNING if cluster.stored.phase == Phase.RUNNING else Phase.ADMITTED
    return replace(
        cause or Notice(reasons.PODS_NOT_READY, "The master or some workers are not ready."), phase=phase
    )
