"""A kind without pods, which a setting switches off, goes through the same control loop as the others."""

import asyncio
from dataclasses import replace

from spark_kueue.controller import kinds
from spark_kueue.controller.decision.plan import Create, Plan, Replace
from spark_kueue.controller.lifecycle.kind import KindController
from spark_kueue.controller.process.leader import Leader
from spark_kueue.controller.process.tasks import background
from spark_kueue.kube.api import path
from spark_kueue.models.base import Model
from spark_kueue.models.crds import definition
from spark_kueue.models.kinds import CONFIG_MAP, Kind
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.settings import Settings
from spark_kueue.models.status import Status
from tests.runtime.stand_ins import page, virtual

NOTE = Kind("example.com/v1", "Note", "notes")
LABEL = "example.com/note"
TYPE = ResourceType(
    NOTE,
    "note",
    "Text in a ConfigMap.",
    Model,
    LABEL,
    roles=None,
    owns=(CONFIG_MAP,),
    is_served=lambda settings: settings.lease_name == "with-notes",
)


def decide_note(snapshot, resource, _):
    if not snapshot.owned:
        metadata = {"namespace": "ns", "name": resource.ref.name, "labels": {LABEL: resource.ref.name}}
        return Plan((Create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),))
    written = Status(message="Written.")
    if resource.status == written:
        return Plan()
    return Plan((Replace(resource.ref, {"status": written.wire()}, status=True),))


class Api:
    """Has one Note, accepts every write, and sends the watch events that the test gives it."""

    def __init__(self):
        self.listed, self.writes, self.config_map_events = [], asyncio.Queue(), asyncio.Queue()
        self.version = 1

    def stored(self, body):
        self.version += 1
        identity = {"uid": str(self.version)} | body["metadata"] | {"resourceVersion": str(self.version)}
        return body | {"metadata": identity}

    async def request(self, method, target, *, params=None, body=None, **_):
        if method == "GET":
            self.listed.append((target, params.get("labelSelector")))
            note = {"metadata": {"namespace": "ns", "name": "hello", "uid": "note", "resourceVersion": "1"}}
            return page(1, *[note] * (target == path(NOTE, "")))
        self.writes.put_nowait((method, target, reply := self.stored(body)))
        return reply

    async def watch(self, target, params, seconds):
        is_ours = (target, params.get("labelSelector")) == (path(CONFIG_MAP, ""), LABEL)
        while True:
            yield await (self.config_map_events if is_ours else asyncio.Queue()).get()


async def start(spawn, monkeypatch, lease_name):
    settings = Settings(watched_namespaces=("*",), lease_name=lease_name)
    monkeypatch.setitem(kinds.KINDS, (NOTE.group, NOTE.name), KindController(TYPE, decide_note, None))
    monkeypatch.setattr(kinds, "TYPES", (*kinds.TYPES, TYPE))
    monkeypatch.setattr("gc.freeze", lambda: None)
    leader = Leader(api := Api(), lambda: settings, spawn)
    spawn(leader.run())
    while not leader.working:
        await asyncio.sleep(1)
    return api


def test_a_spec_without_nested_models_gets_a_crd():
    class NoteSpec(Model):
        text: str

    version = definition(replace(TYPE, spec=NoteSpec))["spec"]["versions"][0]
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert spec["properties"] == {"text": {"type": "string"}}


@virtual
async def test_a_kind_without_pods_keeps_its_owned_objects(monkeypatch):
    async with background() as spawn:
        api = await start(spawn, monkeypatch, "with-notes")
        assert [target for target, selector in api.listed if selector == LABEL] == [path(CONFIG_MAP, "")]
        create, status = await api.writes.get(), await api.writes.get()
        assert create[:2] == ("POST", path(CONFIG_MAP, "ns"))
        assert status[:2] == ("PUT", path(NOTE, "ns", "hello") + "/status")

        api.config_map_events.put_nowait({"type": "DELETED", "object": api.stored(create[2])})
        assert (await api.writes.get())[:2] == create[:2]


@virtual
async def test_a_kind_that_is_switched_off_is_not_watched_and_needs_no_crd(monkeypatch):
    async with background() as spawn:
        api = await start(spawn, monkeypatch, "plain")
        assert api.listed
        assert not [each for each in api.listed if each[0] == path(NOTE, "") or each[1] == LABEL]
        assert NOTE.name not in [each["spec"]["names"]["kind"] for each in kinds.definitions(Settings())]
