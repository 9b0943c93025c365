"""Giving quota back. Callers come here only once no pod of the job can occupy a node."""

from dataclasses import replace
from datetime import datetime, timedelta

from controller.kueue import writes
from controller.kueue.queued import Queued
from controller.plan import ConfirmNoOthers, Delete, Plan, Step, Together, unchanged
from controller.pods import Pod
from controller.snapshot import Snapshot
from models.kinds import CLUSTER, POD, STATEFUL_SET
from models.kueue import Workload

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


def release_orphans(snapshot: Snapshot, confirm_no_pods: ConfirmNoOthers, now: datetime) -> Plan:
    """Lets go of the Workloads of a deleted resource, each once its pods are gone.

    Only the garbage collector's deletion marks an orphan. A resource that is missing from our cache may
    be another operator's.
    """
    key, resource = snapshot.key, snapshot.resource
    orphans = [
        each
        for each in snapshot.workloads
        if each.metadata.deletion_timestamp
        and (owner := each.owner)
        and (owner.kind, owner.name) == (key.kind.name, key.name)
        and (resource is None or owner.uid != resource.ref.uid)
    ]
    if not orphans:
        return Plan()
    in_use: set[str | None] = set()
    running: set[str] = set()
    give_up_times = []
    forced: list[Step] = []
    names = {each.metadata.name for each in orphans}
    owners = {each.owner.uid for each in orphans if each.owner}
    for pod in (pod for pod in snapshot.pods if _is_sparks(pod, owners)):
        give_up_at = pod.deletion_deadline and pod.deletion_deadline + LOST_POD_PATIENCE
        if pod.live and not pod.gated_manifest and not (give_up_at and give_up_at <= now):
            in_use.add(pod.workload)
            running.add(pod.ref.uid)
            give_up_times += [give_up_at] if give_up_at else []
        elif pod.live and pod.deletion_grace and key.kind != CLUSTER and pod.workload in names:
            forced.append(Delete(pod.ref, force=True))  # Or it would hold its name for ever.
    # Pods that Apache's operator made do not name their Workload.
    unnamed_pods = resource is None and None in in_use
    stateful_sets = [part for part in snapshot.parts if part.ref.kind == STATEFUL_SET]
    still_making_pods = {part.owner_uid for part in stateful_sets}

    def is_needed(workload: Workload) -> bool:
        may_have_pods = unnamed_pods or (workload.owner and workload.owner.uid in still_making_pods)
        if workload.is_surplus:
            return str(workload.extra_for).partition("/")[0] in running
        return workload.metadata.name in in_use or bool(may_have_pods and not workload.extra_for)

    free = [each for each in orphans if not (each.reserved and is_needed(each))]
    branches = tuple(steps for each in free if (steps := writes.drop_finalizer(each)))
    bases = [each for each in free if each.reserved and not each.extra_for]
    guard: tuple[Step, ...] = ()
    if bases and key.kind == CLUSTER:
        known = frozenset(part.ref.uid for part in stateful_sets)
        guard = (replace(confirm_no_pods, kind=STATEFUL_SET, known_uids=known), confirm_no_pods)
    elif not all(map(writes.has_been_ready, bases)):
        guard = (confirm_no_pods,)  # A driver that was once ready has been cached, so its absence is real.
    steps = (*forced, *guard, Together(branches)) if branches else tuple(forced)
    return Plan(steps, wake_at=min(give_up_times, default=None))


def _is_sparks(pod: Pod, resource_uids: set[str]) -> bool:
    """Anyone can put the name label on a pod, and such a pod must not hold quota."""
    if pod.role == "driver":
        return pod.owner_uid in resource_uids
    if pod.role == "executor":
        return pod.owner_kind == POD.name
    return pod.role in ("master", "worker") and pod.owner_kind == STATEFUL_SET.name
