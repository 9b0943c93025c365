"""Creates, updates and deletes the objects that a cluster owns, such as its StatefulSets and Services."""

from hashlib import sha256

import orjson

from spark_kueue.controller.decision.metadata import annotated, owned_by
from spark_kueue.controller.decision.plan import Create, Delete, Plan, Replace, Step, earliest
from spark_kueue.controller.decision.snapshot import OwnedObject
from spark_kueue.controller.kinds.cluster.view import Cluster, owned_objects, worker_counts
from spark_kueue.controller.kueue.release import LOST_POD_PATIENCE
from spark_kueue.controller.spark.cluster import ClusterObjects
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.containment import contains
from spark_kueue.models.kinds import BUILT_IN, CONFIG_MAP, STATEFUL_SET, group_and_kind

_IMMUTABLE = ("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy")
_GONE_WHILE_STOPPED = (kinds.AUTOSCALER, STATEFUL_SET, kinds.DISRUPTION_BUDGET)


def converge(cluster: Cluster, objects: ClusterObjects, *, edited: bool) -> Plan:
    """Returns the steps that make the cluster's objects match `objects`.

    Unless the spec was `edited`, an object that another operator or release built differently is left as it
    is, since replacing it would restart pods.
    """
    existing = {(owned.ref.kind, owned.ref.name): owned for owned in owned_objects(cluster)}
    steps: list[Step] = []
    drifted: list[str] = []
    for manifest in (*objects.lasting, objects.master, objects.worker, *objects.scaling):
        wanted = _with_hash(manifest)
        owned = existing.pop((BUILT_IN[group_and_kind(wanted)], wanted["metadata"]["name"]), None)
        if owned is None:
            steps.append(Create(owned_by(cluster.resource.ref, wanted), stamp=keys.APPLIED_HASH))
            continue
        if _is_deleting(owned):
            continue
        same_hash = _hash_of(owned.raw) == _hash_of(wanted)
        autoscaled = manifest is objects.worker and worker_counts(cluster).autoscaled
        # The autoscaler ignores a StatefulSet with 0 replicas, so there an edit must set the number.
        keep_replicas = autoscaled and bool(owned.raw["spec"].get("replicas") or not edited)
        wanted = _with_live_fields(wanted, owned, replicas=keep_replicas)
        if edited and not same_hash:
            steps.append(_replace(owned, wanted))
        elif same_hash and not contains(owned.raw, wanted):
            # A webhook may undo the repair, so each version is repaired only once.
            drifted.append(fact := f"{owned.ref.uid}/{owned.ref.version}")
            steps += [] if fact in cluster.snapshot.remembered.facts else [_replace(owned, wanted)]
    steps += [Delete(owned.ref) for owned in existing.values() if edited and not _is_deleting(owned)]
    return Plan(tuple(sorted(steps, key=_can_wait)), remember=tuple(drifted))


def new_claims(cluster: Cluster, objects: ClusterObjects) -> SpecError | None:
    """Returns an error if the edit adds a volume claim template, which a StatefulSet does not allow."""
    live = {owned.ref.name: owned.raw for owned in owned_objects(cluster) if owned.ref.kind == STATEFUL_SET}
    for role, wanted in (("master", objects.master), ("worker", objects.worker)):
        if not _claim_names(wanted) <= _claim_names(live.get(wanted["metadata"]["name"], wanted)):
            field = f"spec.{role}Spec.statefulSetSpec.volumeClaimTemplates"
            return SpecError(field, "cannot be added to while it runs; suspend and resume it")
    return None


def has_lost_a_role(cluster: Cluster) -> bool:
    """Whether a StatefulSet is gone, and its pods too."""
    names = {owned.ref.name for owned in owned_objects(cluster) if owned.ref.kind == STATEFUL_SET}
    return len(names | {pod.owner_name for pod in cluster.pods if pod.live}) < 2


def stop_pods(cluster: Cluster) -> Plan | None:
    """Deletes the StatefulSets and waits for their pods. Returns None once no pod uses a node any more.

    The Services stay, so that the cluster keeps its addresses while it is suspended.
    """
    stoppable = [owned for owned in owned_objects(cluster) if owned.ref.kind in _GONE_WHILE_STOPPED]
    # With foreground deletion, a StatefulSet that is gone can create no more pods.
    steps = tuple(
        Delete(p.ref, foreground=p.ref.kind == STATEFUL_SET) for p in stoppable if not _is_deleting(p)
    )
    live = [pod for pod in cluster.pods if pod.live]
    give_up_times = [pod.deletion_deadline and pod.deletion_deadline + LOST_POD_PATIENCE for pod in live]
    waits = [time for time in give_up_times if time is None or time > cluster.now]
    return Plan(steps, earliest(*waits)) if steps or waits else None


def delete_owned(cluster: Cluster) -> tuple[Step, ...]:
    """Deletes what `stop_pods` leaves, such as the Services and the NetworkPolicy."""
    return tuple(Delete(owned.ref) for owned in owned_objects(cluster) if not _is_deleting(owned))


def has_stateful_sets(cluster: Cluster, *, deleting: bool) -> bool:
    """Whether the cluster has a StatefulSet that is being deleted or, with False, one that is not."""
    return any(
        owned.ref.kind == STATEFUL_SET and _is_deleting(owned) == deleting for owned in owned_objects(cluster)
    )


def _claim_names(stateful_set: Object) -> set[str | None]:
    claims = stateful_set["spec"].get("volumeClaimTemplates", ())
    return {claim.get("metadata", {}).get("name") for claim in claims}


def _can_wait(step: Step) -> bool:
    """Whether the step goes last.

    Creates go first, so that a refused update cannot keep a missing object from coming back. So does an
    update of the ConfigMap, which new pods read.
    """
    return not (isinstance(step, Create) or (isinstance(step, Replace) and step.ref.kind == CONFIG_MAP))


def _is_deleting(owned: OwnedObject) -> bool:
    return "deletionTimestamp" in owned.raw["metadata"]


def _with_hash(manifest: Object) -> Object:
    digest = sha256(orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    return annotated(manifest, {keys.APPLIED_HASH: digest})


def _hash_of(manifest: Object) -> object:
    return manifest["metadata"].get("annotations", {}).get(keys.APPLIED_HASH)


def _with_live_fields(wanted: Object, owned: OwnedObject, *, replicas: bool) -> Object:
    """Returns `wanted` with a StatefulSet's live immutable fields and, if asked, its live replicas."""
    if owned.ref.kind != STATEFUL_SET:
        return wanted
    kept, live = (*_IMMUTABLE, "replicas") if replicas else _IMMUTABLE, owned.raw["spec"]
    spec = {key: value for key, value in wanted["spec"].items() if key not in kept}
    return wanted | {"spec": spec | {key: live[key] for key in kept if key in live}}


def _replace(owned: OwnedObject, wanted: Object) -> Replace:
    metadata = owned.raw["metadata"]
    merged = {
        key: metadata.get(key, {}) | wanted["metadata"].get(key, {}) for key in ("labels", "annotations")
    }
    return Replace(owned.ref, wanted | {"metadata": metadata | merged})
