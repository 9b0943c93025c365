"""Measures what a large cluster costs the operator when nothing happens, and when it restarts."""

import asyncio
import functools
import itertools
import time
from datetime import datetime

from e2e.bench.arena import Arena, Figures, Meter, in_parallel
from e2e.bench.race import fresh_names
from e2e.sandbox import manifests
from e2e.sandbox.client import Object
from e2e.sandbox.tenant import QUEUE, history

EXECUTORS_EACH = 20
IDLE_SECONDS = 20
PODS_PER_CONFIG_MAP = 250
CONFIG_MAP_BYTES = 512 * 1024


async def fill_queue(arena: Arena, waiting: int) -> None:
    """A tenth as many applications run, each with its executors, and fill the quota. The others wait."""
    running = max(1, waiting // 10)
    arena.tenant.queue(cpu=running * (1 + EXECUTORS_EACH))
    path = arena.path("SparkApplication")
    states: dict[str, list[str]] = {}

    def note(_: str, application: Object) -> None:
        states[application["metadata"]["name"]] = history(application)[-1:]

    async def submit(count: int, state: str) -> None:
        names, conf = fresh_names(count), {"spark.executor.instances": EXECUTORS_EACH}
        await in_parallel(
            lambda name: arena.api.send("POST", path, manifests.application(name, QUEUE, conf)), names
        )
        await arena.until(lambda: all(states.get(name) == [state] for name in reversed(names)))

    async with arena.watching({path: note}):
        await submit(running, "RunningHealthy")
        await submit(waiting, "Submitted")
    await arena.settle(5)
    executors = await asyncio.to_thread(
        arena.tenant.api.list, "Pod", "spark-role=executor", "status.phase=Running"
    )
    if len(executors) != running * EXECUTORS_EACH:
        raise RuntimeError(f"{len(executors)} executors run, not {running * EXECUTORS_EACH}")


async def steady(arena: Arena, _: int) -> Figures:
    meter = Meter(arena)
    await asyncio.sleep(IDLE_SECONDS)
    return {
        "memory_mib": meter.memory_mib(),
        "cpu_percent": 100 * meter.cpu_seconds() / meter.seconds(),
        "writes": meter.writes(),
    }


async def restart(arena: Arena, _: int) -> Figures:
    arena.operator.stop()
    arena.operator.start()
    meter = Meter(arena)
    await arena.until(arena.operator.is_ready, meter)
    ready = meter.seconds()
    await _until_idle(arena, meter)
    renewals = [
        datetime.fromisoformat(entry["stageTimestamp"]).timestamp()
        for entry in arena.plane.audit(meter.position)
        if entry.get("objectRef", {}).get("resource") == "leases" and entry["verb"] != "get"
    ]
    events = sum(count for request, count in meter.requests().items() if request.endswith(" events"))
    return {
        "ready_s": ready,
        "cpu_until_idle_s": meter.cpu_seconds(),
        "peak_memory_mib": meter.peak_mib,
        "resources_rewritten": meter.writes() - events,
        "events_sent": events,
        "longest_lease_gap_s": max(b - a for a, b in itertools.pairwise([*renewals, time.time()])),
    }


async def unrelated(arena: Arena, pods: int) -> Figures:
    """Creates pods and ConfigMaps that are not Spark's in a watched namespace, then restarts the operator."""
    spec = {"containers": [{"name": "main", "image": "none"}]}
    data = {"data": "x" * CONFIG_MAP_BYTES}

    async def create(number: int) -> None:
        metadata = {"name": f"stranger-{number}", "labels": {"app": "stranger"}}
        await arena.api.send("POST", arena.path("Pod"), {"metadata": metadata, "spec": spec})
        if number % PODS_PER_CONFIG_MAP == 0:
            await arena.api.send("POST", arena.path("ConfigMap"), {"metadata": metadata, "data": data})

    async def memory_after_restart() -> float:
        arena.operator.restart()
        meter = Meter(arena)
        await _until_idle(arena, meter)
        return meter.memory_mib()

    before = await memory_after_restart()
    meter = Meter(arena)
    await in_parallel(create, range(pods))
    await _until_idle(arena, meter)
    return {
        "memory_before_mib": before,
        "memory_after_mib": meter.memory_mib(),
        "cpu_s": meter.cpu_seconds(),
        "memory_after_restart_mib": await memory_after_restart(),
    }


async def _until_idle(arena: Arena, overall: Meter) -> None:
    """Waits for three seconds in which the operator used under a tenth of a core."""
    while True:
        window = Meter(arena)
        await arena.until(functools.partial(_has_lasted, window, 3), overall)
        if window.cpu_seconds() < window.seconds() / 10:
            return


def _has_lasted(meter: Meter, seconds: float) -> bool:
    return meter.seconds() > seconds
