"""The guarantees that hold after every single write. at_rest.py has those that need time to come true.

They are checked against what really happened, and use none of the operator's own reasoning.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from e2e.sandbox import kubeflow
from spark_kueue.controller.lifecycle.restart_request import RESTART
from spark_kueue.models import keys
from tests.simulation.clock import seconds_of
from tests.simulation.objects import (
    JOBS,
    KUBEFLOW,
    annotations_of,
    attempt_of,
    condition,
    cpus,
    cpus_by_role,
    granted,
    holds,
    is_active,
    is_block,
    is_deleting,
    is_extra,
    is_gated,
    is_live,
    is_surplus,
    is_wave,
    kind_of,
    labels_of,
    name_of,
    owner_of,
    phase_of,
    role_of,
    state_of,
    uid_of,
    workload_of,
)
from tests.simulation.process import OPERATOR

FORCED_TERMINATION_SECONDS = START_TIMEOUT_SECONDS = 300
LASTING = ("Succeeded", "Failed")
_ENDS = {*LASTING, "DriverEvicted", "SchedulingFailure"}
_KUBEFLOW_STATES = {"Succeeded": ("COMPLETED",), "Failed": ("FAILED",)}


class Invariant(StrEnum):
    ONE_RUN = "At most one driver per attempt, and no attempt without a cause"
    OUTCOME = "The recorded outcome is the real one"
    QUOTA = "Pods never exceed the admitted quota, and none is held once they are gone"
    WORK = "A job that is working is stopped only by a preemption, a limit or its user"
    SETTLES = "Everything settles, and nothing is left behind"
    SAYS_WHY = "A resource that is not running says why"
    TURNS = "Jobs never deadlock"
    FAIR = "Quota goes to higher priorities first, equals share it, and none is idle while a pod fits"
    SPARED = "A base is preempted neither by its own extras nor by short demand"
    ON_TIME = "Each time of a schedule runs at most once, and as its policy says"
    COUNTED = "The status counts the executors that were preempted"
    METERED = "The usage is what the pods and Workloads took, and readers can bring it up to date"


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


def require(truth, invariant, detail):
    if not truth:
        raise Violation(invariant, detail)


@dataclass(slots=True)
class Attempt:
    run: object = None  # The container in which Spark ran.
    pod_since: float | None = None
    reported_end: bool = False  # The API server has shown that Spark's container ended.
    deleted_by_others: bool = False
    deleted_while_running: bool = False
    drained: bool = False


@dataclass(slots=True)
class Life:
    """All that has happened to one resource."""

    resource: dict
    attempts: dict = field(default_factory=dict)
    # Evictions and suspensions that came before the driver's end, and have not yet stopped an attempt.
    causes: int = 0
    edits: int = 0  # Those of a Kubeflow application that have not yet stopped or repeated an attempt.
    restarts: int = 0
    time_limit_hit: bool = False
    gave_way: bool = False
    deleted_by_user: bool = False
    # These two by UID.
    pods: dict = field(default_factory=dict)
    workloads: dict = field(default_factory=dict)
    under_quota: set = field(default_factory=set)  # UIDs of pods.
    # What was evicted, or deleted by others: the name of a block, or the UID of the pod of a surplus.
    taken: set = field(default_factory=set)

    @property
    def attempt(self):
        return self.attempts.setdefault(attempt_of(self.resource), Attempt())

    @property
    def runs(self):
        return [attempt.run for attempt in self.attempts.values() if attempt.run]


class Invariants:
    def __init__(self, clock, server, kubelet):
        self.lives = {}  # By the UID of the resource, and of each object that descends from it.
        self._clock, self._server = clock, server
        self._attempts = {}  # By the UID of each driver pod.
        self._removed_by_others = set()
        self._kubelet = kubelet
        server.listeners[None].append(self._note)
        kubelet.listeners.append(self._note_container)

    def _note(self, change):
        uid = uid_of(change.new)
        if change.kind in JOBS:
            self._note_resource(self.lives.get(uid) or self.lives.setdefault(uid, Life(change.new)), change)
        elif life := self.lives.get(owner_of(change.new)):
            self.lives[uid] = life
            if change.kind == "Pod":
                self._note_pod(life, change)
            elif change.kind == "Workload":
                self._note_workload(life, change)

    def _note_resource(self, life, change):
        old, new = change.old or {"spec": {}}, change.new
        if new["spec"].get("suspend") and not old["spec"].get("suspend"):
            self._add_cause(life)
        if RESTART in annotations_of(new) and RESTART not in annotations_of(life.resource):
            life.causes += 1
        if change.kind == KUBEFLOW and change.old and _job_in(new) != _job_in(old):
            life.edits += 1
        if new.get("status") != old.get("status"):
            _check_status(life, old, new)
            if state_of(new) != state_of(old):
                self._check_transition(life, old, new)
        life.resource = new

    def _note_workload(self, life, change):
        old, new = change.old, change.new
        _keep(life.workloads, change)
        deleted = old and is_deleting(new) and not is_deleting(old) and change.author != OPERATOR
        stopped = deleted or (old and _is_stopped(new) and not _is_stopped(old))
        if old is None:  # A name can be used again.
            life.taken.discard(name_of(new))
        elif stopped and is_block(new):
            life.taken.add(name_of(new))
        elif stopped and is_surplus(new):
            life.taken.add(annotations_of(new)[keys.EXTRA_FOR_POD].partition("/")[0])
        elif not is_extra(new):
            if stopped:
                self._add_cause(life)
            if holds(new, "DeactivationTarget") and not life.attempt.reported_end:
                life.time_limit_hit = True
            if keys.LARGER_SLOT in annotations_of(new) and keys.LARGER_SLOT not in annotations_of(old):
                self._note_giving_way(life)
        self._check_quota(life)

    def _note_giving_way(self, life):
        scaled = (pod for pod in life.pods.values() if role_of(pod) in ("executor", "worker"))
        require(not any(map(self._kubelet.runs, scaled)), Invariant.WORK, "it gives way although it works")
        life.gave_way = True
        self._add_cause(life)

    @staticmethod
    def _add_cause(life):
        attempt = life.attempt
        # Work that is known to be done is not done again.
        ended = attempt.reported_end and state_of(life.resource).get("currentStateSummary") != "Suspended"
        life.causes += not ended or _may_restart(life)

    def _note_pod(self, life, change):
        pod, uid = change.new, uid_of(change.new)
        if change.old is None:
            if role_of(pod) == "driver":
                self._attempts[uid] = life.attempt
                life.attempt.pod_since = self._clock.seconds
            # A job that has not started may drop its label, and then runs outside the quota.
            if (
                keys.QUEUE_NAME in labels_of(life.resource)
                or is_gated(pod)
                or keys.WORKLOAD in annotations_of(pod)
            ):
                life.under_quota.add(uid)
        _keep(life.pods, change)
        if attempt := self._attempts.get(uid):
            self._note_driver(attempt, change)
        if (
            change.author == OPERATOR
            and is_deleting(pod)
            and not is_deleting(change.old)
            and self._kubelet.runs(pod)
        ):
            self._check_stop(life, pod)
        if change.author == OPERATOR and change.old and is_live(pod) and _is_forced(change):
            require(
                self._is_given_up(change.old), Invariant.QUOTA, f"{name_of(pod)} was removed by force early"
            )
        self._check_quota(life)

    def _note_driver(self, attempt, change):
        pod = change.new
        states = [each["state"] for each in pod["status"].get("containerStatuses", ())]
        if any("terminated" in state for state in states) and not is_deleting(pod):
            attempt.reported_end = True
        if change.author != OPERATOR and is_deleting(pod) and not is_deleting(change.old):
            attempt.deleted_by_others = True
            attempt.drained = condition(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI"
            attempt.deleted_while_running = not attempt.reported_end
        if change.gone and change.author != OPERATOR:
            self._removed_by_others.add(uid_of(pod))

    def _note_container(self, container):
        uid = uid_of(container.pod)
        if container.end or (attempt := self._attempts.get(uid)) is None:
            return
        require(attempt.run is None, Invariant.ONE_RUN, f"Spark starts again in {name_of(container.pod)}")
        running = [run for run in self.lives[uid].runs if not run.end]
        require(
            all(uid_of(run.pod) in self._removed_by_others for run in running),
            Invariant.ONE_RUN,
            "two drivers run at once",
        )
        attempt.run = container

    def _check_transition(self, life, old, new):
        before, after = (state_of(each).get("currentStateSummary") for each in (old, new))
        if after == "Suspended" != before:
            require(life.causes or life.edits, Invariant.ONE_RUN, "it was stopped with no cause")
            life.causes, life.edits = (life.causes - 1, life.edits) if life.causes else (0, life.edits - 1)
        if attempt_of(new) != attempt_of(old):
            require(attempt_of(new) == attempt_of(old) + 1, Invariant.ONE_RUN, "the attempt's number jumped")
            if RESTART in annotations_of(old):
                life.restarts = 0
            elif phase_of(old) in LASTING:
                require(life.edits, Invariant.ONE_RUN, "it runs again with no edit")
                life.edits -= 1
            elif before != "Suspended":
                due = _is_end(before) and _may_restart(life, state_of(old))
                require(due, Invariant.ONE_RUN, f"the policy allows no restart after {before}")
                life.restarts += 1
        if _is_end(after):
            outcome = state_of(new).get("reason") or after
            real = life.attempt.run and life.attempt.run.end
            require(
                self._is_true(life, after, outcome), Invariant.OUTCOME, f"{outcome} is recorded, not {real}"
            )

    def _is_true(self, life, summary, reason):
        attempt = life.attempt
        end = attempt.run and attempt.run.end
        match summary, reason:
            case "Succeeded", _:
                return end == "Completed" or self._is_unexplained(attempt)
            case "DriverEvicted", "Drained":
                return attempt.drained
            case "DriverEvicted", "NodeShutdown":
                return end == "Shutdown"
            case "DriverEvicted", _:
                return end == "Evicted"
            case "Failed", "Error" | "OOMKilled":
                return (
                    end == reason
                    or (end == "Stopped" and attempt.deleted_by_others)
                    or self._is_unexplained(attempt)
                )
            case "Failed", "DriverDeleted":
                return attempt.deleted_while_running
            case "Failed", "PodFailed":
                return attempt.deleted_by_others and attempt.run is None
            case "Failed", "OutcomeUnknown":
                return attempt.deleted_by_others
            case "Failed", "MaximumExecutionTimeExceeded":
                return life.time_limit_hit
            case "DriverStartTimedOut", _:
                # Not for time that the operator itself has lost.
                overdue = self._clock.seconds >= attempt.pod_since + START_TIMEOUT_SECONDS
                return overdue and self._kubelet.image_missing
            case "SchedulingFailure", "CreateRefused":  # A forerunner's driver on a lost node has the name.
                resource = life.resource
                holder = self._server.find("Pod", f"{name_of(resource)}-{attempt_of(resource)}-driver")
                waited = self._clock.seconds - seconds_of(resource["metadata"]["creationTimestamp"])
                held = holder and uid_of(holder) in self._kubelet.lost and attempt.pod_since is None
                return held and waited >= START_TIMEOUT_SECONDS
        return False

    def _is_unexplained(self, attempt):
        """Whether the pod vanished after the kubelet had reported an exit, and before it had said why."""
        run = attempt.run
        return run and run.end in ("Shutdown", "Evicted") and uid_of(run.pod) in self._removed_by_others

    def _check_quota(self, life):
        workloads = [each for each in life.workloads.values() if not (is_surplus(each) or is_wave(each))]
        slots = sorted(
            (role, cpus_by_role(each)[role])
            for each in workloads
            for role, count in granted(each).items()
            for _ in range(count)
        )
        needs = (
            (role_of(pod), self._cpus_needed(pod))
            for uid, pod in life.pods.items()
            if uid in life.under_quota and is_live(pod) and not is_gated(pod) and not self._is_given_up(pod)
        )
        for role, needed in sorted(needs):
            slot = next((each for each in slots if each[0] == role and each[1] >= needed), None)
            require(slot, Invariant.QUOTA, f"a {role} has no quota")
            slots.remove(slot)

    def _cpus_needed(self, pod):
        """A driver or master shows its size only once it exists. Spark must not start in such a driver."""
        unmeasured = role_of(pod) == "master" or (role_of(pod) == "driver" and not self._kubelet.runs(pod))
        return 0 if unmeasured else cpus(pod)

    def note_timeout(self, workload):
        """Kueue is about to evict for lack of PodsReady."""
        pods = [pod for pod in self.lives[uid_of(workload)].pods.values() if is_live(pod)]
        users = [pod for pod in pods if workload_of(pod) == name_of(workload)]
        executors = [self._kubelet.runs(pod) for pod in pods if role_of(pod) == "executor"]
        has_driver = any(role_of(pod) == "driver" and self._kubelet.runs(pod) for pod in users)
        working = (has_driver and 2 * sum(executors) >= len(executors)) or (
            users and all(map(self._kubelet.runs, pods))
        )
        require(not working, Invariant.WORK, f"{name_of(workload)} times out although its pods work")

    def _check_stop(self, life, pod):
        """The operator has deleted a pod whose container runs."""
        stopping = is_deleting(life.resource) or not self._server.find(
            kind_of(life.resource), name_of(life.resource)
        )
        # The phase of an attempt that has failed stays Running while the driver's log is read.
        ended = _is_end(state_of(life.resource).get("currentStateSummary"))
        if stopping or ended or phase_of(life.resource) not in ("Admitted", "Running"):
            return  # Its cause is checked with the transition.
        taken = {uid_of(pod), workload_of(pod)} & life.taken
        require(taken, Invariant.WORK, f"{name_of(pod)} was stopped with no preemption")

    def _is_given_up(self, pod):
        metadata = pod["metadata"]
        if uid_of(pod) not in self._kubelet.lost or not is_deleting(pod):
            return False
        asked_at = seconds_of(metadata["deletionTimestamp"]) - metadata["deletionGracePeriodSeconds"]
        return self._clock.seconds >= asked_at + FORCED_TERMINATION_SECONDS


def _check_status(life, old, new):
    status = new["status"]
    if kind_of(new) == KUBEFLOW:
        state = kubeflow.state_of(new)
        allowed = _KUBEFLOW_STATES.get(status["phase"], ("SUBMITTED", "RUNNING", "SUSPENDED"))
        require(state in allowed, Invariant.OUTCOME, f"it is {status['phase']}, but says {state}")
    if phase_of(old) in LASTING and RESTART not in annotations_of(old) and not life.edits:
        require(phase_of(new) == phase_of(old), Invariant.OUTCOME, f"{phase_of(old)} became {phase_of(new)}")
    if status["phase"] not in ("Running", "Succeeded"):
        require(
            status.get("reason") and status.get("message"), Invariant.SAYS_WHY, f"it is {status['phase']}"
        )


def _job_in(resource):
    return resource["spec"] | {"suspend": None}


def _is_end(summary):
    return summary in _ENDS or str(summary).endswith("TimedOut")


def _may_restart(life, end=None):
    """Whether the policy allows a restart after this end, or after some end."""
    config = life.resource["spec"].get("applicationTolerations", {}).get("restartConfig", {})
    if own := life.resource["spec"].get("restartPolicy"):  # Kubeflow's, which an edit gives new retries.
        retries = own["onFailureRetries"] * life.resource["metadata"]["generation"]
        config = {"restartPolicy": own["type"], "maxRestartAttempts": retries}
    policy = config.get("restartPolicy", "Never")
    if policy == "Never" or life.restarts >= config["maxRestartAttempts"]:
        return False
    if end is None:
        return True
    if policy == "OnFailure":
        return end["currentStateSummary"] != "Succeeded" and end.get("reason") != "OutcomeUnknown"
    return end.get("reason") in ("Drained", "NodeShutdown")


def _is_stopped(workload):
    return holds(workload, "Evicted") or not is_active(workload)


def _is_forced(change):
    grace, earlier = (each["metadata"].get("deletionGracePeriodSeconds") for each in (change.new, change.old))
    spec = change.new["spec"]
    return "nodeName" in spec and spec.get("terminationGracePeriodSeconds") != 0 and grace == 0 != earlier


def _keep(objects, change):
    if change.gone:
        del objects[uid_of(change.new)]
    else:
        objects[uid_of(change.new)] = change.new
