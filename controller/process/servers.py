"""Serves `/healthz`, `/readyz` and the metrics over plain HTTP."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from spark_kueue.controller.config.configuration import ConfigurationError
from spark_kueue.controller.runtime.metrics import REGISTRY
from spark_kueue.kube.credentials import in_pod
from spark_kueue.models.settings import Settings

log = structlog.get_logger()


class Probed(Protocol):
    """The source of the probes' answers. An empty list of reasons means healthy, or ready."""

    def why_unhealthy(self) -> list[str]: ...
    def why_not_ready(self) -> list[str]: ...
    def refresh_gauges(self) -> None: ...


@asynccontextmanager
async def serving(settings: Settings, subject: Probed) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        return _verdict(subject.why_unhealthy(), "healthy", 500)

    async def readiness(_: web.Request) -> web.Response:
        return _verdict(subject.why_not_ready(), "ready", 400)

    async def scrape(_: web.Request) -> web.Response:
        subject.refresh_gauges()
        return web.Response(
            body=generate_latest(REGISTRY), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    probes = [web.get("/healthz", health), web.get("/readyz", readiness)]
    metrics = [web.get(settings.metrics_path, scrape)]
    async with AsyncExitStack() as servers:
        if settings.probe_port == settings.metrics_port != 0:
            probe_port = metrics_port = await _listen(servers, settings.probe_port, probes + metrics)
        else:
            probe_port = await _listen(servers, settings.probe_port, probes)
            metrics_port = await _listen(servers, settings.metrics_port, metrics)
        log.info("Listening", probe_port=probe_port, metrics_port=metrics_port)
        yield


def _verdict(troubles: list[str], fine: str, failure: int) -> web.Response:
    return web.Response(status=failure if troubles else 200, text="\n".join(troubles or [fine]) + "\n")


async def _listen(servers: AsyncExitStack, port: int, routes: list[web.RouteDef]) -> int:
    application = web.Application()
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    servers.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, None if in_pod() else "127.0.0.1", port).start()
    except OSError as error:
        raise ConfigurationError(f"Cannot listen on port {port}: {error.strerror}") from None
    return int(runner.addresses[0][1])
