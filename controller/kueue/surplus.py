"""Charges Kueue for pods that are not gated and request more than their slots.

Such a pod was resized in place, is a replaced master, was started before an upgrade, or is the driver of a
prebuilt Workload. It cannot be held back, so the difference gets a Workload of its own, called a surplus.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256

from spark_kueue.controller.decision.plan import Create, Delete, Step
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.assignments import FlavorMissing, pod_placement
from spark_kueue.controller.kueue.manifests import extra_workload
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.kueue.slots import Slot
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.footprint import is_resource
from spark_kueue.models.kueue import Workload


def charge_surplus(job: Queued, base: Workload, pods: Sequence[Pod]) -> Iterator[tuple[Step, ...]]:
    """Yields the writes that create, update or delete each surplus. `pods` are the live, ungated pods."""
    existing = {each.extra_for: each for each in job.extras if each.is_surplus}
    holders = {each.name: each for each in (base, *job.extras) if each.admitted}
    slots: dict[tuple[str, str], Slot] = {}
    for pod in pods:
        if (holder := holders.get(pod.workload or base.name)) is None:
            continue
        if (key := (holder.name, pod.role)) not in slots:
            slots[key] = Slot(job, holder, pod.role)
        if not (requests := _requests(slots[key].shortfall(pod))):
            continue
        # The amount is part of the identity, so a pod that is resized again gets a new Workload.
        purpose = f"{pod.ref.uid}/{sha256(repr(requests).encode()).hexdigest()[:8]}"
        if surplus := existing.pop(purpose, None):
            yield _tend(job, surplus, pod)
        elif not pod.deleting:
            yield _create(job, base, holder, pod, purpose, requests)
    yield from map(writes.remove, existing.values())


def _requests(shortfall: Counter[str]) -> Object:
    return {name: f"{amount}m" for name, amount in sorted(shortfall.items()) if is_resource(name)}


def _create(
    job: Queued, base: Workload, holder: Workload, pod: Pod, purpose: str, requests: Object
) -> tuple[Step, ...]:
    try:
        placement = pod_placement(job, holder, pod.role)  # Its selector makes Kueue pick the pod's flavor.
    except (FlavorMissing, SpecError):
        return ()
    # Kubernetes takes a request for a device only together with a limit.
    resources = {"requests": requests, "limits": requests}
    spec = {
        "containers": [{"name": "surplus", "resources": resources}],
        "nodeSelector": dict(placement.node_selector),
        "tolerations": list(placement.tolerations),
    }
    return (Create(extra_workload(job, base, pod.role, purpose, spec)),)


def _tend(job: Queued, surplus: Workload, pod: Pod) -> tuple[Step, ...]:
    """Keeps a surplus up to date. If Kueue preempts it, an executor or worker is deleted to free its node."""
    if surplus.over:
        return writes.remove(surplus)
    if not surplus.must_be_cleared:
        return writes.report_readiness(surplus, True, job.now) if surplus.admitted else ()
    evicted = surplus.holds("Evicted")
    preempted = surplus.holds("Admitted") and evicted and evicted.reason == "Preempted"
    if preempted and pod.role == job.scaled_role:  # Its replacement waits for quota of its whole size.
        return () if pod.deleting else (Delete(pod.ref),)
    return (writes.clear_reservation(surplus, job.now),)
