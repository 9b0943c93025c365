"""Runs one replica: it checks the CRDs, waits for the Lease, and leads until it is stopped."""

import asyncio
import os
import secrets
import socket

import structlog

from spark_kueue.controller.config.configuration import lease_timing
from spark_kueue.controller.config.live_settings import LiveSettings
from spark_kueue.controller.process.installed_crds import check_crds
from spark_kueue.controller.process.leader import Leader
from spark_kueue.controller.process.servers import serving
from spark_kueue.controller.process.tasks import Spawn, background
from spark_kueue.controller.runtime import metrics
from spark_kueue.controller.runtime.lease import Lease, Timing
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.models.settings import Settings

log = structlog.get_logger()


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    """Runs a replica until `stop` is set, then releases its Lease."""
    credentials = await Credentials.load()
    # The lease has connections of its own, so that a backlog of writes cannot delay a renewal.
    async with Client(credentials, meter=metrics) as lease_api:
        lease = None
        if settings.leader_election:
            # A restarted container has the same pod name, but must not take the old one's Lease for its own.
            identity = f"{os.environ.get('POD_NAME') or socket.gethostname()}_{secrets.token_hex(4)}"
            timing = Timing(*lease_timing(settings))
            lease = Lease(lease_api, settings.namespace, settings.lease_name, identity, timing)
        try:
            async with Client(credentials, lambda: lease is None or lease.held(), metrics) as api:
                await Replica(api, settings, lease).run(stop)
        finally:
            if lease:
                await lease.release()


class Replica:
    def __init__(self, api: Client, settings: Settings, lease: Lease | None) -> None:
        self._api = api
        self._lease = lease
        self._settings = LiveSettings(api, settings, self._follow_settings)
        self._leader: Leader | None = None
        self._unreachable: str | None = None

    async def run(self, stop: asyncio.Event) -> None:
        async with serving(self._settings.current, self), background() as spawn:
            life = spawn(self._live(spawn))
            await stop.wait()
            log.info("Stopping")
            life.cancel()
            if self._leader:
                await self._leader.wind_down()

    def why_unhealthy(self) -> list[str]:
        informers = [
            self._settings.informer,
            *(self._leader.watches.for_health_check() if self._leader else ()),
        ]
        troubles = [f"cannot see {each}" for each in informers if each and each.stale]
        if self._unreachable:
            troubles.append(self._unreachable)
        return troubles + (self._leader.sentinels.troubles() if self._leader else [])

    def why_not_ready(self) -> list[str]:
        """Returns what `/readyz` reports. A standby counts as ready, or a rolling update could not finish."""
        if self._leader:
            return self._leader.watches.unsettled() or ([] if self._leader.working else ["not working"])
        if not self._settings.loaded.is_set():
            return [self._unreachable or "the dynamic configuration has not been loaded"]
        return [] if self._lease and self._lease.holder else [self._unreachable or "starting"]

    def refresh_gauges(self) -> None:
        metrics.LEADER.set(self._leader is not None)
        if self._leader:
            self._leader.refresh_gauges()

    async def _live(self, spawn: Spawn) -> None:
        await self._check_cluster()
        spawn(self._settings.run())
        # Without the dynamic configuration we might serve too many namespaces, or start jobs unqueued.
        await self._settings.loaded.wait()
        if self._lease:
            log.info("Waiting for the lease")
            await self._lease.acquire()
            spawn(self._lease.keep())
            log.info("Leading", identity=self._lease.holder)
        # The watches start only now, so that the caches hold all that the previous leader wrote.
        self._leader = Leader(self._api, lambda: self._settings.current, spawn)
        await self._leader.run()

    async def _check_cluster(self) -> None:
        while True:
            try:
                await check_crds(self._api, self._settings.current)
            except ApiError as error:
                if error.message != self._unreachable:
                    log.warning("Cannot reach the API server; will keep trying", why=error.message)
                self._unreachable = error.message
                await asyncio.sleep(1)
            else:
                self._unreachable = None
                return

    def _follow_settings(self) -> None:
        if self._leader:
            self._leader.follow_settings()
