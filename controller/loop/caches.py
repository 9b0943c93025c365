"""Says which objects the operator watches, and trims them before they are cached, to save memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import orjson

from spark_kueue.controller.decision.plan import Ref, ref_of
from spark_kueue.controller.decision.pod_parser import parse_pod
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Catalog, Key, NamespaceDefaults, OwnedObject, Resource
from spark_kueue.controller.loop.families import Families
from spark_kueue.controller.loop.groups import Groups
from spark_kueue.controller.loop.shared_files import with_files_shared
from spark_kueue.controller.runtime.store import Store
from spark_kueue.controller.spark.names import label_value
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object
from spark_kueue.models.defaults import DEFAULTS, DEFAULTS_NAME
from spark_kueue.models.kinds import Kind
from spark_kueue.models.kueue import (
    AdmissionCheck,
    ClusterQueue,
    LocalQueue,
    PriorityClass,
    ResourceFlavor,
    Workload,
)
from spark_kueue.models.resource_type import ResourceType
from spark_kueue.models.settings import Settings

T = TypeVar("T")

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_WORKLOAD_ANNOTATIONS = (
    keys.POD_SETS_HASH,
    keys.ELASTIC_MINIMUM,
    keys.PODS_READY_EXECUTOR,
    keys.PODS_CHANGED,
    keys.OVERSIZED_LEAD,
    keys.LARGER_SLOT,
    keys.EXTRA_FOR_POD,
    keys.EXTRA_SHAPE,
    keys.WAVE,
    keys.ADMISSION_GATED_BY,
    keys.PODS_READY_TIMEOUTS,
)


@dataclass(frozen=True, slots=True)
class WatchSpec:
    """A store that an informer must fill, and the label selector to use."""

    store: Store[Any]
    selector: str
    required: bool  # If not, the operator starts without this kind, and watches it once that is possible.


class KindCaches:
    """The resources of one kind, and their pods, Workloads and owned objects.

    Each store is indexed by the namespace and the value of the kind's name label.
    """

    def __init__(self, resource_type: ResourceType) -> None:
        kind, label = resource_type.kind, resource_type.name_label
        self.type = resource_type
        self.resources: Store[Resource] = Store(
            kind,
            partial(_resource, resource_type),
            lambda each: (each.ref.namespace, label_value(each.ref.name)),
        )
        self.pods: Store[Pod] = Store(kinds.POD, partial(parse_pod, label=label), job_of)
        self.workloads: Store[Workload] = Store(
            kinds.WORKLOAD,
            partial(_workload, label),
            lambda workload: (workload.metadata.namespace, workload.metadata.labels[label]),
        )
        self.owned: list[Store[OwnedObject]] = [
            Store(each, partial(_owned_object, each, label), job_of) for each in resource_type.owns
        ]

    def watch_specs(self, label_selector: str) -> Iterator[WatchSpec]:
        # Pods do not inherit their resource's labels, so the user's selector applies to resources alone.
        yield WatchSpec(self.resources, label_selector, required=not self.type.may_be_missing)
        if self.type.roles:
            yield WatchSpec(self.pods, self.type.name_label, required=True)
            yield WatchSpec(self.workloads, self.type.name_label, required=False)
        yield from (WatchSpec(store, self.type.name_label, required=True) for store in self.owned)


class Caches:
    """All stores of the operator: those of each kind, and the catalog that the kinds share."""

    def __init__(self, types: Sequence[ResourceType], settings: Settings) -> None:
        self.kinds = {each.kind: KindCaches(each) for each in types}
        self.watch_specs: list[WatchSpec] = []
        self.changing_namespaces: set[str] = set()  # Where a webhook or LimitRange changes pods' requests.
        by_queue = Groups(_queue_if_active, lambda workload: workload.metadata.uid)
        self.active_workloads = by_queue.members
        self.families = Families({each.kind: each for each in types})
        for caches in self.kinds.values():
            caches.resources.subscribe(self.families.update)
            self.watch_specs += caches.watch_specs(settings.label_selector)
            caches.workloads.subscribe(self._note_changed_pods)
            caches.workloads.subscribe(by_queue.update)
        self.catalog_stores: list[Store[Any]] = []

        def watch(kind: Kind, parse: Callable[[Object], T]) -> Store[T]:
            self.catalog_stores.append(store := Store(kind, parse))
            # With queueing off, jobs that were admitted earlier still need their flavors.
            if settings.kueue_enabled or kind == kinds.RESOURCE_FLAVOR:
                self.watch_specs.append(WatchSpec(store, "", required=False))
            return store

        self.defaults = Store(DEFAULTS, _namespace_defaults)
        self.catalog_stores.append(self.defaults)
        self.watch_specs.append(WatchSpec(self.defaults, "", required=False))
        self.catalog = Catalog(
            flavors=watch(kinds.RESOURCE_FLAVOR, _from_spec(ResourceFlavor.model_validate)),
            local_queues=watch(kinds.LOCAL_QUEUE, LocalQueue.model_validate),
            cluster_queues=watch(kinds.CLUSTER_QUEUE, ClusterQueue.from_manifest),
            admission_checks=watch(kinds.ADMISSION_CHECK, _from_spec(AdmissionCheck.model_validate)),
            workload_priorities=watch(kinds.WORKLOAD_PRIORITY_CLASS, PriorityClass.model_validate),
            pod_priorities=watch(kinds.PRIORITY_CLASS, PriorityClass.model_validate),
            namespace_labels=watch(kinds.NAMESPACE, lambda raw: raw["metadata"].get("labels", {})),
            defaults=self.defaults,
        )

    def resource(self, key: Key) -> Resource | None:
        return self.kinds[key.kind].resources.get(key.namespace, key.name)

    def resources(self) -> Iterator[Resource]:
        return (each for caches in self.kinds.values() for each in caches.resources.values())

    def version_of(self, owner_kind: Kind, ref: Ref) -> str | None:
        """Returns the cached resourceVersion of a resource, or of one of its pods or Workloads."""
        caches = self.kinds[owner_kind]
        if ref.kind == kinds.WORKLOAD:
            workload = caches.workloads.get(ref.namespace, ref.name)
            return workload.metadata.resource_version if workload else None
        cached = (caches.pods if ref.kind == kinds.POD else caches.resources).get(ref.namespace, ref.name)
        return cached.ref.version if cached else None

    def _note_changed_pods(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) and keys.PODS_CHANGED in workload.metadata.annotations:
            self.changing_namespaces.add(workload.metadata.namespace)


def _queue_if_active(workload: Workload) -> tuple[str, str] | None:
    """Returns the Workload's namespace and LocalQueue, unless its job waits to start or has ended."""
    active = (workload.reserved or workload.extra_for) and not workload.holds("Finished")
    return (workload.metadata.namespace, workload.spec.queue_name) if active else None


