"""The guarantees that hold once faults have stopped and nothing is due any more."""

from e2e.sandbox import kubeflow
from spark_kueue.controller.decision.snapshot import Key
from spark_kueue.models import keys
from tests.simulation.invariants import LASTING, Invariant, require
from tests.simulation.objects import (
    CLUSTER,
    KUBEFLOW,
    annotations_of,
    charge,
    condition,
    cpus,
    granted,
    holds,
    is_active,
    is_block,
    is_deleting,
    is_extra,
    is_gated,
    is_live,
    is_surplus,
    is_wave,
    kind_of,
    name_of,
    phase_of,
    role_of,
    state_of,
    uid_of,
    workload_of,
)
from tests.simulation.scheduler import is_queued
from tests.simulation.sharing import check_sharing

_FINAL = ("ResourceReleased", "TerminatedWithoutReleaseResources")


def check_at_rest(world):
    for job in world.jobs:
        # A pod on a lost node was given up long ago.
        pods = [pod for pod in job.pods() if is_live(pod) and uid_of(pod) not in world.kubelet.lost]
        _check_quota_is_used(job, pods)
        if job.resource and not is_deleting(job.resource):
            _check_status(job, pods)
            world.accounts.check_at_rest(job.resource)
        else:
            require(not pods, Invariant.SETTLES, "a deleted resource has pods")
            require(not any(map(is_deleting, job.workloads())), Invariant.SETTLES, "a finalizer is left")
    check_sharing(world)
    world.runs.check_at_rest()


def check_nothing_is_left(world):
    """After every resource has been deleted."""
    left = [f"{kind} {name}" for kind, objects in world.server.objects.items() for name in objects]
    require(left == world.set_up, Invariant.SETTLES, f"the cluster holds {set(left) - set(world.set_up)}")
    process = world.operator.process
    require(not process.with_events, Invariant.SETTLES, "events of a deleted resource are remembered")
    for watch in process.watches:  # The gauges are counted from the caches.
        cached = len(watch.store) - len(world.server.objects.get(watch.kind, ()))
        leaks = cached or watch.scope.ahead or watch.scope.removed
        require(not leaks, Invariant.SETTLES, f"the cache of {watch.kind} holds on to something")
    # Timers, back-offs, memories: whatever is kept per key, under any name.
    members = [member for member in vars(process.reconciler).values() if hasattr(member, "__dict__")]
    for holder in (process.reconciler, *members):
        for name, kept in vars(holder).items():
            if isinstance(kept, dict | set) and any(isinstance(each, Key) for each in kept):
                require(False, Invariant.SETTLES, f"{type(holder).__name__}.{name} holds {kept}")


def _check_quota_is_used(job, pods):
    for workload in filter(granted, job.workloads()):
        # The pods of an adopted Workload do not name it.
        names = (name_of(workload),) if is_extra(workload) else (name_of(workload), None)
        users = [pod for pod in pods if workload_of(pod) in names and (workload_of(pod) or not is_gated(pod))]
        if is_surplus(workload):
            users = [
                pod
                for pod in pods
                if annotations_of(workload)[keys.EXTRA_FOR_POD].startswith(f"{uid_of(pod)}/")
            ]
        used = users or (not is_extra(workload) and job.is_running_cluster)
        require(used, Invariant.QUOTA, f"{name_of(workload)} holds quota for no pod")
        idle = is_block(workload) and sum(granted(workload).values()) > len(users)
        require(not idle, Invariant.QUOTA, f"{name_of(workload)} holds a slot for no pod")
        stopped = holds(workload, "Evicted") or is_deleting(workload)
        require(not stopped, Invariant.QUOTA, f"{name_of(workload)} has not given its quota back")


