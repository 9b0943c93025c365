"""Elects a leader among the replicas with a Lease.

Expiry is measured on our own monotonic clock, from when we saw the Lease change, so clocks need not agree.
A leader that was paused may still send one write after it has lost the Lease. The write's resourceVersion
or UID precondition makes that harmless.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import structlog

from spark_kueue.kube.api import Api, ApiError, path
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import LEASE

log = structlog.get_logger()


class LeaseLost(Exception):
    pass


class Timing(NamedTuple):
    """The times of leader election in seconds. Each is longer than the next."""

    duration: int
    renew_deadline: float
    retry_period: float


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str, timing: Timing) -> None:
        self._api = api
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._timing = timing
        self._now = asyncio.get_running_loop().time
        self._seen: Object = {}
        self._expires_at = float("-inf")  # When the holder in `_seen` may be replaced.
        self._held_until = float("-inf")

    @property
    def holder(self) -> str | None:
        """The identity in the Lease when it was last read or written."""
        return self._spec.get("holderIdentity")

    def held(self) -> bool:
        """Returns whether we hold the Lease. It reads the clock, so a pause cannot leave it out of date."""
        return self._now() < self._held_until

    async def acquire(self) -> None:
        """Waits until this replica holds the Lease."""
        complaint = None
        while True:
            try:
                async with asyncio.timeout(self._timing.renew_deadline):
                    await self._read()
                    if await self._claim():
                        return
            except (ApiError, TimeoutError) as error:
                lost_race = isinstance(error, ApiError) and error.code == 409
                if not lost_race and str(error) != complaint:
                    complaint = str(error)
                    log.warning("Cannot reach the lease", lease=self._name, why=complaint or "timed out")
            until_expiry = self._expires_at - self._now()
            retry = self._timing.retry_period
            await asyncio.sleep(min(retry, until_expiry) if until_expiry > 0 else retry)

    async def keep(self) -> None:
        """Keeps renewing the Lease, and raises `LeaseLost` if no renewal succeeds within the deadline."""
        why, tried_at = "the process was paused", self._now()
        while True:
            await asyncio.sleep(min(tried_at + self._timing.retry_period, self._held_until) - self._now())
            if not self.held():
                raise LeaseLost(f"the lease {self._name} was not renewed in time: {why}")
            tried_at = self._now()
            try:
                # Half the deadline, so that one dead connection does not use it up.
                async with asyncio.timeout_at(
                    min(tried_at + self._timing.renew_deadline / 2, self._held_until)
                ):
                    if not await self._renew():
                        self._held_until = float("-inf")
                        raise LeaseLost(f"the lease {self._name} is now held by {self.holder}")
            except (ApiError, TimeoutError) as error:
                why = str(error) or "timed out"

    async def release(self) -> None:
        """Gives up the Lease, so that a standby takes over at once. Call it after all work has stopped."""
        if not self.held():
            return
        self._held_until = float("-inf")
        with suppress(ApiError, TimeoutError):  # It then expires by itself.
            async with asyncio.timeout(self._timing.renew_deadline):
                try:
                    await self._vacate()
                except ApiError:  # A renewal that was cancelled in flight may have landed since the read.
                    await self._vacate()

    @property
    def _spec(self) -> Object:
        spec: Object = self._seen.get("spec", {})
        return spec

    async def _renew(self) -> bool:
        """Renews the Lease. It is read first only after a conflict, which saves time on a slow server."""
        try:
            return await self._claim()
        except ApiError as error:
            if error.code not in (404, 409):
                raise
        await self._read()
        return await self._claim()

    async def _claim(self) -> bool:
        """Writes our identity into the Lease. Returns False if another replica still holds it."""
        started = self._now()
        ours = self.holder == self._identity
        if self.holder and not ours and self._now() < self._expires_at:
            return False
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        change: Object = {"renewTime": stamp, "leaseDurationSeconds": self._timing.duration}
        if not ours:
            transitions = self._spec.get("leaseTransitions", 0) + 1 if self._seen else 0
            change.update(holderIdentity=self._identity, acquireTime=stamp, leaseTransitions=transitions)
        await self._write(change)
        self._held_until = started + self._timing.renew_deadline
        return True

    async def _vacate(self) -> None:
        await self._read()
        if self.holder == self._identity:
            await self._write({"holderIdentity": "", "leaseDurationSeconds": 1})

    async def _read(self) -> None:
        before = self._spec
        try:
            self._seen = await self._api.request("GET", path(LEASE, self._namespace, self._name))
        except ApiError as error:
            if error.code != 404:
                raise
            self._seen = {}
        if self._spec != before:
            self._expires_at = self._now() + self._spec.get("leaseDurationSeconds", self._timing.duration)

    async def _write(self, change: Object) -> None:
        blank = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": self._name}}
        body = (self._seen or blank) | {"spec": self._spec | change}
        method, name = ("PUT", self._name) if self._seen else ("POST", None)
        self._seen = await self._api.request(method, path(LEASE, self._namespace, name), body=body)
