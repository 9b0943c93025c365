"""Adds up what one job uses over time. It is told of each change, and reads no clock itself."""

from collections.abc import Sequence
from heapq import heappop, heappush

from spark_kueue.controller.decision.amounts import NOTHING, Amounts, as_rates, beyond, plus


class Meter:
    """Has a job's totals over all its attempts, as of `time`. Times are in Unix seconds.

    A status write stores these totals and adds nothing to the stored ones. So a write that is repeated, lost
    or refused can never count anything twice. A change counts from `time`, so call `advance` before it.
    """

    __slots__ = (
        "_ends",
        "_executors",
        "_held",
        "_pods",
        "_quotas",
        "_used",
        "peak",
        "time",
        "totals",
        "waits",
    )

    def __init__(self, time: float, totals: Sequence[float], peak: int) -> None:
        self.time = time
        self.totals = totals  # In the order of `GROWING`. It is replaced, and never changed.
        self.peak = peak
        self.waits = False
        self._used = self._held = NOTHING
        self._executors = 0
        # By UID. A pod has its requests, and whether it counts as an executor.
        self._pods: dict[str, tuple[Amounts, bool]] = {}
        self._quotas: dict[str, Amounts] = {}
        self._ends: list[tuple[float, str]] = []  # A heap of the times at which pods stop counting.

    @property
    def stands_still(self) -> bool:
        return not (self._pods or self._quotas or self.waits)

    def has(self, uid: str) -> bool:
        """Whether it counts this pod or Workload."""
        return uid in self._pods or uid in self._quotas

    def advance(self, now: float) -> None:
        while self._ends and self._ends[0][0] <= now:
            end, uid = heappop(self._ends)
            if uid in self._pods:
                self._add_time_until(max(end, self.time))
                self.remove_pod(uid)
        self._add_time_until(now)

    def set_pod(self, uid: str, requests: Amounts, *, executor: bool = False, until: float = 0) -> None:
        """Counts a pod, or changes how it counts. `until` is its latest end, if that is known."""
        self.remove_pod(uid)
        if until and until <= self.time:
            return
        self._pods[uid] = requests, executor
        self._used = plus(self._used, requests)
        self._executors += executor
        self.peak = max(self.peak, self._executors)
        if until:
            heappush(self._ends, (until, uid))

    def remove_pod(self, uid: str) -> None:
        if counted := self._pods.pop(uid, None):
            self._used = plus(self._used, counted[0], -1)
            self._executors -= counted[1]

    def set_quota(self, uid: str, quota: Amounts) -> None:
        """Sets what a Workload holds."""
        self._held = plus(plus(self._held, quota), self._quotas.pop(uid, NOTHING), -1)
        if quota != NOTHING:
            self._quotas[uid] = quota

    def _add_time_until(self, time: float) -> None:
        # If the clock was set back, nothing is added, and counting goes on from the new time.
        if (seconds := time - self.time) > 0 and not self.stands_still:
            rates = (*as_rates(self._used), *as_rates(beyond(self._held, self._used)), self.waits)
            self.totals = [total + rate * seconds for total, rate in zip(self.totals, rates, strict=True)]
        self.time = time
