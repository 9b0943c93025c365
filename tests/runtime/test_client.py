"""The real client against a server on loopback that misbehaves as told."""

import asyncio
import contextlib

import orjson
import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from spark_kueue.kube import credentials
from spark_kueue.kube import http as client
from spark_kueue.kube.api import NO_ANSWER, ApiError, path
from spark_kueue.kube.credentials import Credentials, CredentialsError
from spark_kueue.kube.http import Client
from spark_kueue.kube.kubeconfig import pod
from spark_kueue.models.kinds import NODE, POD, WORKLOAD
from tests.kube.kubeconfig.certificates import ROOT, SERVER, encoded


def write_kubeconfig(file, server, user, current="main"):
    contexts = {"main": {"namespace": "team"}, "other": {}}
    config = {
        "current-context": current,
        "clusters": [
            {"name": "c", "cluster": {"server": server, "certificate-authority-data": encoded(ROOT.pem)}}
        ],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": n, "context": {"cluster": "c", "user": "u"} | c} for n, c in contexts.items()],
    }
    file.write_text(yaml.safe_dump(config))
    return str(file)


@pytest.fixture
async def connect(tmp_path):
    async with contextlib.AsyncExitStack() as stack:

        async def start(handler, user=None, **options):
            server = RawTestServer(handler)
            await server.start_server(ssl=SERVER.serving(tmp_path))
            stack.push_async_callback(server.close)
            file = write_kubeconfig(tmp_path / "config", str(server.make_url("/")), user or {"token": "t"})
            return await stack.enter_async_context(Client(await Credentials.load(file), **options))

        yield start


def streaming(*chunks, then=None):
    async def handler(request):
        await (response := web.StreamResponse()).prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(0)
        if then == "hang":
            await asyncio.Event().wait()
        if then == "cut":
            await asyncio.sleep(0.1)
            request.transport.close()
        return response

    return handler


def line(text, kind="ADDED"):
    return orjson.dumps({"type": kind, "object": text}) + b"\n"


async def read_into(seen, api, seconds=60):
    async for event in api.watch("/pods", {}, seconds):
        seen.append(event["object"])
    return seen


def test_a_name_stays_one_segment_of_a_path():
    assert path(POD, "a", "../x?y") == "/api/v1/namespaces/a/pods/..%2Fx%3Fy"
    assert path(WORKLOAD, "") == "/apis/kueue.x-k8s.io/v1beta2/workloads"
    assert path(NODE, "a", "n") == "/api/v1/nodes/n"


async def test_huge_lines_and_lines_across_chunks_parse(connect):
    texts = ["é", "x" * (5 << 20), "last"]
    data = b"".join(map(line, texts))
    api = await connect(streaming(data[:27], data[27:28], data[28:-1], data[-1:]))
    assert await read_into([], api) == texts


@pytest.mark.parametrize("then", [None, "cut"])
async def test_half_an_event_is_dropped(connect, then):
    api = await connect(streaming(line("whole"), line("half")[:10], then=then))
    with pytest.raises(ApiError) as failure:
        await read_into(seen := [], api)
    assert (seen, failure.value.code) == (["whole"], NO_ANSWER)


async def test_a_silent_watch_ends_soon_after_the_servers_timeout(connect):
    with pytest.raises(ApiError, match="timed out"):
        await read_into([], await connect(streaming(then="hang")), seconds=0)


async def test_an_error_event_is_raised(connect):
    with pytest.raises(ApiError) as failure:
        await read_into([], await connect(streaming(line({"code": 410, "reason": "Expired"}, "ERROR"))))
    assert failure.value.code == 410


@pytest.mark.parametrize(
    ("code", "body"), [(503, ""), (429, "slow down"), (410, '{"message": "old"}'), (502, "[]")]
)
async def test_a_refusal_is_an_error_whatever_its_body(connect, code, body):
    async def refuse(_):
        return web.Response(status=code, text=body)

    api = await connect(refuse)
    for call in (read_into([], api), api.request("GET", "/pods")):
        with pytest.raises(ApiError) as failure:
            await call
        assert failure.value.code == code and failure.value.message


async def test_a_request_has_a_deadline(connect, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 0.1)
    with pytest.raises(ApiError, match="timed out"):
        await (await connect(streaming(b"{", then="hang"))).request("GET", "/pods")


