"""Keeps the current settings: those read at start-up, overridden by the dynamic configuration."""

import asyncio
from collections.abc import Callable

import structlog

from spark_kueue.controller.config.configuration import (
    ConfigurationError,
    Properties,
    as_properties,
    overridden,
    read_properties,
)
from spark_kueue.controller.runtime.informer import Informer
from spark_kueue.controller.runtime.store import Store
from spark_kueue.kube.api import Api
from spark_kueue.models.kinds import CONFIG_MAP
from spark_kueue.models.settings import Settings

log = structlog.get_logger()


class LiveSettings:
    """Follows the dynamic configuration in ConfigMaps or a file, and calls `on_change` when it changes."""

    def __init__(self, api: Api, base: Settings, on_change: Callable[[], None]) -> None:
        self.current = self._base = base
        self.loaded = asyncio.Event()
        self.informer: Informer | None = None
        self._on_change = on_change
        self._overrides: Properties = {}
        self._complaint: str | None = None
        if not base.dynamic_config:
            self.loaded.set()
        elif base.dynamic_config_source == "configMap":
            self._config_maps: Store[tuple[str, Properties]] = Store(
                CONFIG_MAP,
                lambda raw: (raw["metadata"]["name"], raw.get("data") or {}),
                on_change=lambda *_: self._read_config_maps(),
            )
            self.informer = Informer(
                api,
                self._config_maps,
                base.namespace,
                base.dynamic_config_selector,
                on_problem_change=self._read_config_maps,
                watch_seconds=base.watch_seconds,
            )

    async def run(self) -> None:
        if self.informer:
            await self.informer.run()
        elif self._base.dynamic_config:
            await self._follow_file()

    def _read_config_maps(self) -> None:
        if self.informer and self.informer.settled:
            in_order = sorted(self._config_maps.values(), key=lambda each: each[0])
            self._load(lambda: {key: value for _, data in in_order for key, value in data.items()})

    async def _follow_file(self) -> None:
        file = self._base.dynamic_config_file
        while True:
            self._load(lambda: read_properties(file) if file.exists() else {})
            await asyncio.sleep(self._base.dynamic_config_reload_seconds)

    def _load(self, read: Callable[[], Properties]) -> None:
        try:
            self._apply(read())
        except ConfigurationError as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                course = "Keeping the last" if self.loaded.is_set() else "Waiting for a valid"
                log.warning(f"{course} dynamic configuration", why=self._complaint)
        else:
            self._complaint = None
            self.loaded.set()

    def _apply(self, overrides: Properties) -> None:
        if overrides == self._overrides:
            return
        before, self.current = self.current, overridden(self._base, overrides, log.warning)
        self._overrides = overrides
        if (namespaces := watched_namespaces(self.current)) != watched_namespaces(before):
            # Scripts written for Apache's operator look for these very words.
            log.info(f"Updating operator namespaces to [{', '.join(sorted(namespaces)) or '*'}]")
        if changes := dict(sorted(as_properties(self.current).items() - as_properties(before).items())):
            log.info("Settings changed", **changes)
        self._on_change()


def watched_namespaces(settings: Settings) -> set[str]:
    """Returns the namespaces to watch. The empty string stands for all namespaces."""
    names = set(settings.watched_namespaces)
    return {""} if not names or "*" in names else names
