"""Gives each executor or worker of a running job its quota: a slot of the base, or an extra Workload.

A pod is born behind our gate. Lifting the gate and naming the Workload on the pod is one write, so the
pods themselves are the whole record of who holds what.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.decision.plan import (
    Create,
    Delete,
    Lookup,
    NodeLabels,
    Patch,
    Step,
    Together,
    earliest,
)
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kueue import topology, writes
from spark_kueue.controller.kueue.assignments import FlavorMissing, pod_placement, without_topology_default
from spark_kueue.controller.kueue.explanations import why_extras_wait
from spark_kueue.controller.kueue.manifests import extra_priority, extra_workload
from spark_kueue.controller.kueue.queued import Queued, workload_ref
from spark_kueue.controller.kueue.routing import cluster_queue_behind
from spark_kueue.controller.kueue.slots import Slot, without_resources
from spark_kueue.controller.kueue.surplus import charge_surplus
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kueue import Workload

# A pass is cut short here, so that a job with thousands of pods still answers an eviction at once.
_BRANCHES_PER_PASS = 100
# In a StrictFIFO queue a waiting extra blocks all behind it, so old ones leave for a moment each minute.
_TURN = timedelta(seconds=60)
_STEP_ASIDE = timedelta(seconds=5)
# Past its grace period by this much, a pod is on a lost node and may hold its slot for minutes.
_KILL_TIME = timedelta(seconds=10)
_LULL = timedelta(seconds=2)  # Kueue's times are whole seconds.
_LONGEST_DEFERRAL = timedelta(seconds=15)

_Branch = tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Allocation:
    steps: tuple[Step, ...] = ()
    waiting: int = 0  # Pods that stay behind our gate.
    notice: Notice | None = None
    wake_at: datetime | None = None
    lookups: tuple[Lookup, ...] = ()


def allocate(job: Queued, base: Workload, pods: Sequence[Pod]) -> Allocation:
    """`pods` are the job's live pods, of every role."""
    return _Allocator(job, base, pods).run()


def lift_gates(pods: Sequence[Pod]) -> Allocation:
    """With Kueue switched off and out of sight, nobody else would."""
    patches = (
        _ungate(pod, manifest, Placement(), keep_topology_gate=False) for pod, manifest in _gated(pods)
    )
    return Allocation(_together((patch,) for patch in patches))


