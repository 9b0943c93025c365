"""What a status reason means to the job's owner, and what to do about it."""

import re
from typing import NamedTuple

from spark_kueue.models import keys


class Advice(NamedTuple):
    """`{job}` stands for the job's name and `{n}` for the flag that names its namespace."""

    meaning: str
    next_step: str


# Kueue files several causes under each of these reasons, and tells them apart only in its message.
_VAGUE = (
    *("Pending", "Inadmissible", "Waiting"),
    # With the feature gate UnadmittedWorkloadsObservability, which is on from Kueue 0.20.
    *("Misconfigured", "Suspended", "PendingEvaluation", "AdmissionGated"),
    *("NoMatchingFlavor", "TopologyPlacementFailed", "WaitingForQuota", "ExceedsMaxQuota"),
)
# Patterns for Kueue's messages. The first match counts.
_ABOUT_THE_WORKLOAD = {
    "QuotaRefused": r"were refused quota",
    "QueueMissing": r"LocalQueue \S+ (doesn't exist|is terminating or missing)",
    "ClusterQueueMissing": r"ClusterQueue \S* (doesn't exist|not found|is terminating or missing)",
    "QueueStopped": r"Queue \S+ is (inactive|stopped)",
    "NamespaceNotAllowed": r"doesn't match ClusterQueue selector|invalid namespace selector",
    "RequestAboveLimit": r"requests must not exceed its limits",
    "OutsideLimitRange": r"didn't satisfy LimitRange constraints",
    "DevicesUnavailable": r"\bDRA\b|DRAIntegration|[Rr]esourceClaim|DeviceClass",
    "AdmissionGated": r"Admission is gated by",
    "AdmissionCheck": r"has failed admission checks",
    "WaitingForPodsReady": r"waiting for all admitted workloads",
    "PreemptionGated": r"requires preemption, but it's gated",
    "WaitingForPreemptedWorkloads": r"Pending the preemption of|Preempting \d+ workload|preemption targets",
    "WaitingForQuota": r"no longer fits after processing",
}
# A flavor that suits the pods and lacks room says more than the flavors that do not suit them.
_ABOUT_A_POD_SET = {
    "ResourceNotCovered": r"resource \S+ unavailable in ClusterQueue",
    "TopologyPlacementFailed": r"allows? to fit|no topology domains|topology spreading excludes",
    "ExceedsMaxQuota": r"maximum capacity",
    "TopologyMismatch": r"TopologyAwareScheduling|\bTAS\b|requested level|topology level|podset topology"
    r"|slice layer|spreading level",
    "NoMatchingFlavor": r"untolerated taint|node affinity|node selectors|flavor \S+ not found",
}
_POD_SET = re.compile(r"assign flavors to pod set ")
_GATES = re.compile(r"scheduling gates: (\S+)")
# Nothing but a person reactivates these Workloads, and no person deactivated them.
KUEUE_GAVE_UP = ("DeactivatedDueToRequeuingLimitExceeded", "DeactivatedDueToAdmissionCheck")

_LOG = "Read the driver's log: spark-kueue logs {job}{n}"
_RESUME = "spark-kueue resume {job}{n}"
_RESTART = "spark-kueue suspend {job}{n} && " + _RESUME
_AFTER_EDIT = f"Pods that exist take an edit only at a restart: {_RESTART}"
_DOCTOR = "spark-kueue doctor{n}"
_EVENTS = "kubectl events{n}"
_WORKLOADS = "kubectl get workloads{n}"
_OTHER_QUEUE = f"set its label {keys.QUEUE_NAME} to another of these: kubectl get localqueues{{n}}"
_SAFE_TO_RERUN = (
    "Submit it again if it has ended. restartPolicy: OnInfrastructureFailure does that by itself."
)

