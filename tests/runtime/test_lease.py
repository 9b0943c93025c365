import asyncio

import pytest

from spark_kueue.controller.runtime.lease import Lease, LeaseLost, Timing
from tests.runtime.stand_ins import Lister, error, now, virtual

PATH = "/apis/coordination.k8s.io/v1/namespaces/a/leases/lock"


def candidate(api, identity):
    return Lease(api, "a", "lock", identity, Timing(15, 10, 2))


async def leading():
    api = Lister()
    await (leader := candidate(api, "one")).acquire()
    return api, leader, asyncio.create_task(leader.keep())


@virtual
async def test_of_many_candidates_one_leads_for_as_long_as_it_renews():
    api = Lister()
    leases = [candidate(api, str(number)) for number in range(5)]

    async def compete(lease):
        await lease.acquire()
        await lease.keep()

    tasks = [asyncio.create_task(compete(lease)) for lease in leases]
    await asyncio.sleep(600)
    assert sum(lease.held() for lease in leases) == 1
    assert not any(task.done() for task in tasks)


@pytest.mark.parametrize("phase", [0.1, 1, 1.9])
@virtual
async def test_a_standby_follows_a_dead_leader_after_its_deadline_and_within_20_seconds(phase):
    api, leader, keeping = await leading()
    await asyncio.sleep(phase)
    waiting = asyncio.create_task(candidate(api, "two").acquire())
    await asyncio.sleep(30.2 - phase)
    keeping.cancel()
    died = now()
    await waiting
    assert 13 < now() - died < 17.1 and not leader.held()
    assert api.objects[PATH]["spec"]["leaseTransitions"] == 1


@pytest.mark.parametrize("renewed", ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
@virtual
async def test_expiry_takes_the_holders_duration_and_ignores_its_clock(renewed):
    api = Lister()
    spec = {"holderIdentity": "apache", "leaseDurationSeconds": 180, "renewTime": renewed}
    api.objects[PATH] = {"metadata": {"name": "lock"}, "spec": spec}
    await candidate(api, "two").acquire()
    assert round(now()) == 180


@pytest.mark.parametrize("trouble", [error(503), lambda: asyncio.sleep(1000)])
@virtual
async def test_the_renew_deadline_also_bounds_a_hung_request(trouble):
    api, leader, keeping = await leading()
    api.trouble = trouble
    with pytest.raises(LeaseLost):
        await keeping
    assert round(now(), 1) == 10 and not leader.held()


@virtual
async def test_one_hung_request_does_not_cost_the_lease():
    api, leader, _ = await leading()
    api.trouble = lambda: asyncio.sleep(1000)
    await asyncio.sleep(3)
    api.trouble = None
    await asyncio.sleep(60)
    assert leader.held()


@virtual
async def test_nor_does_a_slow_server():
    api, leader, _ = await leading()
    api.trouble = lambda: asyncio.sleep(4)
    await asyncio.sleep(60)
    assert leader.held()


@virtual
async def test_a_lease_that_another_has_taken_is_lost_at_once():
    api, leader, keeping = await leading()
    await api.request("PATCH", PATH, body={"spec": {"holderIdentity": "two"}})
    with pytest.raises(LeaseLost, match="held by two"):
        await keeping
    assert now() < 3 and not leader.held()


@virtual
async def test_a_released_lease_is_free_at_once():
    api, leader, keeping = await leading()
    keeping.cancel()
    await leader.release()
    await candidate(api, "two").acquire()
    assert now() < 1 and not leader.held()


@virtual
async def test_also_when_a_cancelled_renewal_lands_during_the_release():
    api, leader, keeping = await leading()
    keeping.cancel()

    async def renewal_lands():
        if api.calls[-1] == "PUT":
            api.trouble = None
            await api.request("PATCH", PATH, body={})

    api.trouble = renewal_lands
    await leader.release()
    assert api.objects[PATH]["spec"]["holderIdentity"] == ""
