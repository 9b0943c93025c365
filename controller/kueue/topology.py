"""Supports Kueue's Topology Aware Scheduling.

It turns a pod template's annotations into a pod set's `topologyRequest`, and reads the domains, such as racks
or hosts, that Kueue then assigns.
"""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from spark_kueue.controller.kueue.options import flag, positive
from spark_kueue.models import keys
from spark_kueue.models.base import Model, Object, SpecError
from spark_kueue.models.dicts import pick
from spark_kueue.models.kueue import Workload
from spark_kueue.models.names import is_label_key
from spark_kueue.models.workload_writes import PodSetFields, TopologyRequest

HOSTNAME = "kubernetes.io/hostname"
_PREFIX = keys.KUEUE + "podset-"
REQUIRED = _PREFIX + "required-topology"
PREFERRED = _PREFIX + "preferred-topology"
UNCONSTRAINED = _PREFIX + "unconstrained-topology"
MODES = (REQUIRED, PREFERRED, UNCONSTRAINED)
_SLICE_LEVEL = _PREFIX + "slice-required-topology"
_SLICE_SIZE = _PREFIX + "slice-size"
_SLICE_LAYERS = _PREFIX + "slice-required-topology-constraints"
_GROUP = _PREFIX + "group-name"
_SPREADING = _PREFIX + "topology-spreading"
# These become fields of the pod set's `topologyRequest`. Kueue reads the others from its template.
_TRANSLATED = (*MODES, _SLICE_LEVEL, _SLICE_SIZE, _SLICE_LAYERS, _GROUP)
_SLICE_FIELDS = {"podSetSliceSize": _SLICE_SIZE, "podsetSliceRequiredTopologyConstraints": _SLICE_LAYERS}
_KNOWN_NAMES = [key.removeprefix(_PREFIX) for key in (*_TRANSLATED, _SPREADING)]


class _Layer(Model):
    topology: str
    size: Annotated[int, Field(gt=0, lt=2**31)]


def topology_request(role: str, metadata: Object, count: int, *, partial: bool) -> TopologyRequest:
    """Checks a pod template's topology annotations, and returns the request that they stand for."""
    if misplaced := [key for key in metadata.get("labels", ()) if key.startswith(_PREFIX)]:
        raise SpecError(f"{role} labels[{misplaced[0]}]", "must be an annotation, not a label")
    given = metadata.get("annotations", {})
    for key in passed_on(metadata):
        _refuse_typo(role, key)
    if len(modes := [key for key in MODES if key in given]) > 1:
        raise SpecError(_field(role, modes[0]), f"contradicts {modes[1]}; keep one of them")
    request: TopologyRequest = {}
    if REQUIRED in given:
        request["required"] = _level(role, REQUIRED, given[REQUIRED])
    if PREFERRED in given:
        request["preferred"] = _level(role, PREFERRED, given[PREFERRED])
    if UNCONSTRAINED in given:
        request["unconstrained"] = flag(_field(role, UNCONSTRAINED), given[UNCONSTRAINED])
    slices = _slices(role, given, count, partial)
    if _GROUP in given:
        if not (REQUIRED in given or PREFERRED in given):
            raise SpecError(_field(role, _GROUP), "needs a required or preferred topology")
        if not given[_GROUP] or given[_GROUP].isdigit():
            raise SpecError(_field(role, _GROUP), "must be a name, not a number")
        request["podSetGroupName"] = given[_GROUP]
    return request | slices


def passed_on(metadata: Object) -> dict[str, str]:
    """Returns the `podset-` annotations that are copied to the pod set's template for Kueue to check."""
    annotations = metadata.get("annotations", {}).items()
    return {key: value for key, value in annotations if key.startswith(_PREFIX) and key not in _TRANSLATED}


def check_slices_placed(workload: Workload) -> None:
    """Raises if Kueue admitted pods that it gave no place in the topology, which would stay gated for ever.

    Without the feature gate TASPartialSlices, Kueue places only whole slices and does not report the rest.
    """
    for pod_set in workload.spec.pod_sets:
        role, request = pod_set.name, pod_set.topology_request or {}
        key = next((key for name, key in _SLICE_FIELDS.items() if name in request), None)
        if not (key and workload.in_topology(role)):
            continue
        if (placed := _placed_count(workload, role)) < (granted := workload.granted(role)):
            raise SpecError(
                _field(role, key),
                f"Kueue placed only {placed} of the {granted} pods. Choose a size that divides {granted}; "
                "a smaller last slice needs Kueue's feature gate TASPartialSlices",
            )


