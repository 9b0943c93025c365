"""`spark-kueue connect`, with real PySpark as its client."""

import signal
from contextlib import ExitStack

import pytest

from e2e.sandbox import manifests
from e2e.sandbox.waiting import until
from tests.spark_connect.conftest import asks, token_of


def test_the_address_outlasts_a_preemption_and_the_command_ends_with_the_server(
    tenant, kubeconfig, offline, stand_in
):
    from pyspark.sql import SparkSession

    tenant.queue(cpu=2)
    connect = ["connect", "lab", "--port=0", f"--kubeconfig={kubeconfig}"]
    first = offline.start(*connect, "--queue=main", *(f"--conf={k}={v}" for k, v in stand_in.conf.items()))
    first.expect("Give that address")
    [url] = first.stdout.splitlines()
    assert url.endswith(f"/;token={token_of(tenant, tenant.api.get('SparkApplication', 'lab'))}")

    with ExitStack() as cleanup:
        cleanup.callback((spark := SparkSession.builder.remote(url).create()).stop)
        assert asks(spark) == "4.2.0"
        tenant.api.create(manifests.bare_workload("urgent", "main", cpu=2, priority=1000))
        first.expect("Suspended")
        with pytest.raises(Exception, match=r"The Spark Connect server lab is (Suspended|Submitted)"):
            until(lambda: not asks(spark), "the connection to end")
        tenant.api.delete("Workload", "urgent")
        tenant.wait_phase("lab", "Running")
        assert asks(spark) == "4.2.0"

    second = offline.start(*connect)
    second.expect("Give that address")
    second.process.send_signal(signal.SIGINT)
    assert second.code() == 130
    tenant.finish("lab")
    assert first.code() == 0 and "lab has ended, because it was idle" in first.stderr


def test_a_timeout_leaves_the_server_in_its_queue(tenant, kubeconfig, offline):
    done = offline(
        "connect", "lab", "--queue=missing", "--port=0", "--timeout=0.2", f"--kubeconfig={kubeconfig}", code=5
    )
    assert (done.stdout, "lab goes on" in done.stderr) == ("", True)
    assert tenant.api.get("SparkApplication", "lab")["spec"]["driverArgs"] == ["1800.0", "1800.0"]