def _check_status(job, pods):
    resource, workload = job.resource, job.workload
    phase, suspend = phase_of(resource), resource["spec"].get("suspend")
    if phase is None:
        require(suspend, Invariant.SAYS_WHY, "it has no status")
    else:
        current = resource["status"].get("observedGeneration") == resource["metadata"]["generation"]
        require(current, Invariant.SETTLES, "the status is of an earlier generation")
    if kind_of(resource) == KUBEFLOW:
        _check_kubeflow(job)
    if phase in LASTING:
        _check_ended(job, pods)
    elif phase in ("Running", "Admitted"):
        require(not suspend, Invariant.SETTLES, "it runs although it is suspended")
        _check_running(job, pods)
    else:
        require(not pods, Invariant.SETTLES, f"it is {phase}, yet has pods")
        if suspend:
            require(phase in (None, "Suspended"), Invariant.SAYS_WHY, f"it is suspended, but says {phase}")
            require(not job.workloads(), Invariant.SETTLES, "it is suspended, yet has a Workload")
        elif workload and not is_active(workload):
            require(phase == "Suspended", Invariant.SAYS_WHY, f"it is deactivated, but says {phase}")
        else:
            require(workload and is_queued(workload), Invariant.SETTLES, f"it is {phase}, and in no queue")
            require(phase == "Submitted", Invariant.SAYS_WHY, f"it waits for quota, but says {phase}")
            told = condition(workload, "QuotaReserved").get("message", "") in resource["status"]["message"]
            require(told, Invariant.SAYS_WHY, "Kueue's message is not passed on")


def _check_kubeflow(job):
    spec, state, attempt = job.resource["spec"], kubeflow.state_of(job.resource), job.life.attempt
    waiting = "SUSPENDED" if spec.get("suspend") else "SUBMITTED"
    real = "RUNNING" if job.runs() else waiting
    require(state in (real, "COMPLETED", "FAILED"), Invariant.SAYS_WHY, f"it says {state}, not {real}")
    if attempt.run and state != waiting:
        wanted = f"spark.executor.instances={spec['executor']['instances']}\n"
        require(wanted in attempt.run.files["spark.properties"], Invariant.SETTLES, "an edit has not run")
        kept = uid_of(attempt.run.pod) in job.life.pods or attempt.deleted_by_others
        require(kept, Invariant.OUTCOME, "its driver is not kept")


def _check_ended(job, pods):
    summary = state_of(job.resource)["currentStateSummary"]
    require(summary in _FINAL, Invariant.SETTLES, f"it stays in {summary}")
    if summary == "ResourceReleased":
        require(not pods, Invariant.SETTLES, "it is released, yet has pods")
        require(not job.workloads(), Invariant.SETTLES, "it is released, yet has a Workload")
    for workload in job.workloads():
        kept_as_record = holds(workload, "Finished") and "finalizers" not in workload["metadata"]
        require(kept_as_record, Invariant.SETTLES, f"{name_of(workload)} is not finished")


def _check_running(job, pods):
    resource, status = job.resource, job.resource["status"]
    if resource["kind"] != CLUSTER and status["phase"] == "Running":
        require(job.runs(), Invariant.OUTCOME, "it is Running, but Spark does not run")
    if job.has_lost_pod and resource["kind"] == CLUSTER:  # A StatefulSet does not replace such a pod.
        return
    require(job.runs() and status["phase"] == "Running", Invariant.SETTLES, "it does not come up")
    scaled = [pod for pod in pods if role_of(pod) in ("executor", "worker")]
    gated = [pod for pod in scaled if is_gated(pod)]
    require(not any(map(is_wave, job.workloads())), Invariant.SETTLES, "a wave is left")
    blocks = [each["spec"]["podSets"][0] for each in job.workloads() if is_block(each) and is_queued(each)]
    asked = sorted(cpus(each["template"]) for each in blocks for _ in range(each["count"]))
    require(asked == sorted(map(cpus, gated)), Invariant.SETTLES, "waiting pods and waiting blocks differ")
    require(not gated or status.get("message"), Invariant.SAYS_WHY, "it does not say that pods wait")
    counts = {
        "requested": len(scaled),
        "admitted": len(scaled) - len(gated),
        "ready": sum(map(job.world.kubelet.runs, scaled)),
    }
    shown = status.get("executors", dict.fromkeys(counts, 0))
    require(shown == counts, Invariant.SETTLES, f"it shows {shown}, not {counts}")
    if job.workload:
        requested = sum(cpus(pod) for pod in pods if not is_gated(pod))
        waiting = (each for each in job.workloads() if is_surplus(each) and is_queued(each))
        charged = sum(map(charge, job.workloads())) + sum(
            cpus(each["spec"]["podSets"][0]["template"]) for each in waiting
        )
        require(requested <= charged, Invariant.QUOTA, f"its pods request {requested} CPUs, not {charged}")
    for workload in filter(granted, job.workloads()):  # Or Kueue evicts it in the end.
        ready = holds(workload, "PodsReady") or job.is_starved
        require(ready, Invariant.SETTLES, f"{name_of(workload)} lacks PodsReady")
