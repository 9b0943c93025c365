"""Decides whether a write that the API server refused fails the job, or is reported and tried again."""

import re
from datetime import datetime, timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Create, Delete, Event, Patch, Plan, Rejection, Replace
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.release import release, remove_all
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.redaction import redacted
from spark_kueue.models import reasons
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import ACTIVE, UNSTARTED, StateName

# Only the API server's message identifies these refusals. Each can end without a change to the spec.
_MISSING_RIGHTS = ("cannot create resource", "cannot get resource", "cannot set blockOwnerDeletion")
_FULL_RESOURCE_QUOTA = ("exceeded quota", "status unknown for quota")
# The API server's and Kueue's words for a Workload whose content is wrong. Any other refusal of a
# Workload, as while Kueue is reinstalled, says nothing about the job.
_BAD_WORKLOAD = re.compile(r'" is invalid: |workload\.kb\.io" denied the request: \[?(spec|metadata)\.')
_NO_ROOM_FOR_STATUS = (
    "The resource is so large that its status cannot be stored. Make its spec or its annotations smaller."
)


def is_fatal(job: AnyJob, rejection: Rejection) -> bool:
    """Whether an object of this attempt can never be created as it is."""
    if not isinstance(step := rejection.step, Create) or rejection.transient:
        return False
    if (existing := rejection.existing) is not None:
        # An object of an earlier attempt or resource of this name will go, once it is garbage collected.
        labelled = job.name_label.items() <= existing.get("labels", {}).items()
        leftover = labelled and existing.get("ownerReferences")
        return not (leftover or existing.get("deletionTimestamp") or step.body["kind"] == WORKLOAD.name)
    if step.body["kind"] == WORKLOAD.name:
        return rejection.too_large or _BAD_WORKLOAD.search(rejection.message) is not None
    if rejection.code == 404:
        # Kueue's webhooks refuse a pod whose owner their cache has not seen yet.
        return step.body["kind"] not in ("Pod", "StatefulSet")
    return not any(words in rejection.message for words in _MISSING_RIGHTS + _FULL_RESOURCE_QUOTA)


def describe(rejection: Rejection) -> str:
    """Returns a sentence that says what was refused and why."""
    match rejection.step:
        case Create(body, reuse):
            action = f"create {body['kind']} {body['metadata'].get('name')}"
            if rejection.existing is not None:
                what = "with other content" if reuse else "that this resource does not own"
                return f"Cannot {action}: the name is taken by an object {what}."
        case Patch(ref) | Replace(ref):
            action = f"update {ref.kind.name} {ref.name}"
        case Delete(ref):
            action = f"delete {ref.kind.name} {ref.name}"
        case _:
            action = "reach the API server"
    return f"Cannot {action}: {rejection.message}"


def refuses_the_start(job: AnyJob, rejection: Rejection) -> bool:
    """Whether what was refused is a pod or another object that the job needs in order to start."""
    step = rejection.step
    starting = job.state_name in UNSTARTED or job.state_name == StateName.DRIVER_REQUESTED
    return starting and isinstance(step, Create) and step.body["kind"] != WORKLOAD.name


def start_deadline(job: AnyJob, rejection: Rejection, timeout: timedelta) -> datetime | None:
    """Returns when a job whose objects are refused stops trying.

    Only a job with quota, or one that a full ResourceQuota holds up, has a deadline. Any other job keeps
    trying, since the installation is at fault and the job holds no quota.
    """
    admitted = job.workload and job.workload.holds("Admitted")
    over_quota = any(words in rejection.message for words in _FULL_RESOURCE_QUOTA)
    if not (timeout and refuses_the_start(job, rejection) and (admitted or over_quota)):
        return None
    since = job.status.refused_since or job.now
    return (max(since, admitted.last_transition_time) if admitted else since) + timeout


def report(job: AnyJob, rejection: Rejection, own_reason: Reason, deadline: datetime | None) -> Plan:
    """Reports a refused write. The write is tried again after a backoff, and at the `deadline`.

    `own_reason` is the kind's reason for a refusal of one of the job's own objects.
    """
    reason, message = _reason(job, rejection) or own_reason, describe(rejection)
    event = Event(reason, redacted(job, message))
    starting = refuses_the_start(job, rejection)
    shows_in_status = starting or job.state_name in UNSTARTED
    if job.spec.suspend or reason == reasons.STATUS_UPDATE_FAILED or not shows_in_status:
        return Plan(events=(event,))
    # This event does not quote the refusal. An administrator who excluded Apache's events that quote refusals
    # will not have excluded this one, which Apache's operator does not send.
    if reason == reasons.DRIVER_REQUEST_FAILED:
        event = Event(reason, "The driver cannot be created. The status has the cause.")
    status = job.status.replace(
        queue=job.workload.spec.queue_name if job.workload else job.status.queue,
        refused_since=(job.status.refused_since or job.now) if starting else None,
    )
    # The job is not to blame for a webhook that stays down, so it does not fail, but gives its quota back.
    overdue = deadline is not None and job.now >= deadline
    steps = release(job) if overdue and not any(pod.live for pod in job.pods) else ()
    wake_at = None if overdue else deadline
    notice = Notice(reason, message, quiet=True)
    return publish(job, status, notice, then=[Plan(steps, wake_at, (event,))])


def has_no_room_for_status(rejection: Rejection) -> bool:
    return rejection.too_large and isinstance(rejection.step, Replace) and rejection.step.status


def without_status(job: AnyJob, stopping: Plan | None, *, working: bool) -> Plan:
    """Gives back the quota of a job whose status cannot be stored, unless it still runs (`working`).

    `stopping` is the plan that stops its pods. The Workload is deactivated instead of deleted, since
    nothing else could keep the job from starting again.
    """
    events = (Event(reasons.STATUS_UPDATE_FAILED, _NO_ROOM_FOR_STATUS),)
    if working or job.workload is None:
        return Plan(events=events)
    if stopping:
        return Plan(stopping.steps, stopping.wake_at, events)
    steps = (*remove_all(job.extras), *writes.deactivate(job.workload))
    return Plan((*job.confirm_no_pods, *steps) if steps else (), events=events)


def _reason(job: AnyJob, rejection: Rejection) -> Reason | None:
    """Returns the reason to report, or None if the kind's own reason applies."""
    step = rejection.step
    if isinstance(step, Replace) and step.status:
        return reasons.STATUS_UPDATE_FAILED
    if job.resource.deleting:
        return reasons.CLEANUP_ERROR
    if job.state_name == StateName.SUSPENDED or job.spec.suspend:
        return reasons.SUSPEND_RELEASE_FAILED
    if job.state_name not in ACTIVE | UNSTARTED:
        return reasons.CLEANUP_ERROR
    match step:
        case Patch(ref, status=True) if ref.kind == WORKLOAD and job.state_name in ACTIVE:
            return reasons.KUEUE_PODS_READY_UPDATE_FAILED
        case Patch(ref) | Delete(ref) if ref.kind == WORKLOAD:
            return reasons.KUEUE_ADMISSION_REQUEST_FAILED
        case Create(body) if body["kind"] == WORKLOAD.name:
            return reasons.KUEUE_ADMISSION_REQUEST_FAILED
    return None
