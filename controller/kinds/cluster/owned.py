"""Making a cluster's objects match its spec, and taking away those that make pods."""

from hashlib import sha256

import orjson

from spark_kueue.controller.decision.metadata import annotated, owned_by
from spark_kueue.controller.decision.plan import Create, Delete, Plan, Replace, Step, earliest
from spark_kueue.controller.decision.snapshot import OwnedObject
from spark_kueue.controller.kinds.cluster.view import Cluster, owned_objects, worker_counts
from spark_kueue.controller.kueue.release import LOST_POD_PATIENCE
from spark_kueue.controller.spark.cluster import ClusterObjects
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.containment import contains
from spark_kueue.models.kinds import (
    AUTOSCALER,
    BUILT_IN,
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    STATEFUL_SET,
    group_and_kind,
)

_IMMUTABLE = ("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy")
_GONE_WHILE_STOPPED = (AUTOSCALER, STATEFUL_SET, DISRUPTION_BUDGET)


def converge(cluster: Cluster, objects: ClusterObjects, *, edited: bool) -> Plan:
    """Unless the spec was `edited`, objects that another builder made stay: replacing them restarts pods."""
    existing = {(part.ref.kind, part.ref.name): part for part in owned_objects(cluster)}
    steps: list[Step] = []
    drifted: list[str] = []
    for manifest in (*objects.lasting, objects.master, objects.worker, *objects.scaling):
        wanted = _stamped(manifest)
        part = existing.pop((BUILT_IN[group_and_kind(wanted)], wanted["metadata"]["name"]), None)
        if part is None:
            steps.append(Create(owned_by(cluster.resource.ref, wanted), stamp=keys.APPLIED_HASH))
            continue
        if _is_deleting(part):
            continue
        same_source = _stamp(part.raw) == _stamp(wanted)
        autoscaled = manifest is objects.worker and worker_counts(cluster).autoscaled
        # At no replicas the autoscaler is off, so an edit has to give it one.
        keep_replicas = autoscaled and bool(part.raw["spec"].get("replicas") or not edited)
        wanted = _keeping_what_is_not_ours(wanted, part, replicas=keep_replicas)
        if edited and not same_source:
            steps.append(_replace(part, wanted))
        elif same_source and not contains(part.raw, wanted):
            # A webhook may undo the repair, so each version is repaired only once.
            drifted.append(fact := f"{part.ref.uid}/{part.ref.version}")
            steps += [] if fact in cluster.snapshot.remembered.facts else [_replace(part, wanted)]
    steps += [Delete(part.ref) for part in existing.values() if edited and not _is_deleting(part)]
    return Plan(tuple(sorted(steps, key=_can_wait)), remember=tuple(drifted))


def new_claims(cluster: Cluster, objects: ClusterObjects) -> SpecError | None:
    """A StatefulSet keeps its claim templates, and pods that mount any other could not be created."""
    live = {part.ref.name: part.raw for part in owned_objects(cluster) if part.ref.kind == STATEFUL_SET}
    for role, wanted in (("master", objects.master), ("worker", objects.worker)):
        if not _claim_names(wanted) <= _claim_names(live.get(wanted["metadata"]["name"], wanted)):
            field = f"spec.{role}Spec.statefulSetSpec.volumeClaimTemplates"
            return SpecError(field, "cannot be added to while it runs; suspend and resume it")
    return None


def has_lost_a_role(cluster: Cluster) -> bool:
    """Whether a StatefulSet is gone, and its pods too."""
    names = {part.ref.name for part in owned_objects(cluster) if part.ref.kind == STATEFUL_SET}
    return len(names | {pod.owner_name for pod in cluster.pods if pod.live}) < 2


def stop_pods(cluster: Cluster) -> Plan | None:
    """None once no pod can occupy a node. The Services stay, so that addresses survive a suspension."""
    parts = [part for part in owned_objects(cluster) if part.ref.kind in _GONE_WHILE_STOPPED]
    # In the foreground, so that the StatefulSet's absence shows that its controller makes no more pods.
    steps = tuple(Delete(p.ref, foreground=p.ref.kind == STATEFUL_SET) for p in parts if not _is_deleting(p))
    live = [pod for pod in cluster.pods if pod.live]
    give_up_times = [pod.deletion_deadline and pod.deletion_deadline + LOST_POD_PATIENCE for pod in live]
    waits = [time for time in give_up_times if time is None or time > cluster.now]
    return Plan(steps, earliest(*waits)) if steps or waits else None


def delete_owned(cluster: Cluster) -> tuple[Step, ...]:
    """Deletes what `stop_pods` leaves, such as the Services and the NetworkPolicy."""
    return tuple(Delete(part.ref) for part in owned_objects(cluster) if not _is_deleting(part))


def has_stateful_sets(cluster: Cluster, *, deleting: bool) -> bool:
    return any(
        part.ref.kind == STATEFUL_SET and _is_deleting(part) == deleting for part in owned_objects(cluster)
    )


def _claim_names(stateful_set: Object) -> set[str | None]:
    claims = stateful_set["spec"].get("volumeClaimTemplates", ())
    return {claim.get("metadata", {}).get("name") for claim in claims}


def _can_wait(step: Step) -> bool:
    """A refused edit must keep nothing from being put back. But new pods must find the new options."""
    return not (isinstance(step, Create) or (isinstance(step, Replace) and step.ref.kind == CONFIG_MAP))


def _is_deleting(part: OwnedObject) -> bool:
    return "deletionTimestamp" in part.raw["metadata"]


def _stamped(manifest: Object) -> Object:
    digest = sha256(orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    return annotated(manifest, {keys.APPLIED_HASH: digest})


def _stamp(manifest: Object) -> object:
    return manifest["metadata"].get("annotations", {}).get(keys.APPLIED_HASH)


def _keeping_what_is_not_ours(wanted: Object, part: OwnedObject, *, replicas: bool) -> Object:
    if part.ref.kind != STATEFUL_SET:
        return wanted
    kept, live = (*_IMMUTABLE, "replicas") if replicas else _IMMUTABLE, part.raw["spec"]
    spec = {key: value for key, value in wanted["spec"].items() if key not in kept}
    return wanted | {"spec": spec | {key: live[key] for key in kept if key in live}}


def _replace(part: OwnedObject, wanted: Object) -> Replace:
    metadata = part.raw["metadata"]
    merged = {
        key: metadata.get(key, {}) | wanted["metadata"].get(key, {}) for key in ("labels", "annotations")
    }
    return Replace(part.ref, wanted | {"metadata": metadata | merged})
