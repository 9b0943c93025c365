"""Defines each reason that a job's status or events can have: its name, its meaning and what to do about it.

The operator writes these reasons, `spark-kueue status` explains them, and `make generate` lists them in
docs/troubleshooting.md. To add one, define it below. Its class, such as `Blocked`, chooses its table on that
page.
"""

from typing import Self

from spark_kueue.models import keys
from spark_kueue.models.reason import Reason

DEFINED: dict[str, "Explained"] = {}  # Every reason with a meaning, by its name and by each synonym.


class Explained(Reason):
    """A reason with advice for the job's owner. Each subclass is one table of docs/troubleshooting.md."""

    meaning: str
    cure: str  # `{job}` stands for the job's name, and `{n}` for the flag that names its namespace.

    def means(self, meaning: str, cure: str) -> Self:
        """Gives the reason its meaning and its cure, and adds it to `DEFINED`."""
        self.meaning, self.cure = meaning, cure
        DEFINED.update(dict.fromkeys((self, *self.synonyms), self))
        return self

    def cure_for(self, job: str, namespace: str) -> str:
        """Returns the cure with this job's name and namespace in its commands."""
        return self.cure.format(job=job, n=f" -n {namespace}")

    def like(self, other: "Explained") -> Self:
        """Defines the reason with the meaning and the cure of another."""
        return self.means(other.meaning, other.cure)


class Waiting(Explained):
    """The job waits in its queue, and the wait ends by itself."""


class Blocked(Explained):
    """The job waits in its queue until someone acts."""


class NotRunning(Explained):
    """The job does not start, or some of its pods do not run."""


class Stopped(Explained):
    """The job was stopped, and can start again."""


class Failure(Explained):
    """The job's attempt failed."""


class RootCause(Explained):
    """What made the attempt fail, as `status.failure` reports it."""


class Disruption(Explained):
    """Kubernetes stopped one of the job's pods."""


class OperatorWarning(Explained):
    """Something is wrong that the job's status does not show, so only an event reports it."""

    warning = True


_RESUME = "spark-kueue resume {job}{n}"
_RESTART = "spark-kueue restart {job}{n}"
_DOCTOR = "spark-kueue doctor{n}"
_EVENTS = "kubectl events{n}"
_OTHER_QUEUE = f"set its label {keys.QUEUE_NAME} to another of these: kubectl get localqueues{{n}}"
_RERUN = "Submit it again if it has ended. restartPolicy: OnInfrastructureFailure does that by itself."

WAITING_FOR_QUOTA = Waiting("WaitingForQuota").means(
    "The quota that it needs is in use.",
    "Wait, ask for fewer or smaller executors, or raise its priority with the label "
    f"{keys.PRIORITY_CLASS}. To see who holds the quota: spark-kueue queue{{n}}",
)
PENDING = Waiting("Pending", "PendingEvaluation", "Waiting", "OnHold", "Submitted").means(
    "Kueue has not admitted it yet. It skips a job while a similar one does not fit.",
    f"If this lasts, see why the jobs before it wait (spark-kueue queue{{n}}), or run: {_DOCTOR}",
)
BEHIND_OTHER_JOBS = Waiting("BehindOtherJobs").means(
    "Its queue is StrictFIFO, so Kueue looks at it only once all jobs before it have been admitted.",
    f"Wait, or raise its priority with the label {keys.PRIORITY_CLASS}. To see why the first job waits: "
    "spark-kueue queue{n}",
)
WAITING_FOR_PREEMPTED = Waiting("WaitingForPreemptedWorkloads").means(
    "Kueue is preempting other jobs to make room.", "It starts once their pods have stopped."
)
PREEMPTION_GATED = Waiting("PreemptionGated").means(
    "It needs to preempt other jobs, and Kueue first tries another cluster or flavor.",
    "It goes on by itself.",
)
WAITING_FOR_PODS_READY = Waiting("WaitingForPodsReady").means(
    "Kueue admits nothing while an admitted job is not ready (waitForPodsReady.blockAdmission).",
    "Wait until that job is ready or evicted, or suspend it. To find it: spark-kueue list -A",
)
ADMISSION_CHECK_PENDING = Waiting("AdmissionCheckPending").means(
    "An admission check has not passed yet.",
    "It goes on by itself when the check passes. To see who runs the check: kubectl get admissionchecks",
)
ADMISSION_CHECK = Waiting("AdmissionCheck").like(ADMISSION_CHECK_PENDING)
WORKLOAD_MISSING = Waiting("WorkloadMissing").means(
    "It has no Workload of its own to wait with.",
    "If this lasts, see what there is: kubectl get workloads{n}",
)
WORKLOAD_FINISHED = Waiting("WorkloadFinished").like(WORKLOAD_MISSING)
WORKLOAD_NAME_IN_USE = Waiting("WorkloadNameInUse").like(WORKLOAD_MISSING)

