"""Reads the log of a job's driver or master for one open page."""

import asyncio
import re
from functools import partial
from typing import NoReturn

from spark_kueue.client.errors import ClientError
from spark_kueue.client.jobs import JobView
from spark_kueue.client.logs import numbered_pod
from spark_kueue.client.pod_log import KEEP_THE_POD, LogOptions, PodLog
from spark_kueue.client.session import Session
from spark_kueue.kube.api import ApiError
from spark_kueue.models.resource_type import Roles
from spark_kueue.models.status import DriverRecord
from spark_kueue.web.connection import Connection, first_of
from spark_kueue.web.job import JobFeed

_FIRST_LINES = 1000
_MOST_BYTES = 256 * 1024  # Between two updates. Of a faster log, the page gets the newest part.
_RETRY_SECONDS = 3
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Unsent:
    """The lines that the page has yet to get."""

    def __init__(self) -> None:
        self._lines, self._skipped = bytearray(), False

    def add(self, lines: bytes) -> None:
        self._lines += lines
        if len(self._lines) > _MOST_BYTES:
            line_start = self._lines.find(b"\n", -_MOST_BYTES, -1) + 1
            del self._lines[: line_start or -_MOST_BYTES]
            self._skipped = True

    def take(self) -> str:
        """Returns the lines that have arrived since the last call."""
        text = _COLOUR_CODE.sub("", self._lines.decode(errors="replace"))
        if self._skipped:
            text = "[The log grows too fast for this page, so lines are left out.]\n" + text
        self._lines, self._skipped = bytearray(), False
        return text


class LiveLog:
    def __init__(self, connection: Connection, feed: JobFeed) -> None:
        # This session's watches wait through a short outage, as those of the command `logs` do.
        self._session = Session(connection.session.api, connection.session.namespace, lambda _: None)
        self._connection, self._feed = connection, feed
        self.unsent = Unsent()
        self._readers: dict[str, PodLog] = {}  # By the pod's UID. Each goes on where it was interrupted.
        self._shown = self._ended = ""  # The UIDs of the pods whose lines, and whose end, came last.
        self.note = ""  # Why no more lines come.

    async def run(self) -> NoReturn:
        while True:
            source, returned = self._source(), self._connection.returned.next
            await first_of(self._read(), self._until_other_than(source), returned.wait())

    def _source(self) -> object:
        """Returns a value that changes when there may be a new pod to read."""
        job = self._feed.job
        if job is None or job.type.roles is None:
            return None
        return job.uid if job.type.roles.created_by else job.status.driver and job.status.driver.uid

    async def _until_other_than(self, source: object) -> None:
        while self._source() in (source, None):  # Without a new pod, the old one's last lines still come.
            await self._connection.changed.next.wait()

    async def _read(self) -> None:
        while True:
            job, again = self._feed.job, False
            if job and job.type.roles and self._source():
                again = await self._read_pod(job, job.type.roles) or job.type.roles.created_by is not None
            await (asyncio.sleep(_RETRY_SECONDS) if again else asyncio.Event().wait())

    async def _read_pod(self, job: JobView, roles: Roles) -> bool:
        """Reads the current pod's log to its end, and returns whether to try again."""
        try:
            pod = job.status.driver or await numbered_pod(self._session, job, roles, None)
            # A master's container is restarted in the same pod, and its log then goes on.
            if pod.uid == self._ended and not roles.created_by:
                return False
            if pod.uid not in self._readers:
                options = LogOptions(partial(self._write, pod), tail=_FIRST_LINES)
                self._readers = {pod.uid: PodLog(self._session, job.namespace, pod.name, pod.uid, options)}
                self._say("")
            whole, self._ended = await self._readers[pod.uid].read(), pod.uid
            if whole or self._shown == pod.uid:
                self._say(f"The log of pod {pod.name} has ended.")
            else:
                self._say(f"Pod {pod.name} is gone, and its log with it. {KEEP_THE_POD}.")
            return False
        except (ApiError, ClientError) as error:
            self._say(f"The log cannot be read: {error}")
            return isinstance(error, ApiError) and (error.transient or error.code == 403)

    def _write(self, pod: DriverRecord, lines: bytes) -> None:
        if lines:
            if self._shown not in ("", pod.uid):
                self.unsent.add(f"\n[A new pod has started: {pod.name}]\n".encode())
            self._shown = pod.uid
            self.unsent.add(lines)
            self._say("")

    def _say(self, note: str) -> None:
        self.note = note
        self._connection.changed.send()
