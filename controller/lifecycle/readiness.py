"""Decides whether a started job has enough ready pods. Kueue can evict a job that stays unready."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from math import ceil

from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.models import keys
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import PodCounts


@dataclass(frozen=True, slots=True)
class Leniency:
    """Lets an application count as ready with fewer executors than Kueue admitted."""

    since: datetime  # It applies from this time. Before, the driver may still be asking for executors.
    share: Fraction  # The share of the requested executors that must be ready, if the spec sets no number.


def is_ready(
    job: AnyJob, workload: Workload | None, counts: PodCounts, threshold: int, leniency: Leniency | None
) -> bool:
    """Whether the driver or master is ready, along with enough executors or workers.

    `threshold` is the number of them that the spec requires, or 0. A cluster has no `leniency`.
    """
    if not (job.lead and job.lead.ready):
        return False
    if leniency is None:
        return counts.ready >= _workers_needed(job, workload, threshold)
    needed = _executors_needed(workload, job.scaled_role, threshold)
    if counts.ready >= needed or job.now < leniency.since:
        return counts.ready >= needed
    # Executors that wait for quota do not count, unless the job has no others and so cannot work.
    asked = min(counts.admitted or min(counts.requested, 1), needed)
    if threshold:
        return counts.ready >= min(threshold, asked)
    has_minimum = workload is not None and keys.PODS_READY_EXECUTOR in workload.metadata.annotations
    return counts.ready >= (asked if has_minimum else ceil(asked * leniency.share))


def _executors_needed(workload: Workload | None, role: str, threshold: int) -> int:
    if workload is None:
        return threshold
    admitted, minimum = workload.admitted_count(role), workload.elastic_minimum
    return min((threshold or admitted) if minimum is None else minimum, admitted)


def _workers_needed(job: AnyJob, workload: Workload | None, threshold: int) -> int:
    """Returns how many workers must be ready. An edit of a running cluster can lower the number."""
    if workload is None:
        return threshold
    granted, minimum = workload.granted(job.scaled_role), workload.elastic_minimum
    if keys.PODS_CHANGED in workload.metadata.annotations or job.prebuilt:  # Extras may have replaced slots.
        granted = max(granted, min(threshold, 1))
    return min(threshold or granted, granted) if minimum is None else min(minimum, granted, threshold)