EXCEEDS_MAX_QUOTA = Blocked("ExceedsMaxQuota").means(
    "It asks for more than its queue can ever grant, so waiting will not help.",
    "Ask for fewer or smaller executors, choose a larger queue, or have the quota raised. The annotation "
    f"{keys.MIN_EXECUTORS} lets a job of fixed size start with fewer executors.",
)
RESOURCE_NOT_COVERED = Blocked("ResourceNotCovered").means(
    "It requests a resource for which its queue has no quota, so waiting will not help.",
    "Remove that request, choose a queue that has the resource, or have it added to the ClusterQueue's "
    "coveredResources.",
)
REQUEST_ABOVE_LIMIT = Blocked("RequestAboveLimit").means(
    "A container requests more than its limit, so waiting will not help. Where it sets no limit, the "
    "default of the namespace's LimitRange applies.",
    "Set the limit to at least the request: spark.kubernetes.executor.limit.cores or "
    "spark.kubernetes.driver.limit.cores for Spark's CPUs, else resources.limits in the pod template. "
    "To see the default: kubectl describe limitranges{n}",
)
OUTSIDE_LIMIT_RANGE = Blocked("OutsideLimitRange").means(
    "Its pods are larger or smaller than the namespace's LimitRange allows, so waiting will not help.",
    "Change their cores and memory (spark.executor.cores, spark.executor.memory, the driver's, or the "
    "pod template's resources) to fit: kubectl describe limitranges{n}",
)
DEVICES_UNAVAILABLE = Blocked("DevicesUnavailable").means(
    "Kueue cannot count the devices that its pods claim, so waiting will not help.",
    "Use a ResourceClaimTemplate that exists, with a DeviceClass that is in Kueue's "
    "resources.deviceClassMappings, or remove resourceClaims from the pod template.",
)
QUEUE_MISSING = Blocked("QueueMissing").means(
    "It names no queue that exists.",
    f"Set its label {keys.QUEUE_NAME} to one of these, or have the queue created: "
    "kubectl get localqueues{n}",
)
QUEUE_NAME_MISSING = Blocked("QueueNameMissing", warning=True).like(QUEUE_MISSING)
CLUSTER_QUEUE_MISSING = Blocked("ClusterQueueMissing").means(
    "Its LocalQueue points to a ClusterQueue that does not exist.",
    f"Have that ClusterQueue created, or {_OTHER_QUEUE}",
)
NAMESPACE_NOT_ALLOWED = Blocked("NamespaceNotAllowed").means(
    "Its ClusterQueue does not serve this namespace, so waiting will not help.",
    f"Have the namespace added to the ClusterQueue's namespaceSelector, or {_OTHER_QUEUE}",
)
QUEUE_STOPPED = Blocked("QueueStopped", "ClusterQueueStopped", "LocalQueueStopped", "Suspended").means(
    "Its queue is stopped or incomplete, and admits nothing.",
    f"It goes on by itself once the queue is active. To see why the queue is not: {_DOCTOR}",
)
Blocked("Inadmissible", "Misconfigured").means(
    "Kueue cannot admit it as it is.", f"Mend what the message names, or run: {_DOCTOR}"
)
NO_MATCHING_FLAVOR = Blocked("NoMatchingFlavor").means(
    "No flavor of its queue suits its pods, so waiting will not help.",
    "Give its pod templates the toleration that the message names, or a node selector and affinity that "
    "agree with a flavor's nodeLabels: kubectl get resourceflavors -o yaml",
)
TOPOLOGY_MISMATCH = Blocked("TopologyMismatch").means(
    "No flavor of its queue has the topology that its pods ask for, so waiting will not help.",
    f"Make the {keys.KUEUE}podset- annotations name levels of a flavor's topology, with slices below "
    "the required level. Remove them if the flavors have no topology: kubectl get topologies -o yaml",
)
TOPOLOGY_PLACEMENT_FAILED = Blocked("TopologyPlacementFailed").means(
    "No rack, zone or other domain has room for its pods together.",
    "Ask for fewer or smaller executors, make the topology preferred instead of required, or add nodes. "
    "Waiting helps only if other pods fill the nodes.",
)
ADMISSION_GATED = Blocked("AdmissionGated").means(
    "An admission gate keeps it out of the queue.",
    f"The gate's owner must remove it from the job's annotation {keys.ADMISSION_GATED_BY}.",
)
KUEUE_UNAVAILABLE = Blocked("KueueUnavailable", warning=True).means(
    "The operator cannot queue it as it should.", f"Mend what the message names, or run: {_DOCTOR}"
)
KUEUE_ADMISSION_REQUEST_FAILED = Blocked("KueueAdmissionRequestFailed", warning=True).like(KUEUE_UNAVAILABLE)
FLAVOR_READ_FAILED = Blocked("KueueResourceFlavorReadFailed", warning=True).like(KUEUE_UNAVAILABLE)
NOT_DISPATCHED = Blocked("NotDispatched", warning=True).means(
    "It has spec.managedBy, and its queue does not use MultiKueue.",
    "Choose a queue that does, or submit it again without that field.",
)

