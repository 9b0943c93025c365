"""The ladder that a job of any kind climbs before it starts: `find_queue`, then `wait_for_turn`.

Each returns a plan for as long as the job has to wait, for `spec.suspend` or for Kueue.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.decision.plan import Event, Plan
from spark_kueue.controller.kueue.admission import admit
from spark_kueue.controller.kueue.assignments import FlavorMissing, template_placements
from spark_kueue.controller.kueue.queued import Wait
from spark_kueue.controller.kueue.release import release, requeue
from spark_kueue.controller.kueue.request import Request
from spark_kueue.controller.kueue.routing import Unqueued, route
from spark_kueue.controller.lifecycle.job import Job
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.suspension import give_up_place
from spark_kueue.models import keys, reasons
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import Phase

_REMINDER_WINDOW = timedelta(seconds=30)


class Turn(NamedTuple):
    """What a job starts with. Without Kueue, it has no queue and no placements."""

    queue: str | None
    placements: dict[str, Placement] | None
    events: tuple[Event, ...]


def _hold_for_suspend(job: Job[SparkSpec]) -> Plan:
    notice = Notice(reasons.SUSPEND_HELD, "Held by spec.suspend. Set it to false to start.", Phase.SUSPENDED)
    events, steps = (Event(notice.reason, notice.message),), give_up_place(job)
    wake_at = job.now + timedelta(seconds=job.snapshot.settings.hold_reminder_seconds)
    if job.stored.current_state is None:  # Apache's suite demands that it has no status.
        return Plan(steps, wake_at, events)
    status = job.status.replace(refused_since=None)
    return publish(job, status, notice, before=steps, wake_at=wake_at, events=events)


def find_queue(job: Job[SparkSpec]) -> str | Unqueued | Plan:
    if job.spec.suspend:
        return _hold_for_suspend(job)
    # Before anything can make it wait: whoever preempted it needs the quota now.
    workload = job.workload
    if workload and workload.must_be_cleared and not (workload.over or job.snapshot.kueue_problem):
        return Plan(requeue(job))
    match route(job):
        case Wait(notice, steps):
            return publish(job, job.status, notice) if notice else Plan(steps)
        case Unqueued() as unqueued:
            if steps := release(job):  # It has dropped its label, or Kueue was switched off.
                return Plan(steps)
            if job.spec.managed_by:
                message = f"spec.managedBy needs the label {keys.QUEUE_NAME} and the Kueue integration."
                return publish(job, job.status, Notice(reasons.QUEUE_NAME_MISSING, message))
            return unqueued
        case queue:
            return queue


def wait_for_turn(job: Job[SparkSpec], queue: str | Unqueued, request: Callable[[], Request]) -> Turn | Plan:
    """`request` is only built for a job that is queued."""
    if isinstance(queue, Unqueued):
        why = queue.warning
        return Turn(None, None, (Event(why.reason, why.message),) if why else ())
    verdict = admit(job, queue, request())
    if not isinstance(verdict, Wait):
        if job.spec.managed_by:  # It runs on a worker cluster, never here.
            return Plan()
        try:
            event = Event(
                reasons.KUEUE_ADMITTED, f"Kueue admitted Workload {job.workload_name} in queue {queue}."
            )
            return Turn(queue, template_placements(job, verdict), (event,))
        except FlavorMissing as missing:
            verdict = Wait(missing.notice)
    if verdict.notice is None:
        return Plan(verdict.steps, lookups=verdict.lookups)
    notice = verdict.notice
    next_reminder, reminder_due = _reminder(job)
    announce = not notice.warning and (reminder_due or job.stored.reason != notice.reason)
    return publish(
        job,
        job.status.replace(queue=queue or None, refused_since=None),
        replace(notice, phase=notice.phase or Phase.SUBMITTED),
        before=verdict.steps,
        wake_at=next_reminder,
        events=(Event(reasons.KUEUE_ADMISSION_PENDING, notice.message),) if announce else (),
    )


def _reminder(job: Job[SparkSpec]) -> tuple[datetime, bool]:
    """Events expire, so a long wait repeats its own. Counted from the state, so a restart repeats none."""
    interval = timedelta(seconds=job.snapshot.settings.hold_reminder_seconds)
    rounds, into_round = divmod(job.now - job.state.last_transition_time, interval)
    return job.now - into_round + interval, rounds > 0 and into_round < _REMINDER_WINDOW
