"""`usage`: prints what jobs have used, as a table, JSON or CSV."""

import csv
import sys
from collections.abc import Iterator, Sequence

from spark_kueue.cli.documents import print_object
from spark_kueue.cli.terminal import Columns, note, one_line
from spark_kueue.client.session import Session
from spark_kueue.client.units import span, time_unit
from spark_kueue.client.usage import Report, Sum, sum_usage
from spark_kueue.models.base import Object

_Groups = list[tuple[tuple[str | None, ...], Sum]]
_HEADINGS = {
    "cpuSeconds": "CPU",
    "memoryGibSeconds": "GIB",
    "gpuSeconds": "GPU",
    "idleCpuSeconds": "IDLE-CPU",
    "idleGpuSeconds": "IDLE-GPU",
}


async def show_usage(
    session: Session,
    namespace: str,
    by: Sequence[str],
    selector: str,
    since: float | None,
    output: str | None,
) -> None:
    names = [name for text in by for name in text.split(",")] or ["job"]
    if "job" in names and not namespace:  # Jobs of one name in two namespaces are two jobs.
        names.insert(0, "namespace")
    names = list(dict.fromkeys(names))
    report = await sum_usage(session, namespace, names, selector=selector, seconds=since)
    groups = sorted(report.groups.items(), key=lambda group: (-group[1].figures[0], str(group[0])))
    if output == "json":
        print_object(_document(report, names, groups), output)
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*names, *report.total.named()])
        writer.writerows([*map(_csv_text, key), *summed.named().values()] for key, summed in groups)
    elif groups:
        Columns().print(_table(report, names, groups))
    else:
        note(f"No usage to show in {f'namespace {namespace}' if namespace else 'any namespace'}.")
    for line in _notes(report):
        note(line)


def _table(report: Report, names: Sequence[str], groups: _Groups) -> Iterator[list[str]]:
    """Yields the rows. The columns of GPUs appear only if there were any."""
    total = report.total.named()
    shown = [name for name in _HEADINGS if total[name] or "gpu" not in name.lower()]
    unit, size = time_unit(total["cpuSeconds"])
    headings = [f"{_HEADINGS[name]}-{unit.upper()}" for name in shown]
    yield [*map(str.upper, names), "JOBS", *headings, "WAITED", "PREEMPTIONS", "PEAK-EXECUTORS"]
    last = [(("TOTAL", *[""] * (len(names) - 1)), report.total)] if len(groups) > 1 else []
    for key, summed in (*groups, *last):
        figures = summed.named()
        yield [
            *("<none>" if value is None else value for value in key),
            str(summed.jobs),
            *(f"{figures[name] / size:.1f}" for name in shown),
            span(figures["waitSeconds"]),
            str(figures["preemptions"]),
            str(summed.peak_executors),
        ]


def _document(report: Report, names: Sequence[str], groups: _Groups) -> Object:
    return {
        "since": report.since and f"{report.since:%FT%TZ}",
        "until": f"{report.until:%FT%TZ}",
        "groups": [{"by": dict(zip(names, key, strict=True)), **summed.named()} for key, summed in groups],
        "total": report.total.named(),
        "estimatedJobs": report.estimated,
        "unrecordedJobs": report.unrecorded,
        "forbiddenKinds": report.forbidden,
    }


def _csv_text(value: str | None) -> str:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula.

    Where the separator is a semicolon, a spreadsheet also starts a cell after each of those.
    """
    parts = one_line(value or "").split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in parts)


def _notes(report: Report) -> Iterator[str]:
    if count := report.estimated:
        yield f"{_jobs(count)} began before this period, and only the share of time inside it counts."
    if count := report.unrecorded:
        yield f"Left out: {_jobs(count)} whose status has no usage, as from an earlier operator."
    if report.forbidden:
        yield f"Left out: {' and '.join(report.forbidden)}, which you may not list."
    yield "Deleted jobs are not counted. Their usage is only in the operator's metrics."


def _jobs(count: int) -> str:
    return f"{count} job{'s' * (count != 1)}"
