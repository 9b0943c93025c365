"""Sends Kubernetes events in the background.

Each resource has one Event object for each reason, and a repeat raises its count.
"""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final, NamedTuple, TypeAlias

import structlog

from spark_kueue.controller.decision.plan import LONGEST_MESSAGE, Event, Ref
from spark_kueue.controller.runtime import metrics
from spark_kueue.kube.api import MERGE_PATCH, Api, ApiError, path
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import EVENT
from spark_kueue.models.settings import Settings

COMPONENT: Final = "spark-kubernetes-operator"
MAX_PENDING: Final = 60_000  # Enough for all events of 6,000 applications.
MAX_REMEMBERED: Final = 20_000  # For skipping repeats. A forgotten event is merely sent again sooner.
_SENDERS: Final = 4
_PAUSE_AFTER_FAILURE: Final = 2.0
_TRIES: Final = 30

_Series: TypeAlias = tuple[str, str]  # A UID and a reason.

log = structlog.get_logger()


@dataclass(slots=True)
class _Pending:
    ref: Ref
    event: Event
    first: datetime
    last: datetime
    count: int = 1
    tries: int = 0


class _Last(NamedTuple):
    message_hash: int
    at: float


class Recorder:
    def __init__(self, api: Api, settings: Callable[[], Settings]) -> None:
        self._api = api
        self._settings = settings
        self._pending: OrderedDict[_Series, _Pending] = OrderedDict()
        self._last: OrderedDict[_Series, _Last] = OrderedDict()
        self._reasons: set[str] = set()
        self._arrived = asyncio.Event()
        self._sending = asyncio.Lock()  # So that a flush waits for the batch in flight.

    @property
    def pending(self) -> int:
        return len(self._pending)

    def record(self, ref: Ref, event: Event) -> None:
        """Queues an event, unless the settings exclude it or the same one was recorded recently."""
        settings = self._settings()
        if not settings.events_enabled or any(
            pattern.fullmatch(event.reason) for pattern in settings.events_excluded_reasons
        ):
            return
        series = ref.uid, event.reason
        this, last = _Last(hash(event.message), asyncio.get_running_loop().time()), self._last.get(series)
        if (
            last
            and last.message_hash == this.message_hash
            and this.at - last.at < settings.events_min_interval_seconds
        ):
            return
        self._reasons.add(event.reason)
        self._last[series] = this
        self._last.move_to_end(series)
        if len(self._last) > MAX_REMEMBERED:
            self._last.popitem(last=False)
        if len(event.message) > LONGEST_MESSAGE:
            event = Event(event.reason, event.message[: LONGEST_MESSAGE - 3] + "...")
        now = datetime.now(UTC)
        self._enqueue(series, _Pending(ref, event, now, now))

    def forget(self, uid: str) -> None:
        """Forgets the recent events of a deleted resource. Its pending events are still sent."""
        for reason in self._reasons:
            self._last.pop((uid, reason), None)

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            if not await self._send_some():
                await asyncio.sleep(_PAUSE_AFTER_FAILURE)
            if not self._pending:
                self._arrived.clear()

    async def flush(self) -> None:
        """Sends the pending events, and stops at the first transient failure."""
        while await self._send_some() and self._pending:
            pass

    def _enqueue(self, series: _Series, new: _Pending) -> None:
        if waiting := self._pending.get(series):
            waiting.count += new.count
            waiting.first = min(waiting.first, new.first)
            if new.last >= waiting.last:
                waiting.event, waiting.last = new.event, new.last
            return
        self._pending[series] = new
        # Someone may have to act on a warning, so it is sent first and dropped last.
        self._pending.move_to_end(series, last=not new.event.reason.warning)
        if len(self._pending) > MAX_PENDING:
            self._pending.popitem()
            metrics.EVENTS.labels("dropped").inc()
        self._arrived.set()

    async def _send_some(self) -> bool:
        async with self._sending:
            batch = [self._pending.popitem(last=False) for _ in range(min(_SENDERS, len(self._pending)))]
            return all(await asyncio.gather(*(self._send(*item) for item in batch)))

    async def _send(self, series: _Series, pending: _Pending) -> bool:
        """Sends one event. Returns False if that failed and the event is queued again."""
        try:
            await self._write(pending)
        except ApiError as error:
            pending.tries += 1
            if error.transient and pending.tries < _TRIES:
                self._enqueue(series, pending)
                return False
            log.debug("Dropped an event", reason=pending.event.reason, why=error.message)
            metrics.EVENTS.labels("dropped").inc()
        else:
            metrics.EVENTS.labels("sent").inc()
        return True

    async def _write(self, pending: _Pending) -> None:
        """Creates the Event, or raises its count if it exists. Few events repeat, so it is not read first."""
        namespace, body = pending.ref.namespace, _manifest(pending)
        try:
            await self._api.request("POST", path(EVENT, namespace), body=body)
        except ApiError as error:
            if error.code != 409:
                raise
            target = path(EVENT, namespace, body["metadata"]["name"])
            count = (await self._api.request("GET", target)).get("count", 1) + pending.count
            change = {key: body[key] for key in ("message", "type", "lastTimestamp")} | {"count": count}
            await self._api.request("PATCH", target, body=change, content_type=MERGE_PATCH)


def _manifest(pending: _Pending) -> Object:
    ref, event = pending.ref, pending.event
    # A fixed name lets the next process find the event and go on counting.
    digest = hashlib.blake2s(f"{ref.uid}/{event.reason}".encode(), digest_size=8).hexdigest()
    return {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.name,
        "metadata": {"name": f"{ref.name[:236].rstrip('.-')}.{digest}", "namespace": ref.namespace},
        "involvedObject": {
            "apiVersion": ref.kind.api_version,
            "kind": ref.kind.name,
            "namespace": ref.namespace,
            "name": ref.name,
            "uid": ref.uid,
        },
        "reason": event.reason,
        "message": event.message,
        "type": "Warning" if event.reason.warning else "Normal",
        "count": pending.count,
        "firstTimestamp": f"{pending.first:%Y-%m-%dT%H:%M:%SZ}",
        "lastTimestamp": f"{pending.last:%Y-%m-%dT%H:%M:%SZ}",
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
    }
