"""Lists and watches the jobs of all kinds together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from spark_kueue.client.jobs import phase_and_reason
from spark_kueue.client.scheduling import schedule_standing
from spark_kueue.client.session import LISTED, Session, each_allowed, run_all
from spark_kueue.controller.kinds import TYPES
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.resource_type import ResourceType


class Row(NamedTuple):
    """One job in a list. The first three fields identify it."""

    namespace: str
    name: str
    kind: str  # The kind's short name.
    phase: str
    queue: str | None
    executors: int | None  # How many executors or workers are ready.
    created: str
    reason: str
    message: str
    labels: tuple[str, ...] = ()  # Each as KEY=VALUE.


class Listing:
    """The jobs that match a label selector in one namespace, or in all if it is "".

    Rows come from the API server's Table format, which is much smaller than whole objects. Their messages are
    empty unless `messages` is true, because Kueue rewords them often and each change would be reported.
    Likewise, they have labels only with `labels`.
    """

    def __init__(
        self,
        session: Session,
        namespace: str,
        selector: str,
        *,
        messages: bool = False,
        labels: bool = False,
        cached: bool = True,
    ) -> None:
        self._list_kind = partial(session.list, namespace=namespace, labels=selector, cached=cached)
        self._watch_kind = partial(session.watch, namespace=namespace, labels=selector)
        self._messages, self._labels = messages, labels
        self.forbidden: set[ResourceType] = set()  # The kinds that the user was not allowed to list.
        self._versions: dict[ResourceType, str] = {}
        self._headings: dict[ResourceType, list[str]] = {}
        self._known: dict[tuple[str, str, str], Row] = {}

    async def objects(self) -> list[Object]:
        return [item for _, listed in await self._list(table=False) for item in listed["items"]]

    async def rows(self) -> list[Row]:
        rows = sorted(row for each, table in await self._list(table=True) for row in self._parse(each, table))
        self._known = {row[:3]: row for row in rows}
        return rows

    async def watch_objects(self, report: Callable[[list[Object]], None]) -> None:
        """Reports each object that changes after the call of `objects`. It runs until it is cancelled."""
        await self._watch(lambda _, event, body: report(body["items"] if event == LISTED else [body]), False)

    async def watch_rows(self, report: Callable[[list[Row]], None]) -> None:
        """Reports each row that changes after the call of `rows`. A deleted job has the phase `Deleted`."""
        await self._watch(lambda *change: report(self._changed_rows(*change)), True)

    async def _list(self, *, table: bool) -> list[tuple[ResourceType, Object]]:
        async def read(each: ResourceType) -> tuple[ResourceType, Object]:
            try:
                listed = await self._list_kind(each.kind, table=table)
            except ApiError as error:
                if error.code == 403:
                    self.forbidden.add(each)
                raise
            self._versions[each] = listed["metadata"]["resourceVersion"]
            return each, listed

        return await each_allowed(map(read, TYPES))

    async def _watch(self, handle: Callable[[ResourceType, str, Object], None], table: bool) -> None:
        async def watch(each: ResourceType, version: str) -> None:
            async for event, body in self._watch_kind(each.kind, version=version, table=table):
                handle(each, event, body)

        await run_all(watch(*each) for each in self._versions.items())

    def _changed_rows(self, resource_type: ResourceType, event: str, table: Object) -> list[Row]:
        rows = {row[:3]: row for row in self._parse(resource_type, table)}
        gone, rows = (rows, {}) if event == "DELETED" else ({}, rows)
        if event == LISTED:
            kind = resource_type.short_name
            gone = {key: row for key, row in self._known.items() if row.kind == kind and key not in rows}
        changed = [row for key, row in rows.items() if self._known.get(key) != row]
        self._known |= rows
        for key, row in gone.items():
            self._known.pop(key, None)
            changed.append(row._replace(phase="Deleted", executors=None, reason="", message=""))
        return changed

    def _parse(self, resource_type: ResourceType, table: Object) -> list[Row]:
        if definitions := table.get("columnDefinitions"):  # A watch sends them only once.
            self._headings[resource_type] = [column["name"] for column in definitions]
        if "Reason" not in self._headings[resource_type]:  # The CRD is that of Kubeflow's own operator.
            return []
        return [self._row(resource_type, each) for each in table["rows"]]

    def _row(self, resource_type: ResourceType, entry: Object) -> Row:
        cells = dict(zip(self._headings[resource_type], entry["cells"], strict=True))
        metadata, roles, message = entry["object"]["metadata"], resource_type.roles, cells.get("Message")
        reason = cells.get("Detail") or cells.get("Reason")
        phase, reason = phase_and_reason(cells.get("Phase"), reason, message, cells.get("Suspend"))
        if "Next Run" in cells:
            phase, reason = schedule_standing(
                cells["State"], cells["Next Run"], cells["Reason"], cells["Suspend"]
            )
        labels = metadata.get("labels", {})
        return Row(
            namespace=metadata["namespace"],
            name=metadata["name"],
            kind=resource_type.short_name,
            phase=phase,
            queue=cells.get("Queue") or labels.get(keys.QUEUE_NAME),
            executors=cells.get(f"{roles.scaled.title()}s") if roles else None,
            created=metadata["creationTimestamp"],
            reason=reason,
            message=(message or "") if self._messages else "",
            labels=tuple(map("=".join, labels.items())) if self._labels else (),
        )