def check_group(pod_sets: Sequence[PodSetFields]) -> None:
    """Raises if a pod set names a group, and the other one does not name the same group and level."""
    shared = ("required", "preferred", "podSetGroupName")
    requests = [pick(pod_set.get("topologyRequest", {}), *shared) for pod_set in pod_sets]
    for pod_set, request in zip(pod_sets, requests, strict=True):
        if "podSetGroupName" in request and requests.count(request) != 2:
            problem = "needs the same group and level on both pod templates"
            raise SpecError(_field(pod_set["name"], _GROUP), problem)


def has_grouped_slices(pod_set: PodSetFields) -> bool:
    """Whether the pod set needs Kueue's feature gate TASGroupedPodSetSlicing.

    Only a dry run through Kueue's pod webhook shows whether that gate is on.
    """
    request = pod_set.get("topologyRequest", {})
    return "podSetGroupName" in request and not _SLICE_FIELDS.keys().isdisjoint(request)


def domains(workload: Workload, role: str) -> Iterator[dict[str, str]]:
    """Yields the node labels of each domain in Kueue's compressed `topologyAssignment`."""
    packed = _packed_assignment(workload, role)
    for entry in packed.get("slices", ()):
        for index in range(entry["domainCount"]):
            values = (_unpacked(each, index) for each in entry["valuesPerLevel"])
            yield dict(zip(packed["levels"], values, strict=True))


def first_domain(workload: Workload, role: str) -> dict[str, str]:
    return next(domains(workload, role), {})


def _packed_assignment(workload: Workload, role: str) -> Object:
    assignment = workload.assignment(role)
    return (assignment.topology_assignment if assignment else None) or {}


def _placed_count(workload: Workload, role: str) -> int:
    total = 0
    for entry in _packed_assignment(workload, role).get("slices", ()):
        counts = entry["podCounts"]
        total += sum(counts.get("individual") or [counts["universal"]] * entry["domainCount"])
    return total


def _refuse_typo(role: str, key: str) -> None:
    """Raises for an annotation whose name is close to a known one. Kueue would silently ignore it."""
    name = key.removeprefix(_PREFIX)
    if name not in _KNOWN_NAMES and (nearest := get_close_matches(name, _KNOWN_NAMES, n=1, cutoff=0.75)):
        raise SpecError(_field(role, key), f"is not known; did you mean {_PREFIX}{nearest[0]}?")


def _unpacked(values: Object, index: int) -> str:
    if "universal" in values:
        return str(values["universal"])
    parts = values["individual"]
    return f"{parts.get('prefix', '')}{parts['roots'][index]}{parts.get('suffix', '')}"


def _slices(role: str, given: Mapping[str, str], count: int, partial: bool) -> TopologyRequest:
    if (_SLICE_LEVEL in given) != (_SLICE_SIZE in given):
        raise SpecError(_field(role, _SLICE_SIZE), f"and {_SLICE_LEVEL} must be set together")
    request: TopologyRequest
    if _SLICE_LAYERS in given:
        if _SLICE_LEVEL in given:
            raise SpecError(_field(role, _SLICE_LAYERS), f"contradicts {_SLICE_LEVEL}; keep one of them")
        layers = _layers(role, given[_SLICE_LAYERS])
        key, size = _SLICE_LAYERS, layers[0].size
        request = {"podsetSliceRequiredTopologyConstraints": [layer.wire() for layer in layers]}
    elif _SLICE_LEVEL in given:
        key, size = _SLICE_SIZE, positive(_field(role, _SLICE_SIZE), given[_SLICE_SIZE])
        level = _level(role, _SLICE_LEVEL, given[_SLICE_LEVEL])
        request = {"podSetSliceRequiredTopology": level, "podSetSliceSize": size}
    else:
        return {}
    if partial:  # Kueue picks the size of a partial grant without regard to slices.
        raise SpecError(_field(role, key), f"contradicts {keys.MIN_EXECUTORS}; keep one of them")
    if 0 < count < size:  # Kueue refuses this only in the webhooks of its own kinds.
        raise SpecError(_field(role, key), f"{size} is more than the {count} pods that are queued")
    return request


def _layers(role: str, text: str) -> list[_Layer]:
    field = _field(role, _SLICE_LAYERS)
    try:
        layers = TypeAdapter(list[_Layer]).validate_json(text)
    except ValidationError:
        raise SpecError(field, 'must be JSON such as [{"topology": "example.com/rack", "size": 4}]') from None
    levels = {_level(role, _SLICE_LAYERS, each.topology) for each in layers}
    if not 1 <= len(levels) == len(layers) <= 3:
        raise SpecError(field, "must name 1 to 3 different levels")
    if any(outer.size % inner.size for outer, inner in pairwise(layers)):
        raise SpecError(field, "each size must divide the one before it")
    return layers


def _level(role: str, key: str, value: str) -> str:
    if not is_label_key(value):
        raise SpecError(_field(role, key), "must be the key of a node label")
    return value


def _field(role: str, key: str) -> str:
    return f"{role} annotations[{key}]"
