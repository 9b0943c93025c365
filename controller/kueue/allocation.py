"""Gives each executor or worker of a running job its quota: a slot in the base, or an extra Workload.

Each such pod is created with the quota gate. One patch removes the gate and annotates the pod with the name
of its Workload, so the pods alone record which quota is in use.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.decision.plan import Create, Delete, Lookup, Patch, Step, Together, earliest
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue import extras, topology, writes
from spark_kueue.controller.kueue.assignments import FlavorMissing, pod_placement, without_topology_default
from spark_kueue.controller.kueue.explanations import why_extras_wait
from spark_kueue.controller.kueue.manifests import extra_workload
from spark_kueue.controller.kueue.queued import Queued, Wait
from spark_kueue.controller.kueue.slots import Slot, without_resources
from spark_kueue.controller.kueue.surplus import charge_surplus
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.dicts import pick
from spark_kueue.models.kueue import Workload

# One plan makes at most this many changes, so that a job with thousands of pods still reacts to an eviction.
_BRANCHES_PER_PASS = 100
# A pod that is this far past its grace period is on a lost node, and may go on terminating for minutes.
_KILL_TIME = timedelta(seconds=10)
# These two limit how long `_readiness_can_wait` puts off an extra's PodsReady condition.
_QUIET_PERIOD = timedelta(seconds=2)  # Kueue's timestamps have only whole seconds.
_LONGEST_DEFERRAL = timedelta(seconds=15)

_Branch = tuple[Step, ...]  # The steps of one change. Different branches run in parallel.


@dataclass(frozen=True, slots=True)
class Allocation:
    steps: tuple[Step, ...] = ()
    waiting: int = 0  # How many pods stay gated for lack of quota.
    notice: Notice | None = None
    wake_at: datetime | None = None
    lookups: tuple[Lookup, ...] = ()


def allocate(job: Queued, base: Workload, pods: Sequence[Pod]) -> Allocation:
    """Returns the writes that match the job's quota to `pods`, which are its live pods of every role."""
    return _Allocator(job, base, pods).run()


def lift_gates(pods: Sequence[Pod]) -> Allocation:
    """Removes the gates from pods that still have them after the Kueue integration was switched off."""
    lifts = (_ungate(pod, manifest, Placement(), keep_topology_gate=False) for pod, manifest in _gated(pods))
    return Allocation(_together((patch,) for patch in lifts))


