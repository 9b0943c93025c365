"""Reduces a pod's spec to its resource requests, called its footprint, and adds them up."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from math import ceil, inf
from typing import TypeAlias

from spark_kueue.models.base import Object
from spark_kueue.models.quantity import quantity

Footprint: TypeAlias = tuple[tuple[str, str, str], ...]  # Each entry is (holder, resource, quantity).

# The holder of a request is a container's name, with a prefix for an init container, or empty for the pod.
_POD, _INIT, _SIDECAR = "", "init:", "sidecar:"
_RUNTIME, _CLAIM = "runtime ", "claim "
# In characters. Larger footprints are not cached, since they would stay in memory after their pods are gone.
_LONGEST_SHARED = 1000


def footprint(pod_spec: Object) -> Footprint:
    """Returns the pod's requests. Equal footprints are one object, which thousands of pods can share."""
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
    """Yields an entry for the RuntimeClass and for each device claim. Only Kueue knows what they cost."""
    if runtime := pod_spec.get("runtimeClassName"):
        yield f"{_RUNTIME}{runtime}"
    for claim in pod_spec.get("resourceClaims", ()):
        source = claim.get("resourceClaimTemplateName") or claim.get("resourceClaimName")
        yield f"{_CLAIM}{claim.get('name')}/{source}"


def requests(resources: Object) -> Object:
    """Returns a container's requests. A missing one defaults to the limit, as in the API server."""
    return {**resources.get("limits", {}), **resources.get("requests", {})}


@lru_cache(maxsize=512)
def _shared(value: Footprint) -> Footprint:
    return value


def fits(asked: Footprint, slot: Footprint) -> bool:
    """Whether each container of a pod template asks for no more than in the template that was admitted."""
    granted = {(container, resource): thousandths(amount) for container, resource, amount in slot}
    within = all(thousandths(amount) <= granted.get((holder, name), -inf) for holder, name, amount in asked)
    return within and charged(asked) <= charged(slot)


def thousandths(amount: str) -> int:
    """Returns a quantity in thousandths of its unit, such as 1500 for "1.5"."""
    return ceil((quantity(amount) or 0) * 1000)


def is_resource(name: str) -> bool:
    """Whether a footprint's entry is a resource such as `cpu`, and not a RuntimeClass or a device claim."""
    return not name.startswith((_RUNTIME, _CLAIM))


def charged(entries: Footprint) -> Counter[str]:
    """Returns the pod's total of each resource, in thousandths.

    An init container counts only together with the sidecars that start before it, as in the scheduler.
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
