"""Keeps a started cluster running: reports its readiness, applies edits, and repairs its objects."""

from dataclasses import replace
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Create, Plan, Rejection, Replace, Step, unchanged
from spark_kueue.controller.kinds.cluster.owned import converge, has_lost_a_role, new_claims
from spark_kueue.controller.kinds.cluster.view import Cluster, cluster_objects, quota_request, worker_counts
from spark_kueue.controller.kueue.assignments import FlavorMissing, template_placements
from spark_kueue.controller.kueue.real_size import note_oversized_lead
from spark_kueue.controller.kueue.release import LOST_POD_PATIENCE
from spark_kueue.controller.kueue.writes import reclaim
from spark_kueue.controller.lifecycle import rejections
from spark_kueue.controller.lifecycle.history import begin_attempt, enter
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.controller.lifecycle.running import keep_up
from spark_kueue.controller.lifecycle.suspension import stop_demanded_by_kueue, suspend
from spark_kueue.models.base import SpecError
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.reasons import CREATE_REFUSED, EDIT_REFUSED, PODS_NOT_READY
from spark_kueue.models.status import Phase, StateName

# How long a queued cluster may hold quota for pods that cannot be created.
START_TIMEOUT = timedelta(minutes=5)
_NO_PODS = (
    "A StatefulSet could not create its pods for five minutes. Its FailedCreate events name the cause, "
    "such as a full ResourceQuota or Pod Security."
)


def run(cluster: Cluster) -> Plan:
    """Returns the next plan for a cluster in the state `RunningHealthy`."""
    if (stop := stop_demanded_by_kueue(cluster)) or cluster.spec.suspend:
        return suspend(cluster, stop)
    starting = _is_starting(cluster)
    if starting and cluster.lead and (noting := note_oversized_lead(cluster, cluster.lead)):
        message = "Submitted again, since admission made its pods larger than its quota."
        return publish(cluster, begin_attempt(cluster, StateName.SUBMITTED, message), before=noting)
    counts = worker_counts(cluster)
    threshold = counts.min_workers if counts.autoscaled else counts.init_workers
    upkeep = keep_up(cluster, max(threshold, 0), LOST_POD_PATIENCE)
    lacks_pods = not upkeep.ready and (cluster.lead is None or len(cluster.scaled_pods) < threshold)
    missing_since = cluster.status.refused_since if starting and lacks_pods else None
    give_up_at = _give_up_time(cluster, missing_since)
    if give_up_at and cluster.now >= give_up_at:
        return fail(cluster, CREATE_REFUSED, _NO_PODS, guard=cluster.confirm_no_pods)
    applied = _applied_generation(cluster)
    notice, applying, edited = upkeep.notice, Plan(), applied != cluster.resource.generation
    slots = None
    try:
        cluster.require_spec()
        if upkeep.status.queue is None or (cluster.workload and cluster.workload.admitted):
            obstacle = new_claims(cluster, cluster_objects(cluster, None)) if edited else None
            applying = _apply_spec(cluster, edited=edited, repair_only=obstacle is not None)
            if cluster.workload and cluster.resource.generation > 1:  # An edit may have removed workers.
                slots = quota_request(cluster).pod_sets[-1]["count"]
            if obstacle:
                notice = _refusal(obstacle)
            elif not applying.steps:
                applied = cluster.resource.generation
            elif edited:
                notice = _stored_refusal(cluster) or notice
    except SpecError as error:
        if again := _resubmit_if_stateful_set_is_lost(cluster):
            return again
        notice = _refusal(error)
    except FlavorMissing as missing:
        notice = missing.notice
    # The objects also go when the cluster is deleted, so a repair first checks that it still exists.
    repairs = (unchanged(cluster.resource.ref), *applying.steps) if applying.steps else ()
    status = upkeep.status.replace(applied_generation=applied, refused_since=missing_since)
    notice = notice if upkeep.ready else not_ready(cluster, notice)
    plans = [upkeep.plan, Plan(repairs, give_up_at, remember=applying.remember)]
    return publish(cluster, status, notice, ready=upkeep.ready, slots=slots, then=plans)


