"""`status` of both kinds. The docstrings of fields are what `kubectl explain` prints."""

from datetime import datetime
from enum import StrEnum

from spark_kueue.models.base import Model, Object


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


UNSTARTED = frozenset({StateName.SUBMITTED, StateName.SCHEDULED_TO_RESTART})
RUNNING = frozenset({StateName.RUNNING_HEALTHY, StateName.RUNNING_PARTIAL, StateName.RUNNING_BELOW_THRESHOLD})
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
STOPPING = FAILURES | {StateName.SUCCEEDED}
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
    """Who suspended it."""
    last_observed_driver_status: Object | None = None
    """The driver's PodStatus at a timeout or an end, with at most five containers of each sort."""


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
        """Timers run from the transition time, so it moves only when the status does."""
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
    """A hash of the spec that the pod was built from. Another hash means that an edit waits."""
    application_tolerations: Object | None = None
    """The attempt's policies that differ from the defaults. They hold while an edit is refused."""


class ExecutorFailure(Model):
    pod: str
    """The pod's name."""
    reason: str
    """The cause in one word, such as OOMKilled."""
    message: str
    """The container and its exit code."""


class PodCounts(Model):
    requested: int
    """The pods that exist and have not ended."""
    admitted: int
    """Those of them that have quota."""
    ready: int
    """Those of them that are ready."""


class Status(Model):
    phase: Phase | None = None
    """The short view. Succeeded and Failed are lasting: no restart follows them."""
    reason: str | None = None
    """Why it is not running, or not in full, in one word."""
    reason_detail: str | None = None
    """A more precise reason, where the operator knows one: QuotaRefused, WaitingForTopology."""
    message: str | None = None
    """Why it is not running, or not in full."""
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
    scheduling_gates: list[str] | None = None
    """The gates that its pods wait for."""
    ungated_time: datetime | None = None
    """When its pods were last held back, as by a gate. Start timeouts count from here."""
    refused_since: datetime | None = None
    """Since when its pods or other objects could not be created. The start timeout also counts from here."""
    last_executor_failure: ExecutorFailure | None = None
    """The last executor of this attempt whose pod was removed because Spark died and a sidecar lived on."""
    driver: DriverRecord | None = None
    """This attempt's driver pod. Applications only."""
    invalid_field: str | None = None
    """The field that made it fail with InvalidSpec. Clusters only."""
    applied_generation: int | None = None
    """The generation that the StatefulSets were built from. Clusters only."""
    current_state: State | None = None
    """The newest entry of `stateTransitionHistory`."""
    state_transition_history: dict[str, State] = {}
    """The states so far, under growing decimal keys."""
    current_attempt_summary: AttemptSummary = AttemptSummary()
    """This attempt."""
    previous_attempt_summary: AttemptSummary | None = None
    """The attempt before this one."""

    def holds(self, condition: str) -> bool:
        return any(each.type == condition and each.status == "True" for each in self.conditions)
