"""Lets programs outside the node reach its API server, through a port on the machine's own loopback.

A socket stays in the network namespace in which it was made. So the port is opened outside, and handed to a
process inside, which passes each connection on.
"""

import asyncio
import contextlib
import dataclasses
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from e2e.node import runtime
from e2e.node.machine import Node
from e2e.sandbox.credentials import Login


@contextlib.contextmanager
def api_from_outside(node: Node) -> Iterator[Path]:
    """Yields an administrator's kubeconfig that works outside the node."""
    login = Login.read(node.home / "kubeconfig")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        kubeconfig = node.home / f"outside-{port}.kubeconfig"
        kubeconfig.write_text(dataclasses.replace(login, server=f"https://127.0.0.1:{port}").kubeconfig())
        words = map(str, (listener.fileno(), urlsplit(login.server).port))
        with subprocess.Popen(
            node.entering(sys.executable, "-m", __name__, *words),
            env=runtime.environment(node.home),
            stdin=subprocess.PIPE,  # It ends when this closes.
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ):
            yield kubeconfig


async def _serve(listener: socket.socket, api_port: int) -> None:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**18):
                writer.write(data)
                await writer.drain()

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            from_api, to_api = await asyncio.open_connection("127.0.0.1", api_port)
            await asyncio.gather(copy(reader, to_api), copy(from_api, writer))

    await asyncio.start_server(carry, sock=listener)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])))
