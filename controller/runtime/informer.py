"""Keeps a store up to date: lists the objects, watches them, and lists again when the watch has expired."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing
from typing import Any, Final

import structlog

from spark_kueue.controller.runtime import metrics
from spark_kueue.controller.runtime.store import Listing, Store
from spark_kueue.kube.api import Api, ApiError, pages, path, selecting

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 4.0
_LONGEST_PAUSE_IF_MISSING: Final = 10.0  # A missing CRD or permission may stay missing for ever.

log = structlog.get_logger()


class Informer:
    """Fills a store with the objects of one namespace ("" for all) while `run` runs.

    If it is not `required`, its CRD or its permissions may be missing. The store then has a `problem`, and
    the informer keeps trying. `on_problem_change` is called when a problem begins, changes or ends.
    Transient errors in the first `patience_seconds` are not reported as a problem, because an API server
    that has just started refuses lists until its caches are full.
    """

    def __init__(
        self,
        api: Api,
        store: Store[Any],
        namespace: str = "",
        selector: str = "",
        *,
        required: bool = True,
        on_problem_change: Callable[[], None] = lambda: None,
        watch_seconds: int,
        patience_seconds: float = 0,
    ) -> None:
        self.store = store
        self.required = required
        self.settled = False  # True once it has listed, or is optional and has reported its problem.
        self.forbidden = False  # Its last try was refused with 403 Forbidden.
        self._api = api
        self._scope = store.open(namespace, selector)
        self._path = path(store.kind, namespace)
        self._selector = selector
        self._on_problem_change = on_problem_change
        self._watch_seconds = watch_seconds
        self._now = asyncio.get_running_loop().time
        self._heard_at = self._now()
        self._patient_until = self._heard_at + patience_seconds
        self._must_list = True
        self._failures = 0
        self._log = log.bind(kind=store.kind.name, namespace=namespace or "*")

    @property
    def problem(self) -> str | None:
        return self._scope.problem

    @property
    def stale(self) -> bool:
        """Whether the API server has been silent for too long. Even an idle watch ends at its timeout."""
        excused = not self.required and self.problem is not None
        return not excused and self._now() - self._heard_at > 2 * self._watch_seconds + 5

    def __str__(self) -> str:
        where = f" in {self._scope.namespace}" if self._scope.namespace else ""
        return self.store.kind.plural + where

    def close(self) -> None:
        """Removes its objects from the store. Call it after `run` has been cancelled."""
        self.store.close(self._scope)

    async def run(self) -> None:
        while True:
            try:
                if self._must_list:
                    await self._list()
                await self._watch()
            except ApiError as error:
                self._handle_error(error)
                pause = min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE)
                if error.code in (403, 404):
                    pause = min(1 + self._failures, _LONGEST_PAUSE_IF_MISSING)
                self._failures += 1
                await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _list(self) -> None:
        listing: Listing[Any] = Listing()
        async for page in pages(self._api, self._path, self._selector):
            self.store.stage(listing, page.pop("items") or [])
            self._heard_at = self._now()
        problem = self.problem
        self.store.commit(self._scope, listing, int(page["metadata"]["resourceVersion"]))
        metrics.LISTS.labels(self.store.kind.name).inc()
        self._must_list, self.settled = False, True
        if problem is not None:
            self._on_problem_change()

    async def _watch(self) -> None:
        scope, observe, now = self._scope, self.store.observe, self._now
        # After a failure the watch is short, so that its normal end soon proves that watching works again.
        seconds = 1 if self._failures else round(self._watch_seconds * random.uniform(1, 1.5))
        params = selecting(self._selector) | {
            "resourceVersion": str(scope.version),
            "allowWatchBookmarks": "true",
        }
        started = now()
        async with aclosing(self._api.watch(self._path, params, seconds)) as events:
            async for event in events:
                observe(scope, event["type"], event["object"])
                self._heard_at = now()
        if now() - started < 0.5:  # A server that is shutting down ends each watch at once.
            await asyncio.sleep(0.5)
            return
        self._heard_at = now()
        if self._failures:
            self._failures, self.forbidden = 0, False
            self._log.info("Watching again")

    def _handle_error(self, error: ApiError) -> None:
        """Logs and counts a failed list or watch, and updates the store's problem."""
        self.forbidden = error.code == 403
        if error.code == 410 or "Too large resource version" in error.message:
            self._must_list = True
            return
        kind, before = self.store.kind, self.problem
        not_offered = error.code in (403, 404) and not self.required
        if not_offered or before is not None:
            missing = f"{kind.name} ({kind.api_version}) is not installed"
            problem = missing if error.code == 404 else error.message
            if not_offered and error.code == 404 and len(self.store):
                self.store.commit(self._scope, Listing(), self._scope.version)
            self._scope.problem, self._must_list = problem, True
        if not not_offered:
            metrics.WATCH_FAILURES.labels(kind.name).inc()
        if not self._failures:
            report = self._log.info if not_offered else self._log.warning
            report("Cannot watch; will keep trying", why=self.problem or error.message)
        if self.required or (error.transient and not self.settled and self._now() < self._patient_until):
            return
        if self.problem is not None and (not self.settled or self.problem != before):
            self.settled = True
            self._on_problem_change()
