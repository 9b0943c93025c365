"""Generates the CustomResourceDefinitions from the models, so that the two always agree."""

from spark_kueue.models.base import Model, Object
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.status import Status

# Only these fields get a default in the CRD, as in Apache's CRDs. The API server writes such defaults into
# each resource, so any further one would show up as a difference in GitOps tools.
_STORED_DEFAULTS = {"resourceRetainDurationMillis", "ttlAfterStopMillis", "restartCounterResetMillis"}
# Only the operator writes the status. As one atomic field, it keeps `managedFields` small and writes fast.
_ATOMIC = {"x-kubernetes-map-type": "atomic"}


def definition(resource_type: ResourceType) -> Object:
    kind, roles = resource_type.kind, resource_type.roles
    pods = [_column(f"{roles.scaled.title()}s", "integer", ".status.executors.ready")] if roles else []
    version = {
        "served": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            _column("Current State", "string", ".status.currentState.currentStateSummary"),
            _column("Phase", "string", ".status.phase"),
            _column("Queue", "string", ".status.queue"),
            *pods,
            _column("Suspend", "boolean", ".spec.suspend"),
            _column("Reason", "string", ".status.reason"),
            _column("Age", "date", ".metadata.creationTimestamp"),
            _column("Detail", "string", ".status.reasonDetail") | {"priority": 1},
            _column("Message", "string", ".status.message") | {"priority": 1},
        ],
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "description": resource_type.description,
                "properties": {
                    "spec": _schema(resource_type.spec, "What to run."),
                    "status": _without_required(_schema(Status, "What the operator has seen.")) | _ATOMIC,
                },
            }
        },
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": [f"spark{resource_type.short_name}"],
            },
            "versions": [
                {"name": "v1", "storage": True} | version,
                # The old version has the same schema, so that an edit through it drops no field.
                {"name": "v1beta1", "storage": False, "deprecated": True} | version,
            ],
        },
    }


def _column(name: str, type_name: str, path: str) -> Object:
    return {"name": name, "type": type_name, "jsonPath": path}


def _schema(model: type[Model], description: str) -> Object:
    schema = model.model_json_schema(by_alias=True)
    return _structural("", schema | {"description": description}, schema.get("$defs", {}))


def _structural(name: str, schema: Object, named: Object) -> Object:
    """Converts pydantic's JSON schema to a structural schema, which may have no `$ref` or union."""
    if "anyOf" in schema:  # The only union is `X | None`. The API server drops nulls, so X is enough.
        schema = schema["anyOf"][0] | schema
    if "$ref" in schema:
        schema = named[schema["$ref"].rpartition("/")[2]] | schema
    result = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    default = schema.get("default")
    if name in _STORED_DEFAULTS:
        result["default"] = default
    elif default and isinstance(default, str | int):
        result["description"] += f" Default: {default}."
    if "properties" in schema:
        result["properties"] = {
            key: _structural(key, sub, named) for key, sub in schema["properties"].items()
        }
    if "items" in schema:
        result["items"] = _structural("", schema["items"], named)
    if (values := schema.get("additionalProperties")) is True:
        result["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        result["additionalProperties"] = _structural("", values, named)
    return result


def _without_required(schema: Object) -> Object:
    """Makes every field optional, as in Apache's status schema, so that its statuses stay valid."""
    return {
        key: _without_required(value) if isinstance(value, dict) else value
        for key, value in schema.items()
        if key != "required"
    }
