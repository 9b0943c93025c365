"""Listens on loopback, and carries each connection through a tunnel of its own."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Protocol, TypeAlias

from spark_kueue.client.errors import ClientError, Warn
from spark_kueue.client.session import cancel
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.tunnel import TunnelError


class Stream(Protocol):
    """The far side of a connection, such as a `Tunnel`."""

    async def send(self, data: bytes) -> None: ...
    async def receive(self) -> bytes: ...


Dial: TypeAlias = Callable[[], AbstractAsyncContextManager[Stream]]

_CHUNK_BYTES = 1 << 18
# How long an answer may pause once the local side has stopped sending. containerd gives kubectl a second too.
_LINGER_SECONDS = 1


@asynccontextmanager
async def relay(dial: Dial, local_port: int, warn: Warn) -> AsyncIterator[int]:
    """Yields the port on which it listens. With `local_port` 0, that is any free one.

    A connection that cannot be carried is closed, and `warn` gets the cause unless it was the last one too.
    """
    connections, last_problem = set[asyncio.Task[None]](), ""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal last_problem
        try:
            async with dial() as tunnel:
                await _Connection(reader, writer, tunnel).carry()
            last_problem = ""
            writer.close()
            await writer.wait_closed()
        except (ApiError, ClientError, TunnelError) as error:
            if str(error) != last_problem:
                last_problem = str(error)
                warn(f"cannot forward a connection: {error}")
        except OSError:
            pass  # The local side has gone.
        finally:
            writer.transport.abort()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(connections.discard)

    listeners = _listen(local_port)
    async with AsyncExitStack() as cleanup:
        cleanup.push_async_callback(lambda: cancel(list(connections)))
        for listener in listeners:
            cleanup.callback(listener.close)
        for listener in listeners:
            cleanup.callback((await asyncio.start_server(accept, sock=listener, limit=_CHUNK_BYTES)).close)
        yield listeners[0].getsockname()[1]


def is_free(port: int) -> bool:
    try:
        for listener in _listen(port):
            listener.close()
    except ClientError:
        return False
    return True


def _listen(port: int) -> list[socket.socket]:
    """Takes the port on both addresses of `localhost`, so that no other program gets what is meant for us."""
    try:
        first = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise ClientError(f"cannot listen on port {port}: {error}") from None
    try:
        return [first, socket.create_server(("::1", first.getsockname()[1]), family=socket.AF_INET6)]
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return [first]  # This machine has no IPv6.
        with first:
            if port:
                raise ClientError(f"cannot listen on port {port}: {error}") from None
            return _listen(0)


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, tunnel: Stream) -> None:
        self._reader, self._writer, self._tunnel = reader, writer, tunnel
        self._answering = False

    async def carry(self) -> None:
        """Copies both ways, until the pod closes the connection or the local side has had its answer."""
        sending, receiving = asyncio.create_task(self._send()), asyncio.create_task(self._receive())
        try:
            await asyncio.wait([sending, receiving], return_when=asyncio.FIRST_COMPLETED)
            while not receiving.done():
                self._answering = False
                await asyncio.wait([receiving], timeout=_LINGER_SECONDS)
                if not (
                    receiving.done() or self._answering or self._writer.transport.get_write_buffer_size()
                ):
                    return
            receiving.result()
        finally:
            await cancel([sending, receiving])

    async def _send(self) -> None:
        with suppress(OSError, TunnelError):  # What the pod has sent before it closed is still delivered.
            while data := await self._reader.read(_CHUNK_BYTES):
                await self._tunnel.send(data)

    async def _receive(self) -> None:
        while data := await self._tunnel.receive():
            self._answering = True
            self._writer.write(data)
            await self._writer.drain()
