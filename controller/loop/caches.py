"""What the operator watches, how little of it is kept, and the snapshot that one key gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from spark_kueue.controller.decision.memo import Memo
from spark_kueue.controller.decision.plan import Ref, Rejection, ref_of
from spark_kueue.controller.decision.pod_parser import parse_pod
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.decision.snapshot import Catalog, Key, Memory, OwnedObject, Resource, Snapshot
from spark_kueue.controller.runtime.store import Store
from spark_kueue.controller.spark.names import label_value
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object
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
    keys.EXTRA_FOR_POD,
    keys.ADMISSION_GATED_BY,
    keys.PODS_READY_TIMEOUTS,
)


@dataclass(frozen=True, slots=True)
class WatchSpec:
    store: Store[Any]
    selector: str
    required: bool  # The operator starts without the others, and picks them up when they appear.


class Listener(Protocol):
    """Told of each change after the cache has it. The last view of a deleted object comes with `gone`."""

    def resource_changed(self, kind: Kind, old: Resource | None, new: Resource | None) -> None: ...
    def pod_changed(self, kind: Kind, pod: Pod, *, gone: bool) -> None: ...
    def workload_changed(self, kind: Kind, workload: Workload) -> None: ...
    def owned_changed(self, kind: Kind, owned: OwnedObject) -> None: ...
    def setup_changed(self, namespace: str | None) -> None: ...


class Caches:
    def __init__(self, listener: Listener, types: Sequence[ResourceType], settings: Settings) -> None:
        self._listener, self._queueing = listener, settings.kueue_enabled
        self.watch_specs: list[WatchSpec] = []
        self._changing_namespaces: set[str] = set()  # Where admission has been seen to change pods' requests.
        self.resources: dict[Kind, Store[Resource]] = {}
        self.pods: dict[Kind, Store[Pod]] = {}
        self.workloads: dict[Kind, Store[Workload]] = {}
        self.types = {each.kind: each for each in types}
        self._owned: dict[Kind, list[Store[OwnedObject]]] = {}
        for resource_type in types:
            self._watch_resources(resource_type, settings.label_selector)
        self._catalog = Catalog(
            flavors=self._watch_setup(kinds.RESOURCE_FLAVOR, _from_spec(ResourceFlavor.model_validate)),
            local_queues=self._watch_setup(
                kinds.LOCAL_QUEUE, LocalQueue.model_validate, lambda q: q.namespace
            ),
            cluster_queues=self._watch_setup(kinds.CLUSTER_QUEUE, _from_spec(ClusterQueue.model_validate)),
            admission_checks=self._watch_setup(
                kinds.ADMISSION_CHECK, _from_spec(AdmissionCheck.model_validate)
            ),
            workload_priorities=self._watch_setup(
                kinds.WORKLOAD_PRIORITY_CLASS, PriorityClass.model_validate
            ),
            pod_priorities=self._watch_setup(kinds.PRIORITY_CLASS, PriorityClass.model_validate),
            namespace_labels=self._watch_setup(
                kinds.NAMESPACE, _labels, lambda labels: labels.get(keys.NAMESPACE_NAME)
            ),
        )

    def snapshot(
        self,
        key: Key,
        settings: Settings,
        memory: Memory,
        rejection: Rejection | None,
        backlog: int,
        memo: Memo,
    ) -> Snapshot:
        job, workloads = (key.namespace, label_value(key.name)), self.workloads[key.kind]
        return Snapshot(
            type=self.types[key.kind],
            key=key,
            resource=self.resources[key.kind].get(key.namespace, key.name),
            pods=self.pods[key.kind].indexed(job),
            workloads=workloads.indexed(job),
            owned=[each for store in self._owned[key.kind] for each in store.indexed(job)],
            kueue_problem=workloads.problem(key.namespace),
            catalog=self._catalog,
            settings=settings,
            memory=memory,
            rejection=rejection,
            backlog=backlog,
            memo=memo,
            pods_get_changed=key.namespace in self._changing_namespaces,
        )

    def version_of(self, owner_kind: Kind, ref: Ref) -> str | None:
        """Of a cached resource, pod or Workload."""
        if ref.kind == kinds.WORKLOAD:
            workload = self.workloads[owner_kind].get(ref.namespace, ref.name)
            return workload.metadata.resource_version if workload else None
        cached = (self.pods if ref.kind == kinds.POD else self.resources)[owner_kind].get(
            ref.namespace, ref.name
        )
        return cached.ref.version if cached else None

    def _watch_resources(self, resource_type: ResourceType, label_selector: str) -> None:
        kind, label, listener = resource_type.kind, resource_type.name_label, self._listener
        self.resources[kind] = Store(
            kind,
            partial(_resource, kind),
            lambda resource: (resource.ref.namespace, label_value(resource.ref.name)),
            partial(listener.resource_changed, kind),
        )
        self.pods[kind] = Store(
            kinds.POD,
            partial(parse_pod, label=label),
            lambda pod: (pod.ref.namespace, pod.job),
            _latest(lambda pod, gone: listener.pod_changed(kind, pod, gone=gone)),
        )
        self.workloads[kind] = Store(
            kinds.WORKLOAD,
            partial(_workload, label),
            lambda workload: (workload.metadata.namespace, workload.metadata.labels[label]),
            _latest(lambda workload, _: self._workload_changed(kind, workload)),
        )
        # Pods do not inherit their resource's labels, so the user's selector applies to resources alone.
        self.watch_specs.append(WatchSpec(self.resources[kind], label_selector, required=True))
        if resource_type.roles:
            self.watch_specs.append(WatchSpec(self.pods[kind], label, required=True))
            self.watch_specs.append(WatchSpec(self.workloads[kind], label, required=False))
        self._owned[kind] = [
            Store(
                each,
                partial(_owned_object, each, label),
                lambda owned: (owned.ref.namespace, owned.job),
                _latest(lambda owned, _: listener.owned_changed(kind, owned)),
            )
            for each in resource_type.owns
        ]
        self.watch_specs += [WatchSpec(store, label, required=True) for store in self._owned[kind]]

    def _workload_changed(self, kind: Kind, workload: Workload) -> None:
        if keys.PODS_CHANGED in workload.metadata.annotations:
            self._changing_namespaces.add(workload.metadata.namespace)
        self._listener.workload_changed(kind, workload)

    def _watch_setup(
        self,
        kind: Kind,
        parse: Callable[[Object], T],
        namespace_of: Callable[[T], str | None] = lambda _: None,
    ) -> Store[T]:
        def changed(old: T | None, new: T | None) -> None:
            if old != new and (value := old if new is None else new) is not None:  # Not for queues' usage.
                self._listener.setup_changed(namespace_of(value))

        store = Store(kind, parse, None, changed)
        if self._queueing or kind == kinds.RESOURCE_FLAVOR:  # Jobs that were admitted earlier need flavors.
            self.watch_specs.append(WatchSpec(store, "", required=False))
        return store


def _latest(notify: Callable[[T, bool], None]) -> Callable[[T | None, T | None], None]:
    def changed(old: T | None, new: T | None) -> None:
        if (value := old if new is None else new) is not None:
            notify(value, new is None)

    return changed


def _from_spec(parse: Callable[[Object], T]) -> Callable[[Object], T]:
    return lambda raw: parse(raw.get("spec", {}))


def _labels(raw: Object) -> Mapping[str, str]:
    labels: Mapping[str, str] = raw["metadata"].get("labels", {})
    return labels


def _without_bookkeeping(metadata: Object) -> Object:
    return {key: value for key, value in metadata.items() if key != "managedFields"}


def _resource(kind: Kind, raw: Object) -> Resource:
    metadata = _without_bookkeeping(raw["metadata"])
    if _LAST_APPLIED in (annotations := metadata.get("annotations", {})):  # A second copy of the spec.
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    trimmed = {"metadata": metadata, "spec": raw.get("spec", {}), "status": raw.get("status", {})}
    return Resource(ref_of(kind, metadata), trimmed)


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
    metadata = _without_bookkeeping(raw["metadata"])
    if (job := metadata.get("labels", {}).get(label)) is None:
        return None
    owner_uid = (metadata.get("ownerReferences") or [{}])[0].get("uid")
    body = {key: value for key, value in raw.items() if key != "status"} | {"metadata": metadata}
    return OwnedObject(ref_of(kind, metadata), job, owner_uid, body)
