"""Checks the Kubernetes data that the CRDs pass through unchecked.

A shape names the fields that the operator or Kueue's side reads. Other fields are kept as they are, for the
API server to judge. Nulls are dropped everywhere, as the API server would drop them.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

from spark_kueue.controller.spark import units
from spark_kueue.models.base import Object, SpecError


@dataclass(frozen=True)
class _MapOf:
    values: "Shape"


class _Quantity:
    pass


Shape: TypeAlias = type | _MapOf | list["Shape"] | dict[str, "Shape"] | None

_SCALARS = {str: "a string", int: "a whole number", bool: "true or false"}
_TEXTS = _MapOf(str)
_QUANTITIES = _MapOf(_Quantity)
_RESOURCES: Shape = {"requests": _QUANTITIES, "limits": _QUANTITIES, "claims": [{"name": str}]}
_REQUIREMENTS: Shape = [{"key": str, "operator": str, "values": [str]}]
_SELECTOR: Shape = {"matchLabels": _TEXTS, "matchExpressions": _REQUIREMENTS}
_NODE_TERM: Shape = {"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}
_POD_TERM: Shape = {"labelSelector": _SELECTOR, "topologyKey": str}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_POD_AFFINITY: Shape = {_REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
_CONTAINER: Shape = {
    "name": str,
    "image": str,
    "imagePullPolicy": str,
    "restartPolicy": str,
    "workingDir": str,
    "command": [str],
    "args": [str],
    "env": [{"name": str, "value": str, "valueFrom": {}}],
    "envFrom": [{}],
    "ports": [{"name": str, "containerPort": int, "hostPort": int, "protocol": str}],
    "resources": _RESOURCES,
    "volumeMounts": [{"name": str, "mountPath": str, "subPath": str, "readOnly": bool}],
    "securityContext": {"allowPrivilegeEscalation": bool, "privileged": bool, "capabilities": {"add": [str]}},
    "lifecycle": {},
    "livenessProbe": {},
    "readinessProbe": {},
    "startupProbe": {},
}

METADATA: Shape = {"name": str, "labels": _TEXTS, "annotations": _TEXTS}
POD_TEMPLATE: Shape = {
    "metadata": METADATA,
    "spec": {
        "containers": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "volumes": [{"name": str}],
        "imagePullSecrets": [{"name": str}],
        "nodeName": str,
        "nodeSelector": _TEXTS,
        "affinity": {
            "nodeAffinity": {
                _REQUIRED: {"nodeSelectorTerms": [_NODE_TERM]},
                _PREFERRED: [{"weight": int, "preference": _NODE_TERM}],
            },
            "podAffinity": _POD_AFFINITY,
            "podAntiAffinity": _POD_AFFINITY,
        },
        "tolerations": [{"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}],
        "topologySpreadConstraints": [{"maxSkew": int, "topologyKey": str, "labelSelector": _SELECTOR}],
        "schedulingGates": [{"name": str}],
        "schedulerName": str,
        "priority": int,
        "priorityClassName": str,
        "preemptionPolicy": str,
        "runtimeClassName": str,
        "overhead": _QUANTITIES,
        "resources": _RESOURCES,
        "resourceClaims": [{"name": str}],
        "serviceAccount": str,
        "serviceAccountName": str,
        "securityContext": {},
        "restartPolicy": str,
        "activeDeadlineSeconds": int,
        "terminationGracePeriodSeconds": int,
        "hostNetwork": bool,
        "enableServiceLinks": bool,
        "dnsConfig": {"searches": [str]},
    },
}
STATEFUL_SET_SPEC: Shape = {
    "selector": _SELECTOR,
    "template": POD_TEMPLATE,
    "volumeClaimTemplates": [{"metadata": METADATA}],
}
SERVICE_SPEC: Shape = {"selector": _TEXTS, "ports": [{"name": str, "port": int}], "type": str}
ROUTING_SPEC: Shape = {"rules": [{}], "parentRefs": [{}]}
AUTOSCALER_SPEC: Shape = {"metrics": [{}], "behavior": {}}
POD_GROUP: Shape = {"metadata": METADATA, "spec": {}}


def checked(data: object, shape: Shape, field: str) -> Object:
    """A private copy of what the user wrote at `field`, which the caller may change."""
    result: Object = {} if data is None else _copy(data, shape, field)
    return result


def _copy(value: object, shape: Shape, field: str) -> Any:
    if shape is None:
        shape = {} if isinstance(value, dict) else [None] if isinstance(value, list) else None
    if isinstance(shape, dict | _MapOf):
        if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
            raise SpecError(field, "must be a map with string keys")
        return {
            key: _copy(
                each, shape.get(key) if isinstance(shape, dict) else shape.values, f"{field}.{key:.320}"
            )
            for key, each in value.items()
            if each is not None
        }
    if isinstance(shape, list):
        if not isinstance(value, list):
            raise SpecError(field, "must be a list")
        return [_copy(each, shape[0], f"{field}[{i}]") for i, each in enumerate(value) if each is not None]
    if shape is _Quantity:
        if not isinstance(value, str | int | float) or not units.is_amount(str(value)):
            raise SpecError(field, "must be a quantity, such as 2, 500m or 1Gi")
        return str(value)
    if shape is None:
        if not isinstance(value, str | int | float):
            raise SpecError(field, "must be a string, a number, a list, a map, true or false")
    elif type(value) is not shape:
        raise SpecError(field, f"must be {_SCALARS[shape]}")
    return value
