"""Turns the bytes of a pod's log into lines that a caller takes at its own pace."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable
from datetime import datetime

from spark_kueue.client.errors import ClientError
from spark_kueue.client.session import cancel

# Reading runs this far ahead of the caller, since a log is lost when its pod is deleted.
_MOST_BUFFERED_BYTES = 16 * 2**20
_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d)"
_STAMPED = re.compile(f"({_TIME}) ")
_POSITION = re.compile(rf"({_TIME})/(\d{{1,9}})", re.ASCII)


class LogLine(str):
    """One line of a log, without its line break."""

    position: str = ""
    """Give this to `logs(after=...)` to go on with the next line, even in another process."""

    @property
    def time(self) -> datetime | None:
        """When the line was written."""
        return datetime.fromisoformat(self.position.partition("/")[0]) if self.position else None


def parse_position(position: str | None) -> tuple[bytes, int]:
    """Returns the value for `LogOptions.after`."""
    if not position:
        return b"", 0
    if not (isinstance(position, str) and (found := _POSITION.fullmatch(position))):
        raise ClientError(f"after: must be the position of a log's line, and not {position!r}")
    return found[1].encode(), int(found[2])


class LogBuffer:
    """Holds what has been read and not yet taken. Give its `write` and `drain` to `LogOptions`."""

    def __init__(self, after: tuple[bytes, int]) -> None:
        self._time, self._count = after[0].decode(), after[1]
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._size = 0
        self._taken = asyncio.Event()

    def write(self, chunk: bytes) -> None:
        if chunk:
            self._chunks.put_nowait(chunk)
            self._size += len(chunk)

    async def drain(self) -> None:
        while self._size > _MOST_BUFFERED_BYTES:
            self._taken.clear()
            await self._taken.wait()

    async def batches(self, read: Awaitable[object]) -> AsyncGenerator[list[LogLine], None]:
        """Runs `read`, and yields the lines as it writes them. Its error is raised after the last line."""
        reading = asyncio.ensure_future(read)
        reading.add_done_callback(lambda _: self._chunks.put_nowait(None))
        try:
            while chunk := await self._chunks.get():
                self._size -= len(chunk)
                self._taken.set()
                yield [
                    self._line(each) for each in chunk.decode(errors="replace").removesuffix("\n").split("\n")
                ]
            await reading
        finally:
            await cancel([reading])

    def _line(self, text: str) -> LogLine:
        if stamp := _STAMPED.match(text):  # A message from the kubelet has no time.
            self._time, self._count = stamp[1], self._count + 1 if stamp[1] == self._time else 1
            text = text[stamp.end() :]
        line = LogLine(text.removesuffix("\r"))
        line.position = f"{self._time}/{self._count}" if self._time else ""
        return line