QUOTA_REFUSED = NotRunning("QuotaRefused").means(
    "The Workload of some executors or workers was deactivated. The job runs on without those pods.",
    f"Mend what the message names, then: {_RESUME}",
)
NO_STATUS = NotRunning("NoStatus").means("No operator has taken it up.", f"If this lasts, run: {_DOCTOR}")
POD_TEMPLATE_UNAVAILABLE = NotRunning("PodTemplateUnavailable", warning=True).means(
    "The server of its pod template file does not answer.",
    "It is tried again by itself. Check the address in its podTemplateFile property.",
)
INVALID_DEFAULTS = NotRunning("InvalidDefaults", warning=True).means(
    "A default of its namespace or of the cluster cannot be used for it.",
    "It starts by itself once the default that the message names is mended, or the job sets that field.",
)
DEFAULTS_REFUSED = NotRunning("DefaultsRefused", warning=True).like(INVALID_DEFAULTS)
DRIVER_REQUEST_FAILED = NotRunning("DriverRequestFailed", warning=True).means(
    "Kubernetes refuses its pods for now.",
    f"It is tried again by itself. Mend what the message names; if rights are missing, run: {_DOCTOR}",
)
CLUSTER_REQUEST_FAILED = NotRunning("ClusterRequestFailed", warning=True).like(DRIVER_REQUEST_FAILED)
PODS_NOT_READY = NotRunning("PodsNotReady", "DriverRequested", "DriverStarted").means(
    "It waits for pods to start or to stop.", f"If this lasts, see: {_EVENTS}"
)
PODS_TERMINATING = NotRunning("PodsTerminating").like(PODS_NOT_READY)
NotRunning("DriverReady", "InitializedBelowThresholdExecutors", "RunningWithBelowThresholdExecutors").means(
    "Its driver runs, and too few executors are ready.",
    "If this lasts, the driver's log says why: spark-kueue logs {job}{n}",
)
SCHEDULING_GATED = NotRunning("SchedulingGated").means(
    "Scheduling gates hold its pods back. Its start timeouts do not run meanwhile.",
    "The owner of each gate from its pod template, or from a webhook, must lift that gate. Leave the "
    "gates of the operator and of Kueue alone: they are lifted once the pod has quota and a place.",
)
WAITING_FOR_TOPOLOGY = NotRunning("WaitingForTopology").means(
    "Kueue has yet to give its pods their nodes.",
    f"Kueue lifts its gate by itself. If this lasts, check that Kueue runs: {_DOCTOR}",
)
KUEUE_MISCONFIGURED = NotRunning("KueueMisconfigured", warning=True).means(
    "Kueue queues its pods a second time, because it does not know Spark's kinds.",
    f"Have Kueue configured as the message says, then: {_RESTART}",
)
PLACEMENT_CONFLICT = NotRunning("PlacementConflict", warning=True).means(
    "A pod's node selector, label or annotation contradicts its admission.",
    f"Remove it from the spec. Pods that exist take an edit only at a restart: {_RESTART}",
)
NODE_READ_FAILED = NotRunning("NodeReadFailed", warning=True).means(
    "The operator cannot read the node that tells where further executors must run.",
    f"It needs the right to get nodes. To check its rights: {_DOCTOR}",
)
NotRunning("ImagePullBackOff", "ErrImagePull", "InvalidImageName", "ErrImageNeverPull").means(
    "The node cannot pull an image.",
    "Check the name and tag in spark.kubernetes.container.image. A private registry also needs "
    "spark.kubernetes.container.image.pullSecrets.",
)
NotRunning("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError").means(
    "A container cannot be set up.",
    "Mend what the message names, such as a missing Secret or ConfigMap, or the image's user.",
)
NotRunning("Unschedulable").means(
    "No node can take one of its pods.",
    "Ask for smaller pods, loosen their node selector, or add nodes. Quota does not promise a node.",
)
EDIT_PENDING = NotRunning("EditPending").means(
    "Its spec was edited, and the edit waits for the next attempt.",
    f'To apply it now, set the annotation spark.operator/restart-on-edit: "true", or run: {_RESTART}',
)
EDIT_REFUSED = NotRunning("EditRefused", warning=True).means(
    "Its edited spec cannot be carried out, so it runs on as it started.",
    "Mend what the message names, or undo the edit.",
)

