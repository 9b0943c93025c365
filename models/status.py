"""The `status` of applications and clusters. The docstrings of fields are what `kubectl explain` prints."""

from datetime import datetime
from enum import StrEnum

from spark_kueue.models.base import Model, Object
from spark_kueue.models.usage import Usage


# The states of `stateTransitionHistory`, named as in Apache's operator.
class StateName(StrEnum):
    SUBMITTED = "Submitted"
    SCHEDULED_TO_RESTART = "ScheduledToRestart"
    DRIVER_REQUESTED = "DriverRequested"
    DRIVER_STARTED = "DriverStarted"
    DRIVER_READY = "DriverReady"
    INITIALIZED_BELOW_THRESHOLD = "InitializedBelowThresholdExecutors"
    RUNNING_HEALTHY = "RunningHealthy"
    RUNNING_PARTIAL = "RunningWithPartialCapacity"
    RUNNING_BELOW_THRESHOLD = "RunningWithBelowThresholdExecutors"
    SUSPENDED = "Suspended"
    SCHEDULING_FAILURE = "SchedulingFailure"
    DRIVER_START_TIMED_OUT = "DriverStartTimedOut"
    EXECUTORS_START_TIMED_OUT = "ExecutorsStartTimedOut"
    DRIVER_READY_TIMED_OUT = "DriverReadyTimedOut"
    DRIVER_EVICTED = "DriverEvicted"
    FAILED = "Failed"
    SUCCEEDED = "Succeeded"
    RESOURCE_RELEASED = "ResourceReleased"
    TERMINATED_WITHOUT_RELEASE = "TerminatedWithoutReleaseResources"

    @property
    def phase(self) -> "Phase":
        """The phase that this state implies.

        A final state gives Failed. Where the history says how the attempt ended, use that state instead.
        """
        if self in ACTIVE:
            return Phase.RUNNING if self in RUNNING else Phase.ADMITTED
        return Phase.FAILED if self in FAILURES | FINAL else Phase(self.value)


# The attempt waits to start.
UNSTARTED = frozenset({StateName.SUBMITTED, StateName.SCHEDULED_TO_RESTART})
RUNNING = frozenset({StateName.RUNNING_HEALTHY, StateName.RUNNING_PARTIAL, StateName.RUNNING_BELOW_THRESHOLD})
# The attempt has started and has not ended.
ACTIVE = RUNNING | {
    StateName.DRIVER_REQUESTED,
    StateName.DRIVER_STARTED,
    StateName.DRIVER_READY,
    StateName.INITIALIZED_BELOW_THRESHOLD,
}
INFRASTRUCTURE_FAILURES = frozenset(
    {StateName.SCHEDULING_FAILURE, StateName.DRIVER_START_TIMED_OUT, StateName.EXECUTORS_START_TIMED_OUT}
)
FAILURES = INFRASTRUCTURE_FAILURES | {
    StateName.DRIVER_READY_TIMED_OUT,
    StateName.DRIVER_EVICTED,
    StateName.FAILED,
}
# The attempt has ended, and its pods and quota are being released.
STOPPING = FAILURES | {StateName.SUCCEEDED}
# The job has ended, and has been cleaned up as far as its retain policy allows.
FINAL = frozenset({StateName.RESOURCE_RELEASED, StateName.TERMINATED_WITHOUT_RELEASE})


class SuspendReason(StrEnum):
    SPEC = "SpecSuspend"
    EVICTION = "KueueEviction"


class Phase(StrEnum):
    SUBMITTED = "Submitted"
    ADMITTED = "Admitted"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SCHEDULED_TO_RESTART = "ScheduledToRestart"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class State(Model):
    current_state_summary: StateName
    """The state's name."""
    last_transition_time: datetime
    """When the state was entered."""
    message: str | None = None
    """What happened."""
    reason: str | None = None
    """The cause in one word, where the state's name does not give it: OOMKilled, Preempted."""
    suspend_reason: SuspendReason | None = None
    """Whether spec.suspend or Kueue suspended the job."""
    last_observed_driver_status: Object | None = None
    """The driver's PodStatus at a timeout or an end, with at most five containers in each list."""