class _Allocator:
    """One pass over one job. It mutates nothing but itself."""

    def __init__(self, job: Queued, base: Workload, pods: Sequence[Pod]) -> None:
        self.with_quota = [pod for pod in pods if pod.gated_manifest is None]
        pods = [pod for pod in pods if pod.role == job.scaled_role]
        self.job, self.base, self.gated, self.role = job, base, _gated(pods), job.scaled_role
        self.extras = {extra.extra_for: extra for extra in job.extras if not extra.is_surplus}
        pod_set = base.pod_set(self.role)
        self.slot = Slot(job, base, self.role)
        self.required_level = pod_set.required_level if pod_set else None
        self.in_topology = base.in_topology(self.role)
        ungated = [pod for pod in pods if pod.gated_manifest is None]
        # Pods that Apache's operator started do not name their Workload.
        in_base = (pod for pod in ungated if pod.workload in (None, base.metadata.name))
        self.in_base = [pod for pod in in_base if not self._is_stranded(pod)]
        self.on_extras = [pod for pod in ungated if pod.workload not in (None, base.metadata.name)]
        self.free = base.granted(self.role) - len(self.in_base)
        self.last_admission = max(map(_admitted_at, job.extras), default=job.now)
        self.ungatings: list[_Branch] = []
        self.unserved: list[tuple[Pod, Object]] = []
        self.notice: Notice | None = None
        self.wake_at: datetime | None = None
        self.lookups: tuple[Lookup, ...] = ()

    def run(self) -> Allocation:
        # Giving back comes before taking.
        branches = [*self._drop_unused_extras(), *self._tend_pods_on_extras(), *self._serve_gated_pods()]
        branches += [self._give_back_useless_slots(), *self._ask_for_extras()]
        branches += charge_surplus(self.job, self.base, self.with_quota)
        return Allocation(_together(branches), len(self.unserved), self.notice, self.wake_at, self.lookups)

    def _is_stranded(self, pod: Pod) -> bool:
        """Whether it is stuck terminating on a lost node, and Kueue has moved its slot to another."""
        deadline = pod.deletion_deadline
        if not self.in_topology or deadline is None or self.job.now < deadline + _KILL_TIME:
            return False
        hosts = (domain.get(topology.HOSTNAME) for domain in topology.domains(self.base, self.role))
        return all(host not in (None, pod.node) for host in hosts)

    def _drop_unused_extras(self) -> Iterator[_Branch]:
        needed = {pod.ref.uid for pod in self.on_extras} | {pod.ref.uid for pod, _ in self.gated}
        return (writes.remove(extra) for uid, extra in self.extras.items() if uid not in needed)

    def _tend_pods_on_extras(self) -> Iterator[_Branch]:
        for pod in self.on_extras:
            extra = self.extras.get(pod.ref.uid)
            if pod.deleting:
                continue
            if self.free > 0 and extra and self._can_move_to_base(pod, extra):
                self.free -= 1  # So the minimum never rests on quota that can be preempted.
                moved = {"annotations": {keys.WORKLOAD: self.base.metadata.name}}
                yield (Patch(pod.ref, {"metadata": moved}),)
            elif extra is None or not extra.admitted:
                yield (Delete(pod.ref),)  # Gracefully: Spark decommissions it and counts no failure.
            elif not self._readiness_can_wait(extra):
                yield writes.report_readiness(extra, pod.ready, self.job.now) or self._follow_priority(extra)

    def _readiness_can_wait(self, extra: Workload) -> bool:
        """Admissions go first while they flow. A Kueue that blocks on PodsReady causes a lull."""
        if not self.gated or writes.has_been_ready(extra):
            return False
        due = min(self.last_admission + _LULL, _admitted_at(extra) + _LONGEST_DEFERRAL)
        if self.job.now < due:
            self.wake_at = earliest(self.wake_at, due)
        return self.job.now < due

    def _can_move_to_base(self, pod: Pod, extra: Workload) -> bool:
        """Not in a topology, where slots are tied to nodes."""
        ours, theirs = self.base.assignment(self.role), extra.assignment(self.role)
        same_flavors = bool(ours and theirs and theirs.flavors.items() <= ours.flavors.items())
        return same_flavors and not self.in_topology and self.slot.fits(pod)

    def _follow_priority(self, extra: Workload) -> _Branch:
        priority = extra_priority(self.base)
        if extra.spec.priority == priority:
            return ()
        return (Patch(workload_ref(extra), {"spec": {"priority": priority}}),)

    def _serve_gated_pods(self) -> list[_Branch]:
        deadlines = (pod.deletion_deadline + _KILL_TIME for pod in self.in_base if pod.deletion_deadline)
        vacated_by = [time for time in deadlines if time > self.job.now]
        self.wake_at = earliest(self.wake_at, *vacated_by) if self.gated else None
        # In a job of fixed size, a replacement waits for its forerunner's slot, unless that is overdue.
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
        if len(self.ungatings) >= _BRANCHES_PER_PASS:
            return True  # Its patch would be cut from this pass, so it is not worth building.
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
        # If only the extra has a topology, the pod lacks Kueue's gate and cannot get it. So we pin it.
        domain = topology.first_domain(workload, self.role)
        return replace(placement, node_selector={**placement.node_selector, **domain})

    def _give_back_useless_slots(self) -> _Branch:
        """Reclaims the free slots if the job's ordinary pods have turned out too large for them."""
        ordinary = (pod for pod, manifest in self.unserved if _has_default_profile(manifest))
        if self.free <= 0 or all(map(self.slot.fits, ordinary)):
            return ()
        # The namespace's next jobs are then measured before they queue.
        noting = Patch(workload_ref(self.base), {"metadata": {"annotations": {keys.PODS_CHANGED: "true"}}})
        steps = () if self.job.prebuilt or keys.PODS_CHANGED in self.base.metadata.annotations else (noting,)
        return *steps, *writes.reclaim(self.base, self.role, keep=self.base.granted(self.role) - self.free)

    def _ask_for_extras(self) -> Iterator[_Branch]:
        waiting = [extra for pod, _ in self.unserved if (extra := self.extras.get(pod.ref.uid))]
        if waiting and self.notice is None:
            self.notice = why_extras_wait(waiting, self.role)
        if self._stepping_aside():
            yield from (writes.remove(extra) for extra in waiting if extra.spec.active and not extra.reserved)
            return
        for extra in waiting:
            if extra.over:
                yield writes.remove(extra)
            elif extra.must_be_cleared:
                yield (writes.clear_reservation(extra, self.job.now),)
            else:
                yield self._follow_priority(extra)
        room = max(self.job.snapshot.settings.max_waiting_extras - len(waiting), 0)
        asking = list(islice((each for each in self.unserved if each[0].ref.uid not in self.extras), room))
        if asking and (domain := self._required_domain()) is not None:
            for pod, manifest in asking:
                spec = manifest["spec"] | {"nodeSelector": manifest["spec"].get("nodeSelector", {}) | domain}
                spec = without_resources(spec, self.slot.left_out(pod))
                yield (Create(extra_workload(self.job, self.base, self.role, pod.ref.uid, spec)),)

    def _stepping_aside(self) -> bool:
        job = self.job
        if not self.unserved:
            return False
        queue = cluster_queue_behind(
            job.snapshot.catalog, job.resource.ref.namespace, self.base.spec.queue_name
        )
        if queue is None or queue.queueing_strategy != "StrictFIFO":
            return False
        # By the wall clock, so that all jobs of the queue step aside together.
        into_turn = timedelta(seconds=job.now.timestamp()) % _TURN
        change_at = job.now - into_turn + (_STEP_ASIDE if into_turn < _STEP_ASIDE else _TURN)
        self.wake_at = earliest(self.wake_at, change_at)
        oldest = datetime.fromisoformat(min(pod.created for pod, _ in self.unserved))
        return into_turn < _STEP_ASIDE and job.now - into_turn - oldest > _TURN / 2

    def _required_domain(self) -> dict[str, str] | None:
        """The selector that keeps extras in the base's required domain, or None until it is known."""
        level, assigned = self.required_level, topology.first_domain(self.base, self.role)
        if level is None or not assigned:
            return {}
        if level in assigned:
            return {level: assigned[level]}
        # The assignment lists only host names, so the domain is read from a node of the base. A host
        # name is a node's name only by custom, so it is the last resort.
        nodes = [pod.node for pod in self.in_base] or [assigned.get(topology.HOSTNAME)]
        if (node := min(filter(None, nodes), default=None)) is None:
            return None
        answer = self.job.snapshot.remembered.answers.get(NodeLabels(node))
        if isinstance(answer, dict):
            return {level: answer[level]} if level in answer else {}
        self.lookups = (NodeLabels(node),)
        self.notice = answer if isinstance(answer, Notice) else self.notice
        return None