READING_LOG = NotRunning("ReadingLog").means(
    "Its driver has failed, and the operator looks for the cause in the log.",
    "The phase becomes Failed in a moment.",
)

SUSPEND_HELD = Stopped("SuspendHeld", "SpecSuspend").means(
    "spec.suspend holds it back.", f"To go on: {_RESUME}"
)
Stopped("RestartRequested").means(
    "Someone restarted it, and its earlier pods are stopping.",
    "Wait. It is submitted again once they are gone.",
)
Stopped("Preempted").means(
    "Kueue gave its quota to another job.",
    f"It starts again from the beginning when there is room. A higher {keys.PRIORITY_CLASS} "
    "makes this rarer.",
)
Stopped("PodsReadyTimeout").means(
    "Its pods were not ready in time, so Kueue took the quota back.",
    f"It is queued again after a pause. To see what held the pods up: {_EVENTS}",
)
Stopped("NodeFailures").means("A node that it ran on failed.", "It starts again when there is room.")
NO_RESERVATION = Stopped("NoReservation", "KueueEviction").means(
    "Kueue took its quota back.", "It starts again from the beginning once Kueue admits it."
)
Stopped("FlavorMigration", "EvictedOnManagerCluster").like(NO_RESERVATION)
WORKLOAD_DELETED = Stopped("WorkloadDeleted").means(
    "Its Workload was deleted.",
    "It is queued again with a new one. To keep it from running: spark-kueue suspend {job}{n}",
)
Stopped("DeactivatedDueToRequeuingLimitExceeded").means(
    "Kueue gave up on it: its pods were not ready in time, too often.",
    f"Find what held the pods up ({_EVENTS}), mend it, then: {_RESUME}",
)
Stopped("DeactivatedDueToAdmissionCheck").means(
    "Kueue gave up on it: an admission check rejected it.", f"Mend what the check names, then: {_RESUME}"
)
DEACTIVATED = Stopped("Deactivated").means("Its Workload was deactivated.", f"To go on: {_RESUME}")
EDITED = Stopped("Edited").means(
    "It was stopped to take an edit, as its annotation spark.operator/restart-on-edit asks.",
    "It starts again by itself with the new spec.",
)
PODS_RESIZED = Stopped("PodsResized", warning=True).means(
    "Admission webhooks made its pods larger than the quota that it had.",
    "It is queued again at its real size, and starts when there is room for that.",
)
TAKING_TURNS = Stopped("TakingTurns", warning=True).means(
    "Its driver and those of other jobs held so much quota that none of them could start an executor.",
    "It is queued again with room for its large executor, and starts when the older jobs leave enough quota.",
)
Stopped("ScheduledToRestart").means("Its attempt has ended.", "It starts again after its restart backoff.")

