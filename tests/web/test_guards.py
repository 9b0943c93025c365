"""Who may read the local page. The cluster is a port on which nothing listens, so these need no sandbox."""

import re
import socket
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
import urllib3

from e2e.sandbox.daemon import free_port
from e2e.sandbox.local_page import local_page
from e2e.sandbox.waiting import until

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2l4dGVlbiBieXRlcyEhIQ==",
}
KUBECONFIG = """
current-context: nowhere
contexts: [{name: nowhere, context: {cluster: nowhere, user: nobody}}]
clusters: [{name: nowhere, cluster: {server: "https://127.0.0.1:%d"}}]
users: [{name: nobody, user: {token: none}}]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The command, with a stand-in for the desktop's opener that notes its argument in the file `opened`."""
    home = tmp_path_factory.mktemp("web")
    (home / "kubeconfig").write_text(KUBECONFIG % free_port())
    (home / "xdg-open").write_text(f'#!/bin/sh\necho "$1" > {home}/opened\n')
    (home / "xdg-open").chmod(0o755)
    with local_page(home / "kubeconfig", home / "log", environment={"PATH": str(home)}) as page:
        yield page
        assert "Traceback" not in page.output()


def ask(url, method="GET", **headers):
    return urllib3.request(method, url, headers=headers, redirect=False, retries=False, preload_content=False)


def test_it_prints_its_address_and_listens_only_on_loopback(server):
    listening = [
        each.laddr for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == [("127.0.0.1", urlsplit(server.address).port)]


def test_the_page_and_the_terminal_say_that_the_api_server_is_away(server):
    until(lambda: "trying again" in server.output())
    assert b"The API server cannot be reached" in ask(server.address).data


def test_the_address_does_not_wait_for_the_cluster(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "kubeconfig").write_text(KUBECONFIG % silent.getsockname()[1])
        with local_page(tmp_path / "kubeconfig", tmp_path / "log", "--no-browser") as page:
            text = ask(page.address).data.decode()
    assert "Waiting for the API server" in text
    assert "cannot be reached" not in text  # That takes eight seconds of silence.


@pytest.mark.parametrize("path", ["", "jobs", "static/page.css", "jobs/team/app/pi", "jobs/team/app/pi/ui"])
@pytest.mark.parametrize("headers", [{}, UPGRADE], ids=["page", "socket"])
def test_everything_needs_the_whole_token(server, path, headers):
    origin, _, token = server.address.rstrip("/").rpartition("/")
    for prefix in ("", f"{token[:-1]}/", f"{token}x/", f"{token.swapcase()}/", "%C3%A9/"):
        reply = ask(f"{origin}/{prefix}{path}", **headers)
        assert reply.status == 403
        assert token not in f"{reply.headers}{reply.data}"


def test_other_hosts_and_origins_are_refused_even_with_the_token(server):
    port = urlsplit(server.address).port
    for host in ("example.com", f"example.com:{port}", f"127.0.0.1.example.com:{port}", "127.0.0.1:1", ""):
        assert ask(server.address, Host=host).status == 403, host
    for origin in (f"http://127.0.0.1:{port + 1}", "null"):  # A job's UI has such a port.
        assert ask(server.address, Origin=origin, **UPGRADE).status == 403, origin
    assert ask(server.address, Host=f"localhost:{port}").status == 200
    assert ask(server.address, Origin=f"http://127.0.0.1:{port}", **UPGRADE).status == 101


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_it_answers_only_get(server, method):
    assert ask(server.address + "jobs/team/app/pi", method).status == 405


def test_a_page_sets_no_cookie_sends_no_referrer_and_loads_only_its_own_files(server):
    reply, parts = ask(server.address), urlsplit(server.address)
    assert "Set-Cookie" not in reply.headers
    assert reply.headers["Referrer-Policy"] == "no-referrer"
    sources = {
        word for rule in reply.headers["Content-Security-Policy"].split(";") for word in rule.split()[1:]
    }
    assert sources == {"'none'", "'self'"}
    links = set(re.findall(r'(?:src|href)="([^#"]+)"', reply.data.decode()))
    assert len(links) > 3
    for link in links:
        assert link.startswith(parts.path)
        assert ask(f"http://{parts.netloc}{link}").status == 200


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("static/..%2Fguard.py", 404),
        ("jobs/team/secret/pi", 404),
        ("jobs/team/app/a,metadata.namespace=b", 404),
        ("jobs?page=%C2%B2&show=%00", 200),
        ("jobs?page=" + "9" * 5000, 200),
        ("queues/%ff?page=-1", 200),
    ],
    ids=range(6),
)
def test_odd_addresses(server, path, status):
    assert ask(server.address + path).status == status


def test_the_browser_is_given_an_address_that_works_once(server):
    noted = server.log.with_name("opened")
    opened = until(lambda: noted.exists() and noted.read_text().strip())
    assert urlsplit(server.address).path.strip("/") not in opened
    assert ask(opened).headers["Location"] == urlsplit(server.address).path
    assert ask(opened).status == 403


def test_a_taken_port_is_an_error(server):
    port = urlsplit(server.address).port
    second = subprocess.run([*server.command, f"--port={port}"], capture_output=True, text=True)
    assert (second.returncode, second.stdout) == (1, "")
    assert second.stderr == f"error: cannot listen on port {port}: Address already in use\n"
