"""Checks the health of the whole control loop with sentinel resources, as Apache's operator does.

The operator regularly edits each resource that has the sentinel label. It is unhealthy if an edit has not
passed through the watch, the work queue and a worker by the time of the next one.
"""

import asyncio
from dataclasses import dataclass

import structlog

from spark_kueue.controller.decision.snapshot import Key, Resource
from spark_kueue.kube.api import MERGE_PATCH, Api, ApiError, path

_COUNTER = "sentinel.dummy.number"

log = structlog.get_logger()


@dataclass(slots=True)
class _Sentinel:
    resource: Resource
    reconciled: int = 0  # The last generation that a worker has seen.
    expected: int = 0  # The generation that our last edit made.
    edited_at: float = float("-inf")
    late: bool = False


class Sentinels:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._sentinels: dict[Key, _Sentinel] = {}

    def observe(self, old: Resource | None, new: Resource | None) -> None:
        if new and new.sentinel:
            self._sentinels.setdefault(new.key, _Sentinel(new)).resource = new
        elif old and old.sentinel:
            del self._sentinels[old.key]

    def reconciled(self, key: Key) -> None:
        if sentinel := self._sentinels.get(key):
            sentinel.reconciled = sentinel.resource.generation
            sentinel.late &= sentinel.reconciled < sentinel.expected

    def troubles(self) -> list[str]:
        """Returns a message for each sentinel whose edit is overdue."""
        late = (key for key, sentinel in self._sentinels.items() if sentinel.late)
        return [f"the sentinel {key.namespace}/{key.name} was not reconciled in time" for key in late]

    async def check(self, delay: float) -> None:
        """Checks each sentinel whose last edit is `delay` seconds old, and edits it again."""
        now = asyncio.get_running_loop().time()
        for key, sentinel in list(self._sentinels.items()):
            if now - sentinel.edited_at >= delay:
                sentinel.late, sentinel.edited_at = sentinel.reconciled < sentinel.expected, now
                await self._edit(key, sentinel)

    async def _edit(self, key: Key, sentinel: _Sentinel) -> None:
        count = sentinel.resource.raw["spec"].get("sparkConf", {}).get(_COUNTER, "")
        following = int(count) + 1 if count.isdecimal() and len(count) < 19 else 1
        sentinel.expected = sentinel.resource.generation + 1
        try:  # The writer is not used, because it would cache the reply and so bypass the watch.
            await self._api.request(
                "PATCH",
                path(*key),
                body={"spec": {"sparkConf": {_COUNTER: str(following)}}},
                content_type=MERGE_PATCH,
            )
        except ApiError as error:
            log.warning("Cannot edit a sentinel", namespace=key.namespace, name=key.name, why=error.message)
            # This does not count as unhealthy: a restart would not mend an invalid sentinel or a webhook.
            sentinel.expected = 0
