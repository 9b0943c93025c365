"""Reconciles one resource: takes a snapshot, decides on a plan and applies it, until no write is left."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from enum import StrEnum, auto

import structlog

from spark_kueue.controller.decision.call_cache import CallCache
from spark_kueue.controller.decision.plan import (
    Delete,
    Event,
    Lookup,
    Patch,
    Plan,
    Ref,
    Rejection,
    Replace,
    Step,
    Together,
)
from spark_kueue.controller.decision.snapshot import Key, Remembered, Resource, Snapshot
from spark_kueue.controller.lifecycle.rejections import describe
from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.loop.key_state import KeyState
from spark_kueue.controller.loop.lookups import Answer, Lookups, TemplateReader
from spark_kueue.controller.loop.meters import Meters
from spark_kueue.controller.loop.wakeups import Wakeups, priority_of
from spark_kueue.controller.runtime.events import Recorder
from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from spark_kueue.controller.runtime.right_of_way import RightOfWay
from spark_kueue.controller.runtime.writer import (
    Conflict,
    NoEffect,
    Rejected,
    Unavailable,
    WebhookUnavailable,
    WriteFailed,
    Writer,
)
from spark_kueue.controller.spark.names import label_value
from spark_kueue.kube.api import Api, ApiError, path
from spark_kueue.models import reasons
from spark_kueue.models.kinds import POD, WORKLOAD
from spark_kueue.models.settings import Settings
from spark_kueue.models.status import FINAL, Status

# One reconcile makes up to this many decisions, since finishing one job's work beats starting another's.
_MOST_DECISIONS = 8
_EMPTY_STATE = KeyState()
_log = structlog.get_logger()


class Outcome(StrEnum):
    """How a reconcile ended. The values are the `outcome` label of `reconciles_total`."""

    DONE = auto()  # The last plan had no steps.
    UNFINISHED = auto()  # Work is left, but other resources get a turn first.
    CONFLICT = auto()
    REJECTED = auto()
    UNAVAILABLE = auto()
    ERROR = auto()  # An unexpected exception was raised.


class Reconciler:
    def __init__(
        self,
        api: Api,
        caches: Caches,
        queue: WorkQueue[Key],
        recorder: Recorder,
        settings: Callable[[], Settings],
        read_template: TemplateReader,
        now: Callable[[], datetime],
        decide: Callable[[Snapshot, datetime], Plan],
    ) -> None:
        self._api, self._caches, self._queue, self._recorder = api, caches, queue, recorder
        self._settings, self._now, self._decide_on = settings, now, decide
        self._states: defaultdict[Key, KeyState] = defaultdict(KeyState)
        # The new resources whose Workloads Kueue has not looked at yet.
        self._awaiting_kueue: set[Key] = set()
        self.meters = Meters(caches, now)
        self._wakeups = Wakeups(queue, caches, self._states)
        self._lookups = Lookups(api, read_template, settings, self._deliver)
        self._right_of_way = RightOfWay(api)
        self._writer = Writer(self._right_of_way, [watch.store for watch in caches.watch_specs])
        for each in caches.kinds.values():
            each.resources.subscribe(
                lambda old, new: recorder.forget(old.ref.uid) if old and not new else None
            )

    def wake_all(self) -> None:
        for resource in self._caches.resources():
            self._wakeups.wake(resource.key, Priority.IDLE)

    def stop(self) -> None:
        """Cancels the lookups that are running."""
        self._lookups.cancel()

    async def reconcile(self, key: Key) -> Outcome:
        """Reconciles one resource, and queues it again if it has changed meanwhile or a write has failed."""
        state = self._states[key]
        state.in_progress = True
        self._awaiting_kueue.discard(key)
        ending = self._queue.priority(key) <= Priority.END
        try:
            with self._right_of_way.claim() if ending else nullcontext():
                outcome = await self._decide_and_apply(key, state)
        except Exception as error:
            if resource := self._caches.resource(key):
                message = f"The operator met an unexpected {type(error).__name__}; its log has the details."
                self._recorder.record(resource.ref, Event(reasons.RECONCILE_ERROR, message))
            raise
        finally:
            changed, state.changed, state.in_progress = state.changed, False, False
            if state == _EMPTY_STATE:
                del self._states[key]
        if changed or outcome == Outcome.UNFINISHED:
            self._wakeups.wake(key, priority_of(self._caches.resource(key)))
        elif outcome != Outcome.DONE:
            self._queue.retry(key)
        return outcome

    async def _decide_and_apply(self, key: Key, state: KeyState) -> Outcome:
        """Makes and applies plans until one has no steps, or one fails."""
        failed_before = state.unconfirmed_writes is not None
        applied: tuple[Step, ...] = ()
        call_cache = CallCache()
        for _ in range(_MOST_DECISIONS):
            plan = Plan()
            try:
                await self._confirm_writes(key, state)
                state.changed = False
                snapshot, plan = self._decide(key, call_cache, None)
                if applied and plan.steps == applied:
                    raise NoEffect(applied[-1])
                await self._apply(snapshot, plan)
            except Conflict:
                _mark_unconfirmed(key, state, plan)
                if not state.changed:  # The watch event that the cache lacks will wake the key.
                    return Outcome.CONFLICT
            except Rejected as failure:
                if failure.may_be_early:
                    _mark_unconfirmed(key, state, plan)
                if failed_before or not failure.may_be_early:
                    await self._report(key, failure.rejection)
                return Outcome.REJECTED
            except Unavailable as failure:
                _mark_unconfirmed(key, state, plan)
                # A single failure is not worth a status write, but a webhook that stays down is.
                if failed_before and isinstance(failure, WebhookUnavailable):
                    await self._report(key, failure.rejection)
                return Outcome.UNAVAILABLE
            else:
                if not plan.steps:
                    self._finish(snapshot, state, plan)
                    return Outcome.DONE
                applied = plan.steps
        return Outcome.UNFINISHED

    def _decide(self, key: Key, calls: CallCache, rejection: Rejection | None) -> tuple[Snapshot, Plan]:
        """Takes a snapshot of the caches for this key, and returns it with the plan that follows from it."""
        job, caches = (key.namespace, label_value(key.name)), self._caches.kinds[key.kind]
        state, now = self._states[key], self._now()
        state.spec_cache = state.spec_cache or CallCache()
        snapshot = Snapshot(
            type=caches.type,
            key=key,
            resource=(resource := self._caches.resource(key)),
            pods=caches.pods.indexed(job),
            workloads=caches.workloads.indexed(job),
            owned=[each for store in caches.owned for each in store.indexed(job)],
            kueue_problem=caches.workloads.problem(key.namespace),
            catalog=self._caches.catalog,
            settings=self._settings(),
            remembered=state.remembered,
            rejection=rejection,
            backlog=self._queue.backlog,
            awaiting_kueue=len(self._awaiting_kueue),
            call_cache=calls,
            spec_cache=state.spec_cache,
            pods_get_changed=key.namespace in self._caches.changing_namespaces,
            family=self._caches.families.of(resource),
            active_workloads=self._caches.active_workloads,
            meter=self.meters.read(caches, resource, job[1], now) if resource else None,
        )
        return snapshot, self._decide_on(snapshot, now)

    async def _apply(self, snapshot: Snapshot, plan: Plan) -> None:
        """Makes the plan's writes, then records its events and facts and starts its lookups."""
        try:
            await self._writer.apply(plan.steps)
        except WriteFailed:
            # If the status was stored before the failure, send its events now. A later plan would not.
            if (resource := self._still_there(snapshot)) and resource.status in _statuses_in(plan):
                self._record(resource, plan.events)
            raise
        if (resource := self._still_there(snapshot)) is None:
            return  # Nothing would ever clear what is remembered for a deleted resource.
        self._record(resource, plan.events)
        state = self._states[snapshot.key]
        if plan.notes:
            notes = {**state.remembered.notes, **{note.name: note for note in plan.notes}}
            state.remembered = replace(state.remembered, notes=notes)
        if plan.remember:
            # The pods exist now, so the template files are dropped. The next attempt reads them again.
            state.remembered = replace(state.remembered, facts=frozenset(plan.remember), answers={})
        for lookup in plan.lookups:
            self._lookups.ask(snapshot.key, lookup, again=lookup in snapshot.remembered.answers)

    def _still_there(self, snapshot: Snapshot) -> Resource | None:
        """Returns the newest version of the snapshot's resource, unless it has been deleted or replaced."""
        resource, current = snapshot.resource, self._caches.resource(snapshot.key)
        return current if resource and current and current.ref.uid == resource.ref.uid else None

    def _record(self, resource: Resource, events: Iterable[Event]) -> None:
        for event in events:
            self._recorder.record(resource.ref, event)

    def _finish(self, snapshot: Snapshot, state: KeyState, plan: Plan) -> None:
        """Resets the key's backoff, sets its timer, and forgets the driver of a job that has ended."""
        key, priority = snapshot.key, priority_of(snapshot.resource)
        self._queue.forget(key)
        if not (snapshot.resource and any(pod.live for pod in snapshot.pods)):
            state.spec_cache = None  # There may be many thousands of jobs that wait or have ended.
        if plan.wake_at and snapshot.workloads and snapshot.resource and not snapshot.resource.has_status:
            self._awaiting_kueue.add(key)
        if plan.wake_at:
            self._wakeups.wake_later(key, priority, (plan.wake_at - self._now()).total_seconds())
        if snapshot.resource and snapshot.resource.state_name in FINAL:
            state.remembered = Remembered()
        elif priority == Priority.IDLE and snapshot.remembered.driver_ending:
            state.remembered = replace(snapshot.remembered, driver_ending=None, facts=frozenset(), notes={})

    async def _report(self, key: Key, rejection: Rejection) -> None:
        """Decides again with the rejection in the snapshot, so that the status or an event reports it."""
        snapshot, plan = self._decide(key, CallCache(), rejection)
        # The plan's messages are logged because they are redacted. The API server's may quote a secret.
        told = [each.message for each in _statuses_in(plan)] or [event.message for event in plan.events]
        detail = told or describe(replace(rejection, message=""))
        _log.warning("A write was refused", code=int(rejection.code), detail=detail)
        if plan.wake_at:
            self._wakeups.wake_later(key, Priority.RUN, (plan.wake_at - self._now()).total_seconds())
        try:
            await self._apply(snapshot, plan)
        except WriteFailed:
            if resource := self._still_there(snapshot):
                self._record(resource, (event for event in plan.events if event.reason.warning))

    async def _confirm_writes(self, key: Key, state: KeyState) -> None:
        """Raises `Conflict` while the cache has an old version of an object that a failed plan wrote to.

        A decision from the older version could give one executor's quota to two pods.
        """
        while state.unconfirmed_writes:
            ref = state.unconfirmed_writes[-1]
            if self._caches.version_of(key.kind, ref) == ref.version:
                try:
                    live = await self._api.request("GET", path(ref.kind, ref.namespace, ref.name))
                except ApiError as error:
                    if error.code != 403:
                        raise Conflict(str(error)) from error
                else:
                    if live["metadata"]["resourceVersion"] != ref.version:
                        raise Conflict(f"the cache lacks the newest {ref.kind.name} {ref.name}")
            state.unconfirmed_writes.pop()
        state.unconfirmed_writes = None

    def _deliver(self, key: Key, lookup: Lookup, answer: Answer) -> None:
        """Remembers the answer to a lookup, and wakes the resource that asked for it."""
        if self._caches.resource(key):
            state = self._states[key]
            state.remembered = replace(state.remembered, answers={**state.remembered.answers, lookup: answer})
            self._wakeups.wake(key, Priority.NEW)


def _mark_unconfirmed(key: Key, state: KeyState, plan: Plan) -> None:
    written = (ref for ref in _written(plan.steps) if ref.kind in (key.kind, POD, WORKLOAD))
    state.unconfirmed_writes = [*(state.unconfirmed_writes or ()), *written]


def _statuses_in(plan: Plan) -> list[Status]:
    writes = (step for step in plan.steps if isinstance(step, Replace) and step.status)
    return [Status.model_validate(step.body["status"]) for step in writes]


def _written(steps: Iterable[Step]) -> Iterator[Ref]:
    for step in steps:
        if isinstance(step, Together):
            yield from _written(each for branch in step.branches for each in branch)
        elif isinstance(step, Patch | Replace | Delete):
            yield step.ref