_IN_THE_QUEUE = {
    ("WaitingForQuota",): Advice(
        "The quota that it needs is in use.",
        "Wait, ask for fewer or smaller executors, or raise its priority with the label "
        f"{keys.PRIORITY_CLASS}. To see who holds the quota: spark-kueue list -A",
    ),
    ("Pending", "PendingEvaluation", "Waiting", "OnHold", "Submitted"): Advice(
        "Kueue has not admitted it yet. It skips a job while a similar one does not fit.",
        f"If this lasts, see why the jobs before it wait (spark-kueue list{{n}}), or run: {_DOCTOR}",
    ),
    ("BehindOtherJobs",): Advice(
        "Its queue is StrictFIFO, so Kueue looks at it only once all jobs before it have been admitted.",
        f"Wait, or raise its priority with the label {keys.PRIORITY_CLASS}. To see why the first job waits: "
        "spark-kueue list -A",
    ),
    ("WaitingForPreemptedWorkloads",): Advice(
        "Kueue is preempting other jobs to make room.", "It starts once their pods have stopped."
    ),
    ("PreemptionGated",): Advice(
        "It needs to preempt other jobs, and Kueue first tries another cluster or flavor.",
        "It goes on by itself.",
    ),
    ("WaitingForPodsReady",): Advice(
        "Kueue admits nothing while an admitted job is not ready (waitForPodsReady.blockAdmission).",
        "Wait until that job is ready or evicted, or suspend it. To find it: spark-kueue list -A",
    ),
    ("ExceedsMaxQuota",): Advice(
        "It asks for more than its queue can ever grant, so waiting will not help.",
        "Ask for fewer or smaller executors, choose a larger queue, or have the quota raised. The annotation "
        f"{keys.MIN_EXECUTORS} lets a job of fixed size start with fewer executors.",
    ),
    ("ResourceNotCovered",): Advice(
        "It requests a resource for which its queue has no quota, so waiting will not help.",
        "Remove that request, choose a queue that has the resource, or have it added to the ClusterQueue's "
        "coveredResources.",
    ),
    ("RequestAboveLimit",): Advice(
        "A container requests more than its limit, so waiting will not help. Where it sets no limit, the "
        "default of the namespace's LimitRange applies.",
        "Set the limit to at least the request: spark.kubernetes.executor.limit.cores or "
        "spark.kubernetes.driver.limit.cores for Spark's CPUs, else resources.limits in the pod template. "
        "To see the default: kubectl describe limitranges{n}",
    ),
    ("OutsideLimitRange",): Advice(
        "Its pods are larger or smaller than the namespace's LimitRange allows, so waiting will not help.",
        "Change their cores and memory (spark.executor.cores, spark.executor.memory, the driver's, or the "
        "pod template's resources) to fit: kubectl describe limitranges{n}",
    ),
    ("DevicesUnavailable",): Advice(
        "Kueue cannot count the devices that its pods claim, so waiting will not help.",
        "Use a ResourceClaimTemplate that exists, with a DeviceClass that is in Kueue's "
        "resources.deviceClassMappings, or remove resourceClaims from the pod template.",
    ),
    ("QueueMissing", "QueueNameMissing"): Advice(
        "It names no queue that exists.",
        f"Set its label {keys.QUEUE_NAME} to one of these, or have the queue created: "
        "kubectl get localqueues{n}",
    ),
    ("ClusterQueueMissing",): Advice(
        "Its LocalQueue points to a ClusterQueue that does not exist.",
        f"Have that ClusterQueue created, or {_OTHER_QUEUE}",
    ),
    ("NamespaceNotAllowed",): Advice(
        "Its ClusterQueue does not serve this namespace, so waiting will not help.",
        f"Have the namespace added to the ClusterQueue's namespaceSelector, or {_OTHER_QUEUE}",
    ),
    ("QueueStopped", "ClusterQueueStopped", "LocalQueueStopped", "Suspended"): Advice(
        "Its queue is stopped or incomplete, and admits nothing.",
        f"It goes on by itself once the queue is active. To see why the queue is not: {_DOCTOR}",
    ),
    ("Inadmissible", "Misconfigured"): Advice(
        "Kueue cannot admit it as it is.", f"Mend what the message names, or run: {_DOCTOR}"
    ),
    ("NoMatchingFlavor",): Advice(
        "No flavor of its queue suits its pods, so waiting will not help.",
        "Give its pod templates the toleration that the message names, or a node selector and affinity that "
        "agree with a flavor's nodeLabels: kubectl get resourceflavors -o yaml",
    ),
    ("TopologyMismatch",): Advice(
        "No flavor of its queue has the topology that its pods ask for, so waiting will not help.",
        f"Make the {keys.KUEUE}podset- annotations name levels of a flavor's topology, with slices below "
        "the required level. Remove them if the flavors have no topology: kubectl get topologies -o yaml",
    ),
    ("TopologyPlacementFailed",): Advice(
        "No rack, zone or other domain has room for its pods together.",
        "Ask for fewer or smaller executors, make the topology preferred instead of required, or add nodes. "
        "Waiting helps only if other pods fill the nodes.",
    ),
    ("AdmissionCheckPending", "AdmissionCheck"): Advice(
        "An admission check has not passed yet.",
        "It goes on by itself when the check passes. To see who runs the check: kubectl get admissionchecks",
    ),
    ("AdmissionGated",): Advice(
        "An admission gate keeps it out of the queue.",
        f"The gate's owner must remove it from the job's annotation {keys.ADMISSION_GATED_BY}.",
    ),
    ("QuotaRefused",): Advice(
        "The Workload of an executor or worker was deactivated. The job runs on without that pod.",
        f"Mend what the message names, then: {_RESUME}",
    ),
    ("KueueUnavailable", "KueueAdmissionRequestFailed", "KueueResourceFlavorReadFailed"): Advice(
        "The operator cannot queue it as it should.", f"Mend what the message names, or run: {_DOCTOR}"
    ),
    ("NotDispatched",): Advice(
        "It has spec.managedBy, and its queue does not use MultiKueue.",
        "Choose a queue that does, or submit it again without that field.",
    ),
    ("WorkloadMissing", "WorkloadFinished", "WorkloadNameInUse"): Advice(
        "It has no Workload of its own to wait with.", f"If this lasts, see what there is: {_WORKLOADS}"
    ),
}
_STARTING_OR_RUNNING = {
    ("NoStatus",): Advice("No operator has taken it up.", f"If this lasts, run: {_DOCTOR}"),
    ("PodTemplateUnavailable",): Advice(
        "The server of its pod template file does not answer.",
        "It is tried again by itself. Check the address in its podTemplateFile property.",
    ),
    ("DriverRequestFailed", "ClusterRequestFailed"): Advice(
        "Kubernetes refuses its pods for now.",
        f"It is tried again by itself. Mend what the message names; if rights are missing, run: {_DOCTOR}",
    ),
    ("DriverRequested", "DriverStarted", "PodsNotReady", "PodsTerminating"): Advice(
        "It waits for pods to start or to stop.", f"If this lasts, see: {_EVENTS}"
    ),
    ("DriverReady", "InitializedBelowThresholdExecutors", "RunningWithBelowThresholdExecutors"): Advice(
        "Its driver runs, and too few executors are ready.",
        "If this lasts, the driver's log says why: spark-kueue logs {job}{n}",
    ),
    ("SchedulingGated",): Advice(
        "Scheduling gates hold its pods back. Its start timeouts do not run meanwhile.",
        "The owner of each gate from its pod template, or from a webhook, must lift that gate. Leave the "
        "gates of the operator and of Kueue alone: they are lifted once the pod has quota and a place.",
    ),
    ("WaitingForTopology",): Advice(
        "Kueue has yet to give its pods their nodes.",
        f"Kueue lifts its gate by itself. If this lasts, check that Kueue runs: {_DOCTOR}",
    ),
    ("KueueMisconfigured",): Advice(
        "Kueue queues its pods a second time, because it does not know Spark's kinds.",
        f"Have Kueue configured as the message says, then: {_RESTART}",
    ),
    ("PlacementConflict",): Advice(
        "A pod's node selector, label or annotation contradicts its admission.",
        f"Remove it from the spec. {_AFTER_EDIT}",
    ),
    ("NodeReadFailed",): Advice(
        "The operator cannot read the node that tells where further executors must run.",
        f"It needs the right to get nodes. To check its rights: {_DOCTOR}",
    ),
    ("ImagePullBackOff", "ErrImagePull", "InvalidImageName", "ErrImageNeverPull"): Advice(
        "The node cannot pull an image.",
        "Check the name and tag in spark.kubernetes.container.image. A private registry also needs "
        "spark.kubernetes.container.image.pullSecrets.",
    ),
    ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError"): Advice(
        "A container cannot be set up.",
        "Mend what the message names, such as a missing Secret or ConfigMap, or the image's user.",
    ),
    ("Unschedulable",): Advice(
        "No node can take one of its pods.",
        "Ask for smaller pods, loosen their node selector, or add nodes. Quota does not promise a node.",
    ),
    ("EditPending",): Advice(
        "Its spec was edited, and the edit waits for the next attempt.",
        f'To apply it now, set the annotation spark.operator/restart-on-edit: "true", or run: {_RESTART}',
    ),
    ("EditRefused",): Advice(
        "Its edited spec cannot be carried out, so it runs on as it started.",
        "Mend what the message names, or undo the edit.",
    ),
}
_STOPPED = {
    ("SuspendHeld", "SpecSuspend"): Advice("spec.suspend holds it back.", f"To go on: {_RESUME}"),
    ("Preempted",): Advice(
        "Kueue gave its quota to another job.",
        f"It starts again from the beginning when there is room. A higher {keys.PRIORITY_CLASS} "
        "makes this rarer.",
    ),
    ("PodsReadyTimeout",): Advice(
        "Its pods were not ready in time, so Kueue took the quota back.",
        f"It is queued again after a pause. To see what held the pods up: {_EVENTS}",
    ),
    ("NodeFailures",): Advice("A node that it ran on failed.", "It starts again when there is room."),
    ("KueueEviction", "NoReservation", "FlavorMigration", "EvictedOnManagerCluster"): Advice(
        "Kueue took its quota back.", "It starts again from the beginning once Kueue admits it."
    ),
    ("WorkloadDeleted",): Advice(
        "Its Workload was deleted.",
        "It is queued again with a new one. To keep it from running: spark-kueue suspend {job}{n}",
    ),
    ("DeactivatedDueToRequeuingLimitExceeded",): Advice(
        "Kueue gave up on it: its pods were not ready in time, too often.",
        f"Find what held the pods up ({_EVENTS}), mend it, then: {_RESUME}",
    ),
    ("DeactivatedDueToAdmissionCheck",): Advice(
        "Kueue gave up on it: an admission check rejected it.", f"Mend what the check names, then: {_RESUME}"
    ),
    ("Deactivated",): Advice("Its Workload was deactivated.", f"To go on: {_RESUME}"),
    ("Edited",): Advice(
        "It was stopped to take an edit, as its annotation spark.operator/restart-on-edit asks.",
        "It starts again by itself with the new spec.",
    ),
    ("PodsResized",): Advice(
        "Admission webhooks made its pods larger than the quota that it had.",
        "It is queued again at its real size, and starts when there is room for that.",
    ),
    ("ScheduledToRestart",): Advice("Its attempt has ended.", "It starts again after its restart backoff."),
}
_FAILED = {
    ("SchedulingFailure", "InvalidSpec", "CreateRefused"): Advice(
        "Its objects cannot be built or were refused.",
        "Mend what the message names and submit it anew. To check a manifest first: spark-kueue render FILE",
    ),
    ("Error", "Failed", "PodFailed", "DriverRestarted", "CrashLoopBackOff", "DriverReadyTimedOut"): Advice(
        "Spark ended with an error, or never became ready.", _LOG
    ),
    ("OOMKilled",): Advice(
        "A container used more memory than its limit and was killed.",
        "Raise spark.driver.memoryOverhead, or spark.executor.memoryOverhead if it was an executor. "
        "Python and native code live in the overhead, not in the heap.",
    ),
    ("DriverStartTimedOut", "ExecutorsStartTimedOut"): Advice(
        "Its pods did not start in time.",
        f"If they were only slow, raise the limit in applicationTimeoutConfig. Else see: {_EVENTS}",
    ),
    ("MaximumExecutionTimeExceeded",): Advice(
        "It ran longer than its time limit.",
        f"Raise or remove its label {keys.MAX_EXEC_TIME}. Then submit an application again, or resume a "
        "cluster.",
    ),
    ("DeadlineExceeded",): Advice(
        "A pod ran longer than its activeDeadlineSeconds.", "Raise or remove that field of its pod template."
    ),
    ("DriverDeleted",): Advice(
        "Someone deleted its driver pod.",
        "Check what it wrote before you run it again. restartPolicy: OnFailure does that by itself.",
    ),
    ("OutcomeUnknown", "ContainerStatusUnknown"): Advice(
        "Its driver went before anyone saw how it ended. It may have succeeded.",
        "Check what it wrote before you run it again.",
    ),
    ("OutOfSync", "OwnerNotFound"): Advice(
        "Its Workload was finished on a MultiKueue worker before the job was.",
        "Check what it wrote, and submit it again.",
    ),
    ("Evicted", "NodePressure"): Advice(
        "The node evicted a pod, as a rule for lack of memory or disk.",
        "Request more of what the message names, and submit it again if it has ended.",
    ),
    ("Drained",): Advice("Its driver was evicted, as when a node is drained.", _SAFE_TO_RERUN),
    ("PreemptedByScheduler",): Advice(
        "Kubernetes' scheduler gave its driver's node to a pod of higher priority.",
        f"{_SAFE_TO_RERUN} A higher priorityClassName in the driver's pod template makes this rarer.",
    ),
    ("NodeTainted",): Advice("Its driver's node got a taint that it does not tolerate.", _SAFE_TO_RERUN),
    ("NodeShutdown", "Terminated"): Advice("The node of one of its pods was shut down.", _SAFE_TO_RERUN),
    ("NodeLost",): Advice("Its driver's node stopped answering or was removed.", _SAFE_TO_RERUN),
    ("Disrupted", "DriverEvicted"): Advice("Kubernetes stopped its driver.", _SAFE_TO_RERUN),
}
# These are the reasons of Warning events only. They never reach the job's status.
WARNINGS = {
    ("KueueDisabled", "KueueNamespaceUnmanaged"): Advice(
        "It runs outside its queue.", f"To see how the operator and Kueue are set up: {_DOCTOR}"
    ),
    ("StatusUpdateFailed",): Advice(
        "The operator cannot write its status, so what is shown here may be old.",
        f"Mend what the message names. To check the CRDs and the operator's rights: {_DOCTOR}",
    ),
    ("KueuePodsReadyUpdateFailed", "SuspendReleaseFailed", "CleanupError", "ReconcileError"): Advice(
        "The operator could not carry out a step.",
        f"It is tried again by itself. If this lasts, read the operator's log, or run: {_DOCTOR}",
    ),
    ("FailedCreate",): Advice(
        "Kubernetes refused a pod of the cluster.",
        "Mend what the message names. The pod is tried again by itself.",
    ),
}
_BY_REASON = {
    reason: advice
    for table in (_IN_THE_QUEUE, _STARTING_OR_RUNNING, _STOPPED, _FAILED, WARNINGS)
    for reasons, advice in table.items()
    for reason in reasons
}


