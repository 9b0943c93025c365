"""Workers, tasks, sentinels, metrics and the log, each on its own."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import generate_latest

from spark_kueue.controller.decision.plan import Ref
from spark_kueue.controller.decision.snapshot import Key, Resource
from spark_kueue.controller.process.metrics import ResourceMetrics
from spark_kueue.controller.process.sentinels import Sentinels
from spark_kueue.controller.process.tasks import background
from spark_kueue.controller.process.workers import Workers
from spark_kueue.controller.runtime.metrics import REGISTRY
from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from spark_kueue.kube.api import path
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION
from tests.process.probes import total
from tests.runtime.stand_ins import Lister, error, now, virtual

KEY = Key(APPLICATION, "a", "pi")
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def start_workers(reconcile, settled=lambda _: True):
    queue = WorkQueue(50)
    workers = Workers(queue, reconcile, settled)
    workers.tasks = [asyncio.create_task(workers.work()) for _ in range(2)]
    queue.add(KEY, Priority.NEW)
    return queue, workers


@virtual
async def test_an_unexpected_error_is_retried_and_ends_no_worker():
    visits = []

    async def reconcile(key):
        visits.append(key)
        return ["done"][max(3 - len(visits), 0)]

    queue, workers = start_workers(reconcile)
    await asyncio.sleep(60)
    assert (visits, queue.backlog) == ([KEY] * 3, 0)
    assert not any(task.done() for task in workers.tasks)


@virtual
async def test_a_key_waits_for_its_namespace_and_a_stop_for_the_pass_in_progress():
    finished, listed = [], set()

    async def reconcile(key):
        await asyncio.sleep(5)
        finished.append(key)
        return "done"

    queue, workers = start_workers(reconcile, listed.__contains__)
    await asyncio.sleep(10)
    listed.add("a")
    workers.unpark()
    await asyncio.sleep(1)
    queue.add(KEY, Priority.NEW)
    await workers.drain()
    assert round(now()) == 15
    await asyncio.sleep(60)
    assert finished == [KEY]


async def test_a_dead_background_task_ends_all_others():
    async def die():
        raise OSError

    with pytest.raises(ExceptionGroup):
        async with background() as spawn:
            other = spawn(asyncio.Event().wait())
            spawn(die())
            await asyncio.Event().wait()
    assert other.cancelled()


def sentinel(generation):
    metadata = {"namespace": "a", "name": "pi", "generation": generation, "labels": {keys.SENTINEL: "True"}}
    return Resource(Ref(*KEY, "1", "1"), {"metadata": metadata, "spec": {}})


@pytest.mark.parametrize(("refusal", "late"), [(None, True), (error(500), False), (error(422), False)])
@virtual
async def test_a_sentinel_is_late_until_a_worker_has_seen_the_edit(refusal, late):
    api = Lister()
    api.objects[path(*KEY)] = sentinel(1).raw
    api.trouble, sentinels = refusal, Sentinels(api)
    sentinels.observe(None, sentinel(1))
    for _ in range(2):
        assert not sentinels.troubles()
        await sentinels.check(60)
        await asyncio.sleep(60)
    sentinels.observe(sentinel(1), sentinel(2))
    assert bool(sentinels.troubles()) == late
    sentinels.reconciled(KEY)
    assert not sentinels.troubles()


def application(namespace, **status):
    metadata = {"namespace": namespace, "name": "pi", "creationTimestamp": NOON.isoformat()}
    raw = {"metadata": metadata | {"labels": {keys.QUEUE_NAME: "main"}}, "spec": {}, "status": status}
    return Resource.parse(Ref(APPLICATION, namespace, "pi", "1", "1"), raw)


def test_waits_are_measured_from_stored_times_and_a_groups_series_end_after_it():
    metrics, admitted_at = ResourceMetrics(), NOON + timedelta(seconds=90)
    conditions = [{"type": "Admitted", "status": "True", "lastTransitionTime": admitted_at.isoformat()}]
    waiting, admitted, running = (
        application("measured", phase=phase, conditions=conditions)
        for phase in ("Submitted", "Admitted", "Running")
    )
    metrics.observe(waiting, admitted, admitted_at)
    metrics.observe(admitted, running, admitted_at + timedelta(seconds=7))
    eviction = {"suspendReason": "KueueEviction", "reason": "Preempted"}
    eviction |= {"currentStateSummary": "Suspended", "lastTransitionTime": NOON.isoformat()}
    metrics.observe(running, application("measured", phase="Suspended", currentState=eviction), NOON)
    metrics.refresh_gauges([running], NOON + timedelta(hours=1))
    metrics.refresh_gauges([], NOON + timedelta(hours=1, minutes=5))
    text = generate_latest(REGISTRY).decode()
    assert total(text, "admission_wait_seconds_sum", namespace="measured") == 90
    assert total(text, "start_latency_seconds_sum", namespace="measured") == 7
    assert total(text, "evictions_total", namespace="measured") == 1
    metrics.refresh_gauges([], NOON + timedelta(hours=2))
    assert b"measured" not in generate_latest(REGISTRY)


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_log_quotes_no_value_in_an_error_and_no_name_can_forge_a_line(form):
    program = f"""
import structlog
from spark_kueue.controller.process import logs
from spark_kueue.models.settings import Settings
logs.configure(Settings(log_format={form!r}))
log, secret = structlog.get_logger(), "hunter" + "2"
log.info("Seen", name="a\\nforged\\x1b[2J")
for mistake in (lambda: int(secret), lambda: Settings(parallelism=secret), lambda: {{}}["field"]):
    try:
        mistake()
    except Exception:
        log.exception("Failed")
"""
    output = subprocess.run(
        [sys.executable, "-c", program], text=True, capture_output=True, check=True
    ).stderr
    assert not any(words in output for words in ("hunter2", "\nforged", "\x1b"))
    assert all(words in output for words in ("ValueError", "parallelism: int_parsing", "KeyError: 'field'"))
    assert form == "text" or len([json.loads(line) for line in output.splitlines()]) == 4
