"""Finds causes that a job's status does not show, in its queue, in other Workloads and in events."""

from typing import NamedTuple

from spark_kueue.client.advice import precise_reason
from spark_kueue.client.jobs import JobView
from spark_kueue.client.quota import Quota
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.controller.kueue.explanations import is_evaluated, why_waiting
from spark_kueue.controller.spark.names import stateful_set_name
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import EVENT, WORKLOAD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import Phase

_WAITS_FOR_ROOM = (reasons.WAITING_FOR_QUOTA, reasons.PENDING, "PendingEvaluation")
# When Kueue 0.20 skips a Workload, it copies these reasons from a similar one, but not the message.
_COPIED = (reasons.NO_MATCHING_FLAVOR, reasons.TOPOLOGY_PLACEMENT_FAILED)
_SHOWN_REASONS = {name for name, each in reasons.DEFINED.items() if isinstance(each, reasons.OperatorWarning)}


class Cause(NamedTuple):
    reason: str
    message: str = ""
    last_seen: str = ""  # For an event, the time at which it last happened.


async def hidden_cause(session: Session, job: JobView, quota: Quota) -> Cause | None:
    """Returns why a job waits in its queue, if more can be told than its own reason says."""
    (phase, reason), workload, usage = job.standing, quota.workload, quota.usage
    if workload is None or phase != Phase.SUBMITTED or reason not in _WAITS_FOR_ROOM + _COPIED:
        return None
    needed, limits = quota.minimum.amounts, usage.nominal if usage and not usage.in_cohort else {}
    # Kueue reports only the first pod set that lacks room. In a full queue, it therefore does not say that a
    # later pod set could never fit.
    if reason in _WAITS_FOR_ROOM and any(needed[name] > most for name, most in limits.items()):
        return Cause(reasons.EXCEEDS_MAX_QUOTA)
    if is_evaluated(workload):
        return None
    if cause := await _why_twin_waits(session, workload) or await _last_refusal(session, workload):
        return Cause(precise_reason(cause.reason, cause.message), cause.message)
    if usage and usage.strict_fifo and usage.pending_workloads > 1:
        return Cause(reasons.BEHIND_OTHER_JOBS)
    # With UnadmittedWorkloadsObservability, Kueue 0.19 fails to record that its queue lacks a resource.
    if usage and (lacking := ", ".join(sorted(needed.keys() - usage.nominal.keys()))):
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


async def _why_twin_waits(session: Session, workload: Workload) -> Cause | None:
    """Returns why another Workload with the same pods, in the same queue, finds no flavor.

    Kueue skips a Workload while such a twin does not fit, and records the cause only on the twin.
    """
    metadata = workload.metadata
    same_queue = f"{keys.QUEUE_NAME}={workload.spec.queue_name}"
    listed = await unless_hidden(session.list(WORKLOAD, metadata.namespace, labels=same_queue, cached=True))
    digest = metadata.annotations.get(keys.POD_SETS_HASH)
    for raw in listed["items"] if listed and digest else ():
        if raw["metadata"].get("annotations", {}).get(keys.POD_SETS_HASH) == digest:
            twin = Workload.parse(raw, "workload")
            # Other causes, such as an admission gate, apply to the twin alone.
            if not twin.over and "assign flavors" in (wait := why_waiting(twin)).message:
                return Cause(wait.reason, f"Kueue has tried a job with the same pods. {wait.message}")
    return None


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
