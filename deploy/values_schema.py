"""The chart's JSON schema: the shape of values.yaml, so that a mistyped key is refused, plus limits."""

from spark_kueue.models.base import Object

_POD = "operatorDeployment/operatorPod"
_CONTAINER = f"{_POD}/operatorContainer"
_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}

_PORT = {"minimum": 1, "maximum": 65535}
_NAMESPACES = {"items": {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}}
_LIMITS: dict[str, Object] = {
    "image/repository": {"minLength": 1},
    "image/pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "operatorDeployment/replicas": {"minimum": 0},
    "operatorDeployment/strategy/type": {"enum": ["Recreate", "RollingUpdate"]},
    f"{_CONTAINER}/probes/port": _PORT,
    f"{_CONTAINER}/metrics/port": _PORT,
    "operatorRbac/roleBinding/roleRef/kind": {"enum": ["Role", "ClusterRole"]},
    "operatorRbac/kueue/multiKueue/workerSubjects": {
        "items": {"type": "object", "required": ["kind", "name"]}
    },
    "workloadResources/namespaces/data": _NAMESPACES,
    "workloadResources/sparkApplicationSentinel/sentinelNamespaces/data": _NAMESPACES,
    "workloadResources/sparkClusterSentinel/sentinelNamespaces/data": _NAMESPACES,
    "monitoring/job": {"pattern": "^[-_./A-Za-z0-9]+$"},
    "operatorConfiguration/dynamicConfig/source": {"enum": ["configMap", "file"]},
    "operatorConfiguration/dynamicConfig/data": {
        "additionalProperties": {"type": ["string", "number", "boolean"]}
    },
}
# Keys of Apache's chart that have no default here: older spellings, and what only a JVM could use.
_ALSO_ACCEPTED: dict[str, Object] = {
    "": {"fullnameOverride": ""},
    "operatorDeployment/strategy": {"rollingUpdate": {}},
    "operatorDeployment/networkPolicy": {"enable": False},
    _CONTAINER: {"jvmArgs": ""},
    "operatorConfiguration": {"append": True, "log4j2.properties": "", "metrics.properties": ""},
    "operatorConfiguration/dynamicConfig": {"enable": False},
}
# Kubernetes' own structures, which the API server checks.
_PASSED_THROUGH = {"resources", "securityContext", "startupProbe", "readinessProbe", "livenessProbe"}
_STRING_MAPS = {"labels", "annotations", "nodeSelector"}


def values_schema(values: Object) -> Object:
    # The top level stays open for `global`, a parent chart's condition and YAML anchors.
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **_schema("", values),
        "additionalProperties": True,
    }


def _schema(path: str, default: object) -> Object:
    key = path.rpartition("/")[2]
    type_name = _TYPES[type(default)]
    if isinstance(default, list):  # Apache's values spelled some empty lists as `{}` up to 0.8.
        return {"type": ["array", "null", "object"], "maxProperties": 0} | _LIMITS.get(path, {})
    if key in _STRING_MAPS:
        return {"type": ["object", "null"], "additionalProperties": {"type": "string"}}
    if isinstance(default, dict) and default and key not in _PASSED_THROUGH:
        children = default | _ALSO_ACCEPTED.get(path, {})
        properties = {name: _schema(f"{path}/{name}".lstrip("/"), each) for name, each in children.items()}
        return {"type": "object", "additionalProperties": False, "properties": properties}
    optional = default == "" or isinstance(default, dict)
    return {"type": [type_name, "null"] if optional else type_name} | _LIMITS.get(path, {})
