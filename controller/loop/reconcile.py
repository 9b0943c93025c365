"""Snapshot, decide, apply, until nothing is left to do for a key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime

import structlog

from spark_kueue.controller.decision.memo import Memo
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
from spark_kueue.controller.decision.snapshot import Key, Memory, Resource, Snapshot
from spark_kueue.controller.lifecycle.rejections import describe
from spark_kueue.controller.loop.lookups import Answer, Lookups, TemplateReader
from spark_kueue.controller.loop.wakeups import Observer, Wakeups, key_of, priority_of
from spark_kueue.controller.runtime.events import Recorder
from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from spark_kueue.controller.runtime.right_of_way import RightOfWay
from spark_kueue.controller.runtime.writer import Conflict, Rejected, Unavailable, Writer
from spark_kueue.kube.api import Api, ApiError, path
from spark_kueue.models import reasons
from spark_kueue.models.kinds import POD, WORKLOAD
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.settings import Settings

# A job is taken as far as it will go, since finishing work beats starting more; then others get a turn.
_PASSES = 8
_NO_EFFECT = "it had no effect. The object may be terminating, or have lost the operator's name label."
_NO_MEMORY = Memory()
_log = structlog.get_logger()


class Reconciler:
    def __init__(
        self,
        api: Api,
        queue: WorkQueue[Key],
        recorder: Recorder,
        settings: Callable[[], Settings],
        read_template: TemplateReader,
        now: Callable[[], datetime],
        observe: Observer,
        types: Sequence[ResourceType],
        decide: Callable[[Snapshot, datetime], Plan],
    ) -> None:
        self._decide_on = decide
        self._api, self._queue, self._recorder, self._settings, self._now = (
            api,
            queue,
            recorder,
            settings,
            now,
        )
        self._wakeups = Wakeups(queue, types, settings(), observe, recorder.forget)
        self._caches, self._memories = self._wakeups.caches, self._wakeups.memories
        self._lookups = Lookups(api, read_template, settings, self._deliver)
        # What a failed plan wrote to. The cache may lack our write, or the one that it conflicted with.
        self._doubts: dict[Key, list[Ref]] = {}
        self.watch_specs, self.resources = self._caches.watch_specs, self._caches.resources
        self._right_of_way = RightOfWay(api)
        self.writer = Writer(self._right_of_way, [watch.store for watch in self.watch_specs])

    def wake_all(self) -> None:
        for store in self.resources.values():
            for resource in store.values():
                self._wakeups.wake(key_of(resource), Priority.IDLE)

    def stop(self) -> None:
        """Cancels the reads that run beside the workers."""
        self._lookups.cancel()

    async def reconcile(self, key: Key) -> str:
        """Returns the outcome in one word, and has arranged the next visit if one is needed."""
        self._wakeups.in_progress[key] = False
        ending = self._queue.priority(key) <= Priority.END
        try:
            with self._right_of_way.claim() if ending else nullcontext():
                outcome = await self._settle(key)
        except Exception as error:
            if resource := self.resources[key.kind].get(key.namespace, key.name):
                message = f"The operator met an unexpected {type(error).__name__}; its log has the details."
                self._recorder.record(resource.ref, Event(reasons.RECONCILE_ERROR, message))
            raise
        finally:
            changed = self._wakeups.in_progress.pop(key)
        if changed or outcome == "unfinished":
            self._wakeups.wake(key, priority_of(self.resources[key.kind].get(key.namespace, key.name)))
        elif outcome != "done":
            self._queue.retry(key)
        return outcome

    async def _settle(self, key: Key) -> str:
        failed_before = key in self._doubts
        done: tuple[Step, ...] = ()
        memo = Memo()
        for _ in range(_PASSES):
            plan = Plan()
            try:
                if key in self._doubts:
                    await self._resolve_doubts(key)
                snapshot, plan = self._decide(key, memo)
                if done and plan.steps == done:
                    raise Rejected(Rejection(done[-1], 500, _NO_EFFECT))
                await self._carry_out(snapshot, plan)
            except Conflict:
                self._doubt(key, plan)
                if not self._wakeups.in_progress[key]:  # The event that we lack will wake the key.
                    return "conflict"
            except Rejected as rejected:
                # As a rule that is a webhook whose cache lags, which is not worth a write the first time.
                if not_found := rejected.rejection.code == 404:
                    self._doubt(key, plan)
                if failed_before or not not_found:
                    await self._report(key, rejected.rejection)
                return "rejected"
            except Unavailable as trouble:
                self._doubt(key, plan)
                # One hiccup is not worth a write, but a webhook that stays down is.
                if failed_before and trouble.step and "webhook" in str(trouble):
                    await self._report(key, Rejection(trouble.step, 503, str(trouble)))
                return "unavailable"
            else:
                if not plan.steps:
                    self._rest(snapshot, plan)
                    return "done"
                done = plan.steps
        return "unfinished"

    def _decide(self, key: Key, memo: Memo, rejection: Rejection | None = None) -> tuple[Snapshot, Plan]:
        if rejection is None:
            self._wakeups.in_progress[key] = False
        memory = self._memories.get(key, _NO_MEMORY)
        snapshot = self._caches.snapshot(key, self._settings(), memory, rejection, self._queue.backlog, memo)
        return snapshot, self._decide_on(snapshot, self._now())

    async def _carry_out(self, snapshot: Snapshot, plan: Plan) -> None:
        key = snapshot.key
        try:
            await self.writer.apply(plan.steps)
        except (Conflict, Rejected, Unavailable):
            # Once a status is stored, no later plan has its news.
            if (resource := self._still_there(snapshot)) and _holds_status_of(plan, resource):
                self._announce(resource, plan)
            raise
        if (resource := self._still_there(snapshot)) is None:
            return  # Anything noted now would never be forgotten.
        self._announce(resource, plan)
        if plan.remember:
            memory = self._memories.get(key, _NO_MEMORY)
            # A start is complete, so its files are let go and the next attempt reads them afresh.
            self._memories[key] = replace(memory, facts=frozenset(plan.remember), answers={})
        for lookup in plan.lookups:
            self._lookups.ask(key, lookup, again=lookup in snapshot.memory.answers)

    def _still_there(self, snapshot: Snapshot) -> Resource | None:
        key, resource = snapshot.key, snapshot.resource
        current = self.resources[key.kind].get(key.namespace, key.name)
        return current if resource and current and current.ref.uid == resource.ref.uid else None

    def _announce(self, resource: Resource, plan: Plan) -> None:
        for event in plan.events:
            self._recorder.record(resource.ref, event)

    def _rest(self, snapshot: Snapshot, plan: Plan) -> None:
        key, priority = snapshot.key, priority_of(snapshot.resource)
        self._queue.forget(key)
        if plan.wake_at:
            self._wakeups.wake_later(key, priority, (plan.wake_at - self._now()).total_seconds())
        if priority == Priority.IDLE and snapshot.memory.driver_ending:
            self._memories[key] = replace(snapshot.memory, driver_ending=None, facts=frozenset())

    async def _report(self, key: Key, rejection: Rejection) -> None:
        snapshot, plan = self._decide(key, Memo(), rejection)
        # What the plan says is redacted, unlike the server's own words.
        statuses = (step.body["status"] for step in plan.steps if isinstance(step, Replace) and step.status)
        told = [each.get("message") for each in statuses] or [event.message for event in plan.events]
        _log.warning(
            "A write was refused",
            code=rejection.code,
            detail=told or describe(replace(rejection, message="")),
        )
        if plan.wake_at:
            self._wakeups.wake_later(key, Priority.RUN, (plan.wake_at - self._now()).total_seconds())
        try:
            await self._carry_out(snapshot, plan)
        except (Conflict, Rejected, Unavailable):
            await self._carry_out(
                snapshot, Plan(events=tuple(event for event in plan.events if event.reason.warning))
            )

    def _doubt(self, key: Key, plan: Plan) -> None:
        self._doubts.setdefault(key, []).extend(
            ref for ref in _written(plan.steps) if ref.kind in (key.kind, POD, WORKLOAD)
        )

    async def _resolve_doubts(self, key: Key) -> None:
        """Raises `Conflict` while the cache is behind, or we might give one slot to two pods."""
        doubts = self._doubts[key]
        while doubts:
            ref = doubts[-1]
            if self._caches.version_of(key.kind, ref) == ref.version:
                try:
                    live = await self._api.request("GET", path(ref.kind, ref.namespace, ref.name))
                except ApiError as error:
                    if error.code != 403:
                        raise Conflict(str(error)) from error
                else:
                    if live["metadata"]["resourceVersion"] != ref.version:
                        raise Conflict(f"the cache lacks the newest {ref.kind.name} {ref.name}")
            doubts.pop()
        del self._doubts[key]

    def _deliver(self, key: Key, lookup: Lookup, answer: Answer) -> None:
        if self.resources[key.kind].get(key.namespace, key.name):
            memory = self._memories.get(key, _NO_MEMORY)
            self._memories[key] = replace(memory, answers={**memory.answers, lookup: answer})
            self._wakeups.wake(key, Priority.NEW)


def _holds_status_of(plan: Plan, resource: Resource) -> bool:
    written = (step.body["status"] for step in plan.steps if isinstance(step, Replace) and step.status)
    return resource.raw["status"] in written


def _written(steps: Iterable[Step]) -> Iterator[Ref]:
    for step in steps:
        if isinstance(step, Together):
            yield from _written(each for branch in step.branches for each in branch)
        elif isinstance(step, Patch | Replace | Delete):
            yield step.ref
