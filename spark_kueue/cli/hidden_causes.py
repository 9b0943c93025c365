"""Why a job waits in its queue, where its Workload does not say so."""

from spark_kueue.cli.events import last_seen, warnings_about
from spark_kueue.cli.jobs import JobView
from spark_kueue.cli.quota import Quota
from spark_kueue.cli.session import Session, unless_hidden
from spark_kueue.client.advice import precise_reason
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.kueue.explanations import is_evaluated, why_waiting
from spark_kueue.models import keys, reasons
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.kueue import Workload
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import Phase

_WAITS_FOR_ROOM = (reasons.WAITING_FOR_QUOTA, reasons.PENDING, "PendingEvaluation")
# Kueue 0.20 gives a Workload that it skips the reason of a similar one, without the message.
_BORROWED = (reasons.NO_MATCHING_FLAVOR, reasons.TOPOLOGY_PLACEMENT_FAILED)


async def hidden_cause(session: Session, job: JobView, quota: Quota) -> Notice | None:
    """A cause that says more than the job's own reason. Its message adds to the job's, and may be empty."""
    (phase, reason), workload = job.standing, quota.base
    if workload is None or phase != Phase.SUBMITTED or reason not in _WAITS_FOR_ROOM + _BORROWED:
        return None
    if quota.never_fits and reason in _WAITS_FOR_ROOM:
        return Notice(reasons.EXCEEDS_MAX_QUOTA, "")
    if is_evaluated(workload):
        return None
    if cause := await _why_twin_waits(session, workload) or await _last_refusal(session, workload):
        return Notice(Reason(precise_reason(cause.reason, cause.message)), cause.message)
    if quota.strict_with_others:
        return Notice(reasons.BEHIND_OTHER_JOBS, "")
    if quota.uncovered:  # With UnadmittedWorkloadsObservability, Kueue 0.19 fails to record this refusal.
        message = f"Its queue lacks {', '.join(quota.uncovered)}, unless Kueue is configured to ignore that."
        return Notice(reasons.RESOURCE_NOT_COVERED, message)
    return None


async def _why_twin_waits(session: Session, workload: Workload) -> Notice | None:
    """Kueue skips a Workload while another with the same pods finds no flavor in the same queue."""
    metadata = workload.metadata
    same_queue = f"{keys.QUEUE_NAME}={workload.spec.queue_name}"
    listed = await unless_hidden(session.list(WORKLOAD, metadata.namespace, labels=same_queue, cached=True))
    digest = metadata.annotations.get(keys.POD_SETS_HASH)
    for raw in listed["items"] if listed and digest else ():
        if raw["metadata"].get("annotations", {}).get(keys.POD_SETS_HASH) == digest:
            twin = Workload.parse(raw, "workload")
            # Other causes, such as an admission gate, are the twin's own.
            if not twin.over and "assign flavors" in (wait := why_waiting(twin)).message:
                return Notice(wait.reason, f"Kueue has tried a job with the same pods. {wait.message}")
    return None


async def _last_refusal(session: Session, workload: Workload) -> Notice | None:
    """With UnadmittedWorkloadsObservability, Kueue overwrites a LimitRange's refusal. Its event stays."""
    events = await warnings_about(session, workload.metadata.namespace, uid=workload.metadata.uid)
    last = max(events, key=last_seen, default={})
    if last.get("reason") != "Misconfigured":
        return None
    return Notice(Reason(last["reason"]), f"When Kueue last tried it: {last.get('message', '')}")
