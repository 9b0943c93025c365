"""One TCP connection to a port of a pod, through the API server's port forwarding.

It speaks the WebSocket protocol `v4.channel.k8s.io`, which the API server and the kubelet pass on to the
container runtime. The first byte of each message is its channel: 0 for data, and 1 for the runtime's errors.
The protocol cannot close one direction alone.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Final

import aiohttp

from spark_kueue.kube.api import path
from spark_kueue.kube.http import Client
from spark_kueue.models.kinds import POD

_PROTOCOL: Final = "v4.channel.k8s.io"
_DATA: Final = 0
_PING_SECONDS: Final = 20  # Load balancers commonly drop a connection after 60 quiet seconds.
_SILENT_SECONDS: Final = 65


class TunnelError(Exception):
    """The pod refused the connection, or the connection broke."""


class Tunnel:
    """Both directions have back-pressure: `send` waits for a slow pod, and the pod waits for `receive`."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._announced: set[int] = set()

    async def send(self, data: bytes) -> None:
        try:
            await self._socket.send_bytes(b"\0" + data)
        except (aiohttp.ClientError, OSError):
            raise TunnelError("the connection is closed") from None

    async def receive(self) -> bytes:
        """Returns the next data from the pod, or nothing once the pod has closed the connection."""
        while True:
            try:
                message = await self._socket.receive(_SILENT_SECONDS)  # A pong starts that time anew.
            except TimeoutError:
                raise TunnelError(f"the pod's node has not answered for {_SILENT_SECONDS} s") from None
            except (aiohttp.ClientError, OSError) as error:
                raise TunnelError(str(error)) from None
            if message.type == aiohttp.WSMsgType.ERROR:
                raise TunnelError(str(message.data))
            if message.type != aiohttp.WSMsgType.BINARY:
                return b""
            if not message.data:
                continue
            channel = message.data[0]
            # Each channel begins with the port's number, in two bytes.
            data = bytes(message.data[1 if channel in self._announced else 3 :])
            self._announced.add(channel)
            if data and channel != _DATA:
                raise TunnelError(data.decode(errors="replace"))
            if data:
                return data


@asynccontextmanager
async def open_tunnel(api: Client, namespace: str, pod: str, port: int) -> AsyncIterator[Tunnel]:
    """Connects to the port. If nothing listens there, that shows only in the first `receive`."""
    socket = await api.websocket(f"{path(POD, namespace, pod)}/portforward", {"ports": str(port)}, _PROTOCOL)
    pinging = asyncio.create_task(_keep_alive(socket))
    try:
        yield Tunnel(socket)
    finally:
        pinging.cancel()
        await asyncio.gather(pinging, socket.close(), return_exceptions=True)


async def _keep_alive(socket: aiohttp.ClientWebSocketResponse) -> None:
    """Pings. aiohttp's own heartbeat would give up on a pong that waits behind data for a slow reader."""
    with suppress(aiohttp.ClientError, OSError):
        while True:
            await asyncio.sleep(_PING_SECONDS)
            await socket.ping()
            await socket.send_bytes(b"")  # The runtime's idle timeout counts messages, and not pings.
