"""Opens HTTP connections, either directly or through an HTTP or SOCKS5 proxy."""

import base64
from collections.abc import Awaitable, Sequence
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from spark_kueue.kube.kubeconfig.keep_alive import new_socket
from spark_kueue.kube.kubeconfig.route import Route

Headers = Sequence[tuple[str, str]]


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
        connector = aiohttp.TCPConnector(limit=connections, socket_factory=new_socket)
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
    return await session.ws_connect(url, **_routed(route, url, headers), **options)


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
