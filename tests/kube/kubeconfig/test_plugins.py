"""Exec credential plugins, side by side with kubectl."""

import asyncio
import json
import os
import pty
import sys
import traceback
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from spark_kueue.kube import credentials
from spark_kueue.kube import http as client
from spark_kueue.kube.credentials import Credentials, CredentialsError
from tests.kube.kubeconfig.certificates import CLIENT, ROOT

V1 = "client.authentication.k8s.io/v1"


def reply(version=V1, **status):
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


def install(world, output, script="", cluster=None, **fields):
    """Installs a plugin that runs `script` and prints `output`. Returns the file with a line for each run."""
    runs, answer = world.folder / "runs", world.beside("answer", output)
    login = world.beside(
        "bin/login", f'#!/bin/sh\necho $KUBERNETES_EXEC_INFO >> "{runs}"\n{script}\ncat "{answer}"'
    )
    usual = {"apiVersion": V1, "command": str(login), "interactiveMode": "Never"}
    world.write({"exec": usual | fields}, cluster)
    return runs


@pytest.mark.parametrize("provide", [True, False])
@pytest.mark.parametrize("extended", [True, False])
async def test_a_plugin_is_told_what_kubectl_tells_it(world, provide, extended):
    cluster = {
        "certificate-authority-data": "",
        "certificate-authority": str(world.beside("ca.pem", ROOT.pem)),
        "tls-server-name": "localhost",
        "disable-compression": True,
        "proxy-url": f"http://127.0.0.1:{await world.proxy('http')}",
        "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": ["a", 1]}}],
    }
    runs = install(
        world, reply(token="issued"), cluster=cluster if extended else {}, provideClusterInfo=provide
    )
    assert (await world.both())["authorization"] == ["Bearer issued"]
    kubectl, ours = map(json.loads, runs.read_text().splitlines())
    assert ours == kubectl
    assert ("cluster" in ours["spec"]) == provide


@pytest.mark.parametrize("command", ["./bin/login", "bin/login"])
async def test_a_relative_plugin_is_sought_beside_the_kubeconfig(world, command):
    install(world, reply(token="issued"), command=command, args=None, env=None)
    assert (await world.both())["authorization"] == ["Bearer issued"]


async def test_a_plugin_is_found_on_our_path_and_gets_its_arguments_as_text(world, monkeypatch):
    version = "client.authentication.k8s.io/v1beta1"
    monkeypatch.setenv("PATH", f"{world.file.parent / 'bin'}{os.pathsep}{os.environ['PATH']}")
    install(
        world,
        reply(version, token="issued"),
        "test \"$1 $2 $REGION\" = 'a b $(false); north' || exit 1",
        apiVersion=version,
        interactiveMode=None,
        command="login",
        args=["a b", "$(false);"],
        env=[{"name": "REGION", "value": "north"}, {"name": "PATH", "value": "/usr/bin:/bin"}],
    )
    assert (await world.both())["authorization"] == ["Bearer issued"]


async def test_a_plugin_can_issue_a_client_certificate(world):
    install(world, reply(clientCertificateData=CLIENT.pem, clientKeyData=CLIENT.key()))
    seen = await world.both()
    assert seen["certificate"] == "carol" and "authorization" not in seen


async def test_a_prompt_on_standard_error_is_shown(world, capfd):
    install(world, reply(token="issued"), "echo Enter the code ABCD >&2")
    await world.ours()
    assert "Enter the code ABCD" in capfd.readouterr().err


@pytest.mark.parametrize(("mode", "read"), [("IfAvailable", "typed"), ("Always", "typed"), ("Never", "")])
async def test_a_plugin_reads_the_terminal_unless_it_is_never_interactive(world, mode, read):
    runs = install(world, reply(token="issued"), 'read line; printf %s "$line" > read', interactiveMode=mode)
    program = "import asyncio, spark_kueue.kube.credentials as c; asyncio.run(c.Credentials.load())"
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(b"typed\n")
        assert (
            await (await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdin=stdin)).wait()
            == 0
        )
    assert (world.folder / "read").read_text() == read
    assert json.loads(runs.read_text())["spec"] == {"interactive": bool(read)}


@pytest.mark.parametrize(("hours", "expected_runs"), [(1, 1), (None, 1), (-1, 4)])
async def test_a_plugin_runs_again_only_when_its_token_has_expired(world, monkeypatch, hours, expected_runs):
    expiry = hours and (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
    runs = install(world, reply(token="issued", expirationTimestamp=expiry))
    monkeypatch.setattr(credentials, "_REFRESH_SECONDS", -1)
    api = await world.client()
    for _ in range(3):
        await api.request("GET", "/pods")
    assert len(runs.read_text().splitlines()) == expected_runs


async def test_the_time_of_a_login_does_not_count_against_the_request(world, monkeypatch):
    install(world, reply(token="old"))
    api = await world.client()
    install(world, reply(token="new"), "sleep 2.1")
    world.refuse = lambda request: web.Response(status=401) if len(world.requests) == 1 else None
    monkeypatch.setattr(client, "REQUEST_SECONDS", 2)
    await api.request("GET", "/pods")
    assert world.requests[-1]["authorization"] == ["Bearer new"]


@pytest.mark.parametrize(
    ("output", "script", "fields", "named"),
    [
        (
            "",
            "",
            {"command": "no-such-login", "installHint": "Run brew\x1b install x"},
            "Run brew  install x",
        ),
        ("", "", {"command": "./bin/absent", "installHint": "Ask for it"}, "Ask for it"),
        (reply(token="s3cr3t"), "", {"interactiveMode": "Always"}, "not a terminal"),
        ("", "echo s3cr3t; exit 3", {"args": ["--password=s3cr3t"]}, "exit code 3"),
        ("s3cr3t", "", {}, "is not JSON"),
        ('{"token": "s3cr3t"}', "", {}, "apiVersion"),
        (reply(f"{V1}beta1", token="s3cr3t"), "", {}, "apiVersion"),
        (reply(token="s3cr3t", expirationTimestamp="s3cr3t"), "", {}, "expirationTimestamp"),
        (reply(clientKeyData="s3cr3t"), "", {}, "both a client certificate and its key"),
        (reply(clientKeyData="s3cr3t", clientCertificateData=CLIENT.pem), "", {}, "clientKeyData"),
    ],
    ids=range(10),
)
async def test_a_plugin_that_fails_is_explained_without_its_credentials(world, output, script, fields, named):
    install(world, output, script, **fields)
    assert not await world.kubectl()
    with pytest.raises(CredentialsError, match=named) as failure:
        await Credentials.load()
    assert "s3cr3t" not in "".join(traceback.format_exception(failure.value))
