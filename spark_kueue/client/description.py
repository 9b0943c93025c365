"""Puts a job's explanation into words, as pairs of a label and a text.

A text without a label continues the one before it.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from spark_kueue.client.explain import Explanation
from spark_kueue.client.failure import details
from spark_kueue.client.jobs import JobView
from spark_kueue.client.queues.place import Place
from spark_kueue.client.queues.sizes import Total
from spark_kueue.client.quota import Quota
from spark_kueue.client.scheduling import schedule_standing
from spark_kueue.client.ui import history_links
from spark_kueue.client.units import age, amount, amounts, number, span, time_unit
from spark_kueue.models import keys
from spark_kueue.models.usage import Usage


def _name(job: JobView) -> tuple[str, str]:
    created = job.raw["metadata"]["creationTimestamp"]
    return "Name:", f"{job.name} ({job.kind.name} in {job.namespace}, {age(created)} old)"


def schedule_facts(job: JobView) -> list[tuple[str, str]]:
    spec, status = job.raw.get("spec", {}), job.raw.get("status", {})
    facts = {
        "Phase:": schedule_standing(status.get("scheduleState"), None, None, job.suspend)[0],
        "Why:": status.get("reason"),
        "Schedule:": "schedule" in spec and f"{spec['schedule']} ({spec.get('timeZone') or 'UTC'})",
        "Next run:": None if job.suspend else status.get("nextRun"),
        "Last run:": "lastRunName" in status and f"{status['lastRunName']}, for {status.get('lastRun')}",
        "Unfinished:": ", ".join(status.get("activeRunNames", ())),
        "Succeeded:": ", ".join(status.get("pastSuccessfulRunNames", ())),
        "Failed:": ", ".join(status.get("pastFailedRunNames", ())),
    }
    return [_name(job), *((label, text) for label, text in facts.items() if text)]


def job_facts(job: JobView, quota: Quota) -> Iterator[tuple[str, str]]:
    """Yields where the job stands."""
    metadata = job.raw["metadata"]
    yield _name(job)
    yield "Phase:", job.standing[0]
    queue = [job.status.queue or metadata.get("labels", {}).get(keys.QUEUE_NAME)]
    if quota.cluster_queue:
        queue.append(f"in ClusterQueue {quota.cluster_queue}")
    if quota.workload and (spec := quota.workload.spec).priority:
        labelled = metadata.get("labels", {}).get(
            keys.PRIORITY_CLASS
        )  # An elastic job's base names no class.
        named = spec.priority_class_ref.name if spec.priority_class_ref else labelled
        queue.append(f"priority {spec.priority}" + (f" ({named})" if named else ""))
    yield "Queue:", ", ".join(queue) if queue[0] else "none"
    if state := quota.state:
        nominal = sorted(state.nominal.items())
        used = [f"{number(name, state.used[name])} of {amount(name, most)}" for name, most in nominal]
        yield "In use:", f"{', '.join(used)}; Workloads waiting: {state.pending}"
    if quota.place:
        yield from _place(job, quota.place)
    if counts := job.status.executors:
        waiting = counts.requested - counts.admitted
        unadmitted = f", {waiting} without quota" if waiting else ""
        yield f"{job.scaled_pods.title()}:", f"{counts.ready} of {counts.requested} ready{unadmitted}"
    if preempted := job.status.preemptions and job.status.preemptions.executors:
        yield "Preempted:", f"{preempted} {job.scaled_pods if preempted > 1 else job.scaled_pods[:-1]}"
    if job.status.usage:
        yield from _usage_facts(job.status.usage.at(datetime.now(UTC)), job.scaled_pods)
    links = history_links(job)
    for index, (attempt, link) in enumerate(reversed(links.items())):
        is_current = attempt == job.status.current_attempt_summary.attempt_info.id
        yield "" if index else "History:", link if is_current else f"{link} (attempt {attempt})"


def _usage_facts(usage: Usage, scaled_pods: str) -> Iterator[tuple[str, str]]:
    """Yields what the job has used in all its attempts. Figures that are 0 are left out."""
    peak, times = usage.peak_executors, usage.preemptions
    used = _resource_time(usage.cpu_seconds, usage.memory_gib_seconds, usage.gpu_seconds)
    idle = _resource_time(usage.idle_cpu_seconds, usage.idle_memory_gib_seconds, usage.idle_gpu_seconds)
    parts = (
        used,
        peak and f"at most {peak} {scaled_pods if peak > 1 else scaled_pods[:-1]}",
        usage.wait_seconds >= 1 and f"waited {span(usage.wait_seconds)}",
        times and f"preempted {'once' if times == 1 else f'{times} times'}",
    )
    if text := "; ".join(each for each in parts if each):
        yield "Usage:", text
    if idle:
        yield "Idle quota:", idle


def _resource_time(*seconds: float) -> str:
    """Returns a text such as `2.5 CPU-hours, 3.4 GiB-hours`, from the seconds of CPUs, GiB and GPUs."""
    unit, size = time_unit(seconds[0])
    named = zip(("CPU", "GiB", "GPU"), (round(each / size, 1) for each in seconds), strict=True)
    return ", ".join(f"{value:,} {name}-{unit}" for name, value in named if value)


def _place(job: JobView, place: Place) -> Iterator[tuple[str, str]]:
    what = f", for more {job.scaled_pods}" if place.is_extra else ""
    if not place.exact:
        yield "Place:", f"{place.position} or later{what}. Workloads that you may not list may also be ahead."
    else:
        yield "Place:", f"{place.position}{f' of {place.length}' if place.length else ''}{what}"
    lines = []
    for each in place.ahead:
        elsewhere = "" if each.owner.namespace == job.namespace else f" in {each.owner.namespace}"
        size = f", {'+' * each.is_extra}{total(each.size)}" if each.size else ""
        lines.append(f"{each.owner.title}{elsewhere}: priority {each.priority}, {age(each.since)} old{size}")
    if more := place.position - 1 - len(place.ahead) - place.hidden_ahead:
        lines.append(f"{more} more")
    if place.hidden_ahead:
        lines.append(f"{place.hidden_ahead} that you may not see")
    yield from (("" if index else "Ahead:", line) for index, line in enumerate(lines))


def causes(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Yields why the job waits or failed, and what to do about it."""
    job, reason = explanation.job, explanation.reason
    advice = job.advice(reason)
    if reason:
        yield "Why:", f"{reason}. {advice.meaning if advice else ''}"
    yield from (("", message) for message in explanation.messages)
    if advice:
        yield "Next:", advice.next_step
    if (earlier := explanation.earlier_reason) and (advice := job.advice(earlier)):
        yield "Earlier:", f"{earlier}. {advice.meaning} {advice.next_step}"
    if failure := explanation.earlier_failure:
        yield "Earlier:", f"Attempt {failure.attempt} failed: {failure.reason}. {failure.advice or ''}"
        yield from (("", line) for line in details(failure, failure.message))
    if (event := explanation.warning) and (advice := job.advice(event.reason)):
        yield "Warning:", f"{event.reason}, {age(event.last_seen)} ago. {advice.meaning}"
        yield from (("", event.message), ("", advice.next_step))


def total(summed: Total) -> str:
    """Returns a text such as `2 pods, 2 cpu, 2.8Gi (spot)`."""
    if not summed.pods:
        return "-"
    flavors = f" ({', '.join(sorted(summed.flavors))})" if summed.flavors else ""
    pods = f"{summed.pods} pod{'s' * (summed.pods != 1)}"
    return ", ".join(filter(None, (pods, amounts(summed.amounts)))) + flavors
