"""Does the routine work for a started job: gives its pods quota, counts them, reports readiness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Plan, Together, earliest
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.allocation import Allocation, allocate, lift_gates
from spark_kueue.controller.kueue.release import release
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.publish import gates_notice
from spark_kueue.controller.lifecycle.readiness import Leniency, is_ready
from spark_kueue.controller.spark.demand_age import lasting_after
from spark_kueue.models import keys, reasons
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import PodCounts, Status

_COUNTED_TWICE = (
    "Kueue's pod integration has queued pod {} a second time. Add {} to integrations.externalFrameworks in "
    "Kueue's configuration."
)


@dataclass(frozen=True, slots=True)
class Upkeep:
    """The result of `keep_up`, which the kind adds to its own status and plan."""

    status: Status
    ready_count: int
    ready: bool
    notice: Notice | None
    plan: Plan


def keep_up(job: AnyJob, threshold: int, grace: timedelta, leniency: Leniency | None = None) -> Upkeep:
    """Gives the job's pods their quota, counts them, and tells Kueue whether the job is ready.

    `threshold` and `leniency` are those of `is_ready`. A terminating pod keeps its quota for `grace`
    after its own grace period has ended.
    """
    give_up_times = {pod.ref.uid: pod.deletion_deadline + grace for pod in job.pods if pod.deletion_deadline}
    given_up = {uid for uid, time in give_up_times.items() if time <= job.now}
    all_live = [pod for pod in job.pods if pod.live and pod.ref.uid not in given_up]
    live = [pod for pod in all_live if pod.role == job.scaled_role]
    workload = job.workload if job.workload and job.workload.admitted else None
    if workload:
        allocation = allocate(job, workload, all_live, lasting_after(job.spec.spark_conf))
    elif job.status.queue is None:
        allocation = Allocation(Plan(release(job)))
    else:
        allocation = Allocation() if job.snapshot.settings.kueue_enabled else lift_gates(live)

    present = [pod for pod in live if not pod.leaving]
    behind_gate = sum(pod.gated_manifest is not None for pod in present)
    counts = PodCounts(
        requested=len(present), admitted=len(present) - behind_gate, ready=sum(p.ready for p in present)
    )
    status = _with_gates(job, present, waits_for_quota=allocation.waiting > 0).replace(
        executors=counts if present else None, preemptions=allocation.preemptions or job.status.preemptions
    )

    ready = is_ready(job, workload, counts, threshold, leniency)
    short_of_pods = job.lead and job.lead.ready and not ready
    recheck_at = leniency.since if short_of_pods and leniency and job.now < leniency.since else None
    steps = allocation.plan.steps
    if workload:
        status = status.replace(queue=workload.spec.queue_name)
        own = writes.keep_finalizer(workload) + writes.report_readiness(workload, ready, job.now)
        own += allocation.base_steps
        # These run in parallel, so that a refused extra Workload and the PodsReady update cannot block
        # each other.
        steps = (Together((own, steps)),) if own and steps else own + steps
    wake_at = earliest(
        allocation.plan.wake_at, recheck_at, *(time for time in give_up_times.values() if time > job.now)
    )
    notice = _notice(job, status, allocation, ready)
    return Upkeep(status, counts.ready, ready, notice, replace(allocation.plan, steps=steps, wake_at=wake_at))


def _with_gates(job: AnyJob, scaled: Sequence[Pod], *, waits_for_quota: bool) -> Status:
    """Returns the status with the pods' scheduling gates, and the time when the last one was lifted."""
    gates = {gate for pod in (*scaled, *filter(None, [job.lead])) for gate in pod.gates}
    names = sorted(gates if waits_for_quota else gates - {keys.QUOTA_GATE})[:16]
    lifted = job.status.scheduling_gates and not names
    return job.status.replace(
        scheduling_gates=names or None, ungated_time=job.now if lifted else job.status.ungated_time
    )


def _notice(job: AnyJob, status: Status, allocation: Allocation, ready: bool) -> Notice | None:
    """Returns the most important of the job's problems, if it has any."""
    kind = job.resource.ref.kind
    if status.queue and (pod := next((pod for pod in job.pods if pod.counted_by_kueue), None)):
        return Notice(
            reasons.KUEUE_MISCONFIGURED,
            _COUNTED_TWICE.format(pod.ref.name, f"{kind.name}.{kind.version}.{kind.group}"),
        )
    if job.lead and job.lead.trouble:
        return _trouble(job.lead)
    gates = gates_notice(status.scheduling_gates) if status.scheduling_gates else None
    if allocation.notice and gates:
        return replace(allocation.notice, message=f"{allocation.notice.message} ({gates.message})")
    if notice := allocation.notice or gates:
        return notice
    if status.queue and (problem := job.snapshot.kueue_problem) and job.snapshot.settings.kueue_enabled:
        return Notice(reasons.KUEUE_UNAVAILABLE, f"New pods wait for Kueue: {problem}.")
    # The pod of a failed executor may be kept. It is no longer reported once the job is ready again.
    healthy = ready and status.executors is not None and status.executors.ready > 0
    troubled = [
        pod for pod in job.scaled_pods if pod.trouble and not pod.deleting and (pod.live or not healthy)
    ]
    return _trouble(max(troubled, key=lambda pod: (pod.created, pod.ref.name))) if troubled else None


def _trouble(pod: Pod) -> Notice | None:
    if pod.trouble is None:
        return None
    return Notice(Reason(pod.trouble.reason), f"Pod {pod.ref.name}: {pod.trouble.message}")
