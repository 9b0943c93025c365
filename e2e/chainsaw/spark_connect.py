"""The steps of the suite `spark-connect`. The first argument names one.

The manual's examples run as a user with only the manual's Role. The checks are made as an administrator.
"""

import contextlib
import dataclasses
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

import spark_kueue
from e2e.sandbox import manifests
from e2e.sandbox.client import Client, Object
from e2e.sandbox.quota import reserved_pods
from e2e.sandbox.waiting import stays, until
from spark_kueue.client.spark_connect.manifest import token_secret

REPOSITORY = Path(__file__).parents[2]
APPLICATION, NAME = "SparkApplication", "analysis"
IDLE_SECONDS, PATIENCE = 15, 300


def example(heading: str, language: str = "python") -> str:
    section = (REPOSITORY / "docs/spark-connect.md").read_text().partition(f"## {heading}\n")[2]
    return str(re.findall(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)[0])


def run(code: str, **names: Any) -> dict[str, Any]:
    """Runs an example, and returns its variables, with what it printed as `printed`."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return names | {"printed": printed.getvalue().strip()}


@contextlib.contextmanager
def fails(expected: type[Exception], pattern: str) -> Iterator[None]:
    try:
        yield
    except expected as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"Nothing failed with {pattern!r}")


class Story:
    def __init__(self) -> None:
        self.scratch, self.namespace = Path(os.environ["SCRATCH"]), os.environ["NAMESPACE"]
        self.api = Client(self.scratch / "administrator").within(self.namespace)
        os.environ["KUBECONFIG"] = str(self.scratch / "analyst")

    def grant_rights(self) -> None:
        self.api.apply(yaml.safe_load(example("Rights", "yaml")))
        reply = self.api.request("POST", f"{self.api.path('ServiceAccount')}/analyst/token", {"spec": {}})
        login = dataclasses.replace(self.api.login, token=json.loads(reply)["status"]["token"])
        (self.scratch / "analyst").write_text(login.kubeconfig(self.namespace))

    def one_program(self) -> None:
        self._take_all_quota()
        (file := self.scratch / "program.py").write_text(example("A session for one program"))
        command = [sys.executable, str(file)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
            assert program.stderr
            assert any("WaitingForQuota" in line for line in program.stderr), "It never said why it waits."
            self.api.delete("Workload", "urgent")
            printed, errors = program.communicate()
        assert (program.returncode, printed) == (0, "499500\n"), errors
        until(lambda: not self.api.list(APPLICATION), "the deletion")

    def notebook(self) -> None:
        """Runs the notebook in a process that is killed at its end."""
        done = subprocess.run([sys.executable, "-m", "e2e.chainsaw.spark_connect", "killed_notebook"])
        assert done.returncode == -signal.SIGKILL

    def killed_notebook(self) -> None:
        spark = run(example("A named server").replace("minutes=10", f"seconds={IDLE_SECONDS}"))["spark"]
        assert spark.conf.get("spark.sql.execution.pythonUDF.arrow.enabled") == "false"  # The image has none.
        with ThreadPoolExecutor() as thread:
            # Its tasks sleep, so it wants three executors until it is interrupted.
            sleeping = spark.range(0, 6, 1, 6).selectExpr("java_method('java.lang.Thread', 'sleep', 600000L)")
            query = thread.submit(sleeping.collect)
            until(lambda: self._slots() == 4, "the server to grow to three executors", PATIENCE)
            self._stays_up()
            assert not query.done(), query.result()
            spark.interruptAll()
        stream = spark.readStream.format("rate").load().writeStream.format("noop")
        stream = stream.trigger(processingTime="1 hour").start()
        until(lambda: stream.lastProgress, "the stream's first batch", PATIENCE)
        self._stays_up()
        self._check_token()
        self._run_in_pod()
        stream.stop()
        os.kill(os.getpid(), signal.SIGKILL)

    def idled(self) -> None:
        ended = self.api.wait(APPLICATION, NAME, lambda job: job["status"]["phase"] != "Running", PATIENCE)
        assert ended["status"]["phase"] == "Succeeded", ended["status"]
        self.api.wait("ClusterQueue", "spark", lambda queue: queue["status"]["reservingWorkloads"] == 0)

    def other_client(self) -> None:
        command = example("Any other client", "sh").split()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as connect:
            try:
                assert connect.stdout
                os.environ["SPARK_REMOTE"] = connect.stdout.readline().strip()
                names = run(example("Any other client"))
                assert names["printed"] == "False", "The view has outlived its server."
                self._take_all_quota()
                self.api.wait(APPLICATION, NAME, lambda job: job["status"]["phase"] != "Running")
                until(lambda: not self.api.list("Pod", "spark-role=driver"), "the driver to go")
                with fails(PySparkException, f"The Spark Connect server {NAME} is (Suspended|Submitted)"):
                    names["spark"].sql("select 1").collect()
                names["spark"].stop()  # At its exit, PySpark would wait ten minutes for the relay.
                self.api.delete(APPLICATION, NAME)
                assert connect.wait(PATIENCE) == 6
            finally:
                connect.kill()
        self.api.delete("Workload", "urgent")

    def no_tokens(self) -> None:
        with fails(spark_kueue.JobFailedError, "has no tokens"):
            # The general image declares the version, and the driver's own contradicts it.
            conf = {"spark.kubernetes.driver.container.image": "apache/spark:3.5.10"}
            spark_kueue.Client().session(queue="research", image="apache/spark:4.2.0", conf=conf)

    def _take_all_quota(self) -> None:
        self.api.create(manifests.bare_workload("urgent", "spark", cpu=4, priority=1000))

    def _slots(self) -> int:
        return sum(sum(reserved_pods(each).values()) for each in self.api.list("Workload"))

    def _stays_up(self) -> None:
        """Sends the server nothing for longer than its idle timeout."""
        log = f"{self.api.path('Pod')}/{NAME}-0-driver/log?tailLines=200"
        stays(lambda: b"has been idle" not in self.api.request("GET", log), "it is busy", IDLE_SECONDS + 3)

    def _token(self) -> str:
        secret = self.api.get("Secret", token_secret(self.api.get(APPLICATION, NAME)))
        return b64decode(secret["data"]["token"]).decode()

    def _check_token(self) -> None:
        token, driver = self._token(), self.api.get("Pod", f"{NAME}-0-driver")
        with fails(OSError, "unreachable"):
            socket.create_connection((driver["status"]["podIP"], 15002))
        command = ["spark-kueue", "connect", NAME, "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as connect:
            try:
                assert connect.stdout
                address, _, printed_token = connect.stdout.readline().strip().partition(";token=")
                assert printed_token == token
                for url in (address, f"{address};token=wrong"):
                    with fails(PySparkException, "UNAUTHENTICATED"):
                        SparkSession.builder.remote(url).create().sql("select 1")
            finally:
                connect.kill()
        kinds = APPLICATION, "Pod", "ConfigMap", "Event", "Workload", "Service"
        shown = json.dumps([self.api.list(kind) for kind in kinds]).encode()
        pod = f"{self.api.path('Pod')}/{NAME}-0-driver"
        shown += self.api.request("GET", f"{pod}/log")
        shown += self.api.request("GET", f"{pod}:4040/proxy/environment/")
        shown += subprocess.check_output(["sh", "-c", "cat /proc/[0-9]*/cmdline 2> /dev/null; true"])
        assert b"spark.app.id" in shown and token.encode() not in shown

    def _run_in_pod(self) -> None:
        """Runs a client in a pod, which borrows this machine's Python and its packages."""
        folders = dict(enumerate(dict.fromkeys((sys.base_prefix, sys.prefix, str(REPOSITORY)))))
        token = {"name": token_secret(self.api.get(APPLICATION, NAME)), "key": "token"}
        container: Object = {
            "name": "client",
            "image": "apache/spark:4.2.0",
            "command": [sys.executable, "-B", "-m", "e2e.chainsaw.spark_connect", "in_pod"],
            "workingDir": str(REPOSITORY),
            "securityContext": {"runAsUser": 0},
            "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": token}}],
            "volumeMounts": [
                {"name": f"v{n}", "mountPath": path, "readOnly": True} for n, path in folders.items()
            ],
        }
        spec = {
            "serviceAccountName": "analyst",
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": f"v{n}", "hostPath": {"path": path}} for n, path in folders.items()],
        }
        self.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": spec})
        pod = self.api.wait("Pod", "client", lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"))
        log = self.api.request("GET", f"{self.api.path('Pod')}/client/log").decode()
        assert pod["status"]["phase"] == "Succeeded", log


def in_pod() -> None:
    with spark_kueue.Client().session(NAME) as spark:
        assert spark.catalog.tableExists("global_temp.numbers")
    direct = run(example("Inside the cluster"), SparkSession=SparkSession, token=os.environ["TOKEN"])["spark"]
    assert direct.catalog.tableExists("global_temp.numbers")


if __name__ == "__main__":
    (in_pod if sys.argv[1] == "in_pod" else getattr(Story(), sys.argv[1]))()