INVALID_SPEC = Failure("InvalidSpec", "SchedulingFailure").means(
    "Its objects cannot be built or were refused.",
    "Mend what the message names and submit it anew. To check a manifest first: spark-kueue render FILE",
)
CREATE_REFUSED = Failure("CreateRefused").like(INVALID_SPEC)
POD_FAILED = Failure("PodFailed", "Error", "Failed", "CrashLoopBackOff", "DriverReadyTimedOut").means(
    "Spark ended with an error, or never became ready.",
    "Read the driver's log, which resourceRetainPolicy: OnFailure keeps: spark-kueue logs {job}{n}",
)
DRIVER_RESTARTED = Failure("DriverRestarted").like(POD_FAILED)
Failure("OOMKilled").means(
    "A container used more memory than its limit and was killed.",
    "Raise spark.driver.memoryOverhead, or spark.executor.memoryOverhead if it was an executor. "
    "Python and native code live in the overhead, not in the heap.",
)
Failure("DriverStartTimedOut", "ExecutorsStartTimedOut").means(
    "Its pods did not start in time.",
    f"If they were only slow, raise the limit in applicationTimeoutConfig. Else see: {_EVENTS}",
)
TIME_LIMIT_EXCEEDED = Failure("MaximumExecutionTimeExceeded").means(
    "It ran longer than its time limit.",
    f"Raise or remove its label {keys.MAX_EXEC_TIME}. Then submit an application again, or resume a cluster.",
)
Failure("DeadlineExceeded").means(
    "A pod ran longer than its activeDeadlineSeconds.", "Raise or remove that field of its pod template."
)
DRIVER_DELETED = Failure("DriverDeleted").means(
    "Someone deleted its driver pod.",
    "Check what it wrote before you run it again. restartPolicy: OnFailure does that by itself.",
)
OUTCOME_UNKNOWN = Failure("OutcomeUnknown", "ContainerStatusUnknown").means(
    "Its driver went before anyone saw how it ended. It may have succeeded.",
    "Check what it wrote before you run it again.",
)
SUPERSEDED = Failure("Superseded").means(
    "Airflow submitted a later try of the task that had submitted it.", "Follow the later application."
)
Failure("OutOfSync", "OwnerNotFound").means(
    "Its Workload was finished on a MultiKueue worker before the job was.",
    "Check what it wrote, and submit it again.",
)

UNCAUGHT_EXCEPTION = RootCause("UncaughtException").means(
    "The program raised an exception that it did not catch.",
    "Mend the program or its input, and submit it again.",
)
BAD_QUERY = RootCause("BadQuery").means(
    "Spark could not parse, resolve or run a query.",
    "Check the query's syntax, names and types. Spark's manual explains each error class.",
)
CLASS_MISSING = RootCause("ClassMissing").means(
    "A class is not on the class path.",
    "Check the spelling of spec.mainClass, and add the class's jar to spec.jars or spark.jars.packages.",
)
MODULE_MISSING = RootCause("ModuleMissing").means(
    "Python cannot find a module.", "Add the module to spark.submit.pyFiles, or install it in the image."
)
PROGRAM_MISSING = RootCause("ProgramMissing").means(
    "Python cannot open the program's file.",
    "Check the path in spec.pyFiles. A local path must exist in the image or in a mounted volume.",
)
SERVICE_ACCOUNT_MISSING = RootCause("ServiceAccountMissing").means(
    "The driver's service account does not exist.",
    "Set spark.kubernetes.authenticate.driver.serviceAccountName to one of these: "
    "kubectl get serviceaccounts{n}",
)
SERVICE_ACCOUNT_FORBIDDEN = RootCause("ServiceAccountForbidden").means(
    "The driver's service account may not manage its executors.",
    "Set spark.kubernetes.authenticate.driver.serviceAccountName to an account that may create and delete "
    "pods, services, configmaps and persistentvolumeclaims.",
)
DRIVER_OUT_OF_MEMORY = RootCause("DriverOutOfMemory").means(
    "The driver's JVM ran out of memory.", "Raise spark.driver.memory, or collect and broadcast less data."
)
DRIVER_OOM_KILLED = RootCause("DriverOOMKilled").means(
    "The driver used more memory than its container's limit.",
    "Raise spark.driver.memoryOverhead. Python and native code live in the overhead, not in the heap.",
)
RESULT_TOO_LARGE = RootCause("ResultTooLarge").means(
    "The tasks' results are larger than the driver accepts.",
    "Collect less data, or raise spark.driver.maxResultSize and spark.driver.memory.",
)
PYTHON_WORKER_CRASHED = RootCause("PythonWorkerCrashed").means(
    "An executor's Python process died, as a rule for lack of memory.",
    "Raise spark.executor.memoryOverhead. If that does not help, look for a crash in native code.",
)
EXECUTOR_OOM_KILLED = RootCause("ExecutorOOMKilled").means(
    "Executors used more memory than their container's limit.", "Raise spark.executor.memoryOverhead."
)
EXECUTOR_OUT_OF_MEMORY = RootCause("ExecutorOutOfMemory").means(
    "Executors' JVMs ran out of memory.", "Raise spark.executor.memory, or use more partitions."
)
EXECUTOR_KILLED = RootCause("ExecutorKilled").means(
    "A signal killed executors.",
    "Raise spark.executor.memoryOverhead if their nodes ran out of memory, else see who sent the signal.",
)
EXECUTOR_EVICTED = RootCause("ExecutorEvicted").means(
    "Nodes evicted executors for lack of memory or disk.",
    "Request more ephemeral-storage in their pod template, or raise spark.executor.memoryOverhead.",
)
EXECUTOR_DISRUPTED = RootCause("ExecutorDisrupted").means(
    "Executors' nodes were drained, shut down or given to other pods.",
    "Set spark.decommission.enabled, or raise spark.executor.maxNumFailures and spark.task.maxFailures.",
)
EXECUTOR_LOST_HEARTBEAT = RootCause("ExecutorLostHeartbeat").means(
    "Executors could not reach the driver.",
    "Raise spark.driver.memory if the driver is busy collecting garbage, else check the network.",
)
EXECUTOR_FAILED = RootCause("ExecutorFailed").means(
    "Executors ended with an error, or could not be created.",
    "Set spark.kubernetes.executor.deleteOnTermination to false and retain the driver, to read their logs.",
)