def precise_reason(reason: str, message: str) -> str:
    """The cause that the message gives, where the stored reason stands for several."""
    if reason == "SchedulingGated":
        return _gates_reason(message)
    if reason not in _VAGUE:
        return reason
    if found := _first_match(_ABOUT_THE_WORKLOAD, message):
        return found
    # All pod sets must fit, so one that can never fit counts for more than one that waits for room.
    causes = [cause for text in _POD_SET.split(message)[1:] if (cause := _pod_set_reason(text))]
    return min(causes, key=lambda cause: cause == "WaitingForQuota", default=reason)


def _pod_set_reason(text: str) -> str | None:
    full, too_small = (
        set(re.findall(rf"insufficient {words} for \S+ in flavor ([^,]+)", text))
        for words in ("unused quota", "quota")
    )
    # One flavor that is merely full is enough to get in.
    return "WaitingForQuota" if full - too_small else _first_match(_ABOUT_A_POD_SET, text)


def _gates_reason(message: str) -> str:
    """Only a gate that neither the operator nor Kueue lifts is something for the user to look at."""
    named = _GATES.search(message)
    gates = set(named[1].split(",")) if named else set()
    if not gates or gates - {keys.QUOTA_GATE, keys.TOPOLOGY_GATE}:
        return "SchedulingGated"
    return "WaitingForQuota" if keys.QUOTA_GATE in gates else "WaitingForTopology"


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((reason for reason, pattern in patterns.items() if re.search(pattern, text)), None)


def advise(reason: str, job: str, namespace: str) -> Advice | None:
    # Any controller can deactivate a Workload, with a cause of its own after DeactivatedDueTo.
    fallback = _BY_REASON["Deactivated"] if reason.startswith("Deactivated") else None
    if advice := _BY_REASON.get(reason, fallback):
        return advice._replace(next_step=advice.next_step.format(job=job, n=f" -n {namespace}"))
    return None
