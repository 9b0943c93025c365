import asyncio
import re

from spark_kueue.controller.decision.plan import Event, Ref
from spark_kueue.controller.runtime import events
from spark_kueue.controller.runtime.events import Recorder
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.reason import Reason
from spark_kueue.models.settings import Settings
from tests.runtime.stand_ins import Lister, error, virtual

HELD = Event(Reason("SuspendHeld"), "held")


def app(name="pi"):
    return Ref(APPLICATION, "a", name, f"uid-{name}", "1")


def start(api=None, **settings):
    api, policy = api or Lister(), Settings(**settings)
    recorder = Recorder(api, lambda: policy)
    recorder.task = asyncio.create_task(recorder.run())
    return api, recorder


async def stored(api, after=1):
    await asyncio.sleep(after)
    return [(each["reason"], each["message"], each["count"]) for each in api.objects.values()]


@virtual
async def test_a_repeat_raises_the_count_unless_it_is_identical_and_recent():
    api, recorder = start()
    recorder.record(app(), HELD)
    recorder.record(app(), HELD)
    assert await stored(api, after=301) == [("SuspendHeld", "held", 1)]
    recorder.record(app(), HELD)
    recorder.record(app(), Event(Reason("SuspendHeld"), "still held"))
    assert await stored(api) == [("SuspendHeld", "still held", 3)]


@virtual
async def test_the_next_process_goes_on_counting():
    api, recorder = start()
    recorder.record(app(), HELD)
    await stored(api)
    start(api)[1].record(app(), HELD)
    assert await stored(api) == [("SuspendHeld", "held", 2)]


@virtual
async def test_exclusions_match_whole_reasons_and_messages_are_cut():
    api, recorder = start(events_excluded_reasons=(re.compile("Driver.*"), re.compile("Kueue")))
    recorder.record(app(), Event(Reason("DriverReady"), "ready"))
    recorder.record(app(), Event(Reason("KueueAdmitted"), "x" * 5000))
    start(api, events_enabled=False)[1].record(app(), HELD)
    assert await stored(api) == [("KueueAdmitted", "x" * 1021 + "...", 1)]


@virtual
async def test_a_burst_is_sent_with_warnings_first_and_is_not_lost():
    api, recorder = start()
    for number in range(3000):
        recorder.record(app(f"pi-{number}"), HELD)
    recorder.record(app(), Event(Reason("Failed", warning=True), "failed"))
    sent = await stored(api, after=10)
    assert sent[0][0] == "Failed" and len(sent) == 3001


@virtual
async def test_an_outage_delays_an_event_and_a_refusal_drops_it():
    api, recorder = start()
    api.trouble = error(403)
    recorder.record(app("refused"), HELD)
    await asyncio.sleep(1)
    api.trouble = error(503)
    recorder.record(app(), HELD)
    await asyncio.sleep(20)
    api.trouble = None
    assert len(await stored(api, after=5)) == 1
    assert len(api.calls) < 20


@virtual
async def test_memory_is_bounded_and_a_deleted_resource_leaves_none(monkeypatch):
    monkeypatch.setattr(events, "MAX_PENDING", 10)
    monkeypatch.setattr(events, "MAX_REMEMBERED", 20)
    api, recorder = start()
    resources = [app(f"pi-{number}") for number in range(100)]
    for resource in resources:
        recorder.record(resource, HELD)
    assert (recorder.pending, len(recorder._last)) == (10, 20)
    for resource in resources:
        recorder.forget(resource.uid)
    assert len(await stored(api)) == 10
    assert not (recorder.pending or recorder._last)


@virtual
async def test_a_flush_waits_for_what_is_being_sent():
    api, recorder = start()
    api.trouble = lambda: asyncio.sleep(1)
    recorder.record(app(), HELD)
    await asyncio.sleep(0.5)
    await recorder.flush()
    assert len(api.objects) == 1
