"""Cases with real Spark, on the real node. They need root.

Each run gets a node of its own, which `e2e/bench/real_node.py` starts.
"""

import asyncio
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from e2e.bench.arena import Figures
from e2e.bench.contenders import Ability, Contender
from e2e.node.images import REPOSITORY
from e2e.node.machine import Node
from e2e.sandbox import manifests
from e2e.sandbox.client import ApiError, is_true
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.quota import reserved_pods
from e2e.sandbox.waiting import until

NODE = Node("bench")
DRIVER = "shuffler-0-driver"
PATIENCE = 600
BASE_PODS = 2


@dataclass(frozen=True)
class RealSparkCase:
    """A case that runs on a real node of its own, and not in an arena."""

    summary: str
    size: int
    measure: Callable[[Cluster, int], Figures]
    needs: Ability = Ability.KUEUE | Ability.WHOLE_API


async def on_real_node(
    measure: Callable[[Cluster, int], Figures], contender: Contender, size: int
) -> Figures:
    """Starts a node, and runs a case in it with the contender as its operator."""
    order = {
        "case": f"{measure.__module__}:{measure.__name__}",
        "size": size,
        "command": list(contender.command),
        "settings": dict(contender.settings),
        "definitions": list(contender.definitions()),
    }
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "order.json")).write_text(json.dumps(order))
        command = [sys.executable, "-m", "e2e.bench.real_node", str(file)]
        process = await asyncio.create_subprocess_exec(*command, cwd=REPOSITORY)
        try:
            if await process.wait():
                raise RuntimeError(f"The run on the real node failed. Its logs are in {NODE.home}.")
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
        figures: Figures = json.loads(file.with_name("figures.json").read_text())
        return figures


def lose_executors(cluster: Cluster, lost: int) -> Figures:
    """A Workload of a higher priority takes some of a job's three executors in its reduce stage."""
    _start_reduce_stage(cluster)
    started = time.monotonic()
    cluster.api.create(manifests.bare_workload("urgent", "spark", cpu=lost, priority=1000))

    def stopping() -> bool:
        pods = cluster.api.list("Pod", "spark-role=executor", "status.phase=Running")
        return sum("deletionTimestamp" not in pod["metadata"] for pod in pods) <= 3 - lost

    until(stopping, "the executors to be preempted")
    _finish_tasks(cluster)
    cluster.api.wait("Workload", "urgent", lambda workload: is_true(workload, "Admitted"))
    waited = time.monotonic() - started
    return _task_runs(cluster) | {"preemptor_waited_s": waited, "answer_after_s": time.monotonic() - started}


def idle_after_shuffle(cluster: Cluster, patience: int) -> Figures:
    """A job has its answer, and its driver stays. A job that never falls to its base counts `patience`."""
    _start_reduce_stage(cluster)
    _finish_tasks(cluster)
    _task_runs(cluster)
    started = time.monotonic()

    def held() -> int:
        return sum(sum(reserved_pods(each).values()) for each in cluster.api.list("Workload"))

    while held() > BASE_PODS and time.monotonic() - started < patience:
        time.sleep(1)
    return {"held_beyond_base_s": time.monotonic() - started, "cpus_beyond_base_at_end": held() - BASE_PODS}


def _start_reduce_stage(cluster: Cluster) -> None:
    cluster.kubectl("apply", "--filename", REPOSITORY / "examples/queues/single.yaml")
    cluster.api.create(yaml.safe_load((REPOSITORY / "e2e/chainsaw/fixtures/shuffler.yaml").read_text()))
    _logged(cluster, "Run 3 of a reduce task")


def _finish_tasks(cluster: Cluster) -> None:
    cluster.kubectl("exec", DRIVER, "--", "touch", "/tmp/finish")


def _task_runs(cluster: Cluster) -> Figures:
    """Waits for the job's answer, and returns how often its 12 map and 12 reduce tasks ran."""
    verdict, maps, reduces = _logged(
        cluster, r"The answer is (\w+) after (\d+) map and (\d+) reduce"
    ).groups()
    if verdict != "right":
        raise RuntimeError("The job's answer is wrong.")
    return {"map_runs": int(maps), "reduce_runs": int(reduces)}


def _logged(cluster: Cluster, pattern: str) -> re.Match[str]:
    def find() -> re.Match[str] | None:
        with suppress(ApiError):  # The driver may not have started yet.
            return re.search(
                pattern, cluster.api.request("GET", f"{cluster.api.path('Pod')}/{DRIVER}/log").decode()
            )
        return None

    return until(find, f"the driver to log {pattern!r}", PATIENCE)
