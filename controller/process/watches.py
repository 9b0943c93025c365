"""Runs one informer for each `WatchSpec` and watched namespace."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from spark_kueue.controller.loop.caches import WatchSpec
from spark_kueue.controller.process.tasks import Spawn
from spark_kueue.controller.runtime import metrics
from spark_kueue.controller.runtime.informer import Informer
from spark_kueue.controller.runtime.store import ALL
from spark_kueue.kube.api import Api
from spark_kueue.models.kinds import NAMESPACE
from spark_kueue.models.settings import Settings


class Watches:
    def __init__(
        self,
        api: Api,
        watch_specs: Sequence[WatchSpec],
        spawn: Spawn,
        on_problem_change: Callable[[], None],
        settings: Settings,
    ) -> None:
        self._api = api
        self._watch_specs = watch_specs
        self._spawn = spawn
        self._on_problem_change = on_problem_change
        self._settings = settings
        self._tasks: dict[Informer, asyncio.Task[None]] = {}
        self._cluster_wide = [
            self._start(watch, ALL) for watch in watch_specs if not watch.store.kind.namespaced
        ]
        self._by_namespace: dict[str, list[Informer]] = {}

    def __iter__(self) -> Iterator[Informer]:
        """Yields the informers, except those that are refused in a namespace that does not exist.

        A Role is deleted with its namespace. Nothing there needs the operator any more, so the refusals
        must not make it unready or unhealthy.
        """
        gone = {each for name, own in self._by_namespace.items() if self._is_gone(name) for each in own}
        return (each for each in self._tasks if not (each in gone and each.forbidden))

    def cover(self, namespaces: set[str]) -> None:
        """Starts and stops informers so that exactly these namespaces are watched.

        The new informers start first, so that an object that stays watched never leaves its store.
        """
        namespaced = [watch for watch in self._watch_specs if watch.store.kind.namespaced]
        for namespace in namespaces - self._by_namespace.keys():
            self._by_namespace[namespace] = [self._start(watch, namespace) for watch in namespaced]
        for namespace in self._by_namespace.keys() - namespaces:
            for informer in self._by_namespace.pop(namespace):
                self._tasks.pop(informer).cancel()
                informer.close()

    def settled(self, namespace: str) -> bool:
        """Returns whether each informer for the namespace has listed, or is optional and cannot list."""
        own = self._by_namespace.get(namespace) or self._by_namespace.get(ALL, [])
        return all(each.settled for each in own) and all(each.settled for each in self._cluster_wide)

    def unsettled(self) -> list[str]:
        """Returns a message for each informer that the operator is still waiting for."""
        return [f"{each}: {each.problem}" for each in self if not each.settled]

    def for_health_check(self) -> list[Informer]:
        """Returns the informers whose silence makes the operator unhealthy.

        Those that lack permission are left out while any namespace works, since a restart would not help
        them and would interrupt that namespace.
        """
        serves_some = any(not any(each.stale for each in own) for own in self._by_namespace.values())
        return [each for each in self if not (serves_some and each.forbidden)]

    def refresh_gauges(self) -> None:
        for kind in {watch.store.kind for watch in self._watch_specs}:
            informers = (each for each in self if each.store.kind == kind)
            metrics.WATCH_HEALTHY.labels(kind.name).set(
                not any(each.stale or each.problem for each in informers)
            )
            metrics.CACHED.labels(kind.name).set(
                sum(len(each.store) for each in self._watch_specs if each.store.kind == kind)
            )

    def _is_gone(self, namespace: str) -> bool:
        """Whether the namespace is known to be gone. Namespaces are watched only with Kueue support on."""
        stores = (each.store for each in self._cluster_wide if each.store.kind == NAMESPACE)
        return namespace != ALL and any(
            store.problem(ALL) is None and store.get("", namespace) is None for store in stores
        )

    def _start(self, watch: WatchSpec, namespace: str) -> Informer:
        informer = Informer(
            self._api,
            watch.store,
            namespace,
            watch.selector,
            required=watch.required,
            on_problem_change=self._on_problem_change,
            watch_seconds=self._settings.watch_seconds,
            patience_seconds=self._settings.sync_timeout_seconds / 2,
        )
        self._tasks[informer] = self._spawn(informer.run())
        return informer
