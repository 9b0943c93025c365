"""Virtual time, and an API server whose every answer the test gives."""

import asyncio
import functools
from typing import NamedTuple

from spark_kueue.controller.runtime.store import Listing, Store
from spark_kueue.kube.api import ApiError
from spark_kueue.models.kinds import POD
from tests.simulation.clock import Clock


def virtual(test):
    """Runs an async test on a clock that jumps to the next timer."""

    @functools.wraps(test)
    def run(*arguments, **keywords):
        with Clock() as clock:
            task = clock.create_task(test(*arguments, **keywords))
            while not task.done() and clock.step(horizon=1e6):
                assert clock.seconds < 1e6, "the test never ends"
            assert task.done(), "the test waits for something that cannot happen"
            for each in asyncio.all_tasks(clock):
                each.cancel()
        task.result()

    return run


def now():
    return asyncio.get_running_loop().time()


def pod(name, version, uid=None, namespace="a", labels=None, **metadata):
    identity = {"name": name, "namespace": namespace, "uid": uid or name, "resourceVersion": str(version)}
    return {"metadata": identity | {"labels": labels or {}} | metadata}


def page(version, *items, more=""):
    return {"metadata": {"resourceVersion": str(version), "continue": more}, "items": list(items)}


def error(code, reason="", message="refused"):
    return ApiError(code, reason, message)


class Recording(Store):
    """Holds each pod as "uid@version", and notes what it parsed and announced."""

    def __init__(self, kind=POD):
        self.parsed, self.changes = [], []
        super().__init__(kind, self._describe, on_change=lambda *change: self.changes.append(change))

    def _describe(self, raw):
        self.parsed.append(text := "{uid}@{resourceVersion}".format(**raw["metadata"]))
        return text

    def news(self):
        changes, self.changes, self.parsed = self.changes, [], []
        return changes


def relist(store, scope, version, *items):
    store.stage(listing := Listing(), list(items))
    store.commit(scope, listing, version)


class Call(NamedTuple):
    method: str
    path: str
    params: dict
    body: dict | None
    at: float
    answer: asyncio.Queue

    def reply(self, *answers):
        """Objects or events, then perhaps an error or None, which ends a watch."""
        for answer in answers:
            self.answer.put_nowait(answer)


class Puppet:
    def __init__(self):
        self._calls = asyncio.Queue()

    async def next(self, method):
        call = await self._calls.get()
        assert call.method == method, call
        return call

    async def is_quiet(self, seconds=1):
        await asyncio.sleep(seconds)
        return self._calls.empty()

    async def request(self, method, path, *, params=None, body=None, content_type=None):
        return await _answer(self._ask(method, path, params, body))

    async def watch(self, path, params, seconds):
        call = self._ask("WATCH", path, {**params, "seconds": seconds}, None)
        while event := await _answer(call):
            yield {"type": event[0], "object": event[1]}

    def _ask(self, method, path, params, body):
        self._calls.put_nowait(call := Call(method, path, params, body, now(), asyncio.Queue()))
        return call


async def _answer(call):
    if isinstance(answer := await call.answer.get(), Exception):
        raise answer
    return answer


class Lister:
    """Stores objects by path, with versions. `trouble` is raised instead, or awaited first."""

    def __init__(self):
        self.objects, self.calls, self.trouble = {}, [], None

    async def request(self, method, path, *, params=None, body=None, content_type=None):
        self.calls.append(method)
        await asyncio.sleep(0.001)
        if isinstance(self.trouble, Exception):
            raise self.trouble
        if self.trouble:
            await self.trouble()
        if method == "POST":
            path += "/" + body["metadata"]["name"]
            if path in self.objects:
                raise error(409, "AlreadyExists")
        elif path not in self.objects:
            raise error(404)
        elif method == "PUT" and body["metadata"] != self.objects[path]["metadata"]:
            raise error(409, "Conflict")
        if method != "GET":
            stored = self.objects.get(path, {}) | body
            version = int(stored["metadata"].get("resourceVersion", 0)) + 1
            self.objects[path] = stored | {"metadata": stored["metadata"] | {"resourceVersion": str(version)}}
        return self.objects[path]
