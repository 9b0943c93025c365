"""What a status reason means to the job's owner, and what to do about it."""

import re
from typing import NamedTuple

from spark_kueue.models import keys, reasons
from spark_kueue.models.reason import Reason


class Advice(NamedTuple):
    """`{job}` stands for the job's name and `{n}` for the flag that names its namespace."""

    meaning: str
    next_step: str


# Kueue files several causes under each of these reasons, and tells them apart only in its message.
_VAGUE = (
    *(reasons.PENDING, "Inadmissible", "Waiting"),
    # With the feature gate UnadmittedWorkloadsObservability, which is on from Kueue 0.20.
    *("Misconfigured", "Suspended", "PendingEvaluation", reasons.ADMISSION_GATED),
    *(
        reasons.NO_MATCHING_FLAVOR,
        reasons.TOPOLOGY_PLACEMENT_FAILED,
        reasons.WAITING_FOR_QUOTA,
        reasons.EXCEEDS_MAX_QUOTA,
    ),
)
# Patterns for Kueue's messages. The first match counts.
_ABOUT_THE_WORKLOAD = {
    reasons.QUOTA_REFUSED: r"were refused quota",
    reasons.QUEUE_MISSING: r"LocalQueue \S+ (doesn't exist|is terminating or missing)",
    reasons.CLUSTER_QUEUE_MISSING: r"ClusterQueue \S* (doesn't exist|not found|is terminating or missing)",
    reasons.QUEUE_STOPPED: r"Queue \S+ is (inactive|stopped)",
    reasons.NAMESPACE_NOT_ALLOWED: r"doesn't match ClusterQueue selector|invalid namespace selector",
    reasons.REQUEST_ABOVE_LIMIT: r"requests must not exceed its limits",
    reasons.OUTSIDE_LIMIT_RANGE: r"didn't satisfy LimitRange constraints",
    reasons.DEVICES_UNAVAILABLE: r"\bDRA\b|DRAIntegration|[Rr]esourceClaim|DeviceClass",
    reasons.ADMISSION_GATED: r"Admission is gated by",
    reasons.ADMISSION_CHECK: r"has failed admission checks",
    reasons.WAITING_FOR_PODS_READY: r"waiting for all admitted workloads",
    reasons.PREEMPTION_GATED: r"requires preemption, but it's gated",
    reasons.WAITING_FOR_PREEMPTED_WORKLOADS: r"Pending the preemption of"
    r"|Preempting \d+ workload|preemption targets",
    reasons.WAITING_FOR_QUOTA: r"no longer fits after processing",
}
# A flavor that suits the pods and lacks room says more than the flavors that do not suit them.
_ABOUT_A_POD_SET: dict[Reason, str] = {
    reasons.RESOURCE_NOT_COVERED: r"resource \S+ unavailable in ClusterQueue",
    reasons.TOPOLOGY_PLACEMENT_FAILED: r"allows? to fit|no topology domains"
    r"|topology spreading excludes",
    reasons.EXCEEDS_MAX_QUOTA: r"maximum capacity",
    reasons.TOPOLOGY_MISMATCH: r"TopologyAwareScheduling|\bTAS\b|requested level|topology level|podset topology"
    r"|slice layer|spreading level",
    reasons.NO_MATCHING_FLAVOR: r"untolerated taint|node affinity|node selectors"
    r"|flavor \S+ not found",
}
_POD_SET = re.compile(r"assign flavors to pod set ")
_GATES = re.compile(r"scheduling gates: (\S+)")
# Nothing but a person reactivates these Workloads, and no person deactivated them.
KUEUE_GAVE_UP = ("DeactivatedDueToRequeuingLimitExceeded", "DeactivatedDueToAdmissionCheck")


def precise_reason(reason: str, message: str) -> str:
    """The cause that the message gives, where the stored reason stands for several."""
    if reason == reasons.SCHEDULING_GATED:
        return _gates_reason(message)
    if reason not in _VAGUE:
        return reason
    if found := _first_match(_ABOUT_THE_WORKLOAD, message):
        return found
    # All pod sets must fit, so one that can never fit counts for more than one that waits for room.
    causes = [cause for text in _POD_SET.split(message)[1:] if (cause := _pod_set_reason(text))]
    return min(causes, key=lambda cause: cause == reasons.WAITING_FOR_QUOTA, default=reason)


def _pod_set_reason(text: str) -> str | None:
    full, too_small = (
        set(re.findall(rf"insufficient {words} for \S+ in flavor ([^,]+)", text))
        for words in ("unused quota", "quota")
    )
    # One flavor that is merely full is enough to get in.
    return reasons.WAITING_FOR_QUOTA if full - too_small else _first_match(_ABOUT_A_POD_SET, text)


def _gates_reason(message: str) -> str:
    """Only a gate that neither the operator nor Kueue lifts is something for the user to look at."""
    named = _GATES.search(message)
    gates = set(named[1].split(",")) if named else set()
    if not gates or gates - {keys.QUOTA_GATE, keys.TOPOLOGY_GATE}:
        return reasons.SCHEDULING_GATED
    return reasons.WAITING_FOR_QUOTA if keys.QUOTA_GATE in gates else reasons.WAITING_FOR_TOPOLOGY


def _first_match(patterns: dict[Reason, str], text: str) -> str | None:
    return next((reason for reason, pattern in patterns.items() if re.search(pattern, text)), None)


def advise(reason: str, job: str, namespace: str) -> Advice | None:
    # Any controller can deactivate a Workload, with a cause of its own after DeactivatedDueTo.
    fallback = reasons.DEACTIVATED if reason.startswith(reasons.DEACTIVATED) else None
    found = reasons.DEFINED.get(reason, fallback)
    return Advice(found.meaning, found.cure.format(job=job, n=f" -n {namespace}")) if found else None
