"""An API server that has just started forbids requests until it has read its roles."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from e2e.sandbox.daemon import free_port
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client


@pytest.fixture
async def port_and_client(tmp_path):
    port, file = free_port(), tmp_path / "kubeconfig"
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "it", "user": {}}],
    }
    file.write_text(json.dumps(config))
    async with Client(await Credentials.load(str(file), None)) as client:
        yield port, client


def answering(port, *codes):
    left = iter(codes)

    async def answer(_):
        return web.json_response({"message": "reply"}, status=next(left))

    return RawTestServer(answer, port=port)


async def test_a_403_is_tried_again_after_a_failed_connection(port_and_client):
    port, client = port_and_client
    with pytest.raises(ApiError, match="no answer"):
        await client.request("GET", "/api")
    async with answering(port, 403, 200):
        assert await client.request("GET", "/api") == {"message": "reply"}


async def test_a_403_is_final_otherwise(port_and_client):
    port, client = port_and_client
    async with answering(port, 403, 200):
        with pytest.raises(ApiError) as refused:
            await client.request("GET", "/api")
    assert refused.value.code == 403
