import asyncio
from itertools import pairwise

import pytest

from spark_kueue.controller.runtime.informer import Informer
from spark_kueue.models.settings import Settings
from tests.runtime.stand_ins import Puppet, Recording, error, page, pod, virtual

WATCH_SECONDS = Settings().watch_seconds


def start(**options):
    api, store = Puppet(), Recording()
    informer = Informer(api, store, "a", "job", watch_seconds=WATCH_SECONDS, **options)
    informer.task = asyncio.create_task(informer.run())
    return api, store, informer


async def watching(**options):
    api, store, informer = start(**options)
    (await api.next("GET")).reply(page(10, pod("x", 5)))
    watch = await api.next("WATCH")
    store.news()
    return api, store, informer, watch


@virtual
async def test_the_first_list_is_consistent_filtered_and_paged():
    api, store, informer = start()
    first = await api.next("GET")
    assert first.params == {"labelSelector": "job", "limit": "250"}
    first.reply(page(10, pod("x", 5), more="next"))
    second = await api.next("GET")
    assert second.params == first.params | {"continue": "next"}
    assert not informer.settled and not len(store)
    second.reply(page(10, pod("y", 6)))
    watch = await api.next("WATCH")
    assert informer.settled and len(store) == 2
    assert (watch.params["resourceVersion"], watch.params["allowWatchBookmarks"]) == ("10", "true")


@pytest.mark.parametrize("code", [0, 410])
@virtual
async def test_a_broken_list_is_thrown_away(code):
    api, store, _ = start()
    (await api.next("GET")).reply(page(10, pod("x", 5), more="next"))
    (await api.next("GET")).reply(error(code))
    again = await api.next("GET")
    assert "continue" not in again.params
    again.reply(page(20, pod("y", 15)))
    await api.next("WATCH")
    assert store.news() == [(None, "y@15")]


@pytest.mark.parametrize("ending", [None, error(0), error(503)])
@virtual
async def test_a_watch_resumes_from_its_last_event_or_bookmark(ending):
    api, store, _, watch = await watching()
    watch.reply(("MODIFIED", pod("x", 11)), ("BOOKMARK", {"metadata": {"resourceVersion": "50"}}), ending)
    assert (await api.next("WATCH")).params["resourceVersion"] == "50"
    assert store.news() == [("x@5", "x@11")]


@pytest.mark.parametrize("expiry", [error(410), error(504, message="Timeout: Too large resource version")])
@virtual
async def test_an_expired_watch_is_followed_by_a_list_that_finds_the_deletions(expiry):
    api, store, _, watch = await watching()
    watch.reply(expiry)
    relist = await api.next("GET")
    assert "resourceVersion" not in relist.params
    relist.reply(page(99))
    await api.next("WATCH")
    assert store.news() == [("x@5", None)]


@virtual
async def test_timeouts_are_jittered_and_a_quiet_kind_is_not_blindness():
    api, _, informer, watch = await watching()
    timeouts = set()
    for _ in range(30):
        timeouts.add(watch.params["seconds"])
        await asyncio.sleep(watch.params["seconds"])
        assert not informer.stale
        watch.reply(None)
        watch = await api.next("WATCH")
    assert len(timeouts) > 3 and min(timeouts) >= WATCH_SECONDS


@pytest.mark.parametrize("ending", [None, error(503), error(403)])
@virtual
async def test_failing_watches_are_paced_and_mean_blindness_until_one_works(ending):
    api, _, informer, watch = await watching()
    times = []
    while not informer.stale:
        watch.reply(ending)
        times.append((watch := await api.next("WATCH")).at)
    assert 60 < times[-1] < 120
    assert all(later - earlier >= 0.5 for earlier, later in pairwise(times[4:]))
    await asyncio.sleep(watch.params["seconds"])
    watch.reply(None)
    await api.next("WATCH")
    assert not informer.stale


@pytest.mark.parametrize(("code", "problem"), [(404, "Pod (v1) is not installed"), (403, "refused")])
@virtual
async def test_an_optional_kind_says_why_it_is_missing_and_is_picked_up_later(code, problem):
    told = []
    api, store, informer = start(required=False, on_problem_change=lambda: told.append(store.problem("a")))
    for _ in range(60):
        (await api.next("GET")).reply(error(code))
    call = await api.next("GET")
    assert informer.settled and not informer.stale
    call.reply(page(10))
    await api.next("WATCH")
    assert told == [problem, None]


@pytest.mark.parametrize("code", [0, 429, 500])
@virtual
async def test_passing_trouble_at_the_start_is_waited_out_but_not_for_ever(code):
    api, _, informer = start(required=False, patience_seconds=20)
    call = await api.next("GET")
    while not informer.settled:
        refused_at = call.at
        call.reply(error(code))
        call = await api.next("GET")
    assert 20 <= refused_at < 25


@pytest.mark.parametrize(("code", "left"), [(404, 0), (403, 1)])
@virtual
async def test_a_withdrawn_right_is_not_a_deletion_but_a_removed_kind_is(code, left):
    api, store, _, watch = await watching(required=False)
    watch.reply(error(code))
    await api.next("GET")
    assert store.problem("a") and len(store) == left


@virtual
async def test_a_required_kind_is_never_settled_by_a_refusal():
    api, store, informer = start()
    (await api.next("GET")).reply(error(403))
    await api.next("GET")
    assert not informer.settled and store.problem("a") == "refused"
