"""The operator's process: the real reconciler, queue, writer and stores, on a connection that can fail."""

from collections import deque
from contextlib import suppress
from datetime import timedelta
from enum import StrEnum

import orjson

from spark_kueue.controller.kinds import TYPES
from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.loop.reconcile import Reconciler
from spark_kueue.controller.runtime.queue import WorkQueue
from spark_kueue.controller.runtime.store import ALL, Listing
from spark_kueue.kube.api import JSON, NO_ANSWER, ApiError
from spark_kueue.models.settings import Settings
from tests.simulation.clock import fail
from tests.simulation.objects import JOBS, kind_name
from tests.simulation.server import locate

OPERATOR = "operator"
# Without reminders, a waiting job lets the run come to rest.
_SETTINGS = Settings(hold_reminder_seconds=10**6, kubeflow_enabled=True)
_WORKERS = 2
_LOG = b'Traceback (most recent call last):\n  File "/job.py", line 7, in <module>\nKeyError: 1\n'
# How long the operator may take to act on a change while nothing disturbs it, with the slowest requests.
_REACTION_SECONDS = 15
_FROZEN_SECONDS = 200  # Long enough for a run to end, and too short for the next time of its schedule.


class Fault(StrEnum):
    CRASH_BEFORE = "a crash before it"
    CRASH_AFTER = "a crash after it"
    LOST_REPLY = "a lost reply"
    CONFLICT = "a conflict"
    THROTTLED = "a 429"
    OUTAGE = "a spell of 503s"
    FROZEN = "a leader that freezes, and sends it long after another has taken over"
    STALE = "a stale cache"
    SKIPPED = "skipped events"


EVENT_FAULTS = (Fault.STALE, Fault.SKIPPED)
RUN_FAULTS = tuple(fault for fault in Fault if fault not in EVENT_FAULTS)  # When a schedule creates a run.
WRITE_FAULTS = tuple(fault for fault in RUN_FAULTS if fault != Fault.FROZEN)
READ_FAULTS = (Fault.CRASH_BEFORE, Fault.OUTAGE)


class Operator:
    """Outlives its processes. Requests and events are numbered, and `faults` says what befalls which."""

    def __init__(self, clock, server, pace, trace, faults, decide):
        self.clock, self.server, self.pace, self.trace = clock, server, pace, trace
        self.points = []  # For each request and event so far, the faults that could have befallen it.
        self.request_time, self.reply_time, self.watch_time = map(pace.of, ("request", "reply", "watch"))
        self.on_point = lambda number: None
        self.faults_met = self.crashes = 0
        self.outage_until = 0.0
        self.spells = []  # The start and the end of each fault that lasts.
        self.process = None
        self.clock_error = 0  # How many seconds its machine's clock is ahead.
        self.furthest_ahead = 0
        self.has_had_wrong_clock = False
        self.decide, self._faults = decide, faults

    def now(self):
        return self.clock.now() + timedelta(seconds=self.clock_error)

    def start(self):
        self.process = Process(self)

    def stop(self):
        if self.process:
            self.process.kill()
        self.process = None

    def crash(self):
        self.crashes += 1
        self.stop()
        self.clock.call_later(self.spell(), self.start)

    def spell(self):
        """How long a fault lasts. The first outlasts the wait for a missing driver, the last any timeout."""
        seconds = self.pace.pick(70, 0.01, 0.3, 3, 3, 20, 400)
        self.spells.append((self.clock.seconds, self.clock.seconds + seconds))
        return seconds

    def has_reacted_by(self, changed_at):
        """Returns the time by which it must have acted on a change, given the faults so far."""
        due = changed_at + _REACTION_SECONDS
        for start, end in self.spells:
            if start < due:
                due = max(due, end + _REACTION_SECONDS)
        return due

    def fault_at(self, method, what):
        faults = EVENT_FAULTS if method == "event" else READ_FAULTS if method == "GET" else WRITE_FAULTS
        if method == "POST" and locate(what)[0] in JOBS:
            faults = RUN_FAULTS
        number = len(self.points)
        self.points.append(faults)
        self.on_point(number)
        if (choice := self._faults.get(number)) is None:
            return None
        fault = faults[choice % len(faults)]
        self.faults_met += 1
        self.trace.note(f"FAULT at {method} {what}: {fault}")
        return fault


