"""Builds the Services, Ingresses and Gateway API routes that a spec puts in front of its driver."""

from collections.abc import Iterator, Sequence

from spark_kueue.controller.spark import objects, shapes
from spark_kueue.models import kinds
from spark_kueue.models.application import ApplicationSpec, DriverExposure
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.validation import checked

# For each kind, the spec's list of it, and the prefix of the two fields that describe it in an entry.
_FIELDS = {
    kinds.INGRESS: ("driverServiceIngressList", "ingress"),
    kinds.HTTP_ROUTE: ("driverHttpRouteList", "httpRoute"),
    kinds.GRPC_ROUTE: ("driverGrpcRouteList", "grpcRoute"),
}


def ingresses(spec: ApplicationSpec, driver_labels: dict[str, str]) -> list[Object]:
    """Returns each Ingress, preceded by its Service."""
    return list(_build(kinds.INGRESS, spec.driver_service_ingress_list, driver_labels))


def routes(spec: ApplicationSpec, driver_labels: dict[str, str]) -> list[Object]:
    """Returns each HTTPRoute and GRPCRoute, preceded by its Service."""
    http = _build(kinds.HTTP_ROUTE, spec.driver_http_route_list, driver_labels)
    return [*http, *_build(kinds.GRPC_ROUTE, spec.driver_grpc_route_list, driver_labels)]


def _build(kind: kinds.Kind, entries: Sequence[DriverExposure], labels: dict[str, str]) -> Iterator[Object]:
    for index, entry in enumerate(entries):
        list_name, prefix = _FIELDS[kind]
        field, written = f"spec.{list_name}[{index}]", entry.model_dump(by_alias=True)
        service_metadata = _named(entry.service_metadata, f"{field}.serviceMetadata")
        service_spec = checked(entry.service_spec, shapes.SERVICE_SPEC, f"{field}.serviceSpec")
        metadata = _named(written[f"{prefix}Metadata"], f"{field}.{prefix}Metadata")
        spec = checked(written[f"{prefix}Spec"], shapes.ROUTING_SPEC, f"{field}.{prefix}Spec")
        service, ports = service_metadata["name"], service_spec.get("ports", ())
        for position, port in enumerate(ports):
            if "port" not in port:
                raise SpecError(f"{field}.serviceSpec.ports[{position}].port", "is required")
        if kind != kinds.INGRESS and not spec.get("parentRefs"):
            raise SpecError(f"{field}.{prefix}Spec.parentRefs", "must name at least one Gateway")
        service_spec["selector"] = service_spec.get("selector") or labels
        if ports and not spec.get("rules"):
            spec["rules"] = [_default_rule(kind, service, ports[0]["port"])]
        yield objects.manifest(kinds.SERVICE, service, service_metadata, spec=service_spec)
        yield objects.manifest(kind, metadata["name"], metadata, spec=spec)


def _named(data: Object, field: str) -> Object:
    """Returns a checked copy of an object's metadata, which must have a valid name."""
    metadata = checked(data, shapes.METADATA, field)
    objects.check_name(metadata.get("name", ""), f"{field}.name")
    return metadata


def _default_rule(kind: kinds.Kind, service: str, port: int) -> Object:
    """Returns a rule that sends all traffic to one port of the Service."""
    if kind == kinds.INGRESS:
        backend = {"service": {"name": service, "port": {"number": port}}}
        return {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
    rule: Object = {"backendRefs": [{"group": "", "kind": "Service", "name": service, "port": port}]}
    if kind == kinds.HTTP_ROUTE:
        rule["matches"] = [{"path": {"type": "PathPrefix", "value": "/"}}]
    return rule
