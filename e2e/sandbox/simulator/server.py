"""The kubelet's endpoints, which the API server calls for logs and for port forwarding."""

import asyncio
import ssl
from collections.abc import Callable

from aiohttp import web

from e2e.sandbox.cluster import Cluster
from e2e.sandbox.simulator.kubelet import PodWorker
from e2e.sandbox.simulator.ports import forward_port
from e2e.sandbox.steering import Behaviour


async def serve_kubelet(cluster: Cluster, find: Callable[[str, str], PodWorker | None]) -> int:
    """Starts the server on loopback and returns its port."""

    async def container_logs(request: web.Request) -> web.StreamResponse:
        worker = find(request.match_info["namespace"], request.match_info["pod"])
        if not worker or not worker.log:
            raise web.HTTPBadRequest(
                text=f'container "{request.match_info["container"]}" is waiting to start'
            )
        await asyncio.sleep(Behaviour.of(worker.pod).log_seconds)
        reply = web.StreamResponse()
        await reply.prepare(request)
        sent = max(0, len(worker.log) - int(request.query.get("tailLines", len(worker.log))))
        while True:
            more_to_come = request.query.get("follow") == "true" and worker.spark_runs
            lines = worker.log[sent:]
            sent += len(lines)
            if request.query.get("timestamps") != "true":
                lines = [line.partition(" ")[2] for line in lines]
            await reply.write("".join(lines).encode())
            if not more_to_come:
                return reply
            await asyncio.sleep(0.2)

    async def port_forward(request: web.Request) -> web.StreamResponse:
        return await forward_port(request, find(request.match_info["namespace"], request.match_info["pod"]))

    application = web.Application()
    application.router.add_get("/portForward/{namespace}/{pod}", port_forward)
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", container_logs)
    runner = web.AppRunner(application, handler_cancellation=True)
    await runner.setup()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cluster.certificate, cluster.key)
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    return int(runner.addresses[0][1])
