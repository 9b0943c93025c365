"""Whether a started job has enough pods to count as ready. Kueue evicts one that stays unready."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from math import ceil

from spark_kueue.controller.lifecycle.job import Job
from spark_kueue.models import keys
from spark_kueue.models.kueue import Workload
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import PodCounts


@dataclass(frozen=True, slots=True)
class Leniency:
    """How an application may be ready with fewer executors than were admitted."""

    since: datetime  # Until then its driver may still be asking for them.
    share: Fraction  # Of the executors that the driver has asked for, unless the job has a threshold.


def is_ready(
    job: Job[SparkSpec],
    workload: Workload | None,
    counts: PodCounts,
    threshold: int,
    leniency: Leniency | None,
) -> bool:
    """`threshold` is the spec's own number of pods for readiness, or 0. A cluster has no `leniency`."""
    if not (job.lead and job.lead.ready):
        return False
    if leniency is None:
        return counts.ready >= _whole_cluster(workload, job.scaled_role, threshold)
    whole = _whole_application(workload, job.scaled_role, threshold)
    if counts.ready >= whole or job.now < leniency.since:
        return counts.ready >= whole
    # Executors that wait for quota do not count, unless the job has no others and so cannot work.
    asked = min(counts.admitted or min(counts.requested, 1), whole)
    if threshold:
        return counts.ready >= min(threshold, asked)
    has_minimum = workload is not None and keys.PODS_READY_EXECUTOR in workload.metadata.annotations
    return counts.ready >= (asked if has_minimum else ceil(asked * leniency.share))


def _whole_application(workload: Workload | None, role: str, threshold: int) -> int:
    if workload is None:
        return threshold
    admitted, minimum = workload.admitted_count(role), workload.elastic_minimum
    return min((threshold or admitted) if minimum is None else minimum, admitted)


def _whole_cluster(workload: Workload | None, role: str, threshold: int) -> int:
    """A cluster can be edited while it runs, so the current spec also limits the number."""
    if workload is None:
        return threshold
    granted, minimum = workload.granted(role), workload.elastic_minimum
    return min(threshold or granted, granted) if minimum is None else min(minimum, granted, threshold)
