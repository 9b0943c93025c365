"""Reads a ClusterQueue's quota and its use, or what its LocalQueues tell of that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from spark_kueue.models.base import Object
from spark_kueue.models.footprint import thousandths


class FlavorUse(NamedTuple):
    """One resource of one flavor, in thousandths of its unit."""

    flavor: str
    resource: str
    used: int  # With what is borrowed, and what is reserved for Workloads that still await a check.
    nominal: int | None = None  # This and the next are None if the ClusterQueue is hidden.
    borrowed: int | None = None
    borrowing_limit: int | None = None  # None if there is none.


class QueueState(NamedTuple):
    """A ClusterQueue. If it is not `readable`, its use and counts are those of the known LocalQueues."""

    name: str
    readable: bool
    quota: list[FlavorUse]
    reserving: int  # How many Workloads hold quota, and how many are in line, by Kueue's count.
    pending: int
    strategy: str | None = None
    cohort: str | None = None
    fair_sharing: bool = False  # Whether LocalQueues that have used less go first.
    problem: str = ""  # Why it admits nothing.

    @property
    def strict_fifo(self) -> bool:
        return self.strategy == "StrictFIFO"

    @property
    def nominal(self) -> Counter[str]:
        """The quota of each resource, summed over the flavors."""
        return _sum((each.resource, each.nominal) for each in self.quota if each.nominal is not None)

    @property
    def used(self) -> Counter[str]:
        return _sum((each.resource, each.used) for each in self.quota)

    def can_never_fit(self, amounts: Mapping[str, int]) -> bool:
        """Whether the amounts exceed all of the quota, with no cohort to borrow from."""
        return not self.cohort and any(amounts.get(name, 0) > most for name, most in self.nominal.items())


def queue_state(name: str, cluster_queue: Object | None, local_queues: Iterable[Object] = ()) -> QueueState:
    """Returns the state of a ClusterQueue. The LocalQueues that lead to it stand in for a hidden one."""
    if cluster_queue is None:
        statuses = [each.get("status", {}) for each in local_queues]
        used = Counter[tuple[str, str]]()
        for status in statuses:
            used.update(_reserved(status, "total"))
        reserving = sum(each.get("reservingWorkloads", 0) for each in statuses)
        pending = sum(each.get("pendingWorkloads", 0) for each in statuses)
        return QueueState(name, False, [FlavorUse(*key, used[key]) for key in used], reserving, pending)
    spec, status = cluster_queue.get("spec", {}), cluster_queue.get("status", {})
    return QueueState(
        name,
        readable=True,
        quota=list(_quota(spec, status)),
        reserving=status.get("reservingWorkloads", 0),
        pending=status.get("pendingWorkloads", 0),
        strategy=spec.get("queueingStrategy"),
        cohort=spec.get("cohortName"),
        fair_sharing=spec.get("admissionScope", {}).get("admissionMode") == "UsageBasedAdmissionFairSharing",
        problem=why_inactive(cluster_queue),
    )


def why_inactive(queue: Object) -> str:
    """Returns Kueue's message about a ClusterQueue or a LocalQueue that admits nothing, or else ""."""
    conditions = queue.get("status", {}).get("conditions", ())
    inactive = (each for each in conditions if (each["type"], each["status"]) == ("Active", "False"))
    return next((each["message"] for each in inactive), "")


def _quota(spec: Object, status: Object) -> Iterator[FlavorUse]:
    used, borrowed = _reserved(status, "total"), _reserved(status, "borrowed")
    for flavor in (flavor for group in spec.get("resourceGroups", ()) for flavor in group["flavors"]):
        for each in flavor["resources"]:
            key, nominal = (flavor["name"], each["name"]), thousandths(str(each["nominalQuota"]))
            limit = thousandths(str(each["borrowingLimit"])) if "borrowingLimit" in each else None
            yield FlavorUse(*key, used.get(key, 0), nominal, borrowed.get(key, 0), limit)


def _reserved(status: Object, field: str) -> dict[tuple[str, str], int]:
    return {
        (flavor["name"], each["name"]): thousandths(str(each.get(field, 0)))
        for flavor in status.get("flavorsReservation") or ()
        for each in flavor["resources"]
    }


def _sum(amounts: Iterable[tuple[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for resource, amount in amounts:
        total[resource] += amount
    return total
