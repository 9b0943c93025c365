"""Finds causes that a job's status does not show, in its queue, in other Workloads and in events."""

from spark_kueue.client.advice import precise_reason
from spark_kueue.client.jobs import JobView
from spark_kueue.client.queues.causes import WAITS_FOR_ROOM, Cause, is_too_large, twin_cause
from spark_kueue.client.queues.sizes import asked
from spark_kueue.client.quota import Quota
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.controller.kueue.explanations import is_evaluated
from spark_kueue.controller.spark.names import stateful_set_name
from spark_kueue.models import reasons
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import EVENT
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import Phase

# When Kueue 0.20 skips a Workload, it copies these reasons from a similar one, but not the message.
_COPIED = (reasons.NO_MATCHING_FLAVOR, reasons.TOPOLOGY_PLACEMENT_FAILED)
_SHOWN_REASONS = {name for name, each in reasons.DEFINED.items() if isinstance(each, reasons.OperatorWarning)}


async def hidden_cause(session: Session, job: JobView, quota: Quota) -> Cause | None:
    """Returns why a job waits in its queue, if more can be told than its own reason says."""
    (phase, reason), workload, state = job.standing, quota.workload, quota.state
    if workload is None or phase != Phase.SUBMITTED or reason not in WAITS_FOR_ROOM + _COPIED:
        return None
    if reason in WAITS_FOR_ROOM and state and is_too_large(workload, state):
        return Cause(reasons.EXCEEDS_MAX_QUOTA)
    if is_evaluated(workload):
        return None
    twins = quota.place.twins if quota.place else ()
    if cause := twin_cause(workload, twins) or await _last_refusal(session, workload):
        return Cause(precise_reason(cause.reason, cause.message), cause.message)
    if state and state.strict_fifo and (quota.place.position if quota.place else state.pending) > 1:
        return Cause(reasons.BEHIND_OTHER_JOBS)
    # With UnadmittedWorkloadsObservability, Kueue 0.19 fails to record that its queue lacks a resource.
    if state and (lacking := ", ".join(sorted(asked(workload).amounts.keys() - state.nominal.keys()))):
        message = f"Its queue lacks {lacking}, unless Kueue is configured to ignore that."
        return Cause(reasons.RESOURCE_NOT_COVERED, message)
    return None


async def last_warning(session: Session, job: JobView) -> Cause | None:
    """Returns the newest Warning event about the job or its StatefulSets that its status cannot show."""
    events = await _warnings(session, job.namespace, uid=job.uid)
    if (roles := job.type.roles) and roles.created_by and not job.ready:
        for role in (roles.lead, roles.scaled):
            name = stateful_set_name(job.name, role)
            events += await _warnings(session, job.namespace, kind=roles.created_by.name, name=name)
    created = job.raw["metadata"]["creationTimestamp"]  # Older events are about an earlier job of this name.
    return _newest([each for each in events if each.reason in _SHOWN_REASONS and each.last_seen >= created])


async def _last_refusal(session: Session, workload: Workload) -> Cause | None:
    """Returns a refusal, such as a LimitRange's, from the Workload's newest Warning event.

    With UnadmittedWorkloadsObservability, Kueue overwrites that refusal in the Workload's status.
    """
    last = _newest(await _warnings(session, workload.metadata.namespace, uid=workload.metadata.uid))
    if last and last.reason == "Misconfigured":
        return Cause(last.reason, f"When Kueue last tried it: {last.message}")
    return None


async def _warnings(session: Session, namespace: str, **subject: str) -> list[Cause]:
    """Returns the Warning events whose `involvedObject` has these fields, or none if they are forbidden."""
    terms = ["type=Warning", *(f"involvedObject.{key}={value}" for key, value in subject.items())]
    listed = await unless_hidden(session.list(EVENT, namespace, fields=",".join(terms)))
    return list(map(_as_cause, listed["items"])) if listed else []


def _as_cause(event: Object) -> Cause:
    # Kubernetes has two APIs for events, and each keeps the time in other fields.
    repeated = (event.get("series") or {}).get("lastObservedTime")
    last_seen = repeated or event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
    return Cause(event.get("reason", ""), event.get("message", ""), last_seen)


def _newest(events: list[Cause]) -> Cause | None:
    return max(events, key=lambda event: event.last_seen, default=None)
