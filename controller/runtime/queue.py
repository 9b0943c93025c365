"""The work queue, which decides which resource a worker reconciles next.

As in client-go, a key is queued once however often it is added, has one worker at a time, and runs once more
if it is added while it is running.

Keys are taken in order of priority, and within a priority the namespaces take turns. One namespace can
occupy at most nine tenths of the workers, not counting jobs that are ending. So workers stay free for other
namespaces even if that one submits thousands of jobs, or its requests hang on a webhook.
"""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator
from enum import IntEnum
from typing import Final, Generic, Protocol, TypeVar

from spark_kueue.controller.runtime import metrics


class Priority(IntEnum):
    """How urgent a key is. A lower value goes first."""

    RELEASE = 0  # The job is ending, and that frees quota.
    END = 1  # The job is ending, and holds no quota.
    RUN = 2  # The job is running, or has just got its quota.
    NEW = 3  # The job is new, or has changed.
    IDLE = 4  # The job is waiting or finished, and there is probably nothing to do.


class Namespaced(Hashable, Protocol):
    @property
    def namespace(self) -> str: ...


K = TypeVar("K", bound=Namespaced)

_LOWER_PRIORITY_TURN: Final = 8  # Every eighth turn skips the most urgent priority, so that none starves.
# Once a less urgent key has waited this long, every second turn skips the most urgent priority, so that many
# ending jobs cannot hold back all starts. RELEASE is not skipped more often, since starts may need its quota.
_OVERDUE_SECONDS: Final = 3
_FIRST_BACKOFF: Final = 0.05
_LONGEST_BACKOFF: Final = 30.0
# All keys share this limit on retries, so that they do not overload an API server that is in trouble.
_RETRIES_PER_SECOND: Final = 100
_RETRY_BURST: Final = 500


class WorkQueue(Generic[K]):
    def __init__(self, workers: int) -> None:
        self._share = max(workers * 9 // 10, 1)
        self._shares_in_use: Counter[str] = Counter()  # By namespace: the running keys that are not ending.
        # One lane for each priority. It maps each namespace to its keys, and each key to when it was added.
        self._lanes: list[OrderedDict[str, OrderedDict[K, float]]] = [OrderedDict() for _ in Priority]
        self._waiting: dict[K, int] = {}  # Exactly the keys in the lanes. None of them is running.
        self._running: dict[K, int] = {}
        self._again: dict[K, int] = {}  # Running keys that were added meanwhile.
        self._available = asyncio.Semaphore(0)  # Released whenever one more key may have become available.
        self._timers: dict[K, tuple[float, asyncio.TimerHandle]] = {}
        self._failures: dict[K, int] = {}
        self._budget_spent_until = float("-inf")
        self._turn = 0
        self._loop = asyncio.get_running_loop()

    @property
    def depth(self) -> int:
        return len(self._waiting)

    @property
    def backlog(self) -> int:
        """The number of keys that are waiting or running."""
        return len(self._waiting) + len(self._running)

    @property
    def timers(self) -> int:
        return len(self._timers)

    def add(self, key: K, priority: int) -> None:
        """Queues the key. If it is already waiting, it keeps the more urgent of the two priorities."""
        if key in self._running:
            self._again[key] = min(priority, self._again.get(key, priority))
        elif (current := self._waiting.get(key)) is None:
            self._enter(key, priority, self._loop.time())
        elif priority < current:
            self._enter(key, priority, self._leave(key))

    def add_after(self, key: K, seconds: float, priority: int) -> None:
        """Adds the key after a delay. A key has only one timer, so the earlier of two is kept."""
        due = self._loop.time() + seconds
        if timer := self._timers.get(key):
            if timer[0] <= due:
                return
            timer[1].cancel()
        self._timers[key] = due, self._loop.call_at(due, self._on_timer, key, priority)

    def retry(self, key: K) -> None:
        """Adds the key after a pause that doubles with each retry. An `add` does not wait for it."""
        failures = self._failures.get(key, 0)
        self._failures[key] = failures + 1
        now = self._loop.time()
        spent = max(self._budget_spent_until, now - _RETRY_BURST / _RETRIES_PER_SECOND)
        self._budget_spent_until = min(spent + 1 / _RETRIES_PER_SECOND, now + _LONGEST_BACKOFF)
        pause = max(_FIRST_BACKOFF * 2 ** min(failures, 16), self._budget_spent_until - now)
        metrics.QUEUE_RETRIES.inc()
        self.add_after(key, min(pause, _LONGEST_BACKOFF), self._running.get(key, Priority.NEW))

    def forget(self, key: K) -> None:
        """Drops the key's back-off and its timer."""
        self._failures.pop(key, None)
        if timer := self._timers.pop(key, None):
            timer[1].cancel()

    async def get(self) -> K:
        """Waits for the next key. The caller must hand it back with `done`, even after an error."""
        heads: list[K] = []
        while not heads:
            await self._available.acquire()
            heads = list(self._heads())
        self._turn += 1
        hurry = self._waiting[heads[0]] != Priority.RELEASE and any(map(self._is_overdue, heads[1:]))
        period = 2 if hurry else _LOWER_PRIORITY_TURN
        rounds, rest = divmod(self._turn, period)
        key = heads[0] if rest or len(heads) == 1 else heads[1 + rounds % (len(heads) - 1)]
        priority = self._running[key] = self._waiting[key]
        self._lanes[priority].move_to_end(key.namespace)
        if priority > Priority.END:
            self._shares_in_use[key.namespace] += 1
        metrics.QUEUE_DELAY.observe(self._loop.time() - self._leave(key))
        return key

    def priority(self, key: K) -> int:
        """Returns the priority with which a running key was taken."""
        return self._running[key]

    def done(self, key: K) -> None:
        """Marks the key as no longer running, and queues it again if it was added meanwhile."""
        if self._running.pop(key) > Priority.END:
            if self._waiting:
                self._available.release()
            self._shares_in_use[key.namespace] -= 1
            if not self._shares_in_use[key.namespace]:
                del self._shares_in_use[key.namespace]
        if (priority := self._again.pop(key, None)) is not None:
            self.add(key, priority)

    def _heads(self) -> Iterator[K]:
        """Yields the next key of each priority, from the most urgent to the least."""
        for priority, lane in enumerate(self._lanes):
            for namespace, keys in lane.items():
                if priority <= Priority.END or self._shares_in_use[namespace] < self._share:
                    yield next(iter(keys))
                    break

    def _is_overdue(self, key: K) -> bool:
        return self._loop.time() - self._lanes[self._waiting[key]][key.namespace][key] > _OVERDUE_SECONDS

    def _on_timer(self, key: K, priority: int) -> None:
        del self._timers[key]
        self.add(key, priority)

    def _enter(self, key: K, priority: int, since: float) -> None:
        self._waiting[key] = priority
        self._lanes[priority].setdefault(key.namespace, OrderedDict())[key] = since
        self._available.release()

    def _leave(self, key: K) -> float:
        lane = self._lanes[self._waiting.pop(key)]
        keys = lane[key.namespace]
        since = keys.pop(key)
        if not keys:
            del lane[key.namespace]
        return since
