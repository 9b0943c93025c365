"""`queue`: prints each queue's quota, who holds it and who waits."""

from collections.abc import Iterator, Sequence

from spark_kueue.cli.documents import print_object
from spark_kueue.cli.terminal import Columns, note, say
from spark_kueue.client.description import total
from spark_kueue.client.queues.document import as_document
from spark_kueue.client.queues.reading import read_views
from spark_kueue.client.queues.state import FlavorUse
from spark_kueue.client.queues.views import Entry, QueueView
from spark_kueue.client.session import Session
from spark_kueue.client.units import age, number

_ROWS = 20
_LOCAL_QUEUES = 8


async def show_queues(
    session: Session, name: str | None, all_namespaces: bool, all_rows: bool, output: str | None
) -> None:
    limit = None if all_rows or output in ("json", "yaml") else _ROWS
    views = await read_views(session, name, all_namespaces=all_namespaces, limit=limit)
    if output in ("json", "yaml"):
        print_object({"queues": list(map(as_document, views))}, output)
        return
    if not views:
        note("No queues." if all_namespaces else f"No queues in namespace {session.namespace}. Try -A.")
    for index, view in enumerate(views):
        if index:
            say()
        _print_view(view, wide=output == "wide")


def _print_view(view: QueueView, *, wide: bool) -> None:
    Columns(wrap=True).print(_facts(view))
    if view.state.quota:
        say()
        Columns().print([("FLAVOR", "RESOURCE", "USED", "QUOTA", "BORROWED"), *map(_use, view.state.quota)])
    header = ("NAMESPACE", "JOB", "PRIORITY", "AGE", "SIZE", "REASON", *["MESSAGE"] * wide)
    holders = [_cells(each)[: len(header)] for each in view.holders]
    _print_list("Holding quota", view.holder_count, header, holders)
    waiting = [(_place(each, view.exact), *_cells(each)[: len(header)]) for each in view.waiting]
    _print_list("Waiting, in Kueue's order", view.waiting_count, ("PLACE", *header), waiting)


def _print_list(title: str, count: int, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    say()
    say(f"{title}: {count}")
    if rows:
        Columns().print([header, *rows])
    if count > len(rows):
        say(f"... and {count - len(rows)} more. --all shows them.")


def _facts(view: QueueView) -> Iterator[tuple[str, str]]:
    state = view.state
    about = (state.name, state.strategy, state.cohort and f"in cohort {state.cohort}")
    yield "ClusterQueue:", ", ".join(filter(None, about))
    if names := ["/".join(each) for each in view.local_queues]:
        more = f" and {len(names) - _LOCAL_QUEUES} more" if len(names) > _LOCAL_QUEUES else ""
        yield "LocalQueues:", ", ".join(names[:_LOCAL_QUEUES]) + more
    yield from (("Note:", each) for each in view.notes)


def _use(use: FlavorUse) -> tuple[str, ...]:
    amounts = use.used, use.nominal, use.borrowed
    used, quota, borrowed = ("?" if each is None else number(use.resource, each) for each in amounts)
    limit = "" if use.borrowing_limit is None else f" of {number(use.resource, use.borrowing_limit)}"
    return use.flavor, use.resource, used, quota, borrowed + limit


def _place(entry: Entry, exact: bool) -> str:
    return "-" if entry.position is None else f"{entry.position}{'' if exact else '+'}"


def _cells(entry: Entry) -> tuple[str, ...]:
    size = "hidden" if entry.size is None else "+" * entry.is_extra + total(entry.size)
    job = entry.owner.namespace, entry.owner.title
    return *job, str(entry.priority), age(entry.since), size, entry.reason, entry.message
