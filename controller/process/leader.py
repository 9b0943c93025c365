"""Runs what only the leading replica may run: the watches, the workers, events and sentinel checks."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final

import structlog

from spark_kueue.controller.config.live_settings import watched_namespaces
from spark_kueue.controller.config.template_files import read_template
from spark_kueue.controller.decision.snapshot import Key, Resource
from spark_kueue.controller.kinds import decide, served_types
from spark_kueue.controller.loop.caches import Caches
from spark_kueue.controller.loop.fresh_defaults import FreshDefaults
from spark_kueue.controller.loop.reconcile import Outcome, Reconciler
from spark_kueue.controller.process.cleanup_bindings import CleanupBindings
from spark_kueue.controller.process.metrics import ResourceMetrics
from spark_kueue.controller.process.sentinels import Sentinels
from spark_kueue.controller.process.tasks import Spawn
from spark_kueue.controller.process.watches import Watches
from spark_kueue.controller.process.workers import Workers
from spark_kueue.controller.runtime import metrics
from spark_kueue.controller.runtime.events import Recorder
from spark_kueue.controller.runtime.queue import WorkQueue
from spark_kueue.kube.api import Api, ApiError
from spark_kueue.models.settings import Settings

_MOST_WORKERS: Final = 500
_FLUSH_SECONDS: Final = 3
_GAUGE_REFRESH_SECONDS: Final = 300  # A refresh drops old series, so it must happen even if nobody scrapes.

log = structlog.get_logger()


class NotSynced(Exception):
    """A required kind could not be listed in time at start-up."""


def _now() -> datetime:
    return datetime.now(UTC)


def _log_phase(old: Resource, new: Resource) -> None:
    status, ref = new.status, new.ref
    if status.phase and status.phase != old.status.phase:
        why = {} if status.reason is None else {"reason": status.reason}
        log.info(status.phase.value, kind=ref.kind.name, namespace=ref.namespace, name=ref.name, **why)


class Leader:
    def __init__(self, api: Api, settings: Callable[[], Settings], spawn: Spawn) -> None:
        self.working = False
        self._settings = settings
        self._spawn = spawn
        self._changed = asyncio.Event()  # Set when the settings or an informer's problem change.
        self._worker_count = settings().parallelism if settings().parallelism > 0 else _MOST_WORKERS
        self._queue: WorkQueue[Key] = WorkQueue(self._worker_count)
        self._recorder = Recorder(api, settings)
        self.sentinels = Sentinels(api)
        self._resource_metrics = ResourceMetrics()
        self._caches = caches = Caches(served_types(settings()), settings())
        for each in caches.kinds.values():
            each.resources.subscribe(self._observe)
        self._reconciler = Reconciler(
            api, caches, self._queue, self._recorder, settings, read_template, _now, decide
        )
        self._reconciler.meters.on_use = self._resource_metrics.add_use
        self._fresh_defaults = FreshDefaults(api, caches, lambda: watched_namespaces(settings()))
        self.watches = Watches(api, caches.watch_specs, spawn, self._changed.set, settings())
        self._cleanup_bindings = CleanupBindings(api, caches.watch_specs, settings)
        self._workers = Workers(self._queue, self._reconcile, self.watches.settled)

    async def run(self) -> None:
        """Fills the caches, starts the workers, then requeues all resources whenever `_changed` is set."""
        self.follow_settings()
        await self._sync()
        gc.freeze()  # Modules and schemas live for ever, so the garbage collector can skip them.
        for _ in range(self._worker_count):
            self._spawn(self._workers.work())
        self._spawn(self._recorder.run())
        self._spawn(self._run_periodic_tasks())
        self._spawn(self._cleanup_bindings.run())
        self.working = True
        log.info("Working", namespaces=sorted(each or "*" for each in watched_namespaces(self._settings())))
        while True:
            await self._changed.wait()
            self._changed.clear()
            self._workers.unpark()
            self._reconciler.wake_all()
            await asyncio.sleep(0.1)  # One round then covers all informers of a new namespace.

    def follow_settings(self) -> None:
        """Starts and stops watches so that they match the watched namespaces of the current settings."""
        self.watches.cover(watched_namespaces(self._settings()))
        self._changed.set()

    def refresh_gauges(self) -> None:
        jobs = (each for each in self._caches.resources() if self._caches.kinds[each.ref.kind].type.roles)
        resources = (each for each in jobs if not each.sentinel)
        self._reconciler.meters.report_all()
        self._resource_metrics.refresh_gauges(resources, _now())
        self.watches.refresh_gauges()
        metrics.QUEUE_DEPTH.set(self._queue.depth)
        metrics.QUEUE_TIMERS.set(self._queue.timers)
        metrics.EVENTS_PENDING.set(self._recorder.pending)

    async def wind_down(self) -> None:
        """Gives running reconciles and pending events some time to finish.

        It is safe to skip this, because any plan may be cut short and the next leader decides again.
        """
        self.working = False
        self._reconciler.stop()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings().termination_timeout_seconds):
                await self._workers.drain()
                await asyncio.wait_for(self._recorder.flush(), _FLUSH_SECONDS)

    async def _sync(self) -> None:
        try:
            async with asyncio.timeout(self._settings().sync_timeout_seconds):
                while self.watches.unsettled():
                    await self._changed.wait()
                    self._changed.clear()
        except TimeoutError:
            unsettled = self.watches.unsettled()
            if self._settings().stop_on_informer_failure:
                raise NotSynced(f"Cannot list {'; '.join(unsettled)}") from None
            log.warning("Some namespaces have to wait until they can be listed", why=unsettled)

    async def _run_periodic_tasks(self) -> None:
        now = asyncio.get_running_loop().time
        resynced_at = counted_at = now()
        while True:
            settings = self._settings()
            await self.sentinels.check(settings.sentinel_delay_seconds)
            if 0 < settings.resync_seconds <= now() - resynced_at:
                resynced_at = now()
                self._reconciler.wake_all()
            if now() - counted_at > _GAUGE_REFRESH_SECONDS:
                counted_at = now()
                self.refresh_gauges()
            await asyncio.sleep(1)

    async def _reconcile(self, key: Key) -> Outcome:
        try:
            await self._fresh_defaults.refresh_for(key)
        except ApiError as error:
            log.warning("Cannot read the namespace's defaults; will try again", why=error.message)
            self._queue.retry(key)
            return Outcome.UNAVAILABLE
        try:
            return await self._reconciler.reconcile(key)
        finally:  # A failed reconcile also proves that the loop works, and a user's spec may be its cause.
            self.sentinels.reconciled(key)

    def _observe(self, old: Resource | None, new: Resource | None) -> None:
        self.sentinels.observe(old, new)
        if old and new:
            _log_phase(old, new)
            self._resource_metrics.observe(old, new, _now())
