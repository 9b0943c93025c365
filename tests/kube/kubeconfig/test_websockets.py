"""A WebSocket takes the route and the credentials of any other request."""

import pytest
from aiohttp import web

from spark_kueue.kube.api import ApiError


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_it_has_the_same_proxy_and_identity_and_a_refusal_keeps_its_message(world, scheme):
    user = {"token": "t", "as": "ann", "as-groups": ["a", "b"]}
    world.write(user, {"proxy-url": f"{scheme}://ann:pass@127.0.0.1:{await world.proxy(scheme)}"})
    expected = await world.ours()
    world.refuse = lambda _: web.json_response({"reason": "Forbidden", "message": "not for ann"}, status=403)
    with pytest.raises(ApiError, match="not for ann") as refusal:
        await (await world.client()).websocket(expected["path"], {}, "v4.channel.k8s.io")
    assert (refusal.value.code, world.requests) == (403, [expected])


async def test_it_follows_no_redirect(world):
    world.write()
    world.refuse = lambda _: web.Response(status=307, headers={"Location": f"{world.server}/elsewhere"})
    with pytest.raises(ApiError) as refusal:
        await (await world.client()).websocket("/socket", {}, "v4.channel.k8s.io")
    assert (refusal.value.code, [each["path"] for each in world.requests]) == (307, ["/socket"])
