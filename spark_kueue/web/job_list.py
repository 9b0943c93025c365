"""Holds a row for each job and schedule, and searches them."""

from collections import Counter
from typing import NamedTuple

from spark_kueue.client.jobs import JobView
from spark_kueue.client.listing import Listing, Row
from spark_kueue.client.session import unless_hidden
from spark_kueue.controller.kinds import TYPES
from spark_kueue.controller.lifecycle.job import name_selector
from spark_kueue.models.status import Phase
from spark_kueue.web.connection import Connection
from spark_kueue.web.feed import Feed

GROUPS = ("running", "waiting", "suspended", "failed", "succeeded", "schedules")
_GROUP_OF: dict[str, str] = {
    Phase.ADMITTED: "running",
    Phase.RUNNING: "running",
    Phase.SUSPENDED: "suspended",
    Phase.FAILED: "failed",
    Phase.SUCCEEDED: "succeeded",
}
_SCHEDULES = {each.short_name for each in TYPES if each.roles is None}


class _Entry(NamedTuple):
    created: str
    row: Row
    group: str
    words: str  # What a search looks through, in lower case.


class JobList(Feed):
    """The jobs of one namespace. With "", those of all namespaces, or else of the session's own."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        super().__init__(connection)
        self._wanted = self.namespace = namespace
        # The kinds that the user may not list, without Kubeflow's. Those are forbidden even if not installed.
        self.forbidden: list[str] = []
        self._entries: dict[tuple[str, str, str], _Entry] = {}
        self._newest_first: list[_Entry] | None = None

    @property
    def narrowed(self) -> bool:
        """Whether the user's rights hide other namespaces."""
        return self.namespace != self._wanted

    async def read(self) -> None:
        namespace = self._wanted
        self._listing = Listing(self.session, namespace, "", labels=True)
        rows = await unless_hidden(self._listing.rows())
        if rows is None or (TYPES[0] in self._listing.forbidden and not namespace):
            namespace = namespace or self.session.namespace
            self._listing = Listing(self.session, namespace, "", labels=True)
            rows = await self._listing.rows()
        self.namespace, self._entries = namespace, {}
        self.forbidden = sorted(each.kind.name for each in self._listing.forbidden if not each.kubectl_name)
        self._apply(rows)

    async def follow(self) -> None:
        await self._listing.watch_rows(self._apply)

    def search(self, text: str = "", group: str = "") -> tuple[list[Row], Counter[str]]:
        """Returns the group's rows that have every word of the text, and how many each group has."""
        if self._newest_first is None:
            self._newest_first = sorted(self._entries.values(), key=lambda each: each.created, reverse=True)
        found = self._newest_first if self.loaded else []
        for word in set(text.lower().split()):
            found = [each for each in found if word in each.words]
        return [each.row for each in found if group in ("", each.group)], Counter(e.group for e in found)

    def runs_of(self, schedule: JobView) -> list[Row]:
        label = name_selector(schedule.type, schedule.name)
        rows, _ = self.search(label)
        return [row for row in rows if row.namespace == schedule.namespace and label in row.labels]

    def _apply(self, rows: list[Row]) -> None:
        for row in rows:
            if row.phase == "Deleted":
                self._entries.pop(row[:3], None)
                continue
            group = "schedules" if row.kind in _SCHEDULES else _GROUP_OF.get(row.phase, "waiting")
            words = " ".join((*row[:4], row.queue or "", row.reason, *row.labels)).lower()
            self._entries[row[:3]] = _Entry(row.created, row, group, words)
        self._newest_first = None
        if rows:
            self.connection.changed.send()