class AttemptInfo(Model):
    id: int = 0
    """Counts attempts from 0."""
    restart_counter: int = 0
    """Restarts so far. Evictions and resuming do not count."""
    failure_restart_counter: int | None = None
    """Restarts after consecutive failures."""
    scheduling_failure_restart_counter: int | None = None
    """Restarts after consecutive scheduling failures."""


class AttemptSummary(Model):
    attempt_info: AttemptInfo = AttemptInfo()
    """The attempt's number and counters."""
    state_transition_history: dict[str, State] | None = None
    """The states of an earlier attempt."""
    history_url: str | None = None
    """The attempt's page on the history server, if there is one and the attempt writes an event log."""


class Condition(Model):
    type: str
    """What the condition is about."""
    status: str
    """True or False."""
    last_transition_time: datetime
    """When `status` last changed."""
    reason: str = ""
    """The cause in one word."""
    message: str | None = None
    """The cause in full."""
    observed_generation: int | None = None
    """The generation that the condition was derived from."""

    @staticmethod
    def following(
        old: "Condition | None", name: str, holds: bool, reason: str, message: str | None, now: datetime
    ) -> "Condition":
        """Returns the condition that replaces `old`. Its transition time changes only if its status does."""
        if old and old.status == str(holds):
            return old.replace(reason=reason, message=message, observed_generation=None)
        since = now.replace(microsecond=0)
        return Condition(
            type=name, status=str(holds), last_transition_time=since, reason=reason, message=message
        )


class DriverRecord(Model):
    name: str
    """The pod's name."""
    uid: str
    """The pod's UID."""
    spec_hash: str | None = None
    """A hash of the spec that the pod was built from. If the spec's hash differs, an edit is pending."""
    application_tolerations: Object | None = None
    """The attempt's policies that differ from the defaults. They apply while an edited spec is invalid."""


class ExecutorFailure(Model):
    pod: str
    """The pod's name."""
    reason: str
    """The cause in one word, such as OOMKilled."""
    message: str
    """The container and its exit code."""


class LogState(StrEnum):
    PENDING = "Pending"
    READ = "Read"
    FORBIDDEN = "Forbidden"
    UNAVAILABLE = "Unavailable"


class ExecutorDeaths(Model):
    reason: str
    """The cause in one word, such as ExecutorOOMKilled."""
    count: int
    """How many executors died of it."""
    advice: str
    """What to change."""

    @property
    def sentence(self) -> str:
        """Such as `2 executors OOMKilled: raise spark.executor.memoryOverhead.`"""
        executors = f"{self.count} executor{'s' * (self.count != 1)}"
        return (
            f"{executors} {self.reason.removeprefix('Executor')}: {self.advice[:1].lower()}{self.advice[1:]}"
        )


class Failure(Model):
    attempt: int
    """The number of the attempt that failed."""
    reason: str
    """The root cause in one word, such as UncaughtException or ExecutorOOMKilled."""
    summary: str
    """The root cause in one line, without the exception's message."""
    advice: str | None = None
    """What to change."""
    exit_code: int | None = None
    """The exit code of the driver's Spark container."""
    exception: str | None = None
    """The class of the innermost exception."""
    error_class: str | None = None
    """Spark's name for the error, such as UNRESOLVED_COLUMN.WITH_SUGGESTION."""
    file: str | None = None
    """The file of the innermost stack frame that is not Spark's or a library's."""
    line: int | None = None
    """The line in that file."""
    message: str | None = None
    """The first line of the exception's message, redacted. Only with the setting `failure.storeMessage`."""
    executors: list[ExecutorDeaths] | None = None
    """The executors that died during the attempt, by cause, with the most frequent cause first."""
    log: LogState | None = None
    """Whether the operator has read the driver's log. It is absent if the cause did not call for that."""


