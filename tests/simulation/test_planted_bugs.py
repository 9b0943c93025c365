"""Each bug is planted in the real operator, and the sweep must catch it under the right invariant."""

from dataclasses import replace
from datetime import timedelta
from functools import wraps

import pytest

from e2e.sandbox.kueue import merged
from spark_kueue.controller.decision.meter import Meter
from spark_kueue.controller.decision.plan import ConfirmNoOthers, Delete, Plan, Replace, Together, unchanged
from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.controller.kinds import decide
from spark_kueue.controller.kinds.schedule import machine
from spark_kueue.controller.kueue import allocation, asking, held_blocks, priority, ranks
from spark_kueue.controller.lifecycle import running, scheduled
from spark_kueue.controller.runtime.queue import WorkQueue
from spark_kueue.models.status import ACTIVE, STOPPING, Preemptions
from spark_kueue.models.usage import GROWING
from tests.simulation.invariants import Invariant
from tests.simulation.objects import phase_of, state_of
from tests.simulation.schedules import Failure, run, sweep


def summary(raw):
    return state_of(raw).get("currentStateSummary")


def misreading(change):
    """Decides on a snapshot that `change` has altered."""

    @wraps(change)
    def faulty(snapshot, now):
        return decide(change(snapshot) if snapshot.resource else snapshot, now)

    return faulty


def rewriting(change):
    """Takes, in place of each step, those that `change` returns."""

    def rewritten(steps, snapshot):
        for step in steps:
            if isinstance(step, Together):
                yield Together(tuple(tuple(rewritten(branch, snapshot)) for branch in step.branches))
            else:
                yield from change(step, snapshot)

    @wraps(change)
    def faulty(snapshot, now):
        plan = decide(snapshot, now)
        return replace(plan, steps=tuple(rewritten(plan.steps, snapshot)))

    return faulty


def with_raw(snapshot, raw):
    return replace(snapshot, resource=replace(snapshot.resource, raw=raw))


@misreading
def forgets_its_meter(snapshot):
    return replace(snapshot, meter=Meter(0, [0] * len(GROWING), 0))


@misreading
def starts_over_when_the_driver_is_missing(snapshot):
    resource, uids = snapshot.resource, {pod.ref.uid for pod in snapshot.pods}
    missing = resource.state_name in ACTIVE and resource.status.driver.uid not in uids
    return replace(snapshot, resource=Resource(resource.ref, resource.raw)) if missing else snapshot


@misreading
def restarts_whatever_the_policy(snapshot):
    policy = {"spec": {"applicationTolerations": {"restartConfig": {"restartPolicy": "Always"}}}}
    return with_raw(snapshot, merged(snapshot.resource.raw, policy))


@misreading
def overlooks_its_workload_once_running(snapshot):
    return replace(snapshot, workloads=()) if snapshot.resource.status.phase == "Running" else snapshot


@misreading
def trusts_the_exit_code_of_a_deleted_driver(snapshot):
    return replace(
        snapshot,
        pods=[replace(pod, deletion_deadline=None) for pod in snapshot.pods],
        remembered=replace(snapshot.remembered, driver_ending=None),
    )


@rewriting
def deletes_the_driver_before_recording_its_end(step, snapshot):
    ends = isinstance(step, Replace) and summary(step.body) in STOPPING
    return *(Delete(pod.ref) for pod in snapshot.pods if ends and pod.driver), step


@misreading
def takes_a_terminating_pod_for_gone(snapshot):
    return replace(snapshot, pods=[pod for pod in snapshot.pods if not pod.deleting])


@rewriting
def trusts_the_cache_that_no_pod_is_left(step, _):
    return () if isinstance(step, ConfirmNoOthers) else (step,)


@rewriting
def deletes_pods_by_force(step, _):
    return (replace(step, force=True) if isinstance(step, Delete) else step,)


@rewriting
def keeps_the_reservation_after_an_eviction(step, _):
    return () if "admission" in getattr(step, "body", {}).get("status", ()) else (step,)


@misreading
def trusts_the_exit_code_in_a_shutdown(snapshot):
    def plain(pod):
        status = {
            key: pod.driver.status[key] for key in ("phase", "containerStatuses") if key in pod.driver.status
        }
        return replace(pod, driver=replace(pod.driver, status=status))

    pods = [plain(pod) if pod.driver else pod for pod in snapshot.pods]
    return replace(snapshot, pods=pods, remembered=replace(snapshot.remembered, driver_ending=None))


@misreading
def overlooks_injected_sidecars(snapshot):
    def as_built(pod):
        return replace(pod, footprint=tuple(each for each in pod.footprint if each[0] != "proxy"))

    return replace(snapshot, pods=list(map(as_built, snapshot.pods)))


@misreading
def waits_for_every_executor(snapshot):
    ratio = {"spec": {"sparkConf": {"spark.scheduler.minRegisteredResourcesRatio": "1"}}}
    return with_raw(snapshot, merged(snapshot.resource.raw, ratio))


@misreading
def overlooks_the_extras_of_running_pods(snapshot):
    running = {pod.ref.uid for pod in snapshot.pods if pod.ready}
    return replace(snapshot, workloads=[each for each in snapshot.workloads if each.extra_for not in running])


@misreading
def lets_runs_overlap(snapshot):
    return with_raw(snapshot, merged(snapshot.resource.raw, {"spec": {"concurrencyPolicy": "Allow"}}))


@misreading
def takes_its_end_for_an_edit(snapshot):
    status = snapshot.resource.status
    if not status.terminal:
        return snapshot
    return replace(
        snapshot, resource=replace(snapshot.resource, status=status.replace(submitted_spec_hash="1-"))
    )


def sets_no_timers(snapshot, now):
    return replace(decide(snapshot, now), wake_at=None)


