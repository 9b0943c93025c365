"""The kubelet's port forwarding over WebSocket. A pod's port leads to a server of the test's, on loopback."""

import asyncio
from contextlib import closing

from aiohttp import web

from e2e.sandbox.simulator.kubelet import PodWorker
from e2e.sandbox.steering import Behaviour

_DATA, _ERROR = b"\0", b"\1"


async def forward_port(request: web.Request, worker: PodWorker | None) -> web.StreamResponse:
    if not worker:
        raise web.HTTPNotFound(text="pod does not exist")
    socket, port = web.WebSocketResponse(protocols=["v4.channel.k8s.io"]), request.query["port"]
    await socket.prepare(request)
    for channel in (_DATA, _ERROR):
        await socket.send_bytes(channel + int(port).to_bytes(2, "little"))
    try:
        if not (worker.spark_runs and (local_port := Behaviour.of(worker.pod).ports.get(port))):
            raise ConnectionRefusedError
        reader, writer = await asyncio.open_connection("127.0.0.1", local_port)
    except OSError:
        await socket.send_bytes(_ERROR + f"error forwarding port {port}: connection refused".encode())
        return socket

    async def to_pod() -> None:
        async for message in socket:
            writer.write(message.data[1:])
            await writer.drain()

    async def from_pod() -> None:
        while data := await reader.read(1 << 15):
            await socket.send_bytes(_DATA + data)

    async def until_spark_ends() -> None:
        while worker.spark_runs:
            await asyncio.sleep(0.2)

    tasks = [asyncio.create_task(each()) for each in (to_pod, from_pod, until_spark_ends)]
    with closing(writer):
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    return socket
