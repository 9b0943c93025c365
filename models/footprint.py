"""What a pod asks of a node, in a form that thousands of cached pods can share."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from math import ceil
from typing import TypeAlias

from spark_kueue.models.base import Object
from spark_kueue.models.quantity import quantity

Footprint: TypeAlias = tuple[tuple[str, str, str], ...]  # holder, resource, quantity

# A holder is the pod, a container's name, or an init container's name behind its prefix.
_POD, _INIT, _SIDECAR = "", "init:", "sidecar:"
_RUNTIME, _CLAIM = "runtime ", "claim "
_LONGEST_SHARED = 1000  # Characters. What is shared outlives its pods.


def footprint(pod_spec: Object) -> Footprint:
    holders = [
        ((_SIDECAR if each.get("restartPolicy") == "Always" else _INIT) + each["name"], each)
        for each in pod_spec.get("initContainers", ())
    ]
    holders += [(each["name"], each) for each in pod_spec.get("containers", ())]
    amounts = [
        (name, resource, str(amount))
        for name, holder in [*holders, (_POD, pod_spec)]
        for resource, amount in requests(holder.get("resources", {})).items()
    ]
    entries = (*amounts, *((_POD, each, "1") for each in _charged_by_name(pod_spec)))
    return _shared(entries) if sum(map(len, chain(*entries))) <= _LONGEST_SHARED else entries


def _charged_by_name(pod_spec: Object) -> Iterator[str]:
    """Kueue looks up what these cost: a runtime's overhead, and a claim's devices."""
    if runtime := pod_spec.get("runtimeClassName"):
        yield f"{_RUNTIME}{runtime}"
    for claim in pod_spec.get("resourceClaims", ()):
        source = claim.get("resourceClaimTemplateName") or claim.get("resourceClaimName")
        yield f"{_CLAIM}{claim.get('name')}/{source}"


def requests(resources: Object) -> Object:
    """A missing request takes the limit, as the API server does for a real pod."""
    return {**resources.get("limits", {}), **resources.get("requests", {})}


@lru_cache(maxsize=512)
def _shared(value: Footprint) -> Footprint:
    return value


def fits(asked: Footprint, slot: Footprint) -> bool:
    """Whether each container of a pod template asks for no more than in the template that was admitted."""
    granted = {(container, resource): amount for container, resource, amount in slot}
    for container, resource, amount in asked:
        if (container, resource) not in granted or thousandths(amount) > thousandths(
            granted[container, resource]
        ):
            return False
    return charged(asked) <= charged(slot)


def thousandths(amount: str) -> int:
    return ceil((quantity(amount) or 0) * 1000)


def is_resource(name: str) -> bool:
    """False for the entries that stand for a runtime class or a device claim."""
    return not name.startswith((_RUNTIME, _CLAIM))


def charged(entries: Footprint) -> Counter[str]:
    """Returns the pod's total of each resource, in thousandths.

    An init container runs alone, but for the sidecars that were started before it.
    """
    lasting: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    whole_pod: dict[str, int] = {}
    for holder, resource, amount in entries:
        if holder == _POD:
            whole_pod[resource] = thousandths(amount)
        elif holder.startswith(_INIT):
            peak[resource] = max(peak[resource], lasting[resource] + thousandths(amount))
        else:
            lasting[resource] += thousandths(amount)
    return Counter({**(lasting | peak), **whole_pod})
