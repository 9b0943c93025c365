"""Stopping a started resource for `spec.suspend` or for Kueue, and starting it again."""

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Plan, Step
from spark_kueue.controller.kueue.explanations import interruption, why_held_back
from spark_kueue.controller.kueue.release import hold, release, requeue
from spark_kueue.controller.lifecycle.history import begin_attempt, enter
from spark_kueue.controller.lifecycle.job import Job
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.models import keys
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import AttemptInfo, StateName, SuspendReason


def stop_demanded_by_kueue(job: Job[SparkSpec]) -> Notice | None:
    """An attempt that started unqueued is left to finish."""
    workload = job.workload
    queued = job.status.queue is not None or bool(workload and workload.reserved)
    return interruption(job) if queued and (workload or job.snapshot.settings.kueue_enabled) else None


def suspend(job: Job[SparkSpec], eviction: Notice | None, guard: tuple[Step, ...] = ()) -> Plan:
    """Records first: pods that go for no stored reason would count as a failure."""
    if eviction is None or job.spec.suspend:
        status = enter(
            job,
            job.status,
            StateName.SUSPENDED,
            "Suspended by spec.suspend.",
            suspend_reason=SuspendReason.SPEC,
        )
    else:
        message, reason = eviction.message, eviction.reason
        status = enter(
            job,
            job.status,
            StateName.SUSPENDED,
            message,
            reason=reason,
            suspend_reason=SuspendReason.EVICTION,
        )
    return publish(job, status, before=guard)


def resume_when_allowed(job: Job[SparkSpec], next_attempt: AttemptInfo | None) -> Plan:
    """For a suspended resource whose pods are gone."""
    evicted = job.state.suspend_reason == SuspendReason.EVICTION
    if job.spec.suspend:
        return suspend(job, None) if evicted else publish(job, job.status, before=give_up_place(job))
    if steps := requeue(job):
        return Plan(steps)
    if (workload := job.workload) and (notice := why_held_back(workload)):
        moved = job.resource.labels.get(keys.QUEUE_NAME, "") != workload.spec.queue_name
        if not (moved and workload.spec.active):  # A stopped queue does not keep what wants to leave it.
            return publish(job, job.status, notice)
    cause = "its eviction" if evicted else "it was resumed" if job.state.suspend_reason else "an edit"
    message = f"Submitted again after {cause}."
    status = begin_attempt(job, job.status, StateName.SUBMITTED, message, next_attempt)
    return publish(job, status.replace(queue=job.status.queue if workload else None))


def give_up_place(job: Job[SparkSpec]) -> tuple[Step, ...]:
    return hold(job) if job.delegated or job.prebuilt else release(job)
