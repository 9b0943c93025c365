"""`ui`, with a server of the test's in the place of Spark's."""

import http.server
import threading

import pytest
import urllib3

from e2e.sandbox.tenant import CLUSTER
from e2e.sandbox.waiting import until
from spark_kueue.models import keys

LOGS = {"spark.eventLog.enabled": True}


@pytest.fixture
def spark_ui(tmp_path):
    (tmp_path / "index.html").write_text("Spark Jobs")

    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=tmp_path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def opened(offline, tmp_path):
    """Returns the addresses that were passed to the browser."""
    (tmp_path / "opened").touch()
    for program in ("xdg-open", "open"):
        (tmp_path / program).write_text(f'#!/bin/sh\necho "$1" >>{tmp_path}/opened\n')
        (tmp_path / program).chmod(0o755)
    offline.environment["PATH"] = f"{tmp_path}:{offline.environment['PATH']}"
    return lambda: (tmp_path / "opened").read_text().split()


def test_a_job_leads_to_its_ui_and_then_to_the_history_server(offline, own_tenant, spark_ui, opened):
    cli, tenant = offline.use(own_tenant), own_tenant
    tenant.start_operator({"historyServer.url": "https://history.example.com/{namespace}/"})

    def page():
        app_id = tenant.driver("pi")["metadata"]["labels"][keys.APP_ID]
        return f"https://history.example.com/{tenant.name}/history/{app_id}/jobs/"

    tenant.submit(
        "pi", None, executors=1, conf=LOGS | {"spark.ui.port": 4141}, driver={"ports": {4141: spark_ui}}
    )
    tenant.submit("no-log", None, driver={"run_seconds": 0})
    tenant.wait_phase("pi", "Running")
    first, ui = page(), cli.start("ui", "pi")
    [address] = until(opened)
    assert urllib3.request("GET", address).data == b"Spark Jobs"

    cli("suspend", "pi")
    until(lambda: not tenant.pods("pi", "driver"))
    assert cli.refuses("ui", "pi").endswith(f"Its last attempt is at {first}")
    cli("resume", "pi")
    tenant.wait_phase("pi", "Running")
    second = page()
    tenant.finish("pi")
    assert ui.code() == 0
    assert (ui.stdout, second in ui.stderr) == (f"{address}\n", True)
    assert f"History: {second} {first} (attempt 0)" in " ".join(cli("status", "pi").stdout.split())
    assert cli("ui", "pi").stdout == f"{second}\n"
    until(lambda: opened() == [address, second])

    tenant.wait_phase("no-log", "Succeeded")
    assert "spark.eventLog.enabled=true" in cli.refuses("ui", "no-log")


def test_a_cluster_leads_to_its_masters_ui(cli, tenant, spark_ui):
    tenant.submit_cluster(queue=None)
    tenant.wait_phase("standalone", "Running", CLUSTER)
    tenant.wait_running("standalone", 1, "master")
    ui = cli.start("ui", "standalone", "--no-browser")
    ui.expect("does not answer yet")
    tenant.steer(tenant.pods("standalone", "master")[0], ports={8080: spark_ui})
    ui.expect("Forwarding")
    assert urllib3.request("GET", ui.stdout.strip()).data == b"Spark Jobs"
