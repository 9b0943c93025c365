"""Keeps a copy of something in the cluster up to date, through outages and changes of the user's rights."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NoReturn

from spark_kueue.client.errors import ClientError
from spark_kueue.kube.api import ApiError
from spark_kueue.models.base import SpecError
from spark_kueue.web.connection import Connection, first_of

_PAUSE_SECONDS = 2
_PAUSE_IF_REFUSED = 10


class Feed(ABC):
    def __init__(self, connection: Connection) -> None:
        self.connection, self.session = connection, connection.session
        self.settled = asyncio.Event()  # It has tried to read at least once.
        self.loaded = False  # It holds a copy, which may be out of date.
        self.outage: str | None = None  # Why the copy is out of date.
        self.refusal: str | None = None  # Why there is no copy, such as missing rights or a missing CRD.

    @abstractmethod
    async def read(self) -> None:
        """Replaces the copy."""

    @abstractmethod
    async def follow(self) -> None:
        """Applies the changes after `read`. When it ends or fails, the copy is read again."""

    async def run(self) -> NoReturn:
        while True:
            await first_of(self._keep_up(), self.connection.returned.next.wait())

    async def refresh(self) -> bool:
        """Reads once, and returns whether that worked."""
        try:
            await self.read()
            self.loaded, self.outage, self.refusal = True, None, None
        except (ApiError, ClientError, SpecError) as error:
            if isinstance(error, ApiError) and error.transient:
                self.outage = error.message
            else:
                self.loaded, self.outage, self.refusal = False, None, str(error)
        self.settled.set()
        self.connection.changed.send()
        return self.loaded and not self.outage

    async def _keep_up(self) -> NoReturn:
        while True:
            began = time.monotonic()
            worked = await self.refresh()
            # For a user who may list but not watch, this loop polls. A long list is then read less often.
            pause = max(_PAUSE_SECONDS, 4 * (time.monotonic() - began) * worked)
            if worked:
                with suppress(ApiError, ClientError, SpecError):
                    await self.follow()
            await asyncio.sleep(began + (_PAUSE_IF_REFUSED if self.refusal else pause) - time.monotonic())