class _Allocator:
    """Holds the counts of one allocation for one job. It changes nothing outside itself."""

    def __init__(self, job: Queued, base: Workload, pods: Sequence[Pod]) -> None:
        self.with_quota = [pod for pod in pods if pod.gated_manifest is None]
        self.job, self.base, self.role = job, base, job.scaled_role
        self.gated = _gated([pod for pod in pods if pod.role == self.role])
        self.extras = {extra.extra_for: extra for extra in job.extras if not extra.is_surplus}
        self.slot = Slot(job, base, self.role)
        self.in_topology = base.in_topology(self.role)
        ungated = [pod for pod in self.with_quota if pod.role == self.role]
        # Pods that Apache's operator started do not name their Workload.
        in_base = (pod for pod in ungated if pod.workload in (None, base.name))
        self.in_base = [pod for pod in in_base if not self._is_stranded(pod)]
        self.on_extras = [pod for pod in ungated if pod.workload not in (None, base.name)]
        self.free = base.granted(self.role) - len(self.in_base)
        self.last_admission = max(map(_admitted_at, job.extras), default=job.now)
        self.ungatings: list[_Branch] = []
        self.unserved: list[tuple[Pod, Object]] = []
        self.notice: Notice | None = None
        self.wake_at: datetime | None = None
        self.lookups: tuple[Lookup, ...] = ()

    def run(self) -> Allocation:
        # Steps that free quota come first, so they are not the ones that the limit on branches cuts off.
        branches = [*self._drop_unused_extras(), *self._tend_pods_on_extras(), *self._serve_gated_pods()]
        branches += [self._give_back_useless_slots(), *self._ask_for_extras()]
        branches += charge_surplus(self.job, self.base, self.with_quota)
        return Allocation(_together(branches), len(self.unserved), self.notice, self.wake_at, self.lookups)

    def _is_stranded(self, pod: Pod) -> bool:
        """Whether the pod is stuck terminating on a lost node, and Kueue has moved its slot elsewhere."""
        deadline = pod.deletion_deadline
        if not self.in_topology or deadline is None or self.job.now < deadline + _KILL_TIME:
            return False
        hosts = (domain.get(topology.HOSTNAME) for domain in topology.domains(self.base, self.role))
        return all(host not in (None, pod.node) for host in hosts)

    def _drop_unused_extras(self) -> Iterator[_Branch]:
        needed = {pod.ref.uid for pod in self.on_extras} | {pod.ref.uid for pod, _ in self.gated}
        return (writes.remove(extra) for uid, extra in self.extras.items() if uid not in needed)

    def _tend_pods_on_extras(self) -> Iterator[_Branch]:
        """Moves each pod to a free slot in the base, deletes it if its extra is lost, or updates its extra.

        Kueue preempts extras first, so filling the base protects the job's minimum number of pods.
        """
        for pod in self.on_extras:
            extra = self.extras.get(pod.ref.uid)
            if pod.deleting:
                continue
            if self.free > 0 and extra and self._can_move_to_base(pod, extra):
                self.free -= 1
                yield (Patch(pod.ref, {"metadata": {"annotations": {keys.WORKLOAD: self.base.name}}}),)
            elif extra is None or not extra.admitted:
                yield (Delete(pod.ref),)  # Spark decommissions the executor and counts no failure.
            elif not self._readiness_can_wait(extra):
                reporting = writes.report_readiness(extra, pod.ready, self.job.now)
                yield reporting or extras.follow_priority(extra, self.base)

    def _readiness_can_wait(self, extra: Workload) -> bool:
        """Whether to put off an extra's PodsReady condition, so that Kueue spends its time on admissions.

        The delay ends as soon as admissions pause, since Kueue may be waiting for that very condition.
        """
        if not self.gated or writes.has_been_ready(extra):
            return False
        due = min(self.last_admission + _QUIET_PERIOD, _admitted_at(extra) + _LONGEST_DEFERRAL)
        if self.job.now < due:
            self.wake_at = earliest(self.wake_at, due)
        return self.job.now < due

    def _can_move_to_base(self, pod: Pod, extra: Workload) -> bool:
        """Whether a running pod can use a slot in the base. With a topology, slots are tied to nodes."""
        ours, theirs = self.base.assignment(self.role), extra.assignment(self.role)
        same_flavors = bool(ours and theirs and theirs.flavors.items() <= ours.flavors.items())
        return same_flavors and not self.in_topology and self.slot.fits(pod)

    def _serve_gated_pods(self) -> list[_Branch]:
        """Ungates each pod that has a free slot or an admitted extra, and lists the others in `unserved`."""
        deadlines = (pod.deletion_deadline + _KILL_TIME for pod in self.in_base if pod.deletion_deadline)
        vacated_by = [time for time in deadlines if time > self.job.now]
        self.wake_at = earliest(self.wake_at, *vacated_by) if self.gated else None
        # In a job of fixed size, a new pod waits for the slot of a terminating pod instead of an extra.
        freed_soon = len(vacated_by) if self.base.elastic_minimum is None else 0
        for pod, manifest in self.gated:
            extra = self.extras.get(pod.ref.uid)
            fitting = self.slot.fits(pod)
            if self.free > 0 and fitting and self._admit(pod, manifest, self.base):
                self.free -= 1
            elif extra and extra.admitted and self._admit(pod, manifest, extra):
                continue
            elif fitting and freed_soon and not extra:
                freed_soon -= 1
            else:
                self.unserved.append((pod, manifest))
        return self.ungatings

    def _admit(self, pod: Pod, manifest: Object, workload: Workload) -> bool:
        """Adds the patch that lets the pod run on this Workload. Returns False if it cannot run there."""
        if len(self.ungatings) >= _BRANCHES_PER_PASS:
            return True  # This plan is full, so the next decision builds the patch.
        try:
            placement = self._placement(manifest, workload)
            patch = _ungate(pod, manifest, placement, keep_topology_gate=workload.in_topology(self.role))
        except FlavorMissing as missing:
            self.notice = missing.notice
            return False
        except SpecError as conflict:
            self.notice = Notice(reasons.PLACEMENT_CONFLICT, f"Pod {pod.ref.name}: {conflict}")
            return False
        self.ungatings.append((patch,))
        return True

    def _placement(self, manifest: Object, workload: Workload) -> Placement:
        placement = pod_placement(self.job, workload, self.role)
        if any(key in manifest["metadata"]["annotations"] for key in topology.MODES):
            placement = without_topology_default(placement)
        if self.in_topology:
            return placement
        # If only the extra has a topology, the pod lacks Kueue's topology gate, and no gate can be added
        # to an existing pod. So we add the node selector that Kueue would have added.
        domain = topology.first_domain(workload, self.role)
        return replace(placement, node_selector={**placement.node_selector, **domain})

    def _give_back_useless_slots(self) -> _Branch:
        """Gives back the free slots of the base if the job's ordinary pods are too large for them."""
        ordinary = (pod for pod, manifest in self.unserved if _has_default_profile(manifest))
        if self.free <= 0 or all(map(self.slot.fits, ordinary)):
            return ()
        steps = writes.reclaim(self.base, self.role, keep=self.base.granted(self.role) - self.free)
        if self.job.prebuilt or keys.PODS_CHANGED in self.base.metadata.annotations:
            return steps
        # After this annotation, the pods of later jobs in the namespace are measured before they queue.
        return writes.patch(self.base, metadata={"annotations": {keys.PODS_CHANGED: "true"}}), *steps

    def _ask_for_extras(self) -> Iterator[_Branch]:
        """Keeps an extra in the queue for each unserved pod, up to the setting `maxWaitingExtras`."""
        job, base = self.job, self.base
        waiting = [extra for pod, _ in self.unserved if (extra := self.extras.get(pod.ref.uid))]
        if waiting and self.notice is None:
            self.notice = why_extras_wait(waiting, self.role)
        paused, change_at = extras.strict_fifo_pause(job, base, [pod for pod, _ in self.unserved])
        self.wake_at = earliest(self.wake_at, change_at)
        if paused:
            yield from (writes.remove(extra) for extra in waiting if extra.spec.active and not extra.reserved)
            return
        yield from (extras.keep_queued(extra, base, job.now) for extra in waiting)
        room = max(job.snapshot.settings.max_waiting_extras - len(waiting), 0)
        asking = list(islice((each for each in self.unserved if each[0].ref.uid not in self.extras), room))
        if isinstance(domain := extras.required_domain(job, base, self.in_base) if asking else {}, Wait):
            self.notice, self.lookups = domain.notice or self.notice, domain.lookups
            return
        for pod, manifest in asking:
            spec = manifest["spec"] | {"nodeSelector": manifest["spec"].get("nodeSelector", {}) | domain}
            spec = without_resources(spec, self.slot.left_out(pod))
            yield (Create(extra_workload(job, base, self.role, pod.ref.uid, spec)),)


