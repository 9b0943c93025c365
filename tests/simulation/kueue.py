"""Kueue with one queue, whose quota is a number of CPUs. It only marks evictions: jobs give quota back."""

from tests.simulation.clock import seconds_of
from tests.simulation.objects import charge, condition, cpus, granted, holds, is_active, name_of, owner_of
from tests.simulation.pace import Actor

QUEUE, FLAVOR = "main", "flavor"
QUOTA = 4
TIME_LIMIT = "MaximumExecutionTimeExceeded"
_BACKOFF_SECONDS = 10
# The timeout of waitForPodsReady. It outlasts all faults of a schedule together.
READINESS_SECONDS = 2400


class Kueue(Actor):
    name = "kueue"

    def __init__(self, clock, server, pace):
        super().__init__(clock, server, pace)
        self._workloads = server.objects["Workload"]
        self._alarms = {}
        self.on_readiness_timeout = []  # Told of the Workload before it is evicted.
        server.listeners["Workload"].append(lambda _: self.poke())

    def evict(self, workload, reason):
        if granted(workload) and not holds(workload, "Evicted"):
            self._set(workload, Evicted=(True, reason))

    def act(self, _):
        for workload in list(self._workloads.values()):
            if not holds(workload, "Finished"):
                self._tend(workload)
            if owner_of(workload) and granted(workload):  # The other tenant's pods are always ready.
                self._wait_for_pods(self._workloads[name_of(workload)])
        for workload in sorted(filter(is_queued, self._workloads.values()), key=_rank):
            if self._schedule(workload):
                break

    def _tend(self, workload):
        evicted, requeued = condition(workload, "Evicted"), condition(workload, "Requeued")
        target = holds(workload, "DeactivationTarget")
        if not is_active(workload):
            if not (evicted.get("status") == "True" and evicted["reason"].startswith("Deactivated")):
                reason = f"DeactivatedDueTo{TIME_LIMIT}" if target else "Deactivated"
                self._set(workload, Evicted=(True, reason), DeactivationTarget=None)
        elif target:
            self.server.patch("Workload", name_of(workload), {"spec": {"active": False}})
        elif requeued.get("status") == "False":
            if requeued["reason"] == "Deactivated":
                self._set(workload, Requeued=(True, "Reactivated"))
            elif requeued["reason"] == "PodsReadyTimeout" and self._has_lasted(requeued, _BACKOFF_SECONDS):
                self._set(workload, Requeued=(True, "BackoffFinished"))
        elif holds(workload, "Admitted") and (limit := workload["spec"].get("maximumExecutionTimeSeconds")):
            left = limit - workload["status"].get("accumulatedPastExecutionTimeSeconds", 0)
            if self._has_lasted(condition(workload, "Admitted"), left):
                self._set(workload, DeactivationTarget=(True, TIME_LIMIT))

    def _wait_for_pods(self, workload):
        admitted, ready = holds(workload, "Admitted"), condition(workload, "PodsReady")
        if not admitted or ready.get("status") == "True" or holds(workload, "Evicted"):
            return
        since = ready if ready.get("reason") == "WaitForRecovery" else condition(workload, "Admitted")
        if self._has_lasted(since, READINESS_SECONDS):
            for listener in self.on_readiness_timeout:
                listener(workload)
            self.evict(workload, "PodsReadyTimeout")

    def _has_lasted(self, since, seconds):
        due = seconds_of(since["lastTransitionTime"]) + seconds
        if due > self.clock.seconds and due not in self._alarms:
            self._alarms[due] = self.clock.call_at(due, self.poke)
        return due <= self.clock.seconds

    def _schedule(self, workload):
        """True while it waits for its victims, whose quota nobody behind it may take."""
        # A deactivated Workload's quota is free at once, though its status still shows the reservation.
        holders = [each for each in self._workloads.values() if is_active(each) and granted(each)]
        asked = sum(each["count"] * cpus(each["template"]) for each in workload["spec"]["podSets"])
        short = asked + sum(map(charge, holders)) - QUOTA
        if short <= 0:
            self._admit(workload)
            return False
        if condition(workload, "QuotaReserved").get("reason") != "Pending":
            self._set(workload, QuotaReserved=(False, "Pending"))
        victims = [each for each in holders if _priority(each) < _priority(workload)]
        if short > sum(map(charge, victims)):
            return False
        for victim in sorted(victims, key=lambda each: (not holds(each, "Evicted"), _priority(each))):
            if short > 0:
                short -= charge(victim)
                self.evict(victim, "Preempted")
        return True

    def _admit(self, workload):
        assignments = [
            {
                "name": each["name"],
                "count": each["count"],
                "flavors": {"cpu": FLAVOR},
                "resourceUsage": {"cpu": str(each["count"] * cpus(each["template"]))},
            }
            for each in workload["spec"]["podSets"]
        ]
        changes = {"QuotaReserved": (True, "QuotaReserved"), "Admitted": (True, "Admitted")}
        if condition(workload, "Evicted"):
            changes["Evicted"] = (False, "QuotaReserved")
        self._set(
            workload, {"admission": {"clusterQueue": QUEUE, "podSetAssignments": assignments}}, **changes
        )

    def _set(self, workload, fields=None, **changes):
        conditions = {each["type"]: each for each in workload.get("status", {}).get("conditions", ())}
        for name, change in changes.items():
            conditions.pop(name, None)
            if change:
                conditions[name] = {
                    "type": name,
                    "status": str(change[0]),
                    "reason": change[1],
                    "message": f"Kueue says {change[1]}",
                    "lastTransitionTime": self.clock.stamp(),
                }
        status = {"conditions": list(conditions.values()), **(fields or {})}
        self.server.patch("Workload", name_of(workload), {"status": status}, status=True)


def is_queued(workload):
    """One that is being deleted can still be admitted."""
    return (
        is_active(workload)
        and "admission" not in workload.get("status", ())
        and not holds(workload, "Finished")
        and condition(workload, "Requeued").get("status") != "False"
        and condition(workload, "QuotaReserved").get("reason") != "OnHold"
    )


def _priority(workload):
    return workload["spec"].get("priority", 0)


def _rank(workload):
    return -_priority(workload), workload["metadata"]["creationTimestamp"]
