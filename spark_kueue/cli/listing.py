"""`list`: both kinds in one table.

Rows come from the API server's Table form, which leaves out the specs and the histories.
"""

import asyncio
from typing import NamedTuple

import click

from spark_kueue.cli.documents import as_list, print_object
from spark_kueue.cli.jobs import SHORT_NAMES, standing
from spark_kueue.cli.session import Session, each_allowed
from spark_kueue.cli.terminal import Columns, age, note
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.status import Phase


class Row(NamedTuple):
    namespace: str
    name: str
    kind: str
    phase: str
    queue: str
    executors: str
    age: str
    reason: str
    message: str


_HEADER = Row(*(field.upper() for field in Row._fields))


class Listing:
    def __init__(self, session: Session, namespace: str, selector: str, output: str | None) -> None:
        self._session, self._namespace, self._selector, self._output = session, namespace, selector, output
        self._as_table = output not in ("json", "yaml")
        self._shown = slice(1 if namespace else 0, None if output == "wide" else -1)
        self._phase_column = Row._fields[self._shown].index("phase")
        self._columns = Columns(colour_column=self._phase_column)
        self._headings: dict[Kind, list[str]] = {}
        self._printed: dict[tuple[str, str, str], Row] = {}

    async def show(self) -> None:
        lists = await self._lists()
        if not self._as_table:
            print_object(as_list([item for _, each in lists for item in each["items"]]), str(self._output))
        elif rows := sorted(row for kind, table in lists for row in self._rows(kind, table)):
            self._print(rows, header=True)
        else:
            note(f"No jobs in {f'namespace {self._namespace}' if self._namespace else 'any namespace'}.")

    async def watch(self) -> None:
        lists = await self._lists()
        if self._as_table:
            self._columns.reserve(self._phase_column, len(Phase.SUCCEEDED))
            rows = sorted(row for kind, table in lists for row in self._rows(kind, table))
            self._print(self._news(rows), header=True)
        else:
            self._print_objects([item for _, each in lists for item in each["items"]])
        await asyncio.gather(
            *(self._follow(kind, first["metadata"]["resourceVersion"]) for kind, first in lists)
        )

    async def _lists(self) -> list[tuple[Kind, Object]]:
        async def listed(kind: Kind) -> tuple[Kind, Object]:
            return kind, await self._session.list(
                kind, self._namespace, labels=self._selector, table=self._as_table, cached=True
            )

        return await each_allowed(list(SHORT_NAMES), listed)

    async def _follow(self, kind: Kind, version: str) -> None:
        changes = self._session.follow(
            kind, self._namespace, version, labels=self._selector, table=self._as_table
        )
        async for change, body in changes:
            if not self._as_table:
                self._print_objects(body["items"] if change == "LISTED" else [body])
                continue
            rows = self._rows(kind, body)
            gone = rows if change == "DELETED" else []
            if change == "LISTED":
                present = {row[:3] for row in rows}
                gone = [
                    row
                    for key, row in self._printed.items()
                    if row.kind == SHORT_NAMES[kind] and key not in present
                ]
            self._print([] if change == "DELETED" else self._news(rows))
            self._print([row._replace(phase="Deleted", executors="-", reason="", message="") for row in gone])
            for row in gone:
                self._printed.pop(row[:3], None)

    def _rows(self, kind: Kind, table: Object) -> list[Row]:
        if definitions := table.get("columnDefinitions"):  # A watch sends them only once.
            self._headings[kind] = [column["name"] for column in definitions]
        return [_row(kind, self._headings[kind], each) for each in table["rows"]]

    def _news(self, rows: list[Row]) -> list[Row]:
        """The rows that differ from what was printed in more than their age."""
        news = []
        for row in rows:
            before, self._printed[row[:3]] = self._printed.get(row[:3]), row
            if before is None or before._replace(age=row.age)[self._shown] != row[self._shown]:
                news.append(row)
        return news

    def _print(self, rows: list[Row], *, header: bool = False) -> None:
        if self._output == "name":
            click.echo("".join(f"spark{row.kind}/{row.name}\n" for row in rows), nl=False)
        else:
            self._columns.print(row[self._shown] for row in [_HEADER] * header + rows)

    def _print_objects(self, objects: list[Object]) -> None:
        for each in objects:
            if self._output == "yaml":
                click.echo("---")
            print_object(each, str(self._output))


def _row(kind: Kind, headings: list[str], entry: Object) -> Row:
    cells, metadata = dict(zip(headings, entry["cells"], strict=True)), entry["object"]["metadata"]
    message, count = cells.get("Message"), cells.get("Executors", cells.get("Workers"))
    reason = cells.get("Detail") or cells.get("Reason")
    phase, reason = standing(cells.get("Phase"), reason, message, bool(cells.get("Suspend")))
    return Row(
        namespace=metadata["namespace"],
        name=metadata["name"],
        kind=SHORT_NAMES[kind],
        phase=phase,
        queue=cells.get("Queue") or metadata.get("labels", {}).get(keys.QUEUE_NAME) or "-",
        executors="-" if count is None else str(count),
        age=age(metadata["creationTimestamp"]),
        reason=reason,
        message=message or "",
    )
