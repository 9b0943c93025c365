"""Implements `Api` over HTTP, with aiohttp and plain dictionaries."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from typing import Final, Protocol, Self, TypeVar
from urllib.parse import urlencode

import aiohttp
import orjson
from yarl import URL

from spark_kueue.kube.api import JSON, NO_ANSWER, ApiError, Params
from spark_kueue.kube.credentials import Credentials, CredentialsError
from spark_kueue.kube.decoding import decode
from spark_kueue.kube.kubeconfig.access import Access
from spark_kueue.kube.kubeconfig.connections import RefusedError, keep_refusal, open_session, send, upgrade
from spark_kueue.models.base import Object

REQUEST_SECONDS: Final = 30
_CONNECTIONS: Final = 64
_TRIES: Final = 5
_LONGEST_RETRY_AFTER: Final = 10
# An API server that has just started forbids requests until it has read its roles. So for this long after a
# failed connection, a 403 is tried again.
_STARTING_SECONDS: Final = 15
# A shorter token is not redacted. It is only a placeholder, and could match an ordinary word in a message.
_SHORTEST_SECRET: Final = 16
_CLOSING: Final = aiohttp.ClientWSTimeout(ws_close=2)
_TLS_OBJECT: Final = re.compile(r" ssl:<[^>]*>")  # aiohttp puts its address in memory into messages.
_NO_ANSWER = (aiohttp.ClientError, OSError, orjson.JSONDecodeError, CredentialsError)

_Opened = TypeVar("_Opened")


class Meter(Protocol):
    """Counts and times requests. The operator implements it with Prometheus metrics."""

    def count_request(self, method: str, code: int) -> None: ...
    def time_request(self, method: str, seconds: float) -> None: ...


class Client:
    """An HTTP client, used with `async with`. Streams have their own pool, so they never delay a request."""

    def __init__(
        self,
        credentials: Credentials,
        may_write: Callable[[], bool] = lambda: True,
        meter: Meter | None = None,
    ) -> None:
        """`may_write` is called before each try of a write, which fails if it returns False."""
        self._credentials = credentials
        self._may_write = may_write
        self._meter = meter
        self._starting_until = 0.0
        self._server = str(credentials.route.url).rstrip("/")
        self._requests = open_session(credentials.route, _CONNECTIONS)
        self._streams = open_session(credentials.route)
        self._websockets = open_session(credentials.route, middlewares=[keep_refusal])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._requests.close()
        await self._streams.close()
        await self._websockets.close()

    @property
    def host(self) -> str:
        """The API server's host and port."""
        return self._credentials.route.url.host_port_subcomponent or ""

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context, or of the pod."""
        return self._credentials.namespace

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Params | None = None,
        body: Object | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Object:
        headers = {"Accept": accept, "Content-Type": content_type}
        data = None if body is None else orjson.dumps(body)
        now = asyncio.get_running_loop().time
        started = now()
        try:
            async with asyncio.timeout(REQUEST_SECONDS) as limit:
                response = await self._send(self._requests, limit, method, path, params, headers, data)
                reply: Object = decode(await response.read())
                return reply
        except _NO_ANSWER as error:
            raise self._no_answer(method, error) from error
        finally:
            if self._meter:
                self._meter.time_request(method, now() - started)

    def _count(self, method: str, code: int) -> None:
        if self._meter:
            self._meter.count_request(method, code)

    def _no_answer(self, method: str, error: Exception) -> ApiError:
        self._count(method, NO_ANSWER)
        if isinstance(error, aiohttp.ClientConnectorError):
            self._starting_until = time.monotonic() + _STARTING_SECONDS
        cause = "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        cause = _TLS_OBJECT.sub("", cause)
        return ApiError(NO_ANSWER, "NoAnswer", f"no answer from the API server: {cause}")

    async def stream(
        self, path: str, params: Params | None = None, *, accept: str = "*/*", seconds: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Yields the body of a GET as it arrives. After the response has begun, only `seconds` limits it."""
        headers = {"Accept": accept}
        loop = asyncio.get_running_loop()
        deadline = None if seconds is None else loop.time() + seconds
        try:
            async with asyncio.timeout(min(seconds or REQUEST_SECONDS, REQUEST_SECONDS)) as limit:
                response = await self._send(self._streams, limit, "GET", path, params, headers, None)
            async with response, AsyncExitStack() as cleanup:
                if deadline is not None:
                    # This fails the next read. An asyncio timeout would span the yield, and could cancel
                    # the caller's own work.
                    timer = loop.call_at(deadline, response.content.set_exception, TimeoutError())
                    cleanup.callback(timer.cancel)
                while chunk := await response.content.readany():
                    yield chunk
        except _NO_ANSWER as error:
            raise self._no_answer("GET", error) from error

    async def watch(
        self, path: str, params: Params, seconds: int, *, accept: str = JSON
    ) -> AsyncGenerator[Object, None]:
        query = {**params, "watch": "true", "timeoutSeconds": str(seconds)}
        # The server cannot end a connection that was dropped, so we time out a little later ourselves.
        chunks = self.stream(path, query, accept=accept, seconds=seconds * 1.1 + 3)
        unfinished: list[bytes] = []
        async with aclosing(chunks):
            async for chunk in chunks:
                *lines, rest = chunk.split(b"\n")
                if lines and unfinished:
                    lines[0] = b"".join((*unfinished, lines[0]))
                    unfinished.clear()
                if rest:
                    unfinished.append(rest)
                for line in lines:
                    try:
                        yield _event(line)
                    except orjson.JSONDecodeError as error:
                        raise self._no_answer("GET", error) from error
        if unfinished:
            raise ApiError(NO_ANSWER, "NoAnswer", "the watch was cut in the middle of an event")

    async def websocket(self, path: str, params: Params, protocol: str) -> aiohttp.ClientWebSocketResponse:
        """Opens a WebSocket, which the caller must close."""

        async def attempt(url: URL, access: Access) -> aiohttp.ClientWebSocketResponse:
            options = {"ssl": access.tls, "protocols": [protocol], "timeout": _CLOSING}
            return await upgrade(self._websockets, self._credentials.route, url, access.headers, **options)

        try:
            async with asyncio.timeout(REQUEST_SECONDS) as limit:
                return await self._retrying(attempt, limit, path, params)
        except _NO_ANSWER as error:
            raise self._no_answer("GET", error) from error

    async def _send(
        self,
        session: aiohttp.ClientSession,
        limit: asyncio.Timeout,
        method: str,
        path: str,
        params: Params | None,
        headers: dict[str, str],
        data: bytes | None,
    ) -> aiohttp.ClientResponse:
        """Returns a successful response."""

        async def attempt(url: URL, access: Access) -> aiohttp.ClientResponse:
            if method != "GET" and not self._may_write():
                raise ApiError(NO_ANSWER, "NotLeader", "this replica does not hold the lease")
            response = await send(
                session,
                self._credentials.route,
                method,
                url,
                [*headers.items(), *access.headers],
                data=data,
                ssl=access.tls,
                allow_redirects=False,
            )
            self._count(method, response.status)
            if response.status >= 300:
                raise RefusedError(response)
            return response

        return await self._retrying(attempt, limit, path, params)

    async def _retrying(
        self,
        attempt: Callable[[URL, Access], Awaitable[_Opened]],
        limit: asyncio.Timeout,
        path: str,
        params: Params | None,
    ) -> _Opened:
        """Makes the attempt with current credentials, and again if the server says that it had no effect."""
        url = URL(self._server + (f"{path}?{urlencode(params)}" if params else path), encoded=True)
        access = self._credentials.latest
        if self._credentials.is_due():
            access = await self._renew(access, limit, refused=False)
        refreshed, tries = False, 0
        while True:
            try:
                return await attempt(url, access)
            except RefusedError as error:
                response = error.response
            body = _redacted(await response.read(), access)
            refusal = _refusal(response.status, response.reason or "", body)
            wait = response.headers.get("Retry-After", "")
            tries += 1
            if refusal.code == 401 and not refreshed:
                access, refreshed = await self._renew(access, limit, refused=True), True
            elif refusal.code in (429, 503) and wait.isdecimal() and tries < _TRIES:
                await asyncio.sleep(min(int(wait), _LONGEST_RETRY_AFTER))
            elif refusal.code == 403 and time.monotonic() < self._starting_until and tries < _TRIES:
                await asyncio.sleep(1)
            else:
                raise refusal

    async def _renew(self, stale: Access, limit: asyncio.Timeout, *, refused: bool) -> Access:
        """Renews the credentials. The request's timeout is paused, since a person may have to log in."""
        now, deadline = asyncio.get_running_loop().time, limit.when()
        assert deadline is not None
        left = deadline - now()
        limit.reschedule(None)
        access = await self._credentials.renew(stale, refused=refused)
        limit.reschedule(now() + left)
        return access


def _event(line: bytes) -> Object:
    event: Object = decode(line)
    if event["type"] == "ERROR":
        status = event["object"]
        raise ApiError(status.get("code", 500), status.get("reason", ""), status.get("message", ""))
    return event


def _redacted(body: bytes, access: Access) -> bytes:
    """Removes our token from a refusal, since some gateways repeat the token that they refuse."""
    token = access.identity.authorization.partition(" ")[2]
    return body.replace(token.encode(), b"[redacted]") if len(token) >= _SHORTEST_SECRET else body


def _refusal(code: int, phrase: str, body: bytes) -> ApiError:
    try:
        status = orjson.loads(body)
        return ApiError(code, status.get("reason", ""), status["message"])
    except (orjson.JSONDecodeError, AttributeError, KeyError):  # Proxies do not answer with a Status.
        return ApiError(code, "", body[:200].decode(errors="replace").strip() or f"{code} {phrase}")
