"""Gives a job's quota back to Kueue. Call these functions only once none of its pods can occupy a node."""

from datetime import datetime, timedelta

from spark_kueue.controller.decision.plan import Delete, Plan, Step, Together, unchanged
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Snapshot
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.queued import Queued, pod_creators
from spark_kueue.models.kinds import POD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.resource_type import Roles

# How long after its grace period a pod on a lost node keeps its quota, unless the spec sets a time.
LOST_POD_PATIENCE = timedelta(minutes=5)


def release(job: Queued) -> tuple[Step, ...]:
    """Deletes the job's Workloads. A prebuilt one is kept, because the next attempt uses it too."""
    workload = job.workload
    if workload is None or (job.prebuilt and not workload.over):
        return _after_extras(job, ())
    return _after_extras(job, writes.drop_finalizer(workload) if job.prebuilt else writes.remove(workload))


def finish(job: Queued, *, succeeded: bool) -> tuple[Step, ...]:
    """Marks the Workload as Finished, which frees its quota and keeps it as a record."""
    unadopted = job.prebuilt and job.workload is None and not job.resource.deleting
    if unadopted and (adoption := writes.adopt(job.workload_by_name, job.resource.ref)):
        # The job failed before it adopted its Workload. The first step checks that the job still exists, so
        # that it does not take the Workload of a new job with the same name.
        return unchanged(job.resource.ref), *adoption
    reason = "Succeeded" if succeeded else "Failed"
    message = f"The job has {reason.lower()}"
    return _after_extras(job, writes.finish(job.workload, reason, message, job.now) if job.workload else ())


def requeue(job: Queued) -> tuple[Step, ...]:
    """Frees the quota of an evicted Workload, which keeps its place in the queue."""
    workload = job.workload
    if workload is None or workload.over:
        return release(job)
    steps = (writes.clear_reservation(workload, job.now),) if workload.must_be_cleared else ()
    return _after_extras(job, steps)


def hold(job: Queued) -> tuple[Step, ...]:
    """Frees the quota of a suspended job, and keeps its Workload out of the queue.

    This is for MultiKueue, which needs the Workload to keep track of the job on other clusters.
    """
    workload = job.workload
    if workload is None or workload.over:
        return release(job)
    held = writes.on_hold(workload) or writes.is_blocked(workload)
    return _after_extras(job, () if held else (writes.clear_reservation(workload, job.now, hold=True),))


def _after_extras(job: Queued, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Returns steps that delete the extras, then `steps`.

    If they free quota, a check that no pod is left comes first.
    """
    base, steps = job.workload, (*remove_all(job.extras), *steps)
    holds_quota = job.extras or (base and base.reserved and not base.holds("Finished"))
    return (*job.confirm_no_pods, *steps) if steps and holds_quota else steps


def remove_all(workloads: tuple[Workload, ...]) -> tuple[Step, ...]:
    """Deletes these Workloads in parallel."""
    branches = tuple(steps for each in workloads if (steps := writes.remove(each)))
    return (Together(branches),) if branches else ()


def release_orphans(snapshot: Snapshot, no_hidden_pods: tuple[Step, ...], now: datetime) -> Plan:
    """Removes the finalizer from each Workload of a deleted resource, once that Workload's pods are gone.

    Only a Workload that the garbage collector has deleted counts. A resource that is missing from our cache
    may still exist, and belong to another operator.
    """
    key, resource, roles = snapshot.key, snapshot.resource, snapshot.type.roles
    orphans = [
        each
        for each in snapshot.workloads
        if each.metadata.deletion_timestamp
        and (owner := each.owner)
        and (owner.kind, owner.name) == (key.kind.name, key.name)
        and (resource is None or owner.uid != resource.ref.uid)
    ]
    if not (orphans and roles):
        return Plan()
    in_use: set[str | None] = set()
    running: set[str] = set()
    give_up_times = []
    forced: list[Step] = []
    names = {each.name for each in orphans}
    owners = {each.owner.uid for each in orphans if each.owner}
    for pod in (pod for pod in snapshot.pods if _belongs_to_job(pod, roles, owners)):
        give_up_at = pod.deletion_deadline and pod.deletion_deadline + LOST_POD_PATIENCE
        if pod.live and not pod.gated_manifest and not (give_up_at and give_up_at <= now):
            in_use.add(pod.workload)
            running.add(pod.ref.uid)
            give_up_times += [give_up_at] if give_up_at else []
        elif pod.live and pod.deletion_grace and not roles.created_by and pod.workload in names:
            forced.append(Delete(pod.ref, force=True))  # This frees its name for a later job.
    # Pods that Apache's operator made do not name their Workload.
    unnamed_pods = resource is None and None in in_use
    still_making_pods = pod_creators(snapshot)

    def is_needed(workload: Workload) -> bool:
        may_have_pods = unnamed_pods or (workload.owner and workload.owner.uid in still_making_pods)
        if workload.is_surplus:
            return str(workload.extra_for).partition("/")[0] in running
        return workload.name in in_use or bool(may_have_pods and not workload.extra_for)

    free = [each for each in orphans if not (each.reserved and is_needed(each))]
    branches = tuple(steps for each in free if (steps := writes.drop_finalizer(each)))
    bases = [each for each in free if each.reserved and not each.extra_for]
    # The cache can be trusted about a driver that was once ready, since it has seen that pod. It may have
    # missed any other pod, so the API server is asked first.
    may_hide_pods = bases and (roles.created_by or not all(map(writes.has_been_ready, bases)))
    guard = no_hidden_pods if may_hide_pods else ()
    steps = (*forced, *guard, Together(branches)) if branches else tuple(forced)
    return Plan(steps, wake_at=min(give_up_times, default=None))


def _belongs_to_job(pod: Pod, roles: Roles, resource_uids: set[str]) -> bool:
    """Whether the pod's owner shows that it is the job's. Anyone can put the name label on a pod."""
    if pod.role == roles.lead and not roles.created_by:
        return pod.owner_uid in resource_uids
    return pod.role in (roles.lead, roles.scaled) and pod.owner_kind == (roles.created_by or POD).name
