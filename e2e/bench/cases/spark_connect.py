"""What connecting adds to Spark's own start, and the relay's speed against `kubectl port-forward`.

Inside a node that is up, `python -m e2e.bench.cases.spark_connect [MIB]` runs it on that node's operator.
"""

import asyncio
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from e2e.bench.arena import Figures
from e2e.node.images import REPOSITORY
from e2e.sandbox import tools
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.waiting import until
from spark_kueue.client.forwarding import forward
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import connect
from spark_kueue.client.spark_connect.manifest import ServerRequest, server_submission
from spark_kueue.client.spark_connect.server import open_server
from spark_kueue.client.staging import stage
from spark_kueue.client.submission import Submission

_PORT, _ROUNDS, _MIB = 9000, 3, 1 << 20
# Runs in the driver's pod. A client says how many MiB it wants to read, and how many it will write.
_PEER = f"""
import socket
server, block = socket.create_server(("127.0.0.1", {_PORT})), bytearray({_MIB})
print("listening", flush=True)
while True:
    with server.accept()[0] as peer, peer.makefile("rb") as incoming:
        down, up = map(int, incoming.readline().split() or (0, 0))
        for _ in range(up):
            incoming.readinto(block)
        for _ in range(down):
            peer.sendall(block)
        peer.sendall(b".")
"""


def connect_and_forward(cluster: Cluster, mebibytes: int) -> Figures:
    queue = REPOSITORY / "examples/queues/single.yaml"
    cluster.kubectl("apply", "--filename", queue)
    try:
        return asyncio.run(_measure(cluster, mebibytes))
    finally:
        cluster.kubectl("delete", "--filename", queue)


async def _measure(cluster: Cluster, mebibytes: int) -> Figures:
    from pyspark.sql import SparkSession  # `session` imports it while the server starts.

    def new_session(url: str) -> float:
        began = time.monotonic()
        spark = SparkSession.builder.remote(url).create()
        assert spark.version
        seconds = time.monotonic() - began
        spark.stop()
        return seconds

    called, reports = time.time(), list[float]()
    request = ServerRequest(Submission(queue="spark"))
    staged = stage(server_submission(request), print, dict, lambda *_: None, lambda _: None)
    async with (
        connect(str(cluster.kubeconfig), None, "default", print) as session,
        open_server(session, request, staged, None, lambda _: reports.append(time.time())) as server,
    ):
        noticed, listening = time.time(), _listening_since(cluster, server.job)
        # The first session also loads Spark's classes, as on any server. The second shows the relay's share.
        first, second = [await asyncio.to_thread(new_session, server.url) for _ in range(2)]
        figures = {
            "sparks_start_s": listening - reports[0] + first - second,
            "connecting_adds_s": (reports[0] - called) + (noticed - listening) + second,
        }
        with (
            _kubectl(cluster, "exec", _driver(server.job), "--", "python3", "-c", _PEER),
            _kubectl(cluster, "port-forward", _driver(server.job), f":{_PORT}") as line,
        ):
            theirs = int(re.findall(r":(\d+) ->", line)[0])
            async with forward(session, server.job, _PORT) as ours:
                return figures | await asyncio.to_thread(_speeds, ours, theirs, mebibytes)


def _speeds(ours: int, theirs: int, size: int) -> Figures:
    figures: Figures = {}
    for direction, amounts in (("down", (size, 0)), ("up", (0, size))):
        rounds = [[size / _transfer(port, *amounts) for port in (ours, theirs)] for _ in range(_ROUNDS)]
        relay, kubectl = map(statistics.median, zip(*rounds, strict=True))
        figures |= {f"{direction}_mib_per_s": relay, f"{direction}_against_kubectl": relay / kubectl}
    return figures


def _transfer(port: int, down: int, up: int) -> float:
    """Returns the seconds that it takes to read and to write these MiB."""
    block, began = bytearray(_MIB), time.monotonic()
    with socket.create_connection(("127.0.0.1", port)) as peer, peer.makefile("rb") as incoming:
        peer.sendall(b"%d %d\n" % (down, up))
        for _ in range(up):
            peer.sendall(block)
        for _ in range(down):
            incoming.readinto(block)
        if incoming.read(1) != b".":
            raise RuntimeError("The transfer was cut short.")
    return time.monotonic() - began


@contextmanager
def _kubectl(cluster: Cluster, *words: str) -> Iterator[str]:
    """Runs kubectl during the block, and yields the first line that it prints."""
    command = [str(tools.binary("kubectl")), f"--kubeconfig={cluster.kubeconfig}", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline()
        finally:
            process.kill()


def _listening_since(cluster: Cluster, job: JobView) -> float:
    """Returns when the driver said that it is ready. It opens its port a moment before that."""

    def logged() -> list[str]:
        return re.findall(
            r"(\S+) Spark Connect is ready", cluster.kubectl("logs", _driver(job), "--timestamps")
        )

    return datetime.fromisoformat(until(logged)[0]).timestamp()


def _driver(job: JobView) -> str:
    assert job.status.driver
    return job.status.driver.name


if __name__ == "__main__":
    print(connect_and_forward(Cluster(Path(os.environ["KUBECONFIG"]).parent), int([*sys.argv, "256"][1])))
