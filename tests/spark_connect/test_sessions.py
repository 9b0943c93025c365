"""`session()` with real PySpark, on the sandbox. The suite `spark-connect` has the real server."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import spark_kueue
from e2e.sandbox import manifests, steering
from e2e.sandbox.waiting import PATIENCE, until
from spark_kueue.client.spark_connect import manifest, readiness
from spark_kueue.models import keys
from tests.integration.test_defaults import set_defaults
from tests.integration.test_multikueue import manager, manager_plane  # noqa: F401
from tests.spark_connect.conftest import asks, grant, token_of

APPLICATION = "SparkApplication"


def jobs(tenant):
    return tenant.api.list(APPLICATION)


def wait_until_nothing_is_left(tenant):
    until(lambda: not (jobs(tenant) or tenant.api.list("Secret")), "the server and its token to go")


def test_it_waits_showing_why_and_its_server_goes_with_the_block(tenant, client, stand_in):
    tenant.queue(cpu=2)
    tenant.api.create(manifests.bare_workload("other", "main", cpu=2))
    tenant.wait_usage(2)
    shown = []

    def show(line):
        shown.append(line)
        if "WaitingForQuota" in line:
            tenant.api.delete("Workload", "other")

    with (
        pytest.raises(ZeroDivisionError),
        client.session(queue="main", conf=stand_in.conf, on_progress=show) as spark,
    ):
        [job] = jobs(tenant)
        assert (spark.version, spark.active()) == ("4.2.0", spark)
        assert stand_in.tokens == {token := token_of(tenant, job)}
        assert token not in json.dumps([tenant.api.list(kind) for kind in (APPLICATION, "Pod", "ConfigMap")])
        driver = tenant.driver(job["metadata"]["name"])["spec"]["containers"][0]
        assert (driver["image"], driver["args"][-2:]) == ("apache/spark:4.2.0-python3", ["1800.0", "120.0"])
        assert job["spec"]["applicationTolerations"]["ttlAfterStopMillis"] == 600_000
        raise ZeroDivisionError
    assert "connected to Spark 4.2.0" in shown[-1]
    wait_until_nothing_is_left(tenant)
    tenant.wait_usage(0)


def test_a_timeout_and_ctrl_c_in_the_queue_leave_nothing(tenant, client):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(spark_kueue.WaitTimeoutError, match="gave up waiting for connect-server-"):
        client.session(queue="missing", timeout=0.5)
    with pytest.raises(KeyboardInterrupt):
        client.session(queue="missing", on_progress=interrupt)
    wait_until_nothing_is_left(tenant)


def test_a_waiting_client_keeps_its_server_and_that_of_a_silent_one_is_deleted(tenant, client, monkeypatch):
    def renewed():
        return [
            job for job in jobs(tenant) if int(job["metadata"]["annotations"][keys.WANTED_SECONDS]) > 1800
        ]

    with monkeypatch.context() as patch, ThreadPoolExecutor() as thread:
        patch.setattr(readiness, "_RENEWAL_SECONDS", 0.6)
        waiting = thread.submit(client.session, queue="missing", timeout=PATIENCE)
        [job] = until(renewed, "a renewal")
        tenant.api.delete(APPLICATION, job["metadata"]["name"])
        assert "was deleted before it started" in str(waiting.exception())

    monkeypatch.setattr(manifest, "WANTED_SECONDS", 2)
    with pytest.raises(spark_kueue.JobDeletedError, match="if its client is silent"):
        client.session(queue="missing", timeout=PATIENCE)
    wait_until_nothing_is_left(tenant)
    until(lambda: not tenant.api.list("Workload"), "its place in the queue to go")


def test_a_multikueue_queue_is_refused_also_for_a_user_who_cannot_read_queues(manager):  # noqa: F811
    with (
        spark_kueue.Client(kubeconfig=grant(manager, "analyst")) as client,
        pytest.raises(spark_kueue.JobFailedError, match="cannot run in a MultiKueue queue"),
    ):
        client.session(queue="main", timeout=PATIENCE)
    assert not manager.api.list("Workload")


def test_defaults_for_batch_jobs_neither_hold_a_server_back_nor_restart_it(tenant, client, stand_in):
    tolerations = {"instanceConfig": {"initExecutors": 3}, "restartConfig": {"restartPolicy": "Always"}}
    set_defaults(tenant, applicationTolerations=tolerations)
    with client.session("lab", conf=stand_in.conf, timeout=PATIENCE):
        tenant.finish("lab")
        tenant.wait_phase("lab", "Succeeded")
        assert tenant.wait_state("lab", "TerminatedWithoutReleaseResources")


def test_the_newest_session_is_the_active_one(client, stand_in):
    with client.session("lab", conf=stand_in.conf) as first:
        with client.session("lab") as second:
            assert first.active() is second
        assert first.active() is first


def test_a_named_server_that_cannot_be_reached_is_not_restarted_for_ever(client):
    with pytest.raises(spark_kueue.JobFailedError, match="no client reached it in time"):
        client.session("lab", conf=steering.spark_conf("driver", run_seconds=0.2), timeout=PATIENCE)


def test_a_preemption_is_an_error_at_once_and_withdraws_the_server(tenant, client, stand_in):
    tenant.queue(cpu=2)
    with client.session(queue="main", conf=stand_in.conf) as spark:
        tenant.api.create(manifests.bare_workload("urgent", "main", cpu=2, priority=1000))
        wait_until_nothing_is_left(tenant)
        with pytest.raises(Exception, match=r"server connect-server-\w+ is Suspended.*start a new one"):
            until(lambda: not asks(spark), "the connection to end")


def test_a_server_that_fails_gives_its_cause(client):
    last_words = 'Traceback (most recent call last):\n  File "a.py", line 1, in main\nRuntimeError: no tokens'
    conf = steering.spark_conf("driver", run_seconds=0.5, exit_code=1, last_words=last_words)
    with pytest.raises(spark_kueue.JobFailedError, match="no tokens"):
        client.session(conf=conf)


def test_a_named_server_is_shared_and_starts_afresh_or_is_replaced(tenant, client, stand_in):
    with ThreadPoolExecutor() as threads:
        sessions = list(threads.map(lambda _: client.session("lab", conf=stand_in.conf), range(3)))
    [first] = jobs(tenant)
    for each in sessions:
        each.stop()
    assert (len(set(stand_in.released)), stand_in.tokens) == (3, {token_of(tenant, first)})
    selector = tenant.api.get("Service", "lab-connect")["spec"]["selector"]
    assert selector.items() <= tenant.driver("lab")["metadata"]["labels"].items()
    with pytest.raises(spark_kueue.JobExistsError, match="differs in its idle timeout"):
        client.session("lab", conf=stand_in.conf, idle_timeout=60)

    with client.session("lab") as forgotten:
        tenant.finish("lab")  # As the idle watch does.
        tenant.wait_phase("lab", "Succeeded")
        with pytest.raises(Exception, match="lab has ended, because it was idle"):
            until(lambda: not asks(forgotten), "the connection to end")
        with client.session("lab") as spark:
            assert spark.active() is spark and len(stand_in.tokens) == 1

    tenant.finish("lab")
    tenant.wait_phase("lab", "Succeeded")
    with client.session("lab", conf=stand_in.conf, idle_timeout=60):
        [second] = jobs(tenant)
    assert stand_in.tokens - {token_of(tenant, second)} and len(stand_in.tokens) == 2
    owner = tenant.api.get("Service", "lab-connect")["metadata"]["ownerReferences"][0]
    assert owner["uid"] == second["metadata"]["uid"] != first["metadata"]["uid"]


def test_another_job_of_the_name_and_another_secret_are_left_alone(tenant, client):
    tenant.submit("etl", None, driver={"run_seconds": 0})
    tenant.wait_state("etl", "ResourceReleased")
    with pytest.raises(spark_kueue.JobExistsError, match="is not a named Spark Connect server"):
        client.session("etl", queue="main")
    assert jobs(tenant)[0]["status"]["phase"] == "Succeeded"

    tenant.api.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"token": "x"}}
    )
    conf = {"spark.kubernetes.driver.secretKeyRef.SPARK_CONNECT_AUTHENTICATE_TOKEN": "db:token"}
    tenant.submit(
        "odd", None, conf=conf, metadata={"labels": {"spark.operator/connect-server": "named"}}, suspend=True
    )
    with pytest.raises(spark_kueue.ClientError, match="the Secret db is not the token of app/odd"):
        client.session("odd")


@pytest.mark.parametrize("right", ["pods/portforward", "secrets"])
def test_a_missing_right_is_named_before_the_wait(tenant, right):
    client = spark_kueue.Client(kubeconfig=grant(tenant, "limited", without=right))
    with pytest.raises(spark_kueue.ClusterError, match=right):
        client.session("lab", queue="missing")
    wait_until_nothing_is_left(tenant)


async def test_blocking_calls_work_on_the_loop_of_the_async_client(tenant, kubeconfig, stand_in):
    async with spark_kueue.AsyncClient(kubeconfig=kubeconfig) as client:
        waiting = asyncio.ensure_future(client.session(queue="missing"))
        await asyncio.to_thread(until, lambda: jobs(tenant))
        waiting.cancel()
        async with client.session(conf=stand_in.conf) as spark:
            await client.close()
            assert asks(spark) == "4.2.0"
    assert spark.is_stopped and waiting.cancelled()
    wait_until_nothing_is_left(tenant)


def test_a_program_that_exits_without_stop_deletes_its_server(tenant, kubeconfig, stand_in):
    call = f"Client(kubeconfig={str(kubeconfig)!r}).session(conf={stand_in.conf})"
    command = [sys.executable, "-c", f"import spark_kueue; spark_kueue.{call}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0 and done.stderr.endswith("connected to Spark 4.2.0\n"), done.stderr
    wait_until_nothing_is_left(tenant)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": "apache/spark:3.5.10"}, "Spark 3.5.10 has no tokens"),
        ({"spark_version": "3.4.1"}, "Spark 3.4.1 has no tokens"),
        ({"conf": {"spark.connect.authenticate.token": "mine"}}, "random token in a Secret"),
        ({"conf": {"spark.connect.grpc.binding.port": 1}}, "binding.port cannot be set"),
        ({"conf": {"spark.kubernetes.namespace": "other"}}, "namespace cannot be set"),
        ({"idle_timeout": 0}, "between a second and a year"),
        ({"idle_timeout": float("inf")}, "between a second and a year"),
    ],
)
def test_bad_options_are_refused_without_a_cluster(tmp_path, options, message):
    with pytest.raises(spark_kueue.InvalidJobError, match=message):
        spark_kueue.Client(kubeconfig=tmp_path / "none").session(**options)
