"""Sums what the jobs that still exist have used. Deleted jobs are only in the operator's metrics."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import add
from typing import Final, NamedTuple

import orjson

from spark_kueue.client.errors import ClientError
from spark_kueue.client.session import Session, each_allowed
from spark_kueue.controller.kinds import TYPES
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.names import is_label_key
from spark_kueue.models.resource_type import USAGE_COLUMN, ResourceType
from spark_kueue.models.usage import GROWING

# The figures that are added up over jobs, by their names in `status.usage`.
SUMMED: Final = (*GROWING, "preemptions", "preemptedExecutors")
_WAIT = GROWING.index("waitSeconds")


class _Job(NamedTuple):
    type: ResourceType
    metadata: Object
    queue: str | None


_GROUPINGS: Final[dict[str, Callable[[_Job], str | None]]] = {
    "namespace": lambda job: job.metadata["namespace"],
    "queue": lambda job: job.queue or job.metadata.get("labels", {}).get(keys.QUEUE_NAME),
    "job": lambda job: ("" if job.type is TYPES[0] else f"{job.type.short_name}/") + job.metadata["name"],
}


@dataclass(slots=True)
class Sum:
    jobs: int = 0
    figures: Sequence[float] = (0,) * len(SUMMED)  # In the order of `SUMMED`.
    peak_executors: int = 0  # The highest of any one job.

    def add(self, figures: Sequence[float], peak_executors: int) -> None:
        self.jobs += 1
        self.figures = list(map(add, self.figures, figures))
        self.peak_executors = max(self.peak_executors, peak_executors)

    def named(self) -> dict[str, float]:
        rounded = {name: round(each, 2) for name, each in zip(SUMMED, self.figures, strict=True)}
        return {"jobs": self.jobs, **rounded, "peakExecutors": self.peak_executors}


@dataclass(slots=True)
class Report:
    since: datetime | None
    until: datetime
    # A key has one value for each grouping, which is None for jobs that lack the label or the queue.
    groups: defaultdict[tuple[str | None, ...], Sum] = field(default_factory=lambda: defaultdict(Sum))
    total: Sum = field(default_factory=Sum)
    estimated: int = 0  # How many jobs began before `since`, and count in proportion to their time since.
    unrecorded: int = 0  # How many jobs are left out because their status has no usage.
    forbidden: list[str] = field(default_factory=list)  # The kinds that the user may not list.


async def sum_usage(
    session: Session, namespace: str, by: Sequence[str], *, selector: str = "", seconds: float | None = None
) -> Report:
    """Sums the usage of the last `seconds`, or all of it, in one namespace, or in all if that is "".

    Each of `by` is `namespace`, `queue`, `job` or a label's key, which may have the prefix `label:`.
    """
    groupings = list(map(_grouping, by))
    forbidden = []

    async def read(each: ResourceType) -> tuple[ResourceType, Object]:
        try:
            return each, await session.list(each.kind, namespace, labels=selector, cached=True, table=True)
        except ApiError as error:
            if error.code == 403:
                forbidden.append(f"{each.kind.plural}.{each.kind.group}")
            raise

    tables = await each_allowed(read(each) for each in TYPES if each.roles)
    now = datetime.now(UTC)
    since = None if seconds is None else datetime.fromtimestamp(max(now.timestamp() - seconds, 0), UTC)
    report = Report(since, now, forbidden=sorted(forbidden))
    for resource_type, table in tables:
        _add_table(report, resource_type, table, groupings)
    return report


def _grouping(name: str) -> Callable[[_Job], str | None]:
    if name in _GROUPINGS:
        return _GROUPINGS[name]
    if not is_label_key(key := name.removeprefix("label:")):
        raise ClientError(f"cannot group by {name!r}: it is not namespace, queue, job or the key of a label")
    return lambda job: job.metadata.get("labels", {}).get(key)


def _add_table(
    report: Report,
    resource_type: ResourceType,
    table: Object,
    groupings: Sequence[Callable[[_Job], str | None]],
) -> None:
    """Adds the jobs of one kind. It builds no models, which would be too slow for many thousands of jobs."""
    headings = [column["name"] for column in table["columnDefinitions"]]
    if USAGE_COLUMN.name not in headings:  # The CRD is that of an earlier release, or of another operator.
        report.unrecorded += len(table["rows"])
        return
    usage_at, queue_at, phase_at = map(headings.index, (USAGE_COLUMN.name, "Queue", "Phase"))
    since, now = report.since.timestamp() if report.since else 0, report.until.timestamp()
    for row in table["rows"]:
        cells, metadata = row["cells"], row["object"]["metadata"]
        try:
            usage = orjson.loads(cells[usage_at] or "{}")
            time = datetime.fromisoformat(usage["time"]).timestamp()
        except (KeyError, ValueError):
            report.unrecorded += bool(cells[phase_at])  # A job without a status has used nothing yet.
            continue
        rates = usage.get("perSecond")
        if time <= since and not rates:
            continue
        figures = [usage.get(name, 0) for name in SUMMED]
        if time <= since:
            figures = [0] * len(SUMMED)
        elif (created := datetime.fromisoformat(metadata["creationTimestamp"]).timestamp()) < since:
            _cut_off(figures, created, since, time)
            report.estimated += 1
        if rates and (elapsed := now - max(time, since)) > 0:
            for position, name in enumerate(GROWING):
                figures[position] += rates.get(name, 0) * elapsed
        job, peak = _Job(resource_type, metadata, cells[queue_at]), usage.get("peakExecutors", 0)
        report.groups[tuple([each(job) or None for each in groupings])].add(figures, peak)
        report.total.add(figures, peak)


def _cut_off(figures: list[float], created: float, since: float, time: float) -> None:
    """Takes the part before `since` out of the figures, which count from `created` until `time`.

    The status has only totals. So this assumes that the job first waited, and then ran at an even pace.
    """
    started = min(created + figures[_WAIT], time)
    figures[_WAIT] = max(started - since, 0)
    if started < since:
        share = (time - since) / (time - started)
        figures[:_WAIT] = [each * share for each in figures[:_WAIT]]
