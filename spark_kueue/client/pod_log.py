"""Reads one pod's log from its container's start to its last line, across broken connections."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import NamedTuple

from spark_kueue.client.errors import ClientError
from spark_kueue.client.session import RETRY_SECONDS, Session, cancel
from spark_kueue.controller.decision.pod_parser import parse_pod
from spark_kueue.controller.kinds import TYPES
from spark_kueue.kube.api import NO_ANSWER, ApiError
from spark_kueue.kube.http import REQUEST_SECONDS
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import POD

KEEP_THE_POD = (
    "To keep the pod next time, set spec.applicationTolerations.resourceRetainPolicy to OnFailure or Always; "
    "for this run, look in your log collector"
)
_LONGEST_LINE = 2**20
_TRIES_AFTER_THE_END = 5
_QUIET_SECONDS = 10


class LogOptions(NamedTuple):
    """Where a log goes, and which part of it to read. The options are those of `kubectl logs`."""

    write: Callable[[bytes], None]  # Receives the lines as they arrive.
    follow: bool = True
    container: str | None = None
    tail: int = -1
    since: float | None = None
    timestamps: bool = False
    # Goes on after a line that was read before: its time, and how many lines up to it had that time.
    after: tuple[bytes, int] = b"", 0
    drain: Callable[[], Awaitable[object]] | None = None  # Is awaited after each write, to slow the stream.


class PodLog:
    def __init__(self, session: Session, namespace: str, name: str, uid: str, options: LogOptions) -> None:
        self._session, self._namespace, self._name, self._uid = session, namespace, name, uid
        self._options = options
        self._container = options.container
        # The time of the last line that was passed on, and how many lines had that time.
        self._time, self._count = options.after
        self._heard = False  # Whether the stream has sent anything since it was last checked.
        self._draining = False

    async def read(self) -> bool:
        """Passes the log to `write`. Returns False if the pod was deleted before the log was complete."""
        pod, whole, failures = await self._started_pod(), False, 0
        while pod:
            follow = self._options.follow and self._runs(pod)
            try:
                await self._read_until_silent(follow=follow)
                if not follow:
                    return True
                whole = True
            except ApiError as error:
                if whole and not follow:  # The stream had ended in good order, and the pod is being removed.
                    return True
                whole, failures = False, failures + (not follow)
                transient = error.code == 404 or (self._options.follow and error.transient)
                if not transient or failures > _TRIES_AFTER_THE_END:
                    raise
            # A stream also ends when a proxy or the kubelet drops it, so ask the pod if it has ended.
            if (pod := await self._current()) and (self._runs(pod) or not whole):
                await asyncio.sleep(RETRY_SECONDS)
                pod = await self._current()
        return whole

    async def _started_pod(self) -> Object | None:
        """Returns the pod once its container has started, or None if the pod is deleted first."""
        async with aclosing(self._session.versions(POD, self._namespace, self._name, self._uid)) as versions:
            async for pod in versions:
                self._container = self._container or spark_container(pod)
                _require_container(pod, self._container)
                state = self._state(pod)
                if "running" in state or "terminated" in state:
                    return pod
                if not self._options.follow or pod.get("status", {}).get("phase") == "Failed":
                    cause = state.get("waiting", {}).get("reason") or pod.get("status", {}).get("phase")
                    raise ClientError(f"pod {self._name} has no log: its container has not started ({cause})")
        return None

    async def _current(self) -> Object | None:
        async with aclosing(self._session.versions(POD, self._namespace, self._name, self._uid)) as versions:
            return await anext(versions, None)

    def _runs(self, pod: Object) -> bool:
        return "running" in self._state(pod)

    def _state(self, pod: Object) -> Object:
        status = pod.get("status", {})
        containers = (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ()))
        return next((each.get("state", {}) for each in containers if each["name"] == self._container), {})

    async def _read_until_silent(self, *, follow: bool) -> None:
        """Reads one stream, and gives it up if it goes quiet while the container is not running.

        A connection that was dropped without notice would otherwise be waited on for ever.
        """
        reading = asyncio.create_task(self._read(follow=follow))
        try:
            while True:
                await asyncio.wait([reading], timeout=_QUIET_SECONDS if follow else REQUEST_SECONDS)
                if reading.done():
                    return reading.result()
                if self._draining:  # The reader is slow, and not the stream.
                    continue
                excused = self._heard or (follow and (pod := await self._current()) and self._runs(pod))
                # The stream may have sent data or ended while the pod was read.
                if not (excused or self._heard or reading.done()):
                    raise ApiError(NO_ANSWER, "NoAnswer", "the log's stream went silent")
                self._heard = False
        finally:
            await cancel([reading])

    async def _read(self, *, follow: bool) -> None:
        query = {"container": str(self._container), "timestamps": "true", "follow": str(follow).lower()}
        if self._time:
            query["sinceTime"] = self._time.decode()
        else:
            query |= {"tailLines": str(self._options.tail)} if self._options.tail >= 0 else {}
            query |= {"sinceSeconds": str(math.ceil(self._options.since))} if self._options.since else {}
        repeats, rest = self._count, b""
        async for chunk in self._session.log(self._namespace, self._name, query):
            self._heard = True
            *lines, rest = (rest + chunk).split(b"\n")
            repeats = self._write([line + b"\n" for line in lines], repeats)
            if len(rest) > _LONGEST_LINE:  # The rest of it becomes a new line with the same timestamp.
                repeats, rest = self._write([rest], repeats), rest.partition(b" ")[0] + b" "
            if self._options.drain:
                self._draining = True
                await self._options.drain()
                self._draining, self._heard = False, True
        self._write([rest] if rest else [], repeats)

    def _write(self, lines: list[bytes], repeats: int) -> int:
        """Passes on the new lines, and returns how many repeated lines are still to be skipped.

        `sinceTime` is in whole seconds, so a resumed stream starts with lines that were passed on before.
        """
        fresh = []
        for line in lines:
            time, _, text = line.partition(b" ")
            if not (time[:4].isdigit() and time[10:11] == b"T"):  # A message from the kubelet.
                fresh.append(line)
            elif repeats and time <= self._time:
                repeats -= time == self._time
            else:
                repeats = 0
                self._time, self._count = time, self._count + 1 if time == self._time else 1
                fresh.append(line if self._options.timestamps else text)
        self._options.write(b"".join(fresh))
        return repeats


def spark_container(pod: Object) -> str:
    """Returns the name of the container that runs Spark."""
    for each in TYPES:
        if (parsed := parse_pod(pod, each.name_label)) and parsed.driver:
            return parsed.driver.container
    names = [container["name"] for container in pod["spec"]["containers"]]
    role = pod["metadata"].get("labels", {}).get(keys.ROLE)
    return str(next((name for name in names if name in (role, f"spark-kubernetes-{role}")), names[-1]))


def _require_container(pod: Object, name: str) -> None:
    names = [each["name"] for key in ("containers", "initContainers") for each in pod["spec"].get(key, ())]
    if name not in names:
        raise ClientError(f"pod {pod['metadata']['name']} has no container {name}, only {', '.join(names)}")
