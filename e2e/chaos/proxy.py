"""Stands between an operator and a sandbox's API server, on loopback, and misbehaves on request."""

import asyncio
import contextlib
import random
import secrets
import ssl
import threading
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Self

import aiohttp
import orjson
import yaml
from aiohttp import web
from yarl import URL

from e2e.sandbox.credentials import Login, write_certificate

LOST_REPLY: Final = 0  # In place of a status: the request is carried out, and the connection dropped.
_EXPIRED: Final = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}


@dataclass(eq=False)
class _Watch:
    request: web.BaseRequest
    response: web.StreamResponse
    silent: bool


class FaultProxy:
    """A context manager. Give the operator `kubeconfig`; it then has the rights of `upstream`."""

    def __init__(self, upstream: Path, seed: int = 0) -> None:
        self.kubeconfig = upstream.with_name(f"proxy-{secrets.token_hex(3)}.kubeconfig")
        self.writes = 0
        self.injected = 0
        # The share of requests, watches apart, that meet one of 429, 500, 503 and a lost reply.
        self.failure_rate = 0.0
        self._login = Login.read(upstream)
        self._chance = random.Random(seed)
        self._planned: list[tuple[str, str, int]] = []
        self._watches: set[_Watch] = set()
        self._silenced: str | None = None
        self._expired: set[tuple[str, str]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.rotate_token()
        self._call(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def fail_next(self, method: str, resource: str, *codes: int) -> None:
        """One request for each code, whose path has `resource` as a segment."""
        self._planned += [(method, resource, code) for code in codes]

    def rotate_token(self) -> None:
        """Replaces the token's file as the kubelet does, and refuses the old token from now on."""
        self._token = secrets.token_hex(16)
        draft = self.kubeconfig.with_suffix(".draft")
        draft.write_text(self._token)
        draft.replace(self.kubeconfig.with_suffix(".token"))

    def cut_watches(self) -> None:
        """Drops each watch's connection in the middle of an event."""
        self._call(self._cut())

    def expire_watches(self) -> None:
        """Cuts each watch, and answers it with 410 until its objects have been listed again."""
        self._call(self._cut(expire=True))

    @contextlib.contextmanager
    def silence(self, resource: str = "") -> Iterator[None]:
        """Watches stay open and deliver nothing. Those that were silenced never speak again."""
        self._silenced = resource
        for watch in list(self._watches):
            watch.silent |= watch.request.path.endswith(resource)
        try:
            yield
        finally:
            self._silenced = None

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=ssl.create_default_context(cafile=self._login.authority)
            ),
            headers={"Authorization": f"Bearer {self._login.token}"},
            timeout=aiohttp.ClientTimeout(),
        )
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        # A client sends its token only over TLS.
        certificate, key = self.kubeconfig.with_suffix(".crt"), self.kubeconfig.with_suffix(".key")
        write_certificate(certificate, key, ["127.0.0.1"])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        config = yaml.safe_load(self._login.kubeconfig())
        config["clusters"][0]["cluster"] = {
            "server": f"https://127.0.0.1:{self._runner.addresses[0][1]}",
            "certificate-authority": str(certificate),
        }
        config["users"][0]["user"] = {"tokenFile": str(self.kubeconfig.with_suffix(".token"))}
        self.kubeconfig.write_text(yaml.safe_dump(config))

    async def _stop(self) -> None:
        await self._runner.cleanup()
        await self._session.close()

    async def _cut(self, *, expire: bool = False) -> None:
        for watch in list(self._watches):
            if expire:
                self._expired.add(_subject(watch.request))
            watch.silent = True
            with contextlib.suppress(ConnectionError):
                await watch.response.write(b'{"type":"MODIFIED","object":{"metad')
            _drop(watch.request)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.writes += request.method != "GET"
        if request.headers.get("Authorization") != f"Bearer {self._token}":
            return self._refuse(401)
        try:
            return await (self._watch(request) if "watch" in request.query else self._forward(request))
        except (aiohttp.ClientError, ConnectionError):  # The API server is down, or the operator is.
            return _drop(request)

    async def _forward(self, request: web.BaseRequest) -> web.StreamResponse:
        fault = self._fault_for(request)
        if fault is not None and fault != LOST_REPLY:
            return self._refuse(fault)
        async with await self._ask(request) as reply:
            response = _copy(reply, await reply.read())
        if fault == LOST_REPLY:
            self.injected += 1
            return _drop(request)
        if request.method == "GET":
            self._expired.discard(_subject(request))
        return response

    async def _watch(self, request: web.BaseRequest) -> web.StreamResponse:
        if _subject(request) in self._expired:
            self.injected += 1
            return web.Response(body=orjson.dumps({"type": "ERROR", "object": _EXPIRED}) + b"\n")
        async with await self._ask(request) as reply:
            if reply.status != 200:
                return _copy(reply, await reply.read())
            await (response := web.StreamResponse()).prepare(request)
            watch = _Watch(
                request, response, self._silenced is not None and request.path.endswith(self._silenced)
            )
            self._watches.add(watch)
            try:
                async for chunk in reply.content.iter_any():
                    if not watch.silent:
                        await response.write(chunk)
                if watch.silent:
                    await asyncio.Event().wait()  # Until the client gives up.
            finally:
                self._watches.remove(watch)
        return response

    async def _ask(self, request: web.BaseRequest) -> aiohttp.ClientResponse:
        kept = ("Accept", "Content-Type", "User-Agent")
        return await self._session.request(
            request.method,
            URL(self._login.server + request.raw_path, encoded=True),
            headers={name: request.headers[name] for name in kept if name in request.headers},
            data=await request.read() or None,
        )

    def _fault_for(self, request: web.BaseRequest) -> int | None:
        for planned in self._planned:
            method, resource, code = planned
            if method == request.method and resource in request.path.split("/"):
                self._planned.remove(planned)
                return code
        if self._chance.random() < self.failure_rate:
            return self._chance.choice((429, 500, 503, LOST_REPLY))
        return None

    def _refuse(self, code: int) -> web.Response:
        self.injected += 1
        status = {"kind": "Status", "code": code, "message": f"the fault proxy answers {code}"}
        return web.json_response(status, status=code, headers={"Retry-After": "1"} if code == 429 else None)


def _subject(request: web.BaseRequest) -> tuple[str, str]:
    return request.path, request.query.get("labelSelector", "")


def _copy(reply: aiohttp.ClientResponse, body: bytes) -> web.Response:
    headers = {name: reply.headers[name] for name in ("Content-Type", "Retry-After") if name in reply.headers}
    return web.Response(status=reply.status, body=body, headers=headers)


def _drop(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.close()
    return web.Response()
