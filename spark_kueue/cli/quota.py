"""The quota that a job has asked of Kueue, and what it was granted."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from spark_kueue.cli.jobs import JobView, workloads_of
from spark_kueue.cli.session import Session, unless_hidden
from spark_kueue.models.base import Object
from spark_kueue.models.footprint import requests
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE
from spark_kueue.models.kueue import Workload
from spark_kueue.models.quantity import quantity

_BYTES = ("memory", "ephemeral-storage")


@dataclass(slots=True)
class Quota:
    rows: list[tuple[str, str, str]] = field(default_factory=list)  # The pods' role, asked, granted.
    queue_facts: list[str] = field(default_factory=list)
    usage: str = ""  # Of the whole ClusterQueue.
    # Kueue stops at the first pod set without room, so a full queue hides that the next could never fit.
    never_fits: bool = False
    uncovered: list[str] = field(default_factory=list)  # Requested resources that the ClusterQueue lacks.
    strict_with_others: bool = False  # The queue is StrictFIFO, and other Workloads wait in it too.
    base: Workload | None = None


@dataclass(slots=True)
class _Tally:
    pods: int = 0
    amounts: dict[str, Decimal] = field(default_factory=dict)
    flavors: set[str] = field(default_factory=set)

    def add(self, count: int, each: Mapping[str, Decimal], flavors: Iterable[str] = ()) -> None:
        self.pods += count
        self.flavors.update(flavors)
        for resource, amount in each.items():
            self.amounts[resource] = self.amounts.get(resource, Decimal(0)) + count * amount

    def __str__(self) -> str:
        if not self.pods:
            return "-"
        amounts = [_spelt(resource, amount) for resource, amount in sorted(self.amounts.items())]
        flavors = f" ({', '.join(sorted(self.flavors))})" if self.flavors else ""
        return ", ".join([f"{self.pods} pod{'s' * (self.pods != 1)}", *amounts]) + flavors


async def read_quota(session: Session, job: JobView) -> Quota:
    """What the user may not read is left out."""
    quota, tallies = Quota(), dict[str, tuple[_Tally, _Tally]]()
    raws = await unless_hidden(workloads_of(session, job, cached=True)) or []
    pairs = [(Workload.parse(raw, "workload"), raw) for raw in raws]
    for workload, raw in sorted(pairs, key=lambda pair: pair[0].extra_for is not None):
        if workload.over:
            continue
        least = _Tally()
        for pod_set in raw["spec"]["podSets"]:
            role, each = pod_set["name"], _pod_requests(pod_set["template"]["spec"])
            asked, granted = tallies.setdefault(
                f"extra {role}" if workload.extra_for else role, (_Tally(), _Tally())
            )
            asked.add(pod_set["count"], each)
            least.add(pod_set.get("minCount", pod_set["count"]), each)
            if assignment := workload.assignment(role):
                granted.add(workload.granted(role), each, assignment.flavors.values())
        if not workload.extra_for:
            quota.base = workload
            await _describe_queue(session, workload, least, quota)
    quota.rows = [(role, str(asked), str(granted)) for role, (asked, granted) in tallies.items()]
    return quota


async def _describe_queue(session: Session, workload: Workload, least: _Tally, quota: Quota) -> None:
    spec = workload.spec
    local = await unless_hidden(session.find(LOCAL_QUEUE, spec.queue_name)) if spec.queue_name else None
    if local and (name := local["spec"].get("clusterQueue")):
        quota.queue_facts.append(f"in ClusterQueue {name}")
        if cluster_queue := await unless_hidden(session.find(CLUSTER_QUEUE, name)):
            groups = cluster_queue["spec"].get("resourceGroups", ())
            nominal = _total([flavor for group in groups for flavor in group["flavors"]], "nominalQuota")
            quota.usage = _usage(cluster_queue.get("status", {}), nominal)
            too_much = any(least.amounts.get(resource, 0) > nominal[resource] for resource in nominal)
            quota.never_fits = too_much and not cluster_queue["spec"].get("cohortName")
            quota.uncovered = sorted(least.amounts.keys() - nominal.keys())
            waiting = cluster_queue.get("status", {}).get("pendingWorkloads", 0)
            strict = cluster_queue["spec"].get("queueingStrategy") == "StrictFIFO"
            quota.strict_with_others = strict and waiting > 1
    if spec.priority:
        named = f" ({spec.priority_class_ref.name})" if spec.priority_class_ref else ""
        quota.queue_facts.append(f"priority {spec.priority}{named}")


def _total(flavors: Iterable[Object], key: str) -> dict[str, Decimal]:
    tally = _Tally()
    for flavor in flavors:
        tally.add(1, _amounts({each["name"]: each.get(key, 0) for each in flavor["resources"]}))
    return tally.amounts


def _usage(status: Object, nominal: Mapping[str, Decimal]) -> str:
    used = _total(status.get("flavorsReservation", ()), "total")
    parts = [
        f"{_number(resource, used.get(resource, Decimal(0)))} of {_spelt(resource, amount)}"
        for resource, amount in sorted(nominal.items())
    ]
    return f"{', '.join(parts)}; Workloads waiting: {status.get('pendingWorkloads', 0)}"


def _pod_requests(pod: Object) -> dict[str, Decimal]:
    """As the scheduler counts: init containers run one by one, beside the sidecars before them."""
    running, peak = Counter[str](), Counter[str]()
    for container in pod.get("initContainers", ()):
        with_it = running + Counter(_amounts(requests(container.get("resources", {}))))
        peak |= with_it
        running = with_it if container.get("restartPolicy") == "Always" else running
    for container in pod.get("containers", ()):
        running += Counter(_amounts(requests(container.get("resources", {}))))
    return _amounts(running | peak) | _amounts(requests(pod.get("resources", {})))


def _amounts(texts: Mapping[str, object]) -> dict[str, Decimal]:
    return {resource: quantity(str(text)) or Decimal(0) for resource, text in texts.items()}


def _spelt(resource: str, amount: Decimal) -> str:
    return _number(resource, amount) + ("" if resource == "memory" else f" {resource}")


def _number(resource: str, amount: Decimal) -> str:
    if resource not in _BYTES or not amount:
        return f"{amount.normalize():f}"
    power = min(max((int(amount).bit_length() - 1) // 10, 2), 5)
    return f"{round(amount / 1024**power, 1).normalize():f}{'KMGTP'[power - 1]}i"