NODE_PRESSURE = Disruption("NodePressure", "Evicted").means(
    "The node evicted a pod, as a rule for lack of memory or disk.",
    "Request more of what the message names, and submit it again if it has ended.",
)
DRAINED = Disruption("Drained").means("Its driver was evicted, as when a node is drained.", _RERUN)
PREEMPTED_BY_SCHEDULER = Disruption("PreemptedByScheduler").means(
    "Kubernetes' scheduler gave its driver's node to a pod of higher priority.",
    f"{_RERUN} A higher priorityClassName in the driver's pod template makes this rarer.",
)
NODE_TAINTED = Disruption("NodeTainted").means(
    "Its driver's node got a taint that it does not tolerate.", _RERUN
)
NODE_SHUTDOWN = Disruption("NodeShutdown", "Terminated").means(
    "The node of one of its pods was shut down.", _RERUN
)
NODE_LOST = Disruption("NodeLost").means("Its driver's node stopped answering or was removed.", _RERUN)
DISRUPTED = Disruption("Disrupted", "DriverEvicted").means("Kubernetes stopped its driver.", _RERUN)

KUEUE_DISABLED = OperatorWarning("KueueDisabled").means(
    "It runs outside its queue.", f"To see how the operator and Kueue are set up: {_DOCTOR}"
)
KUEUE_NAMESPACE_UNMANAGED = OperatorWarning("KueueNamespaceUnmanaged").like(KUEUE_DISABLED)
STATUS_UPDATE_FAILED = OperatorWarning("StatusUpdateFailed").means(
    "The operator cannot write its status, so what is shown here may be old.",
    f"Mend what the message names. To check the CRDs and the operator's rights: {_DOCTOR}",
)
KUEUE_PODS_READY_UPDATE_FAILED = OperatorWarning("KueuePodsReadyUpdateFailed").means(
    "The operator could not carry out a step.",
    f"It is tried again by itself. If this lasts, read the operator's log, or run: {_DOCTOR}",
)
SUSPEND_RELEASE_FAILED = OperatorWarning("SuspendReleaseFailed").like(KUEUE_PODS_READY_UPDATE_FAILED)
CLEANUP_ERROR = OperatorWarning("CleanupError").like(KUEUE_PODS_READY_UPDATE_FAILED)
RECONCILE_ERROR = OperatorWarning("ReconcileError").like(KUEUE_PODS_READY_UPDATE_FAILED)
RUN_REFUSED = OperatorWarning("RunRefused").means(
    "The API server refused to create or delete a run of the schedule.",
    "Mend what the schedule's `status.reason` names. It is tried again by itself.",
)
RUN_SKIPPED = OperatorWarning("RunSkipped").means(
    "A run of the schedule could not start within `startingDeadlineSeconds`.",
    "Raise that limit, or find out why the operator was down or the last run took so long.",
)
OperatorWarning("FailedCreate").means(
    "Kubernetes refused a pod of the cluster.",
    "Mend what the message names. The pod is tried again by itself.",
)

# The reasons of the state `DriverEvicted` that count as infrastructure failures.
INFRASTRUCTURE = {each for each in DEFINED.values() if isinstance(each, Disruption)}
# These events report normal progress, so they have no cure.
RUN_CREATED = Reason("RunCreated")
KUEUE_ADMITTED = Reason("KueueAdmitted")
KUEUE_ADMISSION_PENDING = Reason("KueueAdmissionPending")
EXECUTORS_PREEMPTED = Reason("ExecutorsPreempted")
