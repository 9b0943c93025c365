"""One pod's log, from its container's start to its last line, across broken connections."""

import asyncio
import math
import sys
from contextlib import aclosing
from dataclasses import dataclass

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.session import RETRY_SECONDS, Session
from spark_kueue.cli.terminal import defused
from spark_kueue.controller.decision.pod_parser import parse_pod
from spark_kueue.kube.api import NO_ANSWER, ApiError
from spark_kueue.kube.http import REQUEST_SECONDS
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import POD

_LONGEST_LINE = 2**20
_TRIES_AFTER_THE_END = 5
_QUIET_SECONDS = 10


@dataclass(frozen=True, slots=True)
class LogOptions:
    follow: bool = True
    container: str | None = None
    tail: int = -1
    since: float | None = None
    timestamps: bool = False


class PodLog:
    def __init__(self, session: Session, namespace: str, name: str, uid: str, options: LogOptions) -> None:
        self._session, self._namespace, self._name, self._uid = session, namespace, name, uid
        self._options = options
        self._container = options.container
        # The time of the last line printed, and how many lines had that time.
        self._time, self._count = b"", 0
        self._heard = False

    async def print(self) -> bool:
        """Whether the log was read to its end. It is not if the pod went first."""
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
                passing = error.code == 404 or (self._options.follow and error.transient)
                if not passing or failures > _TRIES_AFTER_THE_END:
                    raise
            # A stream also ends when a proxy or the kubelet drops it, so only the pod can tell.
            if (pod := await self._current()) and (self._runs(pod) or not whole):
                await asyncio.sleep(RETRY_SECONDS)
                pod = await self._current()
        return whole

    async def _started_pod(self) -> Object | None:
        async with aclosing(self._session.versions(POD, self._namespace, self._name, self._uid)) as versions:
            async for pod in versions:
                self._container = self._container or _spark_container(pod)
                _require_container(pod, self._container)
                state = self._state(pod)
                if "running" in state or "terminated" in state:
                    return pod
                if not self._options.follow or pod.get("status", {}).get("phase") == "Failed":
                    cause = state.get("waiting", {}).get("reason") or pod.get("status", {}).get("phase")
                    raise CommandError(
                        f"pod {self._name} has no log: its container has not started ({cause})"
                    )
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
        """A connection that was dropped in silence never ends, so only a running container may be quiet."""
        reading = asyncio.create_task(self._read(follow=follow))
        try:
            while True:
                await asyncio.wait([reading], timeout=_QUIET_SECONDS if follow else REQUEST_SECONDS)
                if reading.done():
                    return reading.result()
                excused = self._heard or (follow and (pod := await self._current()) and self._runs(pod))
                # The stream may have spoken or ended while the pod was read.
                if not (excused or self._heard or reading.done()):
                    raise ApiError(NO_ANSWER, "NoAnswer", "the log's stream went silent")
                self._heard = False
        finally:
            reading.cancel()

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
            if len(rest) > _LONGEST_LINE:  # Its remainder is read as a line of the same time.
                repeats, rest = self._write([rest], repeats), rest.partition(b" ")[0] + b" "
        self._write([rest] if rest else [], repeats)

    def _write(self, lines: list[bytes], repeats: int) -> int:
        """`sinceTime` is in whole seconds, so a resumed stream starts with lines that were printed."""
        fresh = []
        for line in lines:
            time, _, text = line.partition(b" ")
            if not (time[:4].isdigit() and time[10:11] == b"T"):  # The kubelet's own words.
                fresh.append(line)
            elif repeats and time <= self._time:
                repeats -= time == self._time
            else:
                repeats = 0
                self._time, self._count = time, self._count + 1 if time == self._time else 1
                fresh.append(line if self._options.timestamps else text)
        data = b"".join(fresh)
        if sys.stdout.isatty():
            data = defused(data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")).encode()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return repeats


def _spark_container(pod: Object) -> str:
    if (parsed := parse_pod(pod, keys.APP_NAME)) and parsed.driver:
        return parsed.driver.container
    names = [container["name"] for container in pod["spec"]["containers"]]
    role = pod["metadata"].get("labels", {}).get(keys.ROLE)
    return str(next((name for name in names if name in (role, f"spark-kubernetes-{role}")), names[-1]))


def _require_container(pod: Object, name: str) -> None:
    names = [
        each["name"] for group in ("containers", "initContainers") for each in pod["spec"].get(group, ())
    ]
    if name not in names:
        raise CommandError(f"pod {pod['metadata']['name']} has no container {name}, only {', '.join(names)}")
