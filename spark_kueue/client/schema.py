"""The checks that the API server would make of a manifest, for when there is no cluster to ask."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from spark_kueue.client.manifest_documents import FieldPath
from spark_kueue.controller.kinds import definitions
from spark_kueue.models.base import Object
from spark_kueue.models.names import is_dns_label, is_label_key, is_label_value, is_subdomain

_TEXT: Object = {"type": "string"}
_ANYTHING: Object = {}
_KEPT_BY_THE_SERVER = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "finalizers", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_METADATA: Object = {
    "type": "object",
    "properties": dict.fromkeys(("name", "generateName", "namespace"), _TEXT)
    | dict.fromkeys(("labels", "annotations"), {"type": "object", "additionalProperties": _TEXT})  # noqa: RUF024
    | dict.fromkeys(_KEPT_BY_THE_SERVER, _ANYTHING),
}
_TYPES: dict[str, tuple[type, str]] = {
    "object": (dict, "a mapping"),
    "array": (list, "a list"),
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}
_LABEL_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends"


class Fault(NamedTuple):
    path: FieldPath
    problem: str

    @property
    def field(self) -> str:
        """As the operator's own messages spell it: spec.sparkConf[spark.executor.cores]."""
        steps = (f".{step}" if str(step).isidentifier() else f"[{step}]" for step in self.path)
        return "".join(steps).removeprefix(".")


@cache
def served_schemas() -> dict[tuple[str, str], Object]:
    """By apiVersion and kind."""
    return {
        (f"{spec['group']}/{version['name']}", spec["names"]["kind"]): version["schema"]["openAPIV3Schema"]
        for spec in (definition["spec"] for definition in definitions())
        for version in spec["versions"]
    }


def faults(manifest: Object) -> list[Fault]:
    """Of a manifest without nulls, whose apiVersion and kind are served."""
    properties = served_schemas()[manifest["apiVersion"], manifest["kind"]]["properties"] | {
        "apiVersion": _TEXT,
        "kind": _TEXT,
        "metadata": _METADATA,
        "status": _ANYTHING,
    }
    schema = {"type": "object", "properties": properties, "required": ["metadata", "spec"]}
    return list(_faults(manifest, schema, ())) or list(_name_faults(manifest["metadata"]))


def without_nulls(value: Any) -> Any:
    """The API server takes a null field for an absent one."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def _faults(value: Any, schema: Object, path: FieldPath) -> Iterator[Fault]:
    if "type" not in schema:
        return
    wanted, words = _TYPES[schema["type"]]
    if wanted is int and isinstance(value, float) and value.is_integer():
        return
    if type(value) is not wanted:
        yield Fault(path, f"must be {words}{_quoting_hint(value, wanted)}")
    elif "enum" in schema and value not in schema["enum"]:
        yield Fault(path, f"must be one of {', '.join(schema['enum'])}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _faults(item, schema["items"], (*path, index))
    elif isinstance(value, dict) and not schema.get("x-kubernetes-preserve-unknown-fields"):
        yield from _field_faults(value, schema, path)


def _field_faults(mapping: Object, schema: Object, path: FieldPath) -> Iterator[Fault]:
    known, misspelt = schema.get("properties", {}), []
    for key, value in mapping.items():
        if (inner := known.get(key, schema.get("additionalProperties"))) is not None:
            yield from _faults(value, inner, (*path, key))
            continue
        nearest = get_close_matches(key[:100], known, n=1)
        misspelt += nearest
        yield Fault(
            (*path, key), "is not a known field" + "".join(f"; did you mean {each}?" for each in nearest)
        )
    for key in schema.get("required", ()):
        if key not in mapping and key not in misspelt:
            yield Fault((*path, key), "is required")


def _quoting_hint(value: object, wanted: type) -> str:
    if wanted is str and isinstance(value, int | float):
        return f", and YAML reads this as {'a boolean' if isinstance(value, bool) else 'a number'}; quote it"
    return ", without quotes" if wanted in (int, bool) and isinstance(value, str) else ""


def _name_faults(metadata: Object) -> Iterator[Fault]:
    field = "generateName" if "generateName" in metadata and "name" not in metadata else "name"
    name = metadata.get(field, "") + ("x" if field == "generateName" else "")
    if not name:
        yield Fault(("metadata", "name"), "is required")
    elif not is_subdomain(name):
        yield Fault(("metadata", field), "must be at most 253 lower-case letters, digits, '-' and '.'")
    if not is_dns_label(metadata.get("namespace") or "default"):
        yield Fault(("metadata", "namespace"), "must be at most 63 lower-case letters, digits and '-'")
    for group in ("labels", "annotations"):
        for key, value in metadata.get(group, {}).items():
            spelt = key.lower() if group == "annotations" else key
            if not is_label_key(spelt):
                yield Fault(
                    ("metadata", group, key),
                    f"the key must be an optional domain and '/', then {_LABEL_RULE}",
                )
            elif group == "labels" and not is_label_value(value):
                yield Fault(("metadata", group, key), f"must be {_LABEL_RULE}")
