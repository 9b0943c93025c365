"""The CPU, memory and GPUs that a pod requests or a Workload holds, as usage counts them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Final, TypeAlias

from spark_kueue.controller.decision.pods import Pod
from spark_kueue.models.footprint import Footprint, charged, thousandths
from spark_kueue.models.kueue import Workload
from spark_kueue.models.usage import GIB

# CPUs, bytes and GPUs, in thousandths. They are whole numbers, so that sums return to exactly 0.
Amounts: TypeAlias = tuple[int, int, int]

NOTHING: Final[Amounts] = (0, 0, 0)
_MOST = 10**24  # A quantity such as 1e999 is valid, and would overflow a float.
_MOST_REMEMBERED_ENTRIES = 32  # A larger footprint would take much memory after its pods are gone.


def plus(amounts: Amounts, other: Amounts, times: int = 1) -> Amounts:
    return amounts[0] + times * other[0], amounts[1] + times * other[1], amounts[2] + times * other[2]


def beyond(amounts: Amounts, other: Amounts) -> Amounts:
    """Returns by how much each of `amounts` exceeds `other`."""
    return max(amounts[0] - other[0], 0), max(amounts[1] - other[1], 0), max(amounts[2] - other[2], 0)


def as_rates(amounts: Amounts) -> tuple[float, float, float]:
    """Converts to CPUs, GiB and GPUs."""
    return amounts[0] / 1000, amounts[1] / (1000 * GIB), amounts[2] / 1000


def from_rates(cpus: float, gib: float, gpus: float) -> Amounts:
    return round(cpus * 1000), round(gib * 1000 * GIB), round(gpus * 1000)


def requested_by(pod: Pod) -> Amounts:
    return _requested(pod.footprint, pod.overhead)


def requested_by_all(pods: Iterable[Pod]) -> Amounts:
    """Returns the sum of the pods' requests. Even thousands of pods have only a few different sizes."""
    total = NOTHING
    for size, count in Counter([(pod.footprint, pod.overhead) for pod in pods]).items():
        total = plus(total, _requested(*size), count)
    return total


def held_by(workload: Workload, most_pods: Mapping[str, int] | None = None) -> Amounts:
    """Returns the quota that Kueue has reserved for the Workload, without what it has given back.

    `most_pods` limits how many pods of a role count.
    """
    total, admission = NOTHING, workload.status.admission
    if admission is None or not workload.reserved or workload.holds("Finished"):
        return total
    for each in admission.pod_set_assignments:
        if pods := workload.granted(each.name):
            count = each.count or workload.admitted_count(each.name)
            one_pod = {name: thousandths(str(all_)) // count for name, all_ in each.resource_usage.items()}
            total = plus(total, _counted(one_pod), min(pods, (most_pods or {}).get(each.name, pods)))
    return total


def _requested(footprint: Footprint, overhead: Footprint) -> Amounts:
    is_small = len(footprint) + len(overhead) <= _MOST_REMEMBERED_ENTRIES
    return (_added_up if is_small else _added_up.__wrapped__)(footprint, overhead)


@lru_cache(maxsize=256)
def _added_up(footprint: Footprint, overhead: Footprint) -> Amounts:
    requests = charged(footprint)
    return _counted(requests + charged(overhead) if overhead else requests)


def _counted(requests: Mapping[str, int]) -> Amounts:
    gpus = sum([amount for name, amount in requests.items() if name.endswith("/gpu")])
    return min(requests.get("cpu", 0), _MOST), min(requests.get("memory", 0), _MOST), min(gpus, _MOST)