@pytest.mark.parametrize(("code", "tries"), [(429, 5), (500, 1)])
async def test_only_a_write_that_was_not_carried_out_is_repeated(connect, code, tries):
    bodies = []

    async def refuse(request):
        bodies.append(await request.json())
        return web.Response(status=code, headers={"Retry-After": "0"})

    with pytest.raises(ApiError):
        await (await connect(refuse)).request("POST", "/pods", body={"a": 1})
    assert bodies == [{"a": 1}] * tries


async def test_a_lost_lease_stops_writes_even_between_tries_but_not_reads(connect):
    methods = []

    async def answer(request):
        methods.append(request.method)
        return web.json_response({}, status=429 if len(methods) == 1 else 200, headers={"Retry-After": "0"})

    api = await connect(answer, may_write=lambda: not methods)
    with pytest.raises(ApiError, match="lease"):
        await api.request("POST", "/pods", body={})
    await api.request("GET", "/pods")
    assert methods == ["POST", "GET"]


async def test_watches_never_use_up_the_connections_of_requests(connect, monkeypatch):
    async def answer(request):
        return await streaming(line("x"), then="hang")(request) if request.query else web.json_response({})

    monkeypatch.setattr(client, "_CONNECTIONS", 1)
    api = await connect(answer)
    watches = [api.watch("/pods", {}, 60) for _ in range(3)]
    for watch in watches:
        await anext(watch)
    assert await api.request("GET", "/pods") == {}
    for watch in watches:
        await watch.aclose()


@pytest.mark.parametrize("source", ["file", "plugin"])
async def test_a_refused_token_is_read_again_once_for_all_requests(connect, tmp_path, source):
    token, runs = tmp_path / "token", tmp_path / "runs"
    version = "client.authentication.k8s.io/v1"
    reply = f'{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {{"token": "%s"}}}}'
    plugin = {
        "apiVersion": version,
        "command": "sh",
        "args": ["-c", f"echo >> {runs}; printf '{reply}' $(cat {token})"],
    }

    async def check(request):
        return web.json_response({}, status=200 if request.headers["Authorization"] == "Bearer new" else 401)

    token.write_text("old\n")
    api = await connect(check, {"tokenFile": str(token)} if source == "file" else {"exec": plugin})
    token.write_text("new\n")
    assert await asyncio.gather(*(api.request("GET", "/pods") for _ in range(10))) == [{}] * 10
    assert source == "file" or runs.read_text() == "\n\n"


async def test_a_token_is_read_again_before_it_is_refused_and_kept_if_that_fails(
    connect, tmp_path, monkeypatch
):
    async def echo(request):
        return web.json_response(request.headers["Authorization"])

    (token := tmp_path / "token").write_text("old")
    api = await connect(echo, {"tokenFile": str(token)})
    monkeypatch.setattr(credentials, "_REFRESH_SECONDS", -1)
    token.write_text("new")
    assert await api.request("GET", "/") == "Bearer new"
    token.unlink()
    assert await api.request("GET", "/") == "Bearer new"


async def test_the_context_is_chosen_as_kubectl_chooses_it(tmp_path, monkeypatch):
    first = write_kubeconfig(tmp_path / "first", "http://127.0.0.1:1", {})
    second = write_kubeconfig(tmp_path / "second", "http://127.0.0.1:2", {}, current="other")
    monkeypatch.setenv("KUBECONFIG", f"{first}:{second}")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert (await Credentials.load()).namespace == "team"
    assert (await Credentials.load(first, "other")).namespace == "default"
    with pytest.raises(CredentialsError, match="nowhere"):
        await Credentials.load(first, "nowhere")
    with pytest.raises(CredentialsError, match="no kubeconfig at"):
        await Credentials.load(str(tmp_path / "absent"))


async def test_a_pod_uses_its_service_account_and_keeps_its_connections_across_tokens(tmp_path, monkeypatch):
    (tmp_path / "ca.crt").write_text(ROOT.pem)
    (tmp_path / "token").write_text("old")
    (tmp_path / "namespace").write_text("operators")
    monkeypatch.setattr(pod, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    loaded = await Credentials.load()
    old = loaded.latest
    (tmp_path / "token").write_text("new")
    new = await loaded.renew(old, refused=True)
    assert (str(loaded.route.url), loaded.namespace) == ("https://[::1]:1", "operators")
    assert new.headers == [("Authorization", "Bearer new")]
    assert new.tls is old.tls

    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").touch()
    assert (await Credentials.load()).route == loaded.route
    write_kubeconfig(tmp_path / ".kube/config", "http://127.0.0.1:2", {}, current="other")
    from_file = await Credentials.load()
    assert (str(from_file.route.url), from_file.namespace) == ("http://127.0.0.1:2", "operators")
