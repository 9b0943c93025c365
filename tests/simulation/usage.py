"""Keeps its own account of each job's CPU time, and compares `status.usage` with it."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.simulation.clock import seconds_of
from tests.simulation.invariants import Invariant, require
from tests.simulation.objects import charge, cpus, is_deleting, is_live, state_of, uid_of

# The usage is also read this long after all has come to rest, which shows any error in its rates.
_LATER_SECONDS = 10**6
_GRACE_SECONDS = 31


class _Entry(NamedTuple):
    """The CPUs of a job from one change until the next."""

    seconds: float
    used: int  # By pods that have a node and do not terminate.
    pods: int  # How many of those there are.
    terminating: bool
    held: int


class Accounts:
    def __init__(self, clock, server, operator, lives):
        self._clock, self._operator, self._lives = clock, operator, lives
        self._entries = defaultdict(list)  # By the job's UID.
        self._tails = defaultdict(dict)  # By the job's and the pod's UID: the most that its ending may use.
        for kind in ("Pod", "Workload"):
            server.listeners[kind].append(self._note)

    def _note(self, change):
        if not (life := self._lives.get(uid_of(change.new))):
            return
        job = uid_of(life.resource)
        placed = [pod for pod in life.pods.values() if "nodeName" in pod["spec"] and is_live(pod)]
        tails = {uid_of(pod): cpus(pod) * _GRACE_SECONDS for pod in placed if is_deleting(pod)}
        self._tails[job] |= tails
        sizes = [cpus(pod) for pod in placed if not is_deleting(pod)]
        held = sum(map(charge, life.workloads.values()))
        self._entries[job].append(_Entry(self._clock.seconds, sum(sizes), len(sizes), bool(tails), held))

    def check_at_rest(self, resource):
        if self._operator.has_had_wrong_clock or "status" not in resource:
            return
        usage, job = resource["status"].get("usage"), uid_of(resource)
        require(usage, Invariant.METERED, "it has no usage")
        later = self._clock.seconds + _LATER_SECONDS
        if state_of(resource).get("currentStateSummary") == "TerminatedWithoutReleaseResources":
            require("perSecond" not in usage, Invariant.METERED, "it has ended, and its usage grows")
            later = seconds_of(state_of(resource)["lastTransitionTime"])  # An unqueued driver may run on.
        elif self._has_changed_size_since(job, seconds_of(usage["time"])):
            later = seconds_of(usage["time"])
        figures = {
            "cpuSeconds": (lambda entry: entry.used, 0),
            "idleCpuSeconds": (lambda entry: max(entry.held - entry.used, 0), self._held_while_stopping(job)),
        }
        for name, (rate_of, slack) in figures.items():
            real, rate = 0, 0
            slack += sum(self._tails[job].values())
            slack += max(map(rate_of, self._entries[job]), default=0) * self._unrecorded_seconds()
            for entry in self._entries[job]:
                step = rate_of(entry) - rate
                rate, real = rate + step, real + step * max(later - entry.seconds, 0)
                slack += abs(step) * (self._operator.has_reacted_by(entry.seconds) - entry.seconds)
            stored_rate = usage.get("perSecond", {}).get(name, 0)
            shown = usage.get(name, 0) + stored_rate * (later - seconds_of(usage["time"]))
            detail = f"{name} is off by {shown - real:.1f}, where {slack:.1f} is allowed: {usage}"
            require(abs(shown - real) <= slack, Invariant.METERED, detail)

    def _held_while_stopping(self, job):
        """No status is written while the operator waits for a pod to end, so a crash can lose this quota."""
        return sum(
            (entry.held - entry.used) * (following.seconds - entry.seconds)
            for entry, following in pairwise(self._entries[job])
            if entry.terminating and entry.held > entry.used
        )

    def _has_changed_size_since(self, job, stored_at):
        """A pod that is replaced by a larger one changes no status, so the stored rates stay as they were."""
        entries = self._entries[job]
        earlier = [entry for entry in entries if entry.seconds <= stored_at + 0.001]
        return earlier and earlier[-1].pods == entries[-1].pods and earlier[-1].used != entries[-1].used

    def _unrecorded_seconds(self):
        """A crash loses what another fault has kept from being stored."""
        operator = self._operator
        return sum(end - start for start, end in operator.spells) * (
            operator.crashes and operator.faults_met > 1
        )
