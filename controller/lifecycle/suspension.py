"""Suspends a started job, for `spec.suspend` or for Kueue, and submits it again afterwards."""

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Plan, Step
from spark_kueue.controller.kueue.explanations import interruption, why_held_back
from spark_kueue.controller.kueue.release import hold, release, requeue
from spark_kueue.controller.lifecycle.history import begin_attempt, enter
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.models import keys
from spark_kueue.models.status import AttemptInfo, StateName, SuspendReason


def stop_demanded_by_kueue(job: AnyJob) -> Notice | None:
    """Returns why Kueue requires the job to stop, or None. An attempt started unqueued runs on."""
    workload = job.workload
    queued = job.status.queue is not None or bool(workload and workload.reserved)
    return interruption(job) if queued and (workload or job.snapshot.settings.kueue_enabled) else None


def suspend(job: AnyJob, eviction: Notice | None, guard: tuple[Step, ...] = ()) -> Plan:
    """Records the state `Suspended`. A later decision deletes the pods, which then counts as no failure.

    `guard` has steps that must succeed first, to show that the cache is current.
    """
    message, reason, source = "Suspended by spec.suspend.", None, SuspendReason.SPEC
    if eviction and not job.spec.suspend:
        message, reason, source = eviction.message, eviction.reason, SuspendReason.EVICTION
    status = enter(job, StateName.SUSPENDED, message, reason, suspend_reason=source)
    return publish(job, status, before=guard)


def resume_when_allowed(job: AnyJob, next_attempt: AttemptInfo | None) -> Plan:
    """Submits a suspended job again, once `spec.suspend` and Kueue allow it. Its pods must be gone."""
    evicted = job.state.suspend_reason == SuspendReason.EVICTION
    if job.spec.suspend:
        return suspend(job, None) if evicted else publish(job, job.status, before=give_up_place(job))
    if steps := requeue(job):
        return Plan(steps)
    if (workload := job.workload) and (notice := why_held_back(workload)):
        moved = job.resource.labels.get(keys.QUEUE_NAME, "") != workload.spec.queue_name
        if not (moved and workload.spec.active):  # A job may leave a stopped queue for another.
            return publish(job, job.status, notice)
    cause = "its eviction" if evicted else "it was resumed" if job.state.suspend_reason else "an edit"
    message = f"Submitted again after {cause}."
    status = begin_attempt(job, StateName.SUBMITTED, message, next_attempt)
    return publish(job, status.replace(queue=job.status.queue if workload else None))


def give_up_place(job: AnyJob) -> tuple[Step, ...]:
    """Takes the job out of its queue. A Workload that MultiKueue still needs is put on hold, not deleted."""
    return hold(job) if job.delegated or job.prebuilt else release(job)
