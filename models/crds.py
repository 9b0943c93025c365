"""Generates the CustomResourceDefinitions from the models, so that the two always agree."""

from spark_kueue.models.base import Model, Object
from spark_kueue.models.defaults import (
    DEFAULTED_KIND,
    DEFAULTED_SPEC,
    DEFAULTS,
    DEFAULTS_NAME,
    ONLY_IN_JOBS,
    REQUIRED_AFTER_MERGE,
)
from spark_kueue.models.dicts import pick, without_empty
from spark_kueue.models.kinds import Kind
from spark_kueue.models.resource_type import USAGE_COLUMN, Column, ResourceType
from spark_kueue.models.status import Status

_ANY_TYPE = {"x-kubernetes-preserve-unknown-fields": True}
# Only the operator writes the status. As one atomic field, it keeps `managedFields` small and writes fast.
_ATOMIC = {"x-kubernetes-map-type": "atomic"}


def definition(resource_type: ResourceType) -> Object:
    kind = resource_type.kind
    version = {
        "served": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": list(map(_column, resource_type.columns or _job_columns(resource_type))),
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "description": resource_type.description,
                "properties": {"spec": _spec_schema(resource_type), "status": _status_schema(resource_type)},
            }
        },
    }
    versions = [{"name": kind.version, "storage": True} | version]
    if (
        kind.version == "v1"
    ):  # Apache's old version has the same schema, so an edit through it drops no field.
        versions.append({"name": "v1beta1", "storage": False, "deprecated": True} | version)
    crd = _definition(
        kind, {"shortNames": [resource_type.kubectl_name or f"spark{resource_type.short_name}"]}, versions
    )
    crd["metadata"] |= without_empty({"annotations": dict(resource_type.crd_annotations)})
    return crd


def _spec_schema(resource_type: ResourceType) -> Object:
    """Returns the spec's schema. What defaults can supply is optional, also in a schedule's template."""
    spec = _schema(resource_type.spec, "What to run.")
    takes_defaults = resource_type.kind == DEFAULTED_KIND or resource_type.roles is None
    return _without_required(spec, REQUIRED_AFTER_MERGE) if takes_defaults else spec


def _status_schema(resource_type: ResourceType) -> Object:
    model = resource_type.status
    schema = _without_required(_schema(model, "What the operator has seen."))
    if resource_type.roles is None and model is not Status:  # It stores only the fields that it declares.
        declared = (model.model_fields[name].alias or name for name in model.__annotations__)
        schema["properties"] = pick(schema["properties"], *declared)
    return schema | _ATOMIC


def _job_columns(resource_type: ResourceType) -> list[Column]:
    roles = resource_type.roles
    pods = [Column(f"{roles.scaled.title()}s", "integer", ".status.executors.ready")] if roles else []
    return [
        Column("Current State", "string", ".status.currentState.currentStateSummary"),
        Column("Phase", "string", ".status.phase"),
        Column("Queue", "string", ".status.queue"),
        *pods,
        Column("Suspend", "boolean", ".spec.suspend"),
        Column("Reason", "string", ".status.reason"),
        Column("Age", "date", ".metadata.creationTimestamp"),
        Column("Detail", "string", ".status.reasonDetail", wide=True),
        Column("Message", "string", ".status.message", wide=True),
        USAGE_COLUMN,
    ]


def defaults_definition() -> Object:
    """Returns the CRD of SparkDefaults, whose spec is that of an application without its program."""
    spec = _schema(DEFAULTED_SPEC, "What an application has where its own spec does not say otherwise.")
    spec = _without_required(spec, REQUIRED_AFTER_MERGE)
    fields = {
        name: _taking_scalars(each) for name, each in spec["properties"].items() if name not in ONLY_IN_JOBS
    }
    versions = fields["runtimeVersions"]["properties"]
    versions |= {name: {"description": each["description"]} | _ANY_TYPE for name, each in versions.items()}
    schema = {
        "type": "object",
        "description": f"Defaults for a namespace's applications, if it is named {DEFAULTS_NAME}.",
        "properties": {"spec": spec | {"properties": fields}},
    }
    version = {
        "name": DEFAULTS.version,
        "storage": True,
        "served": True,
        "schema": {"openAPIV3Schema": schema},
    }
    return _definition(DEFAULTS, {}, [version])


def _definition(kind: Kind, names: Object, versions: list[Object]) -> Object:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()} | names,
            "versions": versions,
        },
    }


def _taking_scalars(schema: Object) -> Object:
    """Lets each map of text take unquoted numbers and booleans too. The operator reads them as text."""
    if schema.get("additionalProperties") == {"type": "string"}:
        return schema | {"additionalProperties": _ANY_TYPE}
    return {key: _taking_scalars(each) if isinstance(each, dict) else each for key, each in schema.items()}


def _column(column: Column) -> Object:
    return {"name": column.name, "type": column.type, "jsonPath": column.path} | (
        {"priority": 1} if column.wide else {}
    )


def _schema(model: type[Model], description: str) -> Object:
    schema = model.model_json_schema(by_alias=True)
    return _structural(schema | {"description": description}, schema.get("$defs", {}))


def _structural(schema: Object, named: Object) -> Object:
    """Converts pydantic's JSON schema to a structural schema, which may have no `$ref` or union."""
    if "anyOf" in schema:  # The only union is `X | None`. The API server drops nulls, so X is enough.
        schema = schema["anyOf"][0] | schema
    if "$ref" in schema:
        schema = named[schema["$ref"].rpartition("/")[2]] | schema
    result = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    # No field has a `default`. The API server would write it into each job, over its SparkDefaults.
    if (default := schema.get("default")) and isinstance(default, str | int):
        result["description"] += f" Default: {default}."
    if "properties" in schema:
        result["properties"] = {key: _structural(sub, named) for key, sub in schema["properties"].items()}
    if "items" in schema:
        result["items"] = _structural(schema["items"], named)
    if (values := schema.get("additionalProperties")) is True:
        result["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        result["additionalProperties"] = _structural(values, named)
    return result


def _without_required(schema: Object, names: tuple[str, ...] | None = None) -> Object:
    """Makes the fields with these names optional, or all fields, as they are in Apache's status schema."""
    result = {
        key: _without_required(each, names) if isinstance(each, dict) else each
        for key, each in schema.items()
    }
    if names is None or set(result.get("required", ())) <= set(names):
        result.pop("required", None)
    return result
