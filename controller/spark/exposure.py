"""The Services, Ingresses and Gateway API routes that a spec puts in front of its driver."""

from collections.abc import Iterator
from dataclasses import dataclass

from spark_kueue.controller.spark import objects, shapes
from spark_kueue.models import kinds
from spark_kueue.models.application import ApplicationSpec, DriverExposure
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.validation import checked


@dataclass(frozen=True, slots=True)
class _Entry:
    kind: kinds.Kind
    service_metadata: Object
    service_spec: Object
    metadata: Object
    spec: Object


def check_routes(spec: ApplicationSpec) -> None:
    list(_routes(spec))


def exposures(spec: ApplicationSpec, driver_labels: dict[str, str]) -> Iterator[Object]:
    for entry in (*_ingresses(spec), *_routes(spec)):
        service = entry.service_metadata["name"]
        entry.service_spec["selector"] = entry.service_spec.get("selector") or driver_labels
        yield objects.manifest(kinds.SERVICE, service, entry.service_metadata, spec=entry.service_spec)
        if not entry.spec.get("rules") and (ports := entry.service_spec.get("ports")):
            entry.spec["rules"] = [_default_rule(entry.kind, service, ports[0]["port"])]
        yield objects.manifest(entry.kind, entry.metadata["name"], entry.metadata, spec=entry.spec)


def _ingresses(spec: ApplicationSpec) -> Iterator[_Entry]:
    for index, each in enumerate(spec.driver_service_ingress_list):
        field = f"spec.driverServiceIngressList[{index}]."
        yield _entry(kinds.INGRESS, each, each.ingress_metadata, each.ingress_spec, field, "ingress")


def _routes(spec: ApplicationSpec) -> Iterator[_Entry]:
    for index, http in enumerate(spec.driver_http_route_list):
        field = f"spec.driverHttpRouteList[{index}]."
        yield _entry(
            kinds.HTTP_ROUTE, http, http.http_route_metadata, http.http_route_spec, field, "httpRoute"
        )
    for index, grpc in enumerate(spec.driver_grpc_route_list):
        field = f"spec.driverGrpcRouteList[{index}]."
        yield _entry(
            kinds.GRPC_ROUTE, grpc, grpc.grpc_route_metadata, grpc.grpc_route_spec, field, "grpcRoute"
        )


def _entry(
    kind: kinds.Kind, service: DriverExposure, metadata: Object, spec: Object | None, field: str, word: str
) -> _Entry:
    entry = _Entry(
        kind,
        _named(service.service_metadata, f"{field}serviceMetadata"),
        checked(service.service_spec, shapes.SERVICE_SPEC, f"{field}serviceSpec"),
        _named(metadata, f"{field}{word}Metadata"),
        checked(spec, shapes.ROUTING_SPEC, f"{field}{word}Spec"),
    )
    for index, port in enumerate(entry.service_spec.get("ports", ())):
        if "port" not in port:
            raise SpecError(f"{field}serviceSpec.ports[{index}].port", "is required")
    if kind != kinds.INGRESS and not entry.spec.get("parentRefs"):
        raise SpecError(f"{field}{word}Spec.parentRefs", "must name at least one Gateway")
    return entry


def _named(data: Object, field: str) -> Object:
    metadata = checked(data, shapes.METADATA, field)
    objects.check_name(metadata.get("name", ""), f"{field}.name")
    return metadata


def _default_rule(kind: kinds.Kind, service: str, port: int) -> Object:
    if kind == kinds.INGRESS:
        backend = {"service": {"name": service, "port": {"number": port}}}
        return {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
    rule: Object = {"backendRefs": [{"group": "", "kind": "Service", "name": service, "port": port}]}
    if kind == kinds.HTTP_ROUTE:
        rule["matches"] = [{"path": {"type": "PathPrefix", "value": "/"}}]
    return rule