def _has_default_profile(manifest: Object) -> bool:
    """Executors of another resource profile are larger on purpose. Workers have no profile."""
    return bool(manifest["metadata"]["labels"].get("spark-exec-resourceprofile-id", "0") == "0")


def _admitted_at(extra: Workload) -> datetime:
    admitted = extra.holds("Admitted")
    return admitted.last_transition_time if admitted else datetime.min.replace(tzinfo=UTC)


def _gated(pods: Sequence[Pod]) -> list[tuple[Pod, Object]]:
    """Lowest executor id or ordinal first: those stay longest, so the base suits them best."""
    gated = [(pod, pod.gated_manifest) for pod in pods if pod.gated_manifest and not pod.deleting]
    return sorted(gated, key=lambda each: (len(each[0].ref.name), each[0].ref.name))


def _ungate(pod: Pod, manifest: Object, placement: Placement, *, keep_topology_gate: bool) -> Patch:
    lifted = {keys.QUOTA_GATE} if keep_topology_gate else {keys.QUOTA_GATE, keys.TOPOLOGY_GATE}
    placed = place(manifest, placement)["spec"]
    spec = {key: placed[key] for key in ("nodeSelector", "tolerations") if key in placed}
    spec["schedulingGates"] = [{"name": gate} for gate in pod.gates if gate not in lifted]
    metadata = {"labels": dict(placement.labels), "annotations": dict(placement.annotations)}
    return Patch(pod.ref, {"metadata": metadata, "spec": spec})


def _together(branches: Iterable[_Branch]) -> tuple[Step, ...]:
    taken = tuple(islice(filter(None, branches), _BRANCHES_PER_PASS))
    return (Together(taken),) if taken else ()