class PodCounts(Model):
    requested: int
    """The pods that exist and have not ended."""
    admitted: int
    """Those of them that have quota."""
    ready: int
    """Those of them that are ready."""


class Preemptions(Model):
    executors: int
    """How many executors or workers Kueue has preempted while the job ran on, over all attempts."""
    draining: list[str] | None = None
    """The UIDs of the preempted Workloads that are counted, and whose pods are still stopping."""


class Status(Model):
    phase: Phase | None = None
    """Where the job stands, in one word. Succeeded and Failed are final: no restart follows them."""
    reason: str | None = None
    """Why the job or some of its pods are not running, in one word."""
    reason_detail: str | None = None
    """A more precise reason, where the operator knows one: QuotaRefused, WaitingForTopology."""
    message: str | None = None
    """Why the job or some of its pods are not running, as a sentence."""
    conditions: list[Condition] = []
    """Admitted, Ready, Suspended, Succeeded and Failed. One that is absent is not true."""
    observed_generation: int | None = None
    """The generation that this status reflects."""
    last_update_time: datetime | None = None
    """When this status was written. Counts and messages may lag by 2 s, or by 30 s under load."""
    queue: str | None = None
    """The LocalQueue of this attempt."""
    executors: PodCounts | None = None
    """An application's executors, or a cluster's workers."""
    preemptions: Preemptions | None = None
    """The executors or workers that the job has lost to other jobs."""
    usage: Usage | None = None
    """What the job has used in all its attempts. A figure that is absent is 0."""
    scheduling_gates: list[str] | None = None
    """The scheduling gates that hold the job's pods back."""
    ungated_time: datetime | None = None
    """When a gate or a missing object last held the pods back. Start timeouts count from here."""
    refused_since: datetime | None = None
    """Since when creating its pods or other objects has failed. The start timeout also counts from here."""
    last_executor_failure: ExecutorFailure | None = None
    """This attempt's last executor pod that was deleted because Spark exited while a sidecar still ran."""
    failure: Failure | None = None
    """Why the last failed attempt failed, in at most 4 KiB. A success removes it. Applications only."""
    driver: DriverRecord | None = None
    """This attempt's driver pod. Applications only."""
    defaults: str | None = None
    """The defaults of this attempt by their origin, as JSON with secrets masked. Applications only."""
    invalid_field: str | None = None
    """The field that made it fail with InvalidSpec. Clusters only."""
    applied_generation: int | None = None
    """The generation that the StatefulSets were built from. Clusters only."""
    current_state: State | None = None
    """The newest entry of `stateTransitionHistory`."""
    state_transition_history: dict[str, State] = {}
    """The states so far. The keys are numbers that count up."""
    current_attempt_summary: AttemptSummary = AttemptSummary()
    """This attempt."""
    previous_attempt_summary: AttemptSummary | None = None
    """The attempt before this one."""

    def holds(self, condition: str) -> bool:
        """Whether the condition of this type is present and true."""
        return any(each.type == condition and each.status == "True" for each in self.conditions)

    @property
    def awaits_log(self) -> bool:
        """Whether the attempt has failed, and the cause has yet to be read from the driver's log."""
        return self.failure is not None and self.failure.log == LogState.PENDING

    @property
    def terminal(self) -> bool:
        """Whether the job has succeeded or failed, and no restart follows."""
        state_name = self.current_state and self.current_state.current_state_summary
        return self.phase in (Phase.SUCCEEDED, Phase.FAILED) and state_name in STOPPING | FINAL


def preempted_since(earlier: Status, later: Status) -> int:
    """Returns how many executors or workers Kueue preempted between two statuses of one job."""
    before, after = (each.preemptions.executors if each.preemptions else 0 for each in (earlier, later))
    return max(after - before, 0)
