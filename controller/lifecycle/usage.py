"""Builds `status.usage` for a status that is about to be written. Usage itself never causes a write."""

from collections import Counter

from spark_kueue.controller.decision.amounts import (
    NOTHING,
    Amounts,
    as_rates,
    beyond,
    held_by,
    plus,
    requested_by_all,
)
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.lifecycle.job import AnyJob
from spark_kueue.models import reasons
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload
from spark_kueue.models.status import ACTIVE, FINAL, Phase, Status
from spark_kueue.models.usage import GROWING, GROWING_FIELDS, Usage


def usage_to_store(job: AnyJob, status: Status, slots: int | None) -> Object | None:
    """Returns the usage as of now, as JSON without the figures that are 0. `publish` explains `slots`."""
    stored, meter = job.stored.usage, job.snapshot.meter
    state = (status.current_state or job.state).current_state_summary
    if stored is None and (meter is None or state in FINAL):  # It ran under an operator that kept no usage.
        return None
    if meter and not job.delegated:
        totals, peak = meter.totals, meter.peak
    else:  # The job has ended, or the stored usage is that of a MultiKueue worker.
        carried = (stored or Usage()).at(job.now)
        totals, peak = [getattr(carried, field) for field in GROWING_FIELDS], carried.peak_executors
    rounded = [round(total, 2) for total in totals]
    growth = zip(GROWING, _rates(job, status, slots), strict=True)
    rates = {name: round(rate, 4) for name, rate in growth if rate}
    # `time` is also how long ago a job last used anything, so it stays while nothing grows.
    at_rest = stored and not rates and rounded == [getattr(stored, field) for field in GROWING_FIELDS]
    time = (stored and at_rest and stored.time) or job.now
    figures: Object = {
        **dict(zip(GROWING, rounded, strict=True)),
        "peakExecutors": peak,
        "preemptions": (stored.preemptions if stored else 0) + _is_newly_preempted(job, status),
        "preemptedExecutors": status.preemptions and status.preemptions.executors,
        "time": time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "perSecond": rates,
    }
    return {"cpuSeconds": 0} | {name: value for name, value in figures.items() if value}


def _rates(job: AnyJob, status: Status, slots: int | None) -> tuple[float, ...]:
    """Returns the rates at which the usage grows from now on.

    Readers apply them until the next write, which may be days away. No write need follow when a leaving pod
    ends, an extra's quota is given back or its pod moves to a free slot of the base, so those count as done.
    """
    staying = [pod for pod in job.pods if pod.live and not pod.leaving] if status.holds("Admitted") else []
    used, idle = requested_by_all(pod for pod in staying if pod.placed), NOTHING
    state = (status.current_state or job.state).current_state_summary
    keeps_quota = state in ACTIVE or status.reason == reasons.ADMISSION_CHECK_PENDING
    if job.workload and keeps_quota and not job.delegated:
        idle = beyond(_lasting_quota(job, job.workload, staying, slots), used)
    return *as_rates(used), *as_rates(idle), int(status.phase == Phase.SUBMITTED)


def _lasting_quota(job: AnyJob, base: Workload, pods: list[Pod], slots: int | None) -> Amounts:
    """Returns the quota of the base, and of the extras' slots whose pods cannot move to the base."""
    role = job.scaled_role
    held = held_by(base, None if slots is None else {role: slots})
    if not job.extras:
        return held
    counts = Counter(pod.workload or base.name for pod in pods if pod.role == role and not pod.gated_manifest)
    free = (base.granted(role) if slots is None else min(base.granted(role), slots)) - counts[base.name]
    base_slot = beyond(held_by(base, {role: 1}), held_by(base, {role: 0}))
    for extra in job.extras:
        slot = held_by(extra, {role: 1})
        moving = max(min(free, counts[extra.name]), 0) if beyond(slot, base_slot) == NOTHING else 0
        held, free = plus(held, slot, counts[extra.name] - moving), free - moving
    return held


def _is_newly_preempted(job: AnyJob, status: Status) -> bool:
    state = status.current_state
    return state is not None and state.reason == "Preempted" and state != job.stored.current_state
