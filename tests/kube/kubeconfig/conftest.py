"""A mock API server and proxies on loopback, and kubectl and our client to run against them."""

import asyncio
import base64
import contextlib
import os
import socket

import pytest
import yaml
from aiohttp import web

from e2e.sandbox import tools
from spark_kueue.kube.api import path
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.models.kinds import POD
from tests.kube.kubeconfig.certificates import ROOT, SERVER, encoded

PODS = {"name": "pods", "namespaced": True, "kind": "Pod", "verbs": ["list"]}
DISCOVERY = {
    "api": {"kind": "APIVersions", "versions": ["v1"]},
    "apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [PODS]},
}


class World:
    """Records who asked the server for pods, and which proxy the request passed."""

    def __init__(self, folder, stack):
        self.folder, self.file, self._stack = folder, folder / "home/.kube/config", stack
        self.file.parent.mkdir(parents=True)
        self.requests, self.tunnels = [], []
        self.refuse = lambda request: None

    async def listen(self, handler, identity=SERVER):
        runner = web.ServerRunner(web.Server(handler), shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        tls = identity and identity.serving(self.folder)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner.addresses[0][1]

    async def serve(self, identity=SERVER):
        self.port = await self.listen(self._answer, identity)
        self.server = f"{'https' if identity else 'http'}://127.0.0.1:{self.port}"

    def config(self, user=None, cluster=None, context=None):
        """A field that is set to None is left out, by kubectl's reading of null."""
        usual = {"server": self.server, "certificate-authority-data": encoded(ROOT.pem)}
        return {
            "current-context": "main",
            "clusters": [{"name": "c", "cluster": usual | (cluster or {})}],
            "users": [{"name": "u", "user": {"token": "t"} if user is None else user}],
            "contexts": [{"name": "main", "context": {"cluster": "c", "user": "u"} | (context or {})}],
        }

    def write(self, user=None, cluster=None, context=None):
        self.file.write_text(yaml.safe_dump(self.config(user, cluster, context)))

    def beside(self, name, text):
        (file := self.file.parent / name).parent.mkdir(exist_ok=True)
        file.write_text(text)
        file.chmod(0o700)
        return file

    async def client(self):
        return await self._stack.enter_async_context(Client(await Credentials.load()))

    async def ours(self):
        self.tunnels.clear()
        api = await self.client()
        await api.request("GET", path(POD, api.namespace))
        return self.requests.pop()

    async def kubectl(self):
        """What the server saw, or None if kubectl failed."""
        self.tunnels.clear()
        process = await asyncio.create_subprocess_exec(
            tools.binary("kubectl"),
            "get",
            "pods",
            # Without a usable context, kubectl would otherwise try localhost:8080.
            env=os.environ | {"KUBERNETES_MASTER": self.server},
            stdin=asyncio.subprocess.DEVNULL,
        )
        return None if await process.wait() else self.requests.pop()

    async def both(self):
        """What the server saw, which must be the same from kubectl and from us."""
        expected = await self.kubectl()
        assert expected and await self.ours() == expected
        return expected

    async def _answer(self, request):
        if found := DISCOVERY.get(request.path.rpartition("/")[2]):
            return web.json_response(found)
        seen = {"path": request.path, "compressed": "gzip" in request.headers.get("Accept-Encoding", "")}
        for name, value in request.headers.items():
            if name.lower().startswith(("impersonate", "authorization", "proxy-authorization")):
                seen.setdefault(name.lower(), []).append(value)
        if certificate := request.get_extra_info("peercert"):
            seen["certificate"] = certificate["subject"][0][0][1]
        if self.tunnels:
            seen["proxy"] = self.tunnels[-1]
        self.requests.append(seen)
        if (refusal := self.refuse(request)) is not None:
            return refusal
        return web.json_response({"kind": "PodList", "apiVersion": "v1", "items": []})

    async def proxy(self, scheme, *, refusing=False):
        """Starts a proxy and returns its port. It leads to the mock server, whatever it is asked for."""

        async def tunnel(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
                if refusing:
                    await reader.read(4096)
                    writer.write(b"\x05\xff" if scheme == "socks5" else b"HTTP/1.1 407 Log in\r\n\r\n")
                    return
                self.tunnels.append(await (_socks if scheme == "socks5" else _connect)(reader, writer))
                upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", self.port)
                await asyncio.gather(_copy(reader, upstream), _copy(upstream_reader, writer))

        tls = SERVER.serving(self.folder) if scheme == "https" else None
        server = await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls)
        self._stack.callback(server.close)
        return server.sockets[0].getsockname()[1]


async def _connect(reader, writer):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    logins = [line.split()[-1] for line in lines if line.lower().startswith("proxy-authorization")]
    return first.split()[1].rpartition(":")[0], "".join(base64.b64decode(each).decode() for each in logins)


async def _socks(reader, writer):
    async def counted():
        return await reader.readexactly((await reader.readexactly(1))[0])

    await reader.readexactly(1)
    login = ""
    if 2 in await counted():
        writer.write(b"\x05\x02")
        await reader.readexactly(1)
        login = (await counted() + b":" + await counted()).decode()
        writer.write(b"\x01\x00")
    else:
        writer.write(b"\x05\x00")
    by_name = (await reader.readexactly(4))[3] == 3
    host = (await counted()).decode() if by_name else socket.inet_ntoa(await reader.readexactly(4))
    await reader.readexactly(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return host, login


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


@pytest.fixture
async def world(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("KUBE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    async with contextlib.AsyncExitStack() as stack:
        await (made := World(tmp_path, stack)).serve()
        yield made
