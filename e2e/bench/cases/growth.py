"""The same work at two sizes. A growth near 1 means that the cost per item does not depend on the size."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Sequence

from e2e.bench.arena import Arena, Figures, Meter, in_parallel
from e2e.bench.race import DRIVER_ONLY, fresh_names, whole_lives
from e2e.sandbox import manifests, steering
from e2e.sandbox.client import Object, is_true
from e2e.sandbox.tenant import QUEUE, history

POD_EVENTS = 200
POD_EVENT_GAP_SECONDS = 0.025
LARGE_APPLICATIONS = 40
EXECUTORS_EACH = 20


def _compared(small: Figures, large: Figures, cost: str) -> Figures:
    smaller = {f"smaller_{name}": value for name, value in small.items()}
    return large | smaller | {"growth": large[cost] / small[cost]}


async def executors(arena: Arena, count: int) -> Figures:
    small = await _one_application(arena, max(2, count // 10))
    await arena.clear()
    return _compared(small, await _one_application(arena, max(2, count)), "cpu_per_pod_event_ms")


@contextlib.asynccontextmanager
async def _ready_executors(arena: Arena) -> AsyncIterator[set[str]]:
    """Yields the growing set of the names of the executors that have become ready."""
    ready: set[str] = set()

    def note(_: str, pod: Object) -> None:
        if is_true(pod, "Ready"):
            ready.add(pod["metadata"]["name"])

    async with arena.watching({f"{arena.path('Pod')}?labelSelector=spark-role=executor": note}):
        yield ready


async def _one_application(arena: Arena, count: int) -> Figures:
    async with _ready_executors(arena) as ready:
        start = Meter(arena)
        conf = {"spark.kubernetes.allocation.batch.size": 50}
        arena.tenant.submit(fresh_names(1)[0], QUEUE, executors=count, conf=conf)
        await arena.until(lambda: len(ready) == count)
    await arena.settle()
    figures = {
        "cpu_per_executor_started_ms": 1000 * start.cpu_seconds() / count,
        "status_writes_while_starting": _status_writes(start),
    }
    first, *others = sorted(ready)
    # The job needs all its executors, so at first each change also turns the whole job ready or unready.
    figures |= {f"flapping_{name}": value for name, value in (await _pod_events(arena, others)).items()}
    await _set_ready(arena, first, False)
    await arena.settle()
    return figures | await _pod_events(arena, others)


async def _pod_events(arena: Arena, pods: Sequence[str]) -> Figures:
    """Spaced out, so that the operator cannot hide the cost of one event by handling many at once."""
    meter = Meter(arena)
    flips = ((pod, state) for pod in itertools.cycle(pods) for state in (False, True))
    for pod, state in itertools.islice(flips, POD_EVENTS):
        await _set_ready(arena, pod, state)
        await asyncio.sleep(POD_EVENT_GAP_SECONDS)
    await arena.settle()
    return {
        # Each change shows twice: as its annotation, and then in the status.
        "cpu_per_pod_event_ms": 1000 * meter.cpu_seconds() / (2 * POD_EVENTS),
        "status_writes_per_change": _status_writes(meter) / POD_EVENTS,
    }


async def _set_ready(arena: Arena, pod: str, ready: bool) -> None:
    change = {"metadata": {"annotations": steering.annotations(ready=ready)}}
    await arena.api.send("PATCH", f"{arena.path('Pod')}/{pod}", change)


def _status_writes(meter: Meter) -> int:
    return sum(n for request, n in meter.requests().items() if request.endswith("sparkapplications/status"))


async def scale_up(arena: Arena, count: int) -> Figures:
    """Starts many applications at once, each of which then adds its executors two at a time."""
    path = arena.path("SparkApplication")
    conf = {"spark.executor.instances": EXECUTORS_EACH, "spark.kubernetes.allocation.batch.size": 2}
    async with _ready_executors(arena) as ready:
        meter = Meter(arena)
        made = (manifests.application(name, None, conf) for name in fresh_names(count))
        await in_parallel(lambda application: arena.api.send("POST", path, application), made)
        await arena.until(lambda: len(ready) == count * EXECUTORS_EACH)
        all_ready = meter.seconds()
    await arena.settle()
    return {
        "all_executors_ready_s": all_ready,
        "cpu_per_app_ms": 1000 * meter.cpu_seconds() / count,
        "status_writes_per_app": _status_writes(meter) / count,
    }


async def clusters(arena: Arena, count: int) -> Figures:
    small = await _clusters(arena, max(1, count // 4))
    await arena.clear()
    return _compared(small, await _clusters(arena, count), "cpu_per_cluster_ms")


async def _clusters(arena: Arena, count: int) -> Figures:
    path, running = arena.path("SparkCluster"), set()

    def note(_: str, cluster: Object) -> None:
        if "RunningHealthy" in history(cluster):
            running.add(cluster["metadata"]["name"])

    async with arena.watching({path: note}):
        meter = Meter(arena)
        made = (manifests.spark_cluster(name, workers=2) for name in fresh_names(count))
        await in_parallel(lambda cluster: arena.api.send("POST", path, cluster), made)
        await arena.until(lambda: len(running) == count)
        all_running = meter.seconds()
    await arena.settle()
    return {
        "all_running_s": all_running,
        "cpu_per_cluster_ms": 1000 * meter.cpu_seconds() / count,
        "requests_per_cluster": sum(meter.requests().values()) / count,
    }


async def large_spec(arena: Arena, keys: int) -> Figures:
    return _compared(await _large(arena, max(1, keys // 4)), await _large(arena, keys), "cpu_per_key_us")


async def _large(arena: Arena, keys: int) -> Figures:
    """Applications with that many conf keys, and as many variables and annotations in each pod template."""
    conf = {f"spark.example.key{number}": f"value of key {number}" for number in range(keys)}
    variables = [{"name": f"VARIABLE_{number}", "value": "v" * 40} for number in range(keys)]
    template = {
        "metadata": {"annotations": {f"example.com/note-{number}": "n" * 40 for number in range(keys)}},
        "spec": {"containers": [{"name": "spark", "env": variables}]},
    }

    def make(name: str, queue: str | None) -> Object:
        role = {"podTemplateSpec": template}
        return manifests.application(name, queue, DRIVER_ONLY | conf, driverSpec=role, executorSpec=role)

    cpu = (await whole_lives(arena, LARGE_APPLICATIONS, make=make))["cpu_per_app_ms"]
    return {"cpu_per_app_ms": cpu, "cpu_per_key_us": 1000 * cpu / keys}
