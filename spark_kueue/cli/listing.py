"""`list`: prints the jobs of all kinds in one table."""

import click

from spark_kueue.cli.documents import as_list, print_object
from spark_kueue.cli.terminal import Columns, note
from spark_kueue.client.listing import Listing, Row
from spark_kueue.client.session import Session
from spark_kueue.client.units import age
from spark_kueue.controller.kinds import TYPES
from spark_kueue.models.base import Object
from spark_kueue.models.status import Phase

_HEADER = ("NAMESPACE", "NAME", "KIND", "PHASE", "QUEUE", "EXECUTORS", "AGE", "REASON", "MESSAGE")


async def show_list(session: Session, namespace: str, selector: str, output: str | None, watch: bool) -> None:
    listing = Listing(session, namespace, selector, messages=output == "wide")
    if output not in ("json", "yaml"):
        await _show_rows(listing, namespace, output, watch)
    elif watch:
        _print_each(await listing.objects(), output)
        await listing.watch_objects(lambda objects: _print_each(objects, output))
    else:
        print_object(as_list(await listing.objects()), output)


async def _show_rows(listing: Listing, namespace: str, output: str | None, watch: bool) -> None:
    shown = slice(1 if namespace else 0, None if output == "wide" else -1)
    phase_column = _HEADER[shown].index("PHASE")
    columns = Columns(colour_column=phase_column)

    def show(rows: list[Row], *header: tuple[str, ...]) -> None:
        if output == "name":
            types = {each.short_name: each for each in TYPES}
            click.echo("".join(f"{types[row.kind].kubectl_title(row.name)}\n" for row in rows), nl=False)
        else:
            columns.print(cells[shown] for cells in (*header, *map(_cells, rows)))

    if watch:
        columns.reserve(phase_column, len(Phase.SUCCEEDED))
        show(await listing.rows(), _HEADER)
        await listing.watch_rows(show)
    elif rows := await listing.rows():
        show(rows, _HEADER)
    else:
        note(f"No jobs in {f'namespace {namespace}' if namespace else 'any namespace'}.")


def _cells(row: Row) -> tuple[str, ...]:
    executors = "-" if row.executors is None else str(row.executors)
    return *row[:4], row.queue or "-", executors, age(row.created), row.reason, row.message


def _print_each(objects: list[Object], output: str) -> None:
    for each in objects:
        if output == "yaml":
            click.echo("---")
        print_object(each, output)
