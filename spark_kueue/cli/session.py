"""A command's connection to the cluster."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import TypeVar

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import note
from spark_kueue.kube.api import JSON, MERGE_PATCH, ApiError, path, selecting
from spark_kueue.kube.credentials import Credentials, CredentialsError
from spark_kueue.kube.http import Client
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kinds import POD, Kind

T = TypeVar("T")

RETRY_SECONDS = 1
LONGEST_OUTAGE_SECONDS = 900
_WATCH_SECONDS = 120
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
# Without it, CRDs that are older than this program would drop a field in silence.
_STRICT = {"fieldValidation": "Strict"}


class NotInstalledError(CommandError):
    def __init__(self, kind: Kind) -> None:
        super().__init__(f"this cluster does not know the kind {kind.name}; run spark-kueue doctor")


class Session:
    """The namespace "" means all of them."""

    def __init__(self, api: Client, chosen_namespace: str | None) -> None:
        self.api = api
        self.namespace = chosen_namespace or api.namespace

    async def find(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        try:
            return await self.api.request("GET", path(kind, namespace or self.namespace, name))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def list(
        self,
        kind: Kind,
        namespace: str,
        *,
        labels: str = "",
        name: str = "",
        table: bool = False,
        cached: bool = False,
    ) -> Object:
        """A `cached` list may lag by a moment, and costs a server with an older etcd a tenth of the time."""
        query = _query(labels, name) | ({"resourceVersion": "0"} if cached else {})
        accept = _TABLE if table else JSON
        try:
            listed = await self.api.request("GET", path(kind, namespace), params=query, accept=accept)
        except ApiError as error:
            raise NotInstalledError(kind) if error.code == 404 else error from None
        return listed | {"rows": listed.get("rows") or []} if table else listed

    async def create(self, kind: Kind, body: Object) -> Object:
        collection = path(kind, body["metadata"]["namespace"])
        try:
            return await self.api.request("POST", collection, params=_STRICT, body=body)
        except ApiError as error:
            unknown_kind = error.code == 404 and not error.message.startswith("namespaces")
            raise NotInstalledError(kind) if unknown_kind else error from None

    async def patch(self, kind: Kind, target: Object, change: Object) -> None:
        body = change | {"metadata": {"uid": target["metadata"]["uid"]}}
        await self.api.request(
            "PATCH", _path_of(kind, target), params=_STRICT, body=body, content_type=MERGE_PATCH
        )

    async def delete(self, kind: Kind, target: Object) -> None:
        """Only if it is as it was seen. It stays visible until its pods are gone."""
        seen = {key: target["metadata"][key] for key in ("uid", "resourceVersion")}
        try:
            await self.api.request(
                "DELETE",
                _path_of(kind, target),
                body={"preconditions": seen, "propagationPolicy": "Foreground"},
            )
        except ApiError as error:
            if error.code != 404:
                raise

    def log(self, namespace: str, pod: str, query: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        return self.api.stream(f"{path(POD, namespace, pod)}/log", query)

    async def follow(
        self,
        kind: Kind,
        namespace: str,
        version: str,
        *,
        labels: str = "",
        name: str = "",
        table: bool = False,
    ) -> AsyncGenerator[tuple[str, Object], None]:
        """Each change after `version`, through outages. If some were missed, LISTED brings a whole list."""
        failing_since: float | None = None
        while True:
            began = time.monotonic()
            try:
                if not version:
                    listed = await self.list(kind, namespace, labels=labels, name=name, table=table)
                    version, failing_since = listed["metadata"]["resourceVersion"], None
                    yield "LISTED", listed
                query, accept = _query(labels, name) | {"resourceVersion": version}, _TABLE if table else JSON
                async with aclosing(
                    self.api.watch(path(kind, namespace), query, _WATCH_SECONDS, accept=accept)
                ) as events:
                    async for event in events:
                        version, failing_since = event["object"]["metadata"]["resourceVersion"], None
                        yield event["type"], event["object"]
                failing_since = None
            except ApiError as error:
                if error.code == 410:
                    version = ""
                    continue
                if (
                    not error.transient
                    or time.monotonic() - (failing_since or began) > LONGEST_OUTAGE_SECONDS
                ):
                    raise
                if failing_since is None:
                    failing_since = time.monotonic()
                    note(f"{error.message}; trying again", "warn")
            await asyncio.sleep(began + RETRY_SECONDS - time.monotonic())

    async def versions(
        self, kind: Kind, namespace: str, name: str, uid: str, after: str = ""
    ) -> AsyncGenerator[Object, None]:
        """Each version of one object, up to its last. Another object of the same name does not count."""
        async with aclosing(self.follow(kind, namespace, after, name=name)) as changes:
            async for change, body in changes:
                current = next(iter(body["items"]), None) if change == "LISTED" else body
                if current is None or current["metadata"]["uid"] != uid:
                    return
                yield current
                if change == "DELETED":
                    return


def in_session(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    work: Callable[[Session], Awaitable[None]],
) -> None:
    async def run() -> None:
        async with Client(await Credentials.load(kubeconfig, context)) as api:
            try:
                await work(Session(api, namespace))
            finally:  # Streams that still run must end before their connections do.
                others = asyncio.all_tasks() - {asyncio.current_task()}
                for task in others:
                    task.cancel()
                await asyncio.gather(*others, return_exceptions=True)

    try:
        asyncio.run(run())
    except (CredentialsError, SpecError) as error:
        raise CommandError(str(error)) from None
    except ApiError as error:
        hint = "; log in to the cluster again" if error.code == 401 else ""
        raise CommandError(error.message + hint) from None


async def each_allowed(kinds: Sequence[Kind], read: Callable[[Kind], Awaitable[T]]) -> list[T]:
    """Side by side. A user may well have rights to one of the kinds only."""
    results = await asyncio.gather(*map(read, kinds), return_exceptions=True)
    errors = [each for each in results if isinstance(each, BaseException)]
    for error in errors:
        if len(errors) == len(kinds) or not _is_hidden(error):
            raise error
    return [each for each in results if not isinstance(each, BaseException)]


async def unless_hidden(read: Awaitable[T]) -> T | None:
    """None if the user may not read it, or the cluster has no such kind."""
    try:
        return await read
    except (ApiError, NotInstalledError) as error:
        if not _is_hidden(error):
            raise
        return None


def _is_hidden(error: BaseException) -> bool:
    return isinstance(error, NotInstalledError) or (isinstance(error, ApiError) and error.code == 403)


def _query(labels: str, name: str) -> dict[str, str]:
    return selecting(labels) | ({"fieldSelector": f"metadata.name={name}"} if name else {})


def _path_of(kind: Kind, target: Object) -> str:
    return path(kind, target["metadata"]["namespace"], target["metadata"]["name"])