class Process:
    def __init__(self, operator):
        self._operator, self._clock, self._server = operator, operator.clock, operator.server
        self.alive = True
        self.with_events = set()
        self.queue = WorkQueue(50)
        self.caches = Caches(TYPES, _SETTINGS)
        self.reconciler = Reconciler(
            self, self.caches, self.queue, self, lambda: _SETTINGS, None, operator.now, operator.decide
        )
        self.watches = [Watch(operator, watch) for watch in self.caches.watch_specs]
        self._tasks = [self._clock.create_task(self._work()) for _ in range(_WORKERS)]

    def kill(self):
        self.alive = False
        self.reconciler.stop()
        for watch in self.watches:
            watch.close()
        for task in self._tasks:
            task.cancel()

    async def _work(self):
        while True:
            key = await self.queue.get()
            try:
                await self.reconciler.reconcile(key)
            except Exception as error:
                fail(error)
            finally:
                self.queue.done(key)

    # The reconciler's Recorder.

    def record(self, ref, _):
        self.with_events.add(ref.uid)

    def forget(self, uid):
        self.with_events.discard(uid)

    # The reconciler's Api.

    async def request(self, method, path, *, params=None, body=None, content_type=JSON):
        reply, sent = self._clock.create_future(), body and orjson.loads(orjson.dumps(body))
        self._clock.call_later(self._operator.request_time(), self._serve, reply, method, path, params, sent)
        return await reply

    async def stream(self, path, params=None):
        """Reads a pod's log, which now and then never comes."""
        await self.request("GET", path.removesuffix("/log"))
        if self._operator.pace.pick(*[False] * 7, True):
            await self._clock.create_future()
        yield _LOG

    def _serve(self, reply, method, path, params, body):
        if not self.alive:
            return
        operator = self._operator
        fault, answer = operator.fault_at(method, path), None
        if fault == Fault.FROZEN:
            self._clock.call_later(_FROZEN_SECONDS, self._create_late, body)
            operator.crash()
            return
        if fault == Fault.OUTAGE:
            operator.outage_until = self._clock.seconds + operator.spell() / 10
        if self._clock.seconds < operator.outage_until:
            answer = ApiError(503, "ServiceUnavailable", "the server is unable to handle the request")
        elif fault == Fault.THROTTLED:
            answer = ApiError(429, "TooManyRequests", "too many requests")
        elif fault == Fault.CONFLICT:
            answer = self._get_in_first(method, path)
        elif fault == Fault.LOST_REPLY and operator.pace.pick(True, False):
            # Or the watch would tell at once what the reply did not.
            for watch in self.watches:
                if watch.kind == locate(path)[0]:
                    watch.hold(operator.spell())
        if answer is None and fault != Fault.CRASH_BEFORE:
            self._server.author = OPERATOR
            try:
                answer = self._server.handle(method, path, params, body)
            except ApiError as error:
                answer = error
                operator.trace.note(f"{method} {path} is answered with {error.code}: {error}")
        if fault in (Fault.CRASH_BEFORE, Fault.CRASH_AFTER):
            operator.crash()
            return
        if fault == Fault.LOST_REPLY:
            answer = ApiError(NO_ANSWER, "Timeout", "no answer")
        self._clock.call_later(operator.reply_time(), _answer, reply, answer)

    def _create_late(self, body):
        self._server.author = "a former leader"
        with suppress(ApiError):
            self._server.create(body)

    def _get_in_first(self, method, path):
        kind, name, _ = locate(path)
        if method in ("POST", "DELETE"):  # These carry no version, but admission can meet a conflict.
            return ApiError(409, "Conflict", "the ResourceQuota has been modified")
        if self._server.find(kind, name):
            self._server.author = "someone"
            change = {"metadata": {"annotations": {"example.com/seen": str(self._server.version)}}}
            self._server.patch(kind, name, change)
        return None


class Watch:
    """Feeds one store as an informer does: in order, and with a new list after events were lost."""

    def __init__(self, operator, watch):
        self.kind, self.store = kind_name(*watch.store.kind[:2]), watch.store
        self.scope = self.store.open(ALL, watch.selector)
        self._operator, self._clock, self._server = operator, operator.clock, operator.server
        self._selector = watch.selector
        self._events = deque()
        self._held_until = 0.0
        self._skipping = False
        self._next = None
        self._commit(self._server.list(self.kind, self._selector), self._server.version)
        self._server.listeners[self.kind].append(self._note)

    def close(self):
        self._server.listeners[self.kind].remove(self._note)
        if self._next:
            self._next.cancel()

    def hold(self, seconds):
        self._held_until = self._clock.seconds + seconds

    def _note(self, change):
        if self._skipping or (event := change.event(self.scope.selector)) is None:
            return
        if fault := self._operator.fault_at("event", self.kind):
            self.hold(self._operator.spell())
            self._skipping = fault == Fault.SKIPPED
        self._events.append((event, change.new))
        self._go_on()

    def _go_on(self):
        if self._events and not self._next:
            self._next = self._clock.call_later(self._operator.watch_time(), self._deliver)

    def _deliver(self):
        if self._clock.seconds < self._held_until:
            self._next = self._clock.call_at(self._held_until, self._deliver)
        elif self._skipping:
            self._events.clear()
            self._skipping = False
            listed = self._server.list(self.kind, self._selector), self._server.version
            self._next = self._clock.call_later(self._operator.watch_time(), self._commit, *listed)
        else:
            self._next = None
            for _ in range(self._operator.pace.pick(len(self._events), 1)):
                event, raw = self._events.popleft()
                self._operator.trace.note(event, raw)
                self.store.observe(self.scope, event, raw)
            self._go_on()

    def _commit(self, items, version):
        listing, self._next = Listing(), None
        if items or len(self.store):
            self._operator.trace.note(f"the operator lists {len(items)} of kind {self.kind} as of v{version}")
        self.store.stage(listing, items)
        self.store.commit(self.scope, listing, version)
        self._go_on()


def _answer(reply, answer):
    if not reply.cancelled():
        (reply.set_exception if isinstance(answer, ApiError) else reply.set_result)(answer)
