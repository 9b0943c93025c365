"""Where the traffic goes, side by side with kubectl, and how its connections are kept."""

import asyncio
import resource
import socket
import sys

import psutil
import pytest
from aiohttp import web

from spark_kueue.kube.api import NO_ANSWER, ApiError
from spark_kueue.kube.credentials import Credentials
from tests.kube.kubeconfig.certificates import ROOT, encoded, issue


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize(("written", "login"), [("", ""), ("ann:p%40ss@", "ann:p@ss")])
async def test_proxy_url_is_followed_whatever_no_proxy_says(world, monkeypatch, scheme, written, login):
    monkeypatch.setenv("NO_PROXY", "*")
    proxy = f"{scheme}://{written}127.0.0.1:{await world.proxy(scheme)}"
    world.write(cluster={"server": f"https://localhost:{world.port}", "proxy-url": proxy})
    assert (await world.both())["proxy"] == ("localhost", login)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_tls_server_name_holds_behind_a_proxy(world, scheme):
    await world.serve(issue("server", ROOT, names=["kube.test"]))
    proxy = f"{scheme}://127.0.0.1:{await world.proxy(scheme)}"
    world.write(cluster={"proxy-url": proxy, "tls-server-name": "kube.test"})
    assert (await world.both())["proxy"] == ("127.0.0.1", "")


async def test_a_proxy_gets_its_password_for_a_server_without_tls(world):
    await world.serve(identity=None)
    world.write(cluster={"proxy-url": world.server.replace("//", "//ann:pass@")})
    assert (await world.both())["proxy-authorization"] == [f"Basic {encoded('ann:pass')}"]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_the_refusal_of_a_proxy_shows_no_password(world, scheme):
    port = await world.proxy(scheme, refusing=True)
    world.write(cluster={"proxy-url": f"{scheme}://ann:s3cr3t@127.0.0.1:{port}"})
    with pytest.raises(ApiError) as failure:
        await world.ours()
    assert failure.value.code == NO_ANSWER and "s3cr3t" not in failure.value.message


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"HTTPS_PROXY": "{http}"}, True),
        ({"https_proxy": "socks5h://{socks}"}, True),
        ({"HTTP_PROXY": "{http}", "ALL_PROXY": "{http}"}, False),
        ({"HTTPS_PROXY": "{http}", "NO_PROXY": "a.test, 0.0.0.0/8"}, False),
        ({"HTTPS_PROXY": "{http}", "no_proxy": "0.0.0.0:{port}"}, False),
        ({"HTTPS_PROXY": "{http}", "NO_PROXY": "0.0.0.0:1,10.0.0.0/8,.0", "no_proxy": "*"}, True),
    ],
)
async def test_the_proxy_variables_are_followed(world, monkeypatch, variables, proxied):
    http, socks = [f"127.0.0.1:{await world.proxy(scheme)}" for scheme in ("http", "socks5")]
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(http=http, socks=socks, port=world.port))
    # Loopback is never proxied. Linux takes 0.0.0.0 for this machine, so it leads to the same mock server.
    world.write(cluster={"server": f"https://0.0.0.0:{world.port}"})
    assert ("proxy" in await world.both()) == proxied


# No connection is made for these.
NO_PROXY_CASES = [
    ("api.corp.test", "corp.test", True),
    ("corp.test", "CORP.test", True),
    ("mycorp.test", "corp.test", False),
    ("api.corp.test", ".corp.test", True),
    ("corp.test", ".corp.test", False),
    ("api.corp.test", "*.corp.test", True),
    ("corp.test", "*.corp.test", False),
    ("api.corp.test", "*corp.test", False),
    ("corp.test", "corp.test:443", True),
    ("corp.test:6443", "corp.test:443", False),
    ("corp.test", ":443,,10.0.0.0/8,a/b", False),
    ("corp.test", "a.test, * ", True),
    ("192.0.2.7", "192.0.2.1/24", True),
    ("192.0.2.7", "2.7,2001:db8::/32", False),
    ("[2001:db8::7]", "2001:db8::/32", True),
    ("[2001:db8::7]", "2001:db8:0::7", True),
    ("[2001:db8::7]:6443", "[2001:db8::7]:6443", True),
    ("[2001:db8::7]", "[2001:db8::7]:6443", False),
    ("127.0.0.2", "", True),
    ("127.corp.test", "", False),
    ("[::1]", "", True),
    ("localhost", "", True),
]


@pytest.mark.parametrize(("host", "rules", "direct"), NO_PROXY_CASES)
async def test_no_proxy_has_the_rules_of_go(world, monkeypatch, host, rules, direct):
    monkeypatch.setenv("HTTPS_PROXY", world.server)
    monkeypatch.setenv("NO_PROXY", rules)
    world.write(cluster={"server": f"https://{host}"})
    assert ((await Credentials.load()).route.proxy is None) == direct


@pytest.mark.parametrize("scheme", [None, "http", "socks5"])
async def test_connections_have_tcp_keep_alive(world, scheme):
    port = await world.proxy(scheme) if scheme else world.port
    world.write(cluster={"proxy-url": f"{scheme}://127.0.0.1:{port}"} if scheme else {})
    await world.ours()
    (ours,) = [each for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == port]
    with socket.fromfd(ours.fd, ours.family, ours.type) as connection:
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30


async def test_the_operator_raises_its_limit_of_open_files_and_works_through_socks(world):
    asked = asyncio.Event()
    world.write(cluster={"proxy-url": f"socks5://127.0.0.1:{await world.proxy('socks5')}"})
    world.refuse = lambda _: asked.set() or web.Response(status=503)
    ports = {f"spark.kubernetes.operator.{key}": "0" for key in ("health.probePort", "metrics.port")}
    program = f"from spark_kueue.controller.main import run; run(None, {ports})"
    operator = await asyncio.create_subprocess_exec(
        "sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh", sys.executable, "-c", program
    )
    try:
        await asyncio.wait_for(asked.wait(), 60)
        soft, hard = psutil.Process(operator.pid).rlimit(resource.RLIMIT_NOFILE)
        assert soft == hard > 256
    finally:
        operator.kill()
        await operator.wait()
