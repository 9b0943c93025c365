"""Serves the pages on loopback."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from aiohttp import web

from spark_kueue.client.errors import ClientError
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import Session, cancel
from spark_kueue.client.ui import forwarded_ui, wait_for_ui
from spark_kueue.controller.kinds import TYPES
from spark_kueue.kube.api import ApiError
from spark_kueue.models.names import is_dns_label, is_subdomain
from spark_kueue.web.guard import LOOPBACK, Guard
from spark_kueue.web.job import JobFeed
from spark_kueue.web.live import Content, html, send_updates, wants_updates
from spark_kueue.web.log import LiveLog
from spark_kueue.web.pages import Pages, Query

_JOB_READ_SECONDS = 0.7  # After that the page comes without the job, which then follows as an update.
_TYPES = {each.short_name: each for each in TYPES}


class Server:
    def __init__(self, session: Session, namespace: str, cleanup: AsyncExitStack) -> None:
        self._session, self._cleanup, self._guard = session, cleanup, Guard()
        self.pages = Pages(session, namespace, self._guard.root)
        self._forwards: dict[str, str] = {}  # The address of each job's UI, by the job's UID.

    @property
    def address(self) -> str:
        return self._origin + self._guard.root

    def address_for_one_use(self) -> str:
        return self._origin + self._guard.ticket()

    async def start(self, port: int) -> None:
        """Listens, and begins to read the cluster. Until that is done, the pages say that they wait."""
        runner = web.AppRunner(
            self._application(), access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        self._cleanup.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError as error:
            raise ClientError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
        self._origin = f"http://{LOOPBACK}:{runner.addresses[0][1]}"
        self.running = asyncio.create_task(self.pages.run())
        self._cleanup.push_async_callback(cancel, [self.running])

    def _application(self) -> web.Application:
        application, root, pages = self._guard.application(), self._guard.root, self.pages
        application.add_routes(
            [
                web.get(root, partial(self._page, pages.overview)),
                web.get(root + "jobs", partial(self._page, pages.job_list)),
                web.get(root + "queues/{name}", self._queue),
                web.get(root + "jobs/{namespace}/{kind}/{name}", self._job),
                web.get(root + "jobs/{namespace}/{kind}/{name}/ui", self._ui),
                web.static(root + "static", Path(__file__).with_name("static")),
            ]
        )
        return application

    async def _page(self, render: Callable[[Query], str], request: web.Request) -> web.StreamResponse:
        if wants_updates(request):
            return await send_updates(request, Content(render), self.pages.connection.changed)
        return html(render(request.query))

    async def _queue(self, request: web.Request) -> web.StreamResponse:
        return await self._page(partial(self.pages.queue, request.match_info["name"]), request)

    async def _job(self, request: web.Request) -> web.StreamResponse:
        feed, connection = self._job_feed(request), self.pages.connection
        if not wants_updates(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(feed.refresh(), _JOB_READ_SECONDS)
            return html(self.pages.job(feed), 404 if feed.loaded and not feed.exists else 200)
        log = LiveLog(connection, feed)
        content = Content(
            lambda _: self.pages.job(feed, log.note), [feed.run, log.run], log.unsent.take, feed.settled
        )
        return await send_updates(request, content, connection.changed)

    async def _ui(self, request: web.Request) -> web.StreamResponse:
        """Leads to the job's UI on a port of its own, where its scripts cannot read this page."""
        feed = self._job_feed(request)
        try:
            raw = await self._session.find(feed.type.kind, feed.name, feed.namespace)
            if raw is None:
                raise ClientError(f"there is no job {feed.name} in namespace {feed.namespace}")
            job = JobView(raw)
            if job.uid in self._forwards:  # The job may have ended or restarted since.
                await wait_for_ui(self._session, job)
            else:
                forward = forwarded_ui(self._session, job)
                self._forwards[job.uid] = await self._cleanup.enter_async_context(forward)
        except (ApiError, ClientError) as error:
            return html(self.pages.problem(f"The UI of {feed.name} cannot be opened", str(error)), 502)
        raise web.HTTPFound(self._forwards[job.uid])

    def _job_feed(self, request: web.Request) -> JobFeed:
        namespace, kind, name = (request.match_info[key] for key in ("namespace", "kind", "name"))
        if not (is_dns_label(namespace) and kind in _TYPES and is_subdomain(name)):
            raise web.HTTPNotFound(text="No job can have this address.")
        return JobFeed(self.pages.connection, self.pages.queues, _TYPES[kind], namespace, name)


@asynccontextmanager
async def serve(session: Session, namespace: str, port: int = 0) -> AsyncIterator[Server]:
    """Serves the jobs of one namespace, or with "" of all that the user may read. Port 0 is any free one."""
    async with AsyncExitStack() as cleanup:
        server = Server(session, namespace, cleanup)
        await server.start(port)
        yield server
