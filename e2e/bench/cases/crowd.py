"""How quickly the commands answer in a cluster with very many jobs."""

import asyncio
import statistics
import subprocess
import time
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from itertools import islice

import orjson
import urllib3

from e2e.bench.arena import Arena, Figures
from e2e.sandbox.client import Object
from e2e.sandbox.tenant import QUEUE
from e2e.sandbox.waiting import until
from spark_kueue.models import keys

RUNNING, WAITING = "running-model", "waiting-model"  # A copy has its number in the place of "model".
_CPUS_EACH = 3
_STORED_AT = ("/registry/spark.apache.org/sparkapplications/", "/registry/kueue.x-k8s.io/workloads/")
_WRITES_AT_ONCE = 100


async def fill(arena: Arena, count: int) -> None:
    """Leaves `count` applications with a Workload each. A tenth of them run, and the others wait.

    The real operator and Kueue handle one job of each sort, and are then stopped. The rest are copies that go
    straight into etcd, which takes seconds instead of ten minutes. The copies have no pods.
    """
    await asyncio.to_thread(_fill, arena, count)


async def answer(arena: Arena, count: int) -> Figures:
    last = WAITING.replace("model", str(count - 1))
    return {
        "queue_s": command_seconds(arena, "queue", expected=last[:8]),
        "usage_s": command_seconds(arena, "usage", "--since=7d", "--by=queue", expected=f" {count} "),
        "usage_by_job_s": command_seconds(arena, "usage", "--since=7d", expected=last),
        "status_s": command_seconds(arena, "status", last, expected="Place:"),
    }


def command_seconds(arena: Arena, *words: str, expected: str) -> float:
    """Returns the median time of a command, which must print the expected text."""
    connection = f"--kubeconfig={arena.plane.kubeconfig}", f"--namespace={arena.tenant.name}"
    times = []
    for _ in range(3):
        started = time.monotonic()
        printed = subprocess.check_output([*arena.contender.command_line, *words, *connection], text=True)
        times.append(time.monotonic() - started)
        if expected not in printed:
            raise RuntimeError(f"{words[0]} did not print {expected!r}: {printed[:500]}")
    return statistics.median(times)


def _fill(arena: Arena, count: int) -> None:
    tenant, running = arena.tenant, max(count // 10, 1)
    cluster_queue = tenant.queue(cpu=_CPUS_EACH)
    for name, phase in ((RUNNING, "Running"), (WAITING, "Submitted")):
        tenant.submit(name, executors=_CPUS_EACH - 1)
        tenant.wait_phase(name, phase)
    tenant.api.wait("SparkApplication", WAITING, lambda job: "quota for" in job["status"].get("message", ""))
    tenant.wait_usage(_CPUS_EACH)
    arena.operator.kill()
    arena.plane.kueue.stop()
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        tenant.api.delete_all(kind)  # Without Kueue, they would refuse every write.
    etcd = _Etcd(arena.plane.daemons["etcd"].command)
    originals = [each for prefix in _STORED_AT for each in etcd.read(prefix)]
    for model, numbers in ((RUNNING, range(1, running)), (WAITING, range(running + 1, count))):
        stored = [(key, value) for key, value in originals if model.encode() in key]
        etcd.write(each for number in numbers for each in _copy(stored, model, number))
    tenant.queue(cpu=_CPUS_EACH * running)
    counts = {
        "reservingWorkloads": running,
        "admittedWorkloads": running,
        "pendingWorkloads": count - running,
    }
    for kind, name in (("ClusterQueue", cluster_queue), ("LocalQueue", QUEUE)):
        tenant.api.patch(kind, name, {"status": counts}, "status")
    last = WAITING.replace("model", str(count - 1))
    _wait_until_cached(arena, "SparkApplication", f"fieldSelector=metadata.name={last}")
    _wait_until_cached(arena, "Workload", f"labelSelector={keys.APP_NAME}={last}")


def _copy(stored: Sequence[tuple[bytes, bytes]], model: str, number: int) -> Iterator[tuple[bytes, bytes]]:
    """Yields the keys and values of a job and its Workload, with another name and new UIDs."""
    changes = {orjson.loads(value)["metadata"]["uid"]: str(uuid.uuid4()) for _, value in stored}
    changes[model] = model.replace("model", str(number))
    for key, value in stored:
        for old, new in changes.items():
            key, value = (each.replace(old.encode(), new.encode()) for each in (key, value))
        yield key, value


def _wait_until_cached(arena: Arena, kind: str, selector: str) -> None:
    url, api = f"{arena.path(kind)}?resourceVersion=0&{selector}", arena.tenant.api
    until(
        lambda: orjson.loads(api.request("GET", url))["items"], f"the last {kind} to be cached", timeout=300
    )


class _Etcd:
    """Reads and writes through etcd's JSON gateway."""

    def __init__(self, command: Sequence[str]) -> None:
        self._url = next(each for each in command if each.startswith("--listen-client-urls=")).partition("=")[
            2
        ]

    def read(self, prefix: str) -> list[tuple[bytes, bytes]]:
        found = self._call(
            "range", {"key": _text(prefix.encode()), "range_end": _text(f"{prefix}~".encode())}
        )
        return [(b64decode(each["key"]), b64decode(each["value"])) for each in found["kvs"]]

    def write(self, pairs: Iterator[tuple[bytes, bytes]]) -> None:
        while batch := list(islice(pairs, _WRITES_AT_ONCE)):
            puts = [{"requestPut": {"key": _text(key), "value": _text(value)}} for key, value in batch]
            self._call("txn", {"success": puts})

    def _call(self, method: str, body: Object) -> Object:
        reply = urllib3.request("POST", f"{self._url}/v3/kv/{method}", body=orjson.dumps(body), timeout=60)
        if reply.status != 200:
            raise RuntimeError(f"etcd refused {method}: {reply.data.decode()}")
        result: Object = orjson.loads(reply.data)
        return result


def _text(data: bytes) -> str:
    return b64encode(data).decode()
