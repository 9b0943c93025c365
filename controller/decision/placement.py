"""What an admission adds to a pod. Kueue's side derives it and Spark's builders apply it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from spark_kueue.models.base import Object, SpecError


@dataclass(frozen=True, slots=True)
class Placement:
    count: int | None = None  # Replaces the spec's executor count.
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Object, ...] = ()
    gates: tuple[str, ...] = ()


def merged(field_name: str, first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    for key, value in second.items():
        if first.get(key, value) != value:
            raise SpecError(
                f"{field_name}[{key}]", f"is {first[key]!r}, but Kueue's admission needs {value!r}"
            )
    return {**first, **second}


def place(pod: Object, placement: Placement) -> Object:
    """A copy of a pod or pod template with the placement added."""
    metadata, spec = pod.get("metadata", {}), pod.get("spec", {})
    tolerations, gates = spec.get("tolerations", []), spec.get("schedulingGates", [])
    new_gates = [{"name": name} for name in placement.gates]
    metadata_changes = {
        "labels": merged("labels", metadata.get("labels", {}), placement.labels),
        "annotations": merged("annotations", metadata.get("annotations", {}), placement.annotations),
    }
    spec_changes = {
        "nodeSelector": merged("nodeSelector", spec.get("nodeSelector", {}), placement.node_selector),
        "tolerations": tolerations + [each for each in placement.tolerations if each not in tolerations],
        "schedulingGates": gates + [gate for gate in new_gates if gate not in gates],
    }
    return pod | {
        "metadata": metadata | {key: value for key, value in metadata_changes.items() if value},
        "spec": spec | {key: value for key, value in spec_changes.items() if value},
    }
