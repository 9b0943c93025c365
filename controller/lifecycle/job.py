"""One resource with its validated spec, its status and the objects that really are its own."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from spark_kueue.controller.decision.plan import ConfirmNoOthers, Ref, Step
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.kueue.queued import Queued, pod_creators, prebuilt_name
from spark_kueue.controller.lifecycle.spec import EffectiveSpec, Spec
from spark_kueue.controller.spark.names import label_value, shortened
from spark_kueue.models.base import SpecError
from spark_kueue.models.kinds import POD, Kind
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.spec import SparkSpec
from spark_kueue.models.status import AttemptInfo, AttemptSummary, State, StateName, Status

Spec_co = TypeVar("Spec_co", bound=SparkSpec, covariant=True)


@dataclass(frozen=True, slots=True)
class Job(Queued, Generic[Spec_co]):
    spec: Spec_co
    spec_error: SpecError | None  # Why the spec cannot be read. `spec` is then a stand-in.
    stored: Status  # As the API server has it: empty for a new resource.
    status: Status  # The same, but a new resource is already `Submitted`.
    state: State
    lead: Pod | None  # This attempt's driver, or the master.
    pods: tuple[Pod, ...]  # All of its own, the lead included.

    @property
    def state_name(self) -> StateName:
        return self.state.current_state_summary

    def require_spec(self) -> None:
        if self.spec_error:
            raise self.spec_error

    @property
    def scaled_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.role == self.scaled_role]

    @property
    def delegated(self) -> bool:
        """MultiKueue runs it on another cluster. Setting the field does not move what already runs here."""
        if self.spec.managed_by is None or self.pods:
            return False
        return self.resource.ref.uid not in pod_creators(self.snapshot)


def stored_status(resource: Resource) -> Status:
    """Returns the status that the API server has, or raises the reason why it cannot be parsed."""
    if error := resource.status_error:
        raise SpecError(error.field, error.problem)
    return resource.status


def make_job(
    snapshot: Snapshot,
    resource: Resource,
    now: datetime,
    *,
    spec: EffectiveSpec[Spec],
    stored: Status,
    lead: Pod | None,
    pods: tuple[Pod, ...],
    confirm_no_pods: tuple[Step, ...],
    first_attempt: AttemptInfo,
) -> Job[Spec]:
    key, roles = snapshot.key, snapshot.type.roles
    assert roles, "A kind without pods has no Job."
    status, state = stored, stored.current_state
    if state is None:
        state = State(current_state_summary=StateName.SUBMITTED, last_transition_time=now)
        status = Status(
            current_state=state,
            state_transition_history={"0": state},
            current_attempt_summary=AttemptSummary(attempt_info=first_attempt),
        )
    name = prebuilt_name(resource) or shortened(f"{key.kind.name.lower()}-{key.name}", 253)
    own = [each for each in snapshot.workloads if each.owner and each.owner.uid == resource.ref.uid]
    # By its owner, not its name: the prebuilt name can be added or edited at any time.
    base = next((each for each in own if not each.extra_for), None)
    return Job(
        snapshot=snapshot,
        resource=resource,
        now=now,
        name_label={snapshot.type.name_label: label_value(key.name)},
        workload_name=base.metadata.name if base else name,
        workload=base,
        extras=tuple(each for each in own if each.extra_for),
        scaled_role=roles.scaled,
        confirm_no_pods=confirm_no_pods,
        raw_spec=spec.raw,
        spec=spec.parsed,
        spec_error=spec.error,
        stored=stored,
        status=status,
        state=state,
        lead=lead,
        pods=pods,
    )


def name_selector(resource_type: ResourceType, name: str) -> str:
    return f"{resource_type.name_label}={label_value(name)}"


def no_other_pods(snapshot: Snapshot) -> ConfirmNoOthers:
    """Returns the live check that the cache holds every pod with the resource's name label."""
    return _no_others(snapshot, POD, (pod.ref for pod in snapshot.pods))


def no_hidden_pods(snapshot: Snapshot) -> tuple[ConfirmNoOthers, ...]:
    """Returns the same check, after one for the objects that could still create such pods."""
    creator = snapshot.type.roles and snapshot.type.roles.created_by
    cached = (each.ref for each in snapshot.owned if each.ref.kind == creator)
    return *([_no_others(snapshot, creator, cached)] if creator else []), no_other_pods(snapshot)


def _no_others(snapshot: Snapshot, kind: Kind, cached: Iterable[Ref]) -> ConfirmNoOthers:
    selector = name_selector(snapshot.type, snapshot.key.name)
    return ConfirmNoOthers(kind, snapshot.key.namespace, selector, frozenset(ref.uid for ref in cached))
