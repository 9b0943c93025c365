"""A resource on a MultiKueue manager. It has no pods here, and Kueue copies its status from the worker."""

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Plan, unchanged
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.explanations import interruption
from spark_kueue.controller.kueue.priority import follow_priority_label
from spark_kueue.controller.kueue.queued import workload_ref
from spark_kueue.controller.kueue.release import LOST_POD_PATIENCE, hold
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.lifecycle.job import Job
from spark_kueue.controller.lifecycle.publish import is_terminal, publish
from spark_kueue.controller.lifecycle.suspension import suspend
from spark_kueue.models import keys, reasons
from spark_kueue.models.kueue import Workload
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import UNSTARTED, Condition, Phase, StateName

# Kueue's words for a worker that is lost or no longer has the job. It has no reason code for them.
_WORKER_GONE = "Admitting remote"


def follow_worker(job: Job[SparkSpec]) -> Plan | None:
    """None when nothing runs on a worker, so that the kind's own state machine applies."""
    workload, ended = job.workload, is_terminal(job.stored)
    at_rest = ended or job.state_name in UNSTARTED or job.state_name == StateName.SUSPENDED
    if job.snapshot.kueue_problem:
        return None if job.state_name in UNSTARTED else Plan()
    if workload and not workload.metadata.deletion_timestamp:
        if finished := workload.holds("Finished"):
            return None if ended else _record_end(job, finished)
        if job.spec.suspend and not ended and (steps := hold(job)):
            return Plan(steps)
        if workload.admitted and not _has_left_an_ordinary_queue(job, workload):
            return _while_dispatched(job, workload)
        if waiting := _wait_for_worker_to_stop(job, workload):
            return waiting
        if workload.reserved and workload.spec.active and not workload.holds("Evicted") and not at_rest:
            return Plan()  # The status came before the admission.
    if at_rest:
        return None
    return suspend(job, interruption(job), guard=(unchanged(workload_ref(workload)),) if workload else ())


def _has_left_an_ordinary_queue(job: Job[SparkSpec], workload: Workload) -> bool:
    moved = job.resource.labels.get(keys.QUEUE_NAME, "") != workload.spec.queue_name
    return moved and workload.status.cluster_name is None and job.state_name in UNSTARTED


def _record_end(job: Job[SparkSpec], finished: Condition) -> Plan:
    """As a rule the outcome was copied first, and this write meets a conflict."""
    summary = StateName.SUCCEEDED if finished.reason == "Succeeded" else StateName.FAILED
    message = f"Finished on a worker cluster: {finished.message}"
    # A cluster's is the worker's, and any other than ours would be taken for an edit.
    status = job.status.replace(applied_generation=job.status.applied_generation and job.resource.generation)
    return publish(job, enter(job, status, summary, message, reason=finished.reason))


def _while_dispatched(job: Job[SparkSpec], workload: Workload) -> Plan:
    if workload.status.cluster_name is None:
        message = (
            f"spec.managedBy is set, but queue {workload.spec.queue_name} has no MultiKueue admission check."
        )
        return publish(job, job.status, Notice(reasons.NOT_DISPATCHED, message))
    # An attempt that has ended is no loss: the worker restarts it, or has Kueue finish the Workload.
    attempt_ended = is_terminal(job.stored) or job.stored.phase == Phase.SCHEDULED_TO_RESTART
    ready = job.stored.holds("Ready") or attempt_ended
    return Plan(writes.report_readiness(workload, ready, job.now) + follow_priority_label(job, workload))


def _wait_for_worker_to_stop(job: Job[SparkSpec], workload: Workload) -> Plan | None:
    evicted = workload.holds("Evicted")
    if not (workload.reserved and job.stored.holds("Admitted")):
        return None
    # At a deactivation Kueue deletes the worker's objects at once, so no word of their end can come.
    if not workload.spec.active or (evicted and _WORKER_GONE in (evicted.message or "")):
        return None
    if evicted is None:
        return Plan()
    give_up_at = evicted.last_transition_time + LOST_POD_PATIENCE  # A lost worker never reports.
    return Plan(wake_at=give_up_at) if job.now < give_up_at else None
