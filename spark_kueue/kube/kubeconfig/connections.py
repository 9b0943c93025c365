"""Opens HTTP connections, either directly or through an HTTP or SOCKS5 proxy."""

import asyncio
import base64
import socket
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from weakref import WeakSet

import aiohttp
from yarl import URL

from spark_kueue.kube.kubeconfig.keep_alive import new_socket
from spark_kueue.kube.kubeconfig.route import Route

Headers = Sequence[tuple[str, str]]


class _Connector(aiohttp.TCPConnector):
    """A pool that leaves no socket open when it is closed.

    aiohttp forgets the connection of a cancelled request while TLS still waits for the server's farewell. If
    the event loop ends first, that socket stays open and Python warns of it.
    """

    def __init__(self, limit: int) -> None:
        sockets = self._sockets = WeakSet[socket.socket]()

        def remembered(address: aiohttp.AddrInfoType) -> socket.socket:
            sockets.add(created := new_socket(address))
            return created

        super().__init__(limit=limit, socket_factory=remembered)

    async def close(self, *, abort_ssl: bool = False) -> None:
        await super().close(abort_ssl=abort_ssl)
        for each in list(self._sockets):
            with suppress(OSError):  # It is closed already.
                each.shutdown(socket.SHUT_RDWR)
        for _ in range(10):  # asyncio takes a few turns of the loop to notice, and to close the socket.
            if any(each.fileno() >= 0 for each in self._sockets):
                await asyncio.sleep(0)


def open_session(
    route: Route, connections: int = 0, middlewares: Sequence[aiohttp.ClientMiddlewareType] = ()
) -> aiohttp.ClientSession:
    """Opens a pool of at most `connections`, where 0 means no limit. It sets no timeouts."""
    connector: aiohttp.TCPConnector
    if route.proxy and _is_socks(route.proxy):
        # Imported here because it is slow to load, and only a SOCKS proxy needs it.
        from spark_kueue.kube.kubeconfig.socks import SocksConnector

        connector = SocksConnector(route.proxy, connections)
    else:
        connector = _Connector(connections)
    return aiohttp.ClientSession(
        connector=connector,
        # The API server uses the User-Agent as the name in `managedFields`.
        headers={"User-Agent": "spark-kueue"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        middlewares=middlewares,
    )


def send(
    session: aiohttp.ClientSession, route: Route, method: str, url: URL, headers: Headers, **options: Any
) -> Awaitable[aiohttp.ClientResponse]:
    """Sends a request with a session that `open_session` made for `route`."""
    return session.request(method, url, **_routed(route, url, headers), **options)


class RefusedError(Exception):
    """The server has answered, but not with what was asked for."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response


async def keep_refusal(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Raises if a WebSocket is refused. aiohttp would follow a redirect, and drop a refusal's body."""
    response = await handler(request)
    if response.status == HTTPStatus.SWITCHING_PROTOCOLS:
        return response
    await response.read()
    raise RefusedError(response)


async def upgrade(
    session: aiohttp.ClientSession, route: Route, url: URL, headers: Headers, **options: Any
) -> aiohttp.ClientWebSocketResponse:
    """Opens a WebSocket, with a session that has the middleware `keep_refusal`."""
    options |= _routed(route, url, headers)
    socket: aiohttp.ClientWebSocketResponse = await session.ws_connect(url, **options)
    return socket


def _routed(route: Route, url: URL, headers: Headers) -> dict[str, Any]:
    """Returns aiohttp's options for the headers and for an HTTP proxy."""
    options: dict[str, Any] = {}
    if route.proxy and not _is_socks(route.proxy):
        # The password goes in a header and not in the proxy's URL, which aiohttp's errors quote.
        options["proxy"] = route.proxy.origin()
        if route.proxy.user or route.proxy.password:
            login = ("Proxy-Authorization", basic_authorization(route.proxy.user, route.proxy.password))
            if url.scheme == "https":
                options["proxy_headers"] = [login]
            else:
                headers = [*headers, login]
    return options | {"headers": headers}


def basic_authorization(user: str | None, password: str | None) -> str:
    return "Basic " + base64.b64encode(f"{user or ''}:{password or ''}".encode()).decode()


def _is_socks(proxy: URL) -> bool:
    return proxy.scheme.startswith("socks")
