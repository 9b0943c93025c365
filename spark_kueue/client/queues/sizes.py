"""Adds up the pods of Workloads.

Amounts are in thousandths of each resource's unit: millicores, and thousandths of a byte.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from spark_kueue.models.footprint import charged, is_resource, thousandths
from spark_kueue.models.kueue import Workload

_LARGEST = (
    1000 * 2**63
)  # A request may be as large as 1e999, which no unit can show. Kueue counts in 64 bits.


@dataclass(slots=True)
class Total:
    """A number of pods, the sum of their requests, and the ResourceFlavors that they were assigned."""

    pods: int = 0
    amounts: Counter[str] = field(default_factory=Counter)
    flavors: set[str] = field(default_factory=set)

    def add(self, count: int, each: Mapping[str, int], flavors: Iterable[str] = ()) -> None:
        self.pods += count
        self.flavors.update(flavors)
        for name in filter(is_resource, each):
            self.amounts[name] += count * min(each[name], _LARGEST)


def asked(workload: Workload, *, at_least: bool = False) -> Total:
    """Returns what a Workload asks for, or with `at_least` the least that Kueue may admit it with."""
    total = Total()
    for pod_set in workload.spec.pod_sets:
        count = pod_set.min_count if at_least and pod_set.min_count is not None else pod_set.count
        total.add(count, charged(pod_set.footprint))
    return total


def held(workloads: Iterable[Workload]) -> Total:
    """Returns what Kueue charges for the Workloads. It adds overheads and may transform resources."""
    total = Total()
    for workload in workloads:
        for assignment in workload.status.admission.pod_set_assignments if workload.status.admission else ():
            if count := workload.granted(assignment.name):
                admitted, usage = workload.admitted_count(assignment.name), assignment.resource_usage
                each = {name: thousandths(str(amount)) // admitted for name, amount in usage.items()}
                total.add(count, each, assignment.flavors.values())
    return total
