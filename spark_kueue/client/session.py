"""Connects to a cluster, and makes the requests that the rest of the client is built from."""

import asyncio
import copy
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Self, TypedDict, TypeVar, Unpack

from spark_kueue.client.errors import NotInstalledError, Warn
from spark_kueue.kube.api import JSON, MERGE_PATCH, ApiError, path
from spark_kueue.kube.credentials import Credentials
from spark_kueue.kube.http import Client
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import POD, Kind

T = TypeVar("T")

LISTED = "LISTED"  # The type of a watch event that holds a whole list.
RETRY_SECONDS = 1
LONGEST_OUTAGE_SECONDS = 900
_WATCH_SECONDS = 120
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
# Makes the API server refuse a field that an older CRD does not know, which it would otherwise drop.
_STRICT = {"fieldValidation": "Strict"}


class Query(TypedDict, total=False):
    """Which objects a list or a watch returns, and in which format."""

    labels: str  # A label selector.
    fields: str  # A field selector.
    table: bool  # Asks for a Table of the columns that kubectl shows, instead of whole objects.
    metadata: bool  # Asks a list for only the metadata of each object.
    changes_only: bool  # For a watch that needs no list: the list is cut to one item.


class Session:
    """A connection to a cluster, with a default namespace. In `list` and `watch`, "" means all namespaces."""

    def __init__(self, api: Client, namespace: str, warn: Warn) -> None:
        self.api, self.namespace, self.warn = api, namespace, warn

    def within(self, namespace: str | None) -> Self:
        """Returns a session on the same connections, with this default namespace if one is given."""
        other = copy.copy(self)
        other.namespace = namespace or self.namespace
        return other

    async def find(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        """Returns the object, or None if it does not exist."""
        try:
            return await self.api.request("GET", path(kind, namespace or self.namespace, name))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def list(self, kind: Kind, namespace: str, cached: bool = False, **query: Unpack[Query]) -> Object:
        """Returns a List or a Table. A `cached` one may lag a moment, and is far cheaper for the server."""
        params, accept = _encode(query)
        params |= {"resourceVersion": "0"} if cached else {}
        params |= {"limit": "1"} if query.get("changes_only") else {}
        try:
            listed = await self.api.request("GET", path(kind, namespace), params=params, accept=accept)
        except ApiError as error:
            raise _not_installed(kind) if error.code == 404 else error from None
        return listed | {"rows": listed.get("rows") or []} if query.get("table") else listed

    async def names(self, kind: Kind) -> Sequence[str]:
        """Returns the names of the kind's objects in the default namespace."""
        table = await self.list(kind, self.namespace, table=True, cached=True)
        return [row["cells"][0] for row in table["rows"]]

    async def create(self, kind: Kind, body: Object) -> Object:
        collection = path(kind, body["metadata"]["namespace"])
        try:
            return await self.api.request("POST", collection, params=_STRICT, body=body)
        except ApiError as error:
            unknown_kind = error.code == 404 and not error.message.startswith("namespaces")
            raise _not_installed(kind) if unknown_kind else error from None

    async def patch(self, kind: Kind, target: Object, change: Object) -> Object:
        """Applies a merge patch, unless another object has taken the name of `target`."""
        metadata = change.get("metadata", {}) | {"uid": target["metadata"]["uid"]}
        url, body = _path_of(kind, target), change | {"metadata": metadata}
        return await self.api.request("PATCH", url, params=_STRICT, body=body, content_type=MERGE_PATCH)

    async def delete(self, kind: Kind, target: Object, *, even_if_changed: bool = False) -> None:
        """Deletes the object if it is unchanged since it was read. It exists until its pods are gone.

        Even with `even_if_changed`, another object that has taken the name is left alone.
        """
        compared = ("uid",) if even_if_changed else ("uid", "resourceVersion")
        seen = {key: target["metadata"][key] for key in compared}
        options = {"preconditions": seen, "propagationPolicy": "Foreground"}
        try:
            await self.api.request("DELETE", _path_of(kind, target), body=options)
        except ApiError as error:
            if error.code != 404 and not (even_if_changed and error.code == 409):
                raise

    def log(self, namespace: str, pod: str, query: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        return self.api.stream(f"{path(POD, namespace, pod)}/log", query)

    async def watch(
        self, kind: Kind, namespace: str, version: str, **query: Unpack[Query]
    ) -> AsyncGenerator[tuple[str, Object], None]:
        """Yields the type and the object of each event after `version`, and reconnects through outages.

        If `version` is empty or has expired, it first yields a LISTED event with the whole list.
        """
        failing_since: float | None = None
        while True:
            began = time.monotonic()
            try:
                if not version:
                    listed = await self.list(kind, namespace, **query)
                    version, failing_since = listed["metadata"]["resourceVersion"], None
                    yield LISTED, listed
                params, accept = _encode(query)
                params["resourceVersion"] = version
                if query.get("changes_only"):  # Bookmarks keep the version of a quiet watch from expiring.
                    params["allowWatchBookmarks"] = "true"
                events = self.api.watch(path(kind, namespace), params, _WATCH_SECONDS, accept=accept)
                async with aclosing(events):
                    async for event in events:
                        version, failing_since = event["object"]["metadata"]["resourceVersion"], None
                        if event["type"] != "BOOKMARK":
                            yield event["type"], event["object"]
                failing_since = None
            except ApiError as error:
                if error.code == 410:
                    version = ""
                    continue
                outage = time.monotonic() - (failing_since or began)
                if not error.transient or outage > LONGEST_OUTAGE_SECONDS:
                    raise
                if failing_since is None:
                    failing_since = time.monotonic()
                    self.warn(f"{error.message}; trying again")
            await asyncio.sleep(began + RETRY_SECONDS - time.monotonic())

    async def versions(
        self, kind: Kind, namespace: str, name: str, uid: str, after: str = ""
    ) -> AsyncGenerator[Object, None]:
        """Yields each version of one object, until it is deleted or another object takes its name."""
        async with aclosing(self.watch(kind, namespace, after, fields=f"metadata.name={name}")) as changes:
            async for change, body in changes:
                current = next(iter(body["items"]), None) if change == LISTED else body
                if current is None or current["metadata"]["uid"] != uid:
                    return
                yield current
                if change == "DELETED":
                    return


@asynccontextmanager
async def connect(
    kubeconfig: str | None, context: str | None, namespace: str | None, warn: Warn
) -> AsyncIterator[Session]:
    """Opens a session. For each argument that is None, it chooses as kubectl does."""
    async with Client(await Credentials.load(kubeconfig, context)) as api:
        yield Session(api, namespace or api.namespace, warn)


async def cancel(tasks: Sequence[asyncio.Future[T]]) -> None:
    """Cancels the tasks and waits for them, so that no stream outlives the session's connections."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Runs the awaitables at the same time. Unlike `asyncio.gather`, it cancels the rest when one fails."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel(tasks)


async def each_allowed(reads: Iterable[Awaitable[T]]) -> list[T]:
    """Runs the reads together, and leaves out each that is forbidden or whose kind is not installed.

    A user may have rights to only some of the kinds. It raises if no read succeeds.
    """
    results = await asyncio.gather(*reads, return_exceptions=True)
    errors = [each for each in results if isinstance(each, BaseException)]
    for error in errors:
        if len(errors) == len(results) or not _is_hidden(error):
            raise error
    return [each for each in results if not isinstance(each, BaseException)]


async def unless_hidden(read: Awaitable[T]) -> T | None:
    """Returns the result of the read, or None if it is forbidden or its kind is not installed."""
    try:
        return await read
    except (ApiError, NotInstalledError) as error:
        if not _is_hidden(error):
            raise
        return None


def _is_hidden(error: BaseException) -> bool:
    return isinstance(error, NotInstalledError) or (isinstance(error, ApiError) and error.code == 403)


def _not_installed(kind: Kind) -> NotInstalledError:
    return NotInstalledError(f"this cluster does not know the kind {kind.name}; run spark-kueue doctor")


def _encode(query: Query) -> tuple[dict[str, str], str]:
    """Returns the URL's parameters and the Accept header."""
    params = {"labelSelector": query.get("labels"), "fieldSelector": query.get("fields")}
    accept = _TABLE if query.get("table") else _METADATA if query.get("metadata") else JSON
    return {key: value for key, value in params.items() if value}, accept


def _path_of(kind: Kind, target: Object) -> str:
    return path(kind, target["metadata"]["namespace"], target["metadata"]["name"])
