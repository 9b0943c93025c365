"""Giving quota back. Callers come here only once no pod of the job can occupy a node."""

from datetime import datetime, timedelta

from spark_kueue.controller.decision.plan import Delete, Plan, Step, Together, unchanged
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Snapshot
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.queued import Queued, pod_creators
from spark_kueue.models.kinds import POD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.resource_type import Roles

# How long past its grace period a pod on a lost node holds quota, where no spec says otherwise.
LOST_POD_PATIENCE = timedelta(minutes=5)


def release(job: Queued) -> tuple[Step, ...]:
    """Deletes the job's Workloads. A prebuilt one is kept: it outlives attempts."""
    workload = job.workload
    if workload is None or (job.prebuilt and not workload.over):
        return _after_extras(job, ())
    return _after_extras(job, writes.drop_finalizer(workload) if job.prebuilt else writes.remove(workload))


def finish(job: Queued, *, succeeded: bool) -> tuple[Step, ...]:
    """Frees the quota and keeps the Workload as a record."""
    unadopted = job.prebuilt and job.workload is None and not job.resource.deleting
    if unadopted and (adoption := writes.adopt(job.namesake, job.resource.ref)):
        # The job failed before it came that far. The guard spares a Workload that is its successor's.
        return unchanged(job.resource.ref), *adoption
    reason = "Succeeded" if succeeded else "Failed"
    steps = (
        writes.finish(job.workload, reason, f"The job has {reason.lower()}", job.now) if job.workload else ()
    )
    return _after_extras(job, steps)


def requeue(job: Queued) -> tuple[Step, ...]:
    """After an eviction: the Workload stays, and with it the place in the queue."""
    workload = job.workload
    if workload is None or workload.over:
        return release(job)
    steps = (writes.clear_reservation(workload, job.now),) if workload.must_be_cleared else ()
    return _after_extras(job, steps)


def hold(job: Queued) -> tuple[Step, ...]:
    """For `spec.suspend` under MultiKueue, where the Workload stands for the job on other clusters."""
    workload = job.workload
    if workload is None or workload.over:
        return release(job)
    held = writes.on_hold(workload) or writes.is_blocked(workload)
    return _after_extras(job, () if held else (writes.clear_reservation(workload, job.now, hold=True),))


def _after_extras(job: Queued, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    steps = (*remove_all(job.extras), *steps)
    holds_quota = job.extras or (
        job.workload and job.workload.reserved and not job.workload.holds("Finished")
    )
    return (*job.confirm_no_pods, *steps) if steps and holds_quota else steps


def remove_all(workloads: tuple[Workload, ...]) -> tuple[Step, ...]:
    branches = tuple(steps for each in workloads if (steps := writes.remove(each)))
    return (Together(branches),) if branches else ()


def release_orphans(snapshot: Snapshot, no_hidden_pods: tuple[Step, ...], now: datetime) -> Plan:
    """Lets go of the Workloads of a deleted resource, each once its pods are gone.

    Only the garbage collector's deletion marks an orphan. A resource that is missing from our cache may
    be another operator's.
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
    names = {each.metadata.name for each in orphans}
    owners = {each.owner.uid for each in orphans if each.owner}
    for pod in (pod for pod in snapshot.pods if _is_sparks(pod, roles, owners)):
        give_up_at = pod.deletion_deadline and pod.deletion_deadline + LOST_POD_PATIENCE
        if pod.live and not pod.gated_manifest and not (give_up_at and give_up_at <= now):
            in_use.add(pod.workload)
            running.add(pod.ref.uid)
            give_up_times += [give_up_at] if give_up_at else []
        elif pod.live and pod.deletion_grace and not roles.created_by and pod.workload in names:
            forced.append(Delete(pod.ref, force=True))  # Or it would hold its name for ever.
    # Pods that Apache's operator made do not name their Workload.
    unnamed_pods = resource is None and None in in_use
    still_making_pods = pod_creators(snapshot)

    def is_needed(workload: Workload) -> bool:
        may_have_pods = unnamed_pods or (workload.owner and workload.owner.uid in still_making_pods)
        if workload.is_surplus:
            return str(workload.extra_for).partition("/")[0] in running
        return workload.metadata.name in in_use or bool(may_have_pods and not workload.extra_for)

    free = [each for each in orphans if not (each.reserved and is_needed(each))]
    branches = tuple(steps for each in free if (steps := writes.drop_finalizer(each)))
    bases = [each for each in free if each.reserved and not each.extra_for]
    # A lead pod of our own that was once ready has been cached, so its absence is real.
    may_hide_pods = bases and (roles.created_by or not all(map(writes.has_been_ready, bases)))
    guard = no_hidden_pods if may_hide_pods else ()
    steps = (*forced, *guard, Together(branches)) if branches else tuple(forced)
    return Plan(steps, wake_at=min(give_up_times, default=None))


def _is_sparks(pod: Pod, roles: Roles, resource_uids: set[str]) -> bool:
    """Checks a pod's owner. Anyone can put the name label on a pod, and such a pod must not hold quota."""
    if pod.role == roles.lead and not roles.created_by:
        return pod.owner_uid in resource_uids
    return pod.role in (roles.lead, roles.scaled) and pod.owner_kind == (roles.created_by or POD).name
