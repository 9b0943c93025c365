"""Benchmarks with many applications. Unless a case says otherwise, each has a driver and no executors."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from e2e.bench.arena import Arena, Figures, Meter
from e2e.bench.race import (
    KubeflowRace,
    Make,
    Race,
    driver_only,
    fresh_names,
    kubeflow_driver_only,
    racing,
    whole_lives,
)
from e2e.sandbox import manifests, steering
from e2e.sandbox.kueue import merged
from e2e.sandbox.tenant import QUEUE, Tenant

RUN_SECONDS = 20
CALM_GAP_SECONDS = 0.5
PROBES = 10


def _run_seconds(count: int) -> float:
    return min(RUN_SECONDS, count / 3)  # Shorter only in a quick trial.


async def burst(arena: Arena, count: int, queue: str | None = None) -> Figures:
    return await whole_lives(arena, count, _run_seconds(count), queue=queue)


async def burst_with_executors(arena: Arena, count: int) -> Figures:
    """Runs a queued burst on the simulated node, with Spark's default of two executors for each driver."""
    seconds = _run_seconds(count)
    conf = steering.spark_conf("driver", run_seconds=seconds)
    return await whole_lives(
        arena, count, seconds, queue=QUEUE, make=partial(manifests.application, conf=conf)
    )


async def calm(arena: Arena, count: int, queue: str | None = None) -> Figures:
    return await whole_lives(arena, count, _run_seconds(count), CALM_GAP_SECONDS, queue)


async def scaling(arena: Arena, count: int) -> Figures:
    few = await burst(arena, count // 10)
    await arena.clear()
    many = await burst(arena, count)
    return {
        "cpu_per_app_at_a_tenth_ms": few["cpu_per_app_ms"],
        "cpu_per_app_ms": many["cpu_per_app_ms"],
        "cpu_growth": many["cpu_per_app_ms"] / few["cpu_per_app_ms"],
        "peak_memory_mib": many["peak_memory_mib"],
    }


async def both_apis(arena: Arena, count: int, gap: float = 0) -> Figures:
    """Runs N applications of each API in turn, on the same operator. No two specs are equal."""
    lives = partial(whole_lives, arena, make=_unique(kubeflow_driver_only), race_type=KubeflowRace)
    apache = await whole_lives(arena, count, _run_seconds(count), gap, make=_unique(driver_only))
    await arena.clear()
    await lives(arena.contender.warm_up)
    kubeflow = await lives(count, _run_seconds(count), gap)
    shown = ["cpu_per_app_ms", "peak_memory_mib", "requests_per_app", "submit_to_driver_p50_ms"]
    return {
        **{f"apache_{name}": apache[name] for name in shown},
        **{f"kubeflow_{name}": kubeflow[name] for name in shown},
        "cpu_ratio": kubeflow["cpu_per_app_ms"] / apache["cpu_per_app_ms"],
    }


def _unique(make: Make) -> Make:
    return lambda name, queue: merged(make(name, queue), {"spec": {"sparkConf": {"spark.bench.name": name}}})


async def delete(arena: Arena, count: int) -> Figures:
    names = fresh_names(count)
    async with racing(arena) as race:
        await race.submit_all(names)
        await race.reach("running", names)
        await arena.settle(1)
        meter = Meter(arena)
        await arena.delete("SparkApplication", names)
        await race.reach("deleted", names)
        applications_gone = meter.seconds()
        await race.reach("driver_gone", names)
        return {
            "applications_gone_s": applications_gone,
            "drivers_gone_too_s": meter.seconds(),
            "requests_per_app": sum(meter.requests().values()) / count,
        }


async def finish_in_burst(arena: Arena, count: int) -> Figures:
    probes = fresh_names(PROBES)
    async with racing(arena, QUEUE) as race:
        await race.submit_all(probes)
        await race.reach("running", probes)
        await _probe_during_burst(race, count, probes, race.end_driver)
        await race.reach("quota_free", probes)
        await race.reach("exit_visible", probes)
    return _typical_and_worst("exit_seen_to_quota_free", race.between("exit_visible", "quota_free", probes))


async def flood(arena: Arena, count: int) -> Figures:
    probes = fresh_names(PROBES)
    with Tenant(arena.plane) as neighbour:
        async with racing(arena) as flooding, racing(arena, tenant=neighbour) as race:
            await _probe_during_burst(flooding, count, probes, race.submit)
            await race.reach("driver", probes)
    return _typical_and_worst("neighbour_submit_to_driver", race.between("submitted", "driver", probes))


async def _probe_during_burst(
    race: Race, count: int, probes: Sequence[str], act: Callable[[str], Awaitable[None]]
) -> None:
    """Acts on one probe after each equal share of the burst, so the last meets the longest backlog."""
    names, share = fresh_names(count), -(-count // len(probes))
    acts = []
    for number, probe in enumerate(probes):
        await race.submit_all(names[number * share : (number + 1) * share])
        acts.append(asyncio.ensure_future(act(probe)))
    await asyncio.gather(*acts)


def _typical_and_worst(label: str, seconds: list[float]) -> Figures:
    return {
        f"{label}_p50_ms": 1000 * sorted(seconds)[len(seconds) // 2],
        f"{label}_max_ms": 1000 * max(seconds),
    }