def never_stops_writing(snapshot, now):
    plan = decide(snapshot, now)
    return plan if plan.steps or not snapshot.resource else Plan((unchanged(snapshot.resource.ref),))


def leaves_the_finalizer_of_a_deleted_resource(snapshot, now):
    return decide(snapshot, now) if snapshot.resource else Plan()


@rewriting
def gives_no_reason(step, _):
    if isinstance(step, Replace):
        step.body["status"].pop("reason", None)
    return (step,)


@rewriting
def has_no_status_while_it_waits(step, _):
    return () if isinstance(step, Replace) and phase_of(step.body) == "Submitted" else (step,)


def broken_invariant(scenario, bug=decide):
    with pytest.raises(Failure) as caught:
        for schedule in sweep(scenario, bug):
            run(schedule)
    return caught.value.__cause__.invariant


@pytest.mark.parametrize(
    ("bug", "scenario", "invariant"),
    [
        (starts_over_when_the_driver_is_missing, "application-driver_deleted", Invariant.ONE_RUN),
        (restarts_whatever_the_policy, "application-plain", Invariant.ONE_RUN),
        (overlooks_its_workload_once_running, "cluster-queued", Invariant.ONE_RUN),
        (trusts_the_exit_code_of_a_deleted_driver, "application-driver_deleted", Invariant.OUTCOME),
        (deletes_the_driver_before_recording_its_end, "application-plain", Invariant.OUTCOME),
        (takes_a_terminating_pod_for_gone, "application-evicted", Invariant.QUOTA),
        (trusts_the_cache_that_no_pod_is_left, "cluster-evicted", Invariant.QUOTA),
        (deletes_pods_by_force, "application-suspended", Invariant.QUOTA),
        (keeps_the_reservation_after_an_eviction, "application-evicted", Invariant.QUOTA),
        (trusts_the_exit_code_in_a_shutdown, "application-node_shut_down", Invariant.OUTCOME),
        (overlooks_injected_sidecars, "application-meshed", Invariant.QUOTA),
        (waits_for_every_executor, "application-short_of_nodes", Invariant.WORK),
        (overlooks_the_extras_of_running_pods, "application-elastic", Invariant.WORK),
        (lets_runs_overlap, "kubeflow_schedule-forbid", Invariant.ON_TIME),
        (takes_its_end_for_an_edit, "kubeflow-plain", Invariant.OUTCOME),
        (sets_no_timers, "application-never_started", Invariant.SETTLES),
        (never_stops_writing, "application-plain", Invariant.SETTLES),
        (leaves_the_finalizer_of_a_deleted_resource, "cluster-queued", Invariant.QUOTA),
        (forgets_its_meter, "application-elastic", Invariant.METERED),
        (gives_no_reason, "application-queued", Invariant.SAYS_WHY),
        (has_no_status_while_it_waits, "cluster-queued", Invariant.SAYS_WHY),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_wrong_decision_is_caught(bug, scenario, invariant):
    assert broken_invariant(scenario, bug) == invariant


@pytest.mark.parametrize(("owner", "method"), [(WorkQueue, "retry"), (WorkQueue, "forget")])
def test_a_runtime_that_skips_a_duty_is_caught(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: None)
    assert broken_invariant("application-plain") in (Invariant.SETTLES, Invariant.SAYS_WHY)


def test_a_schedule_that_starts_unrecorded_runs_is_caught(monkeypatch):
    for module in (machine, scheduled):
        monkeypatch.setattr(module, "is_unrecorded", lambda *_: False)
    assert broken_invariant("schedule-clock_changes") == Invariant.ON_TIME


def lowers_the_base_at_once(job, base):
    changes = priority.running_priority_changes(job, base)
    return (priority.patch(base, spec=changes),) if changes else ()


# What a function of the allocation is replaced with, and the contest that must show it.
ALLOCATION_BUGS = {
    "never gives way": (allocation, "take_turns", lambda *_: Plan(), "large_executors", Invariant.TURNS),
    "ranks all extras alike": (ranks, "_steps", lambda _: 1, "equals", Invariant.FAIR),
    "ranks below lower classes": (ranks.Ranks, "priority", lambda *_: -50, "urgent", Invariant.FAIR),
    "ranks level with the base": (ranks.Ranks, "priority", lambda *_: 0, "equals", Invariant.SPARED),
    "lowers the base first": (
        allocation,
        "follow_priority_label",
        lowers_the_base_at_once,
        "demoted",
        Invariant.SPARED,
    ),
    "takes all demand for lasting": (
        running,
        "lasting_after",
        lambda _: timedelta(),
        "burst",
        Invariant.SPARED,
    ),
    "counts no preemption": (held_blocks, "count_preemptions", lambda *_: None, "urgent", Invariant.COUNTED),
    "counts a block at each decision": (
        held_blocks,
        "Preemptions",
        lambda executors, draining: Preemptions(executors=min(executors + 1, 99)),
        "urgent",
        Invariant.COUNTED,
    ),
    "keeps the unused slots of a block": (
        held_blocks.HeldBlock,
        "used",
        property(lambda block: block.granted if block.pods else block.promised),
        "shrinking",
        Invariant.QUOTA,
    ),
    "leaves a wave in the queue": (asking.Asker, "_follow_wave", lambda *_: None, "urgent", Invariant.QUOTA),
}


@pytest.mark.parametrize("bug", ALLOCATION_BUGS)
def test_a_wrong_allocation_is_caught(monkeypatch, bug):
    owner, name, replacement, contest, invariant = ALLOCATION_BUGS[bug]
    monkeypatch.setattr(owner, name, replacement)
    assert broken_invariant(f"contest-{contest}") == invariant
