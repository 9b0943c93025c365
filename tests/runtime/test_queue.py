import asyncio
from itertools import pairwise
from typing import NamedTuple

import pytest

from spark_kueue.controller.runtime.queue import Priority, WorkQueue
from tests.runtime.stand_ins import now, virtual


class Key(NamedTuple):
    namespace: str
    name: object


X, Y = Key("a", "x"), Key("a", "y")


async def take(queue, count=None):
    keys = []
    for _ in range(queue.depth if count is None else count):
        keys.append(key := await queue.get())
        queue.done(key)
    return keys


@virtual
async def test_a_key_waits_once_has_one_worker_and_runs_once_more_if_added_meanwhile():
    queue = WorkQueue(50)
    queue.add(X, Priority.NEW)
    queue.add(X, Priority.NEW)
    assert await queue.get() == X
    second_worker = asyncio.create_task(queue.get())
    queue.add(X, Priority.NEW)
    queue.add(X, Priority.NEW)
    await asyncio.sleep(1)
    assert not second_worker.done()
    queue.done(X)
    assert await second_worker == X
    queue.done(X)
    assert queue.backlog == 0


@virtual
async def test_a_cancelled_worker_loses_no_key():
    queue = WorkQueue(50)
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    queue.add(X, Priority.NEW)
    first.cancel()
    assert await second == X


@virtual
async def test_adding_again_raises_a_priority_and_never_lowers_it():
    queue = WorkQueue(50)
    queue.add(Y, Priority.RUN)
    queue.add(X, Priority.IDLE)
    queue.add(X, Priority.RELEASE)
    queue.add(X, Priority.IDLE)
    assert await take(queue) == [X, Y]


@pytest.mark.parametrize("flood", list(Priority))
@virtual
async def test_one_namespaces_flood_does_not_starve_anothers_new_job(flood):
    queue = WorkQueue(50)
    for number in range(2000):
        queue.add(Key("busy", number), flood)
        queue.add(Key("busy", f"new-{number}"), Priority.NEW)
    queue.add(X, Priority.NEW)
    assert X in await take(queue, 16)


@pytest.mark.parametrize("ending", [Priority.END, Priority.RELEASE])
@virtual
async def test_a_namespace_gets_a_share_of_the_workers_and_an_ending_gets_any(ending):
    queue = WorkQueue(3)
    for number in range(5):
        queue.add(Key("busy", number), Priority.NEW if number % 2 else Priority.RUN)
    workers = [asyncio.create_task(queue.get()) for _ in range(10)]

    async def taken():
        await asyncio.sleep(1)
        return [worker.result() for worker in workers if worker.done()]

    assert await taken() == [Key("busy", 0), Key("busy", 2)]
    queue.add(X, Priority.NEW)
    queue.add(Key("busy", 3), ending)
    assert set((await taken())[2:]) == {X, Key("busy", 3)}
    queue.done(Key("busy", 3))
    assert len(await taken()) == 4
    queue.done(Key("busy", 0))
    assert (await taken())[4:] == [Key("busy", 4)]
    for worker in workers:
        worker.cancel()


@virtual
async def test_a_namespace_keeps_its_order_and_every_priority_gets_turns():
    queue = WorkQueue(50)
    for number in range(100):
        for priority in Priority:
            queue.add(Key(priority.name, number), priority)
    taken = await take(queue, 48)
    assert [key.name for key in taken if key.namespace == "RELEASE"] == list(range(42))
    assert {key.namespace for key in taken} == set(Priority.__members__)


@pytest.mark.parametrize(("ending", "turns"), [(Priority.END, 8), (Priority.RELEASE, 2)])
@virtual
async def test_keys_that_have_waited_long_get_every_other_turn_unless_quota_waits_to_be_freed(ending, turns):
    queue = WorkQueue(50)
    for number in range(100):
        queue.add(Key("ending", number), ending)
        queue.add(Key("new", number), Priority.NEW)
    assert [key.namespace for key in await take(queue, 16)].count("new") == 2
    await asyncio.sleep(4)
    assert [key.namespace for key in await take(queue, 16)].count("new") == turns


@virtual
async def test_the_earlier_timer_wins_and_an_event_waits_for_none():
    queue = WorkQueue(50)
    for seconds in (50, 10, 30):
        queue.add_after(X, seconds, Priority.NEW)
    queue.add(X, Priority.NEW)
    assert (await take(queue, 1), round(now())) == ([X], 0)
    assert (await take(queue, 1), round(now())) == ([X], 10)
    await asyncio.sleep(100)
    assert (queue.depth, queue.timers) == (0, 0)


@virtual
async def test_failures_back_off_to_a_cap_and_success_resets_that():
    queue, times = WorkQueue(50), [0]
    for _ in range(14):
        queue.retry(X)
        await take(queue, 1)
        times.append(now())
    pauses = [round(later - earlier, 2) for earlier, later in pairwise(times)]
    assert (pauses[:3], pauses[-2:]) == ([0.05, 0.1, 0.2], [30, 30])
    queue.forget(X)
    queue.retry(X)
    await take(queue, 1)
    assert round(now() - times[-1], 2) == 0.05


@virtual
async def test_retries_share_a_budget_and_forgotten_keys_leave_nothing():
    queue, keys = WorkQueue(50), [Key("a", number) for number in range(10_000)]
    for key in keys:
        queue.retry(key)
    await asyncio.sleep(5)
    assert 900 < queue.depth < 1100
    await take(queue)
    for key in keys:
        queue.forget(key)
    await asyncio.sleep(100)
    assert not (queue.backlog or queue.timers or queue._failures or queue._shares_in_use or any(queue._lanes))
