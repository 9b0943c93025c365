"""Lets urgent requests overtake the others.

A busy API server serves all requests in flight at one pace, so the order of the work queue alone does not
make the urgent ones any faster. The others have to stay out for a moment.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Final

from spark_kueue.kube.api import Requests
from spark_kueue.models.base import Object

FEW_IN_FLIGHT: Final = 4  # Enough to keep the server busy.
CLAIM_SECONDS: Final = 1.0  # Other requests wait no longer than this, because urgent work may hang.

_claimed: ContextVar[bool] = ContextVar("claimed", default=False)


class RightOfWay:
    def __init__(self, api: Requests) -> None:
        self._api = api
        self._claims = self._others_in_flight = 0
        self._now = asyncio.get_running_loop().time
        self._lapses_at = self._now()
        self._clear = asyncio.Event()

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Marks the requests of this task, and of the tasks that it starts, as urgent."""
        token = _claimed.set(True)
        self._claims += 1
        self._lapses_at = self._now() + CLAIM_SECONDS
        self._clear.clear()
        try:
            yield
        finally:
            _claimed.reset(token)
            self._claims -= 1
            if not self._claims:
                self._clear.set()

    async def request(self, method: str, path: str, **options: Any) -> Object:
        if _claimed.get():
            return await self._api.request(method, path, **options)
        if self._claims and self._others_in_flight >= FEW_IN_FLIGHT and self._now() < self._lapses_at:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._lapses_at):
                    await self._clear.wait()
        self._others_in_flight += 1
        try:
            return await self._api.request(method, path, **options)
        finally:
            self._others_in_flight -= 1
