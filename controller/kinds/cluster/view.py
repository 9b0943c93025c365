"""Builds the `Job` of a SparkCluster, and from it the cluster's objects and its request to Kueue."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeAlias

from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.decision.snapshot import OwnedObject, Resource, Snapshot
from spark_kueue.controller.kueue.request import Request, Scale, build_request
from spark_kueue.controller.lifecycle.job import Job, make_job, no_hidden_pods
from spark_kueue.controller.lifecycle.preview import NO_TIME, preview_workloads
from spark_kueue.controller.lifecycle.spec import effective_spec
from spark_kueue.controller.spark.cluster import ClusterObjects, build_cluster
from spark_kueue.controller.spark.names import stateful_set_name
from spark_kueue.models.base import Object
from spark_kueue.models.cluster import ClusterSpec, WorkerCounts
from spark_kueue.models.kinds import STATEFUL_SET
from spark_kueue.models.status import AttemptInfo

Cluster: TypeAlias = Job[ClusterSpec]

_PLACEHOLDER = ClusterSpec.model_validate(
    {
        "runtimeVersions": {"sparkVersion": ""},
        "clusterTolerations": {"instanceConfig": {"initWorkers": 0, "minWorkers": 0, "maxWorkers": 0}},
    }
)


def view(snapshot: Snapshot, resource: Resource, now: datetime) -> Cluster:
    """Returns the cluster with the pods of its master and its workers."""
    key = snapshot.key
    sets = [owned for owned in snapshot.owned if owned.ref.kind == STATEFUL_SET]
    # Pods are found by the name of their StatefulSet, since they can outlast it. A StatefulSet of that name
    # that has another owner does not count.
    names = {role: stateful_set_name(key.name, role) for role in ("master", "worker")}
    foreign = {owned.ref.uid for owned in sets if owned.owner_uid != resource.ref.uid}
    pods = tuple(
        pod
        for pod in snapshot.pods
        if pod.owner_kind == STATEFUL_SET.name and pod.owner_name == names.get(pod.role)
        if pod.owner_uid not in foreign
    )
    return make_job(
        snapshot,
        resource,
        now,
        spec=effective_spec(snapshot, resource, _PLACEHOLDER),
        lead=min((pod for pod in pods if pod.role == "master"), key=lambda pod: pod.ref.name, default=None),
        pods=pods,
        confirm_no_pods=no_hidden_pods(snapshot),
        first_attempt=AttemptInfo(),
    )


def owned_objects(cluster: Cluster) -> list[OwnedObject]:
    return [owned for owned in cluster.snapshot.owned if owned.owner_uid == cluster.resource.ref.uid]


def worker_counts(cluster: Cluster) -> WorkerCounts:
    return cluster.spec.cluster_tolerations.instance_config


def cluster_objects(cluster: Cluster, placements: Mapping[str, Placement] | None) -> ClusterObjects:
    """Builds the objects. `placements` is None without a queue, and empty when only asking for quota."""
    key, settings = cluster.snapshot.key, cluster.snapshot.settings
    return cluster.snapshot.call_cache.call(
        build_cluster, key.name, key.namespace, cluster.spec, settings, placements
    )


def quota_request(cluster: Cluster) -> Request:
    """Returns what the cluster asks of Kueue: quota for its master and its workers."""
    objects, counts = cluster_objects(cluster, {}), worker_counts(cluster)
    scale = Scale(
        role=cluster.scaled_role,
        template=objects.worker["spec"]["template"],
        count=counts.init_workers,
        varies=counts.autoscaled,
        minimum=max(counts.min_workers, 0),
        maximum=counts.max_workers,
        takes_partial_admission=False,  # It would stay too small for its whole life.
    )
    return build_request(cluster.resource, "master", objects.master["spec"]["template"], scale)


def preview(snapshot: Snapshot, resource: Resource, _: Mapping[str, Object]) -> list[Object]:
    """Returns the objects that a new cluster would get."""
    cluster = view(snapshot, resource, NO_TIME)
    cluster.require_spec()
    workloads = preview_workloads(cluster, lambda: quota_request(cluster))
    built = cluster_objects(cluster, {} if workloads else None)
    return [*workloads, *built.lasting, built.master, built.worker, *built.scaling]
