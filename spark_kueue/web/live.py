"""Answers a request for a page, and keeps the page up to date once it is open.

The page opens a WebSocket at its own address. Unlike an event stream, that takes none of the six connections
which a browser allows itself to one server, so any number of tabs may be open.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from aiohttp import WSMsgType, web

from spark_kueue.web.connection import Signal, first_of
from spark_kueue.web.pages import Query

_SHORTEST_PAUSE = 0.15  # Changes within it are sent together.
_LONGEST_PAUSE = 1  # Ages change by themselves.


class Content(NamedTuple):
    render: Callable[[Query], str]
    work: Sequence[Callable[[], Coroutine[Any, Any, object]]] = ()  # Runs for as long as the page is open.
    new_log_lines: Callable[[], str] = str
    ready: asyncio.Event | None = None  # Until it is set, the page that the browser has is the better one.


def wants_updates(request: web.Request) -> bool:
    return web.WebSocketResponse().can_prepare(request).ok


def html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html")


async def send_updates(request: web.Request, content: Content, changed: Signal) -> web.WebSocketResponse:
    """Sends the whole page whenever it differs. The browser sends its new query string as the user types."""
    socket = web.WebSocketResponse(compress=False, max_msg_size=2**16)
    await socket.prepare(request)
    query = dict(request.query)

    async def listen() -> None:
        nonlocal query
        async for message in socket:
            if message.type == WSMsgType.TEXT:
                query = dict(parse_qsl(message.data.removeprefix("?")))
                changed.send()

    async def send() -> None:
        sent, now = "", asyncio.get_running_loop().time
        if content.ready:
            await content.ready.wait()
        while True:
            change, began = changed.next, now()
            page, log = content.render(query), content.new_log_lines()
            pause = max(_SHORTEST_PAUSE, now() - began)  # A slow page leaves time for the watches.
            if page != sent or log:
                await socket.send_json({"page": page if page != sent else None, "log": log})
                sent = page
            await asyncio.sleep(pause)
            with suppress(TimeoutError):
                await asyncio.wait_for(change.wait(), _LONGEST_PAUSE - pause)

    with suppress(ConnectionError):
        await first_of(listen(), send(), *(start() for start in content.work))
    return socket
