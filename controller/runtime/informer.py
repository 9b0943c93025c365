"""Keeps one scope of a store in step with the API server: list, watch, and list again when that expires."""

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
_LONGEST_PAUSE_IF_MISSING: Final = 10.0  # A kind or a right may be missing for good, in every namespace.

log = structlog.get_logger()


class Informer:
    """Covers its namespace ("" for all) from construction until `close`, and watch_specs it while `run` runs.

    One that is not `required` may lack its kind or its rights: the store then has a `problem`, and the
    informer keeps trying. `on_problem_change` is called when a problem ends, begins or changes.
    For its first `patience_seconds` it waits out passing trouble instead: an API server that has just
    started refuses lists until its caches are full.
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
        self.settled = False  # It has listed, or it is optional and knows why it cannot.
        self.forbidden = False  # Its last try was refused for lack of rights.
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
        """Whether it should have heard from the server by now. A sound watch ends, and that counts."""
        excused = not self.required and self.problem is not None
        return not excused and self._now() - self._heard_at > 2 * self._watch_seconds + 5

    def __str__(self) -> str:
        where = f" in {self._scope.namespace}" if self._scope.namespace else ""
        return self.store.kind.plural + where

    def close(self) -> None:
        """Call it once `run` is cancelled."""
        self.store.close(self._scope)

    async def run(self) -> None:
        while True:
            try:
                if self._must_list:
                    await self._list()
                await self._watch()
            except ApiError as error:
                self._note(error)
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
        # After a failure a short watch shows at once that we can see again, even if nothing changes.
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

    def _note(self, error: ApiError) -> None:
        self.forbidden = error.code == 403
        if error.code == 410 or "Too large resource version" in error.message:
            self._must_list = True
            return
        kind, before = self.store.kind, self.problem
        lasting = error.code in (403, 404) and not self.required
        if lasting or before is not None:
            missing = f"{kind.name} ({kind.api_version}) is not installed"
            problem = missing if error.code == 404 else error.message
            if lasting and error.code == 404 and len(self.store):
                self.store.commit(self._scope, Listing(), self._scope.version)
            self._scope.problem, self._must_list = problem, True
        if not lasting:
            metrics.WATCH_FAILURES.labels(kind.name).inc()
        if not self._failures:
            report = self._log.info if lasting else self._log.warning
            report("Cannot watch; will keep trying", why=self.problem or error.message)
        if self.required or (error.transient and not self.settled and self._now() < self._patient_until):
            return
        if self.problem is not None and (not self.settled or self.problem != before):
            self.settled = True
            self._on_problem_change()