def after_rejection(cluster: Cluster, rejection: Rejection) -> Plan | None:
    """Reports that the API server refused an edit, or returns None. The write is tried again either way."""
    step, edited = rejection.step, _applied_generation(cluster) != cluster.resource.generation
    creates_object = isinstance(step, Create) and step.body["kind"] != WORKLOAD.name
    replaces_object = isinstance(step, Replace) and not step.status
    if rejection.transient or not (edited and (creates_object or replaces_object)):
        return None
    if rejections.is_fatal(cluster, rejection) and (again := _resubmit_if_stateful_set_is_lost(cluster)):
        return again
    notice = Notice(EDIT_REFUSED, rejections.describe(rejection))
    ready = cluster.stored.holds("Ready")
    return publish(cluster, cluster.status, notice if ready else not_ready(cluster, notice), ready=ready)


def fail(
    cluster: Cluster, reason: str, message: str, guard: tuple[Step, ...] = (), field: str | None = None
) -> Plan:
    """Records that the cluster has failed. `field` is the invalid field, if that is the cause."""
    status = enter(cluster, StateName.SCHEDULING_FAILURE, message, reason)
    field = redacted(cluster, field)
    status = status.replace(applied_generation=cluster.resource.generation, invalid_field=field)
    return publish(cluster, enter(cluster, StateName.FAILED, message, reason, status=status), before=guard)


def _is_starting(cluster: Cluster) -> bool:
    """Whether a queued cluster still lacks some of its first pods.

    It is False for a cluster that another operator started.
    """
    return cluster.stored.phase != Phase.RUNNING and cluster.status.refused_since is not None


def _give_up_time(cluster: Cluster, missing_since: datetime | None) -> datetime | None:
    """Returns when a starting cluster fails because a StatefulSet cannot create a pod.

    Only the StatefulSet's controller sees the refusal, so the operator goes by the missing pod. Workers may
    be created one after the other, so one counts as refused only if all that exist are ready.
    """
    refused = cluster.lead is None or all(pod.ready for pod in cluster.scaled_pods)
    return missing_since + START_TIMEOUT if missing_since and refused else None


def _resubmit_if_stateful_set_is_lost(cluster: Cluster) -> Plan | None:
    """Resubmits a queued cluster that lost a StatefulSet, to free the quota of pods that cannot return."""
    if not (cluster.workload and has_lost_a_role(cluster)):
        return None
    message = "Submitted again, since a StatefulSet is gone and the edited spec cannot put it back."
    return publish(cluster, begin_attempt(cluster, StateName.SUBMITTED, message))


def _refusal(error: SpecError) -> Notice:
    return Notice(EDIT_REFUSED, f"The cluster runs on as it was. {error}")


def _applied_generation(cluster: Cluster) -> int:
    """Returns the generation that runs. A cluster taken over from another operator counts as up to date."""
    return cluster.status.applied_generation or cluster.resource.generation


def _stored_refusal(cluster: Cluster) -> Notice | None:
    """Returns the stored refusal of the current edit, so that it stays while the write is tried again."""
    stored = cluster.stored
    if stored.reason != EDIT_REFUSED or stored.observed_generation != cluster.resource.generation:
        return None
    return Notice(EDIT_REFUSED, stored.message or "", quiet=True)


def _apply_spec(cluster: Cluster, *, edited: bool, repair_only: bool) -> Plan:
    """Returns the steps that apply the spec. Raises `SpecError` if edited pods no longer fit the quota."""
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
    objects = cluster_objects(cluster, template_placements(cluster, workload))
    applying = converge(cluster, objects, edited=replacing)
    # Added workers get Workloads of their own. Removed workers give their quota back once they are gone.
    running = sum(pod.live for pod in cluster.scaled_pods)
    keep = max(request.pod_sets[-1]["count"], running)
    return Plan(applying.steps or reclaim(workload, cluster.scaled_role, keep), remember=applying.remember)


def not_ready(cluster: Cluster, cause: Notice | None = None) -> Notice:
    """Returns the notice for a cluster whose pods are not ready.

    The state is `RunningHealthy` as soon as the StatefulSets exist, but the phase waits for the pods.
    """
    phase = Phase.RUNNING if cluster.stored.phase == Phase.RUNNING else Phase.ADMITTED
    return replace(cause or Notice(PODS_NOT_READY, "The master or some workers are not ready."), phase=phase)
