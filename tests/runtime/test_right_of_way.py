import asyncio

from spark_kueue.controller.runtime.right_of_way import CLAIM_SECONDS, FEW_IN_FLIGHT, RightOfWay
from tests.runtime.stand_ins import now, virtual


class SlowApi:
    """The path is the number of seconds that a request takes."""

    async def request(self, method, path):
        sent_at = now()
        await asyncio.sleep(float(path))
        return round(sent_at, 2)


async def urgent(api, seconds):
    with api.claim():
        return await asyncio.create_task(api.request("GET", str(seconds)))


async def crowd(api):
    await asyncio.sleep(0.1)
    return await asyncio.gather(*(api.request("GET", "10") for _ in range(FEW_IN_FLIGHT + 1)))


@virtual
async def test_nobody_waits_without_urgent_work():
    assert set(await crowd(RightOfWay(SlowApi()))) == {0.1}


@virtual
async def test_all_but_a_few_wait_until_the_last_urgent_work_is_done():
    api = RightOfWay(SlowApi())
    *_, sent = await asyncio.gather(urgent(api, 0.2), urgent(api, 0.3), crowd(api))
    assert sent == [0.1] * FEW_IN_FLIGHT + [0.3]


@virtual
async def test_urgent_requests_wait_for_no_crowd():
    api = RightOfWay(SlowApi())
    others = asyncio.create_task(crowd(api))
    await asyncio.sleep(1)
    assert await urgent(api, 0) == 1
    await others


@virtual
async def test_urgent_work_that_hangs_delays_the_others_only_at_first():
    api = RightOfWay(SlowApi())
    hanging = asyncio.create_task(urgent(api, 30))
    assert (await crowd(api))[-1] == CLAIM_SECONDS
    assert len(set(await crowd(api))) == 1
    await hanging