def _has_default_profile(manifest: Object) -> bool:
    """Whether the pod is a worker, or an executor of Spark's default resource profile.

    Executors of other profiles are expected to differ from the slots.
    """
    return bool(manifest["metadata"]["labels"].get("spark-exec-resourceprofile-id", "0") == "0")


def _admitted_at(extra: Workload) -> datetime:
    admitted = extra.holds("Admitted")
    return admitted.last_transition_time if admitted else datetime.min.replace(tzinfo=UTC)


def _gated(pods: Sequence[Pod]) -> list[tuple[Pod, Object]]:
    """Returns the gated pods with their manifests, in the order of their executor IDs or ordinals.

    Pods with low numbers tend to live longest, so they are the first to get the slots in the base.
    """
    gated = [(pod, pod.gated_manifest) for pod in pods if pod.gated_manifest and not pod.deleting]
    return sorted(gated, key=lambda each: (len(each[0].ref.name), each[0].ref.name))


def _ungate(pod: Pod, manifest: Object, placement: Placement, *, keep_topology_gate: bool) -> Patch:
    lifted = {keys.QUOTA_GATE} if keep_topology_gate else {keys.QUOTA_GATE, keys.TOPOLOGY_GATE}
    spec = pick(place(manifest, placement)["spec"], "nodeSelector", "tolerations")
    spec["schedulingGates"] = [{"name": gate} for gate in pod.gates if gate not in lifted]
    metadata = {"labels": dict(placement.labels), "annotations": dict(placement.annotations)}
    return Patch(pod.ref, {"metadata": metadata, "spec": spec})


def _together(branches: Iterable[_Branch]) -> tuple[Step, ...]:
    taken = tuple(islice(filter(None, branches), _BRANCHES_PER_PASS))
    return (Together(taken),) if taken else ()
