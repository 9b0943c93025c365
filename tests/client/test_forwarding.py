"""Port forwarding through the real API server, to the simulated node and a server of the test's."""

import asyncio
import os
import socket

import pytest

from spark_kueue.client.errors import ClientError
from spark_kueue.client.forwarding import NotRunningError, forward
from spark_kueue.client.jobs import find_job
from spark_kueue.client.session import connect

UI = 4040


@pytest.fixture
async def session(tenant, tmp_path):
    (tmp_path / "kubeconfig").write_text(tenant.api.login.kubeconfig(tenant.name))
    warnings = asyncio.Queue()
    async with connect(str(tmp_path / "kubeconfig"), None, None, warnings.put_nowait) as session:
        session.warnings = warnings
        yield session


@pytest.fixture
async def echo():
    """The port of a server that returns as many bytes as the first line says, and then closes."""

    async def serve(reader, writer):
        left = int(await reader.readline() or 0)
        while left and (data := await reader.read(left)):
            left -= len(data)
            writer.write(data)
            await writer.drain()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


async def echoed(port, data, host="127.0.0.1"):
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(b"%d\n%s" % (len(data), data))
    try:
        return await reader.read()
    except ConnectionResetError:
        return b""
    finally:
        writer.close()


async def started(tenant, session, ports):
    tenant.submit("pi", None, executors=1, driver={"ports": ports})
    tenant.wait_phase("pi", "Running")
    return await find_job(session, "pi")


async def test_data_arrives_whole_and_the_address_outlasts_an_attempt(tenant, session, echo):
    job = await started(tenant, session, {UI: echo})
    async with forward(session, job, "spark-ui") as port:
        payloads = [os.urandom(size) for size in (1, 70_000, 6_000_000)]
        assert await asyncio.gather(*(echoed(port, each) for each in payloads)) == payloads

        tenant.api.patch("SparkApplication", "pi", {"spec": {"suspend": True}})
        tenant.wait_phase("pi", "Suspended")
        tenant.wait_running("pi", 0, "driver")
        assert await echoed(port, b"lost") == b""
        assert "pi has no running driver: it is Suspended" in await session.warnings.get()

        tenant.api.patch("SparkApplication", "pi", {"spec": {"suspend": False}})
        tenant.wait_phase("pi", "Running")
        assert await echoed(port, b"again", "localhost") == b"again"
    with pytest.raises(ConnectionRefusedError):
        await echoed(port, b"closed")


async def test_trouble_is_named(tenant, session):
    tenant.submit("held", None, suspend=True)
    with pytest.raises(NotRunningError, match="held has no running driver"):
        await forward(session, await find_job(session, "held"), UI).__aenter__()

    job = await started(tenant, session, {})
    with pytest.raises(ClientError, match="has no port named web"):
        await forward(session, job, "web").__aenter__()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ClientError, match="cannot listen"):
        await forward(session, job, UI, taken.getsockname()[1]).__aenter__()
    async with forward(session, job, UI) as port:
        assert await echoed(port, b"nobody listens") == b""
        assert "connection refused" in await session.warnings.get()