def job_of(labelled: Pod | OwnedObject) -> tuple[str, str]:
    """Returns the object's namespace and the value of its name label, by which the stores index it."""
    return labelled.ref.namespace, labelled.job


def _from_spec(parse: Callable[[Object], T]) -> Callable[[Object], T]:
    return lambda raw: parse(raw.get("spec", {}))


def _namespace_defaults(raw: Object) -> NamespaceDefaults | None:
    if raw["metadata"]["name"] != DEFAULTS_NAME:
        return None
    return NamespaceDefaults(ref_of(DEFAULTS, raw["metadata"]), orjson.dumps(raw.get("spec", {})).decode())


def _without_managed_fields(metadata: Object) -> Object:
    return {key: value for key, value in metadata.items() if key != "managedFields"}


def _resource(resource_type: ResourceType, raw: Object) -> Resource:
    metadata = _without_managed_fields(raw["metadata"])
    if _LAST_APPLIED in (annotations := metadata.get("annotations", {})):  # A second copy of the spec.
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    trimmed = {
        "metadata": metadata,
        "spec": with_files_shared(raw.get("spec", {})),
        "status": raw.get("status"),
    }
    return Resource.parse(ref_of(resource_type.kind, metadata), trimmed, resource_type.status)


def _workload(label: str, raw: Object) -> Workload | None:
    metadata = raw["metadata"]
    if (job := metadata.get("labels", {}).get(label)) is None:
        return None
    annotations = metadata.get("annotations", {})
    kept = {key: annotations[key] for key in _WORKLOAD_ANNOTATIONS if key in annotations}
    return Workload.model_validate(
        raw | {"metadata": metadata | {"labels": {label: job}, "annotations": kept}}
    )


def _owned_object(kind: Kind, label: str, raw: Object) -> OwnedObject | None:
    metadata = _without_managed_fields(raw["metadata"])
    if (job := metadata.get("labels", {}).get(label)) is None:
        return None
    owner_uid = (metadata.get("ownerReferences") or [{}])[0].get("uid")
    body = {key: value for key, value in raw.items() if key != "status"} | {"metadata": metadata}
    return OwnedObject(ref_of(kind, metadata), job, owner_uid, body)
