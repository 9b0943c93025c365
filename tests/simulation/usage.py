"""Keeps its own account of each job's CPU time, and compares `status.usage` with it."""

from collections import defaultdict

from tests.simulation.clock import seconds_of
from tests.simulation.invariants import Invariant, require
from tests.simulation.objects import charge, cpus, is_deleting, is_live, uid_of

# The usage is also read this long after all has come to rest, which shows any error in its rates.
_LATER_SECONDS = 10**6


class Accounts:
    def __init__(self, clock, server, operator, lives):
        self._clock, self._operator, self._lives = clock, operator, lives
        self._rates = defaultdict(list)  # By the job's UID: from when it used and left idle how many CPUs.
        self._tails = defaultdict(
            dict
        )  # By the job's and the pod's UID: the most it uses while it terminates.
        for kind in ("Pod", "Workload"):
            server.listeners[kind].append(self._note)
        server.listeners[None].append(self._note_clock)
        self._clock_was_wrong = False

    def _note_clock(self, _):
        self._clock_was_wrong |= bool(self._operator.clock_error)

    def _note(self, change):
        if not (life := self._lives.get(uid_of(change.new))):
            return
        job = uid_of(life.resource)
        placed = [pod for pod in life.pods.values() if "nodeName" in pod["spec"] and is_live(pod)]
        for pod in filter(is_deleting, placed):
            grace = pod["metadata"]["deletionGracePeriodSeconds"] + 1
            self._tails[job].setdefault(uid_of(pod), cpus(pod) * grace)
        used = sum(cpus(pod) for pod in placed if not is_deleting(pod))
        held = sum(map(charge, life.workloads.values()))
        self._rates[job].append(
            (self._clock.seconds, {"cpuSeconds": used, "idleCpuSeconds": max(held - used, 0)})
        )

    def check_at_rest(self, resource):
        usage = resource.get("status", {}).get("usage")
        if self._clock_was_wrong or "status" not in resource:
            return
        require(usage, Invariant.METERED, "it has no usage")
        later = self._clock.seconds + _LATER_SECONDS
        for name in ("cpuSeconds", "idleCpuSeconds"):
            real, slack = self._account(uid_of(resource), name, later)
            rate = usage.get("perSecond", {}).get(name, 0)
            shown = usage.get(name, 0) + rate * (later - seconds_of(usage["time"]))
            detail = f"{name} is off by {shown - real:.1f}, where {slack:.1f} is allowed: {usage}"
            require(abs(shown - real) <= slack, Invariant.METERED, detail)

    def _account(self, job, name, until):
        """Returns the figure, and by how much the operator may be off because it saw changes late."""
        total, slack, rate = 0, sum(self._tails[job].values()), 0
        for time, rates in self._rates[job]:
            step, rate = rates[name] - rate, rates[name]
            total += step * (until - time)
            slack += abs(step) * (self._operator.has_reacted_by(time) - time)
        return total, slack
