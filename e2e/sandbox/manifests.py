"""Small manifests for tests and benchmarks."""

from collections.abc import Mapping, Sequence
from typing import Any

from e2e.sandbox.client import Object
from e2e.sandbox.kueue import API_VERSION, merged
from e2e.sandbox.operator_process import as_text
from spark_kueue.models import keys

Quota = Mapping[str, object]
AMPLE_QUOTA: Quota = {"cpu": 100_000, "memory": "1Pi"}
IMAGE = {"spark.kubernetes.container.image": "apache/spark:{{SPARK_VERSION}}-scala"}


def _spark_resource(
    kind: str, name: str, queue: str | None, conf: Mapping[str, object], metadata: Object | None, spec: Object
) -> Object:
    usual = {
        "runtimeVersions": {"sparkVersion": "4.2.0"},
        "sparkConf": {k: as_text(v) for k, v in conf.items()},
    }
    labels = {keys.QUEUE_NAME: queue} if queue else {}
    return {
        "apiVersion": "spark.apache.org/v1",
        "kind": kind,
        "metadata": merged({"name": name, "labels": labels}, metadata or {}),
        "spec": merged(usual, spec),
    }


def application(
    name: str,
    queue: str | None = None,
    conf: Mapping[str, object] | None = None,
    metadata: Object | None = None,
    **spec: Any,
) -> Object:
    """SparkPi. Unless the conf says otherwise, each of its pods asks for 1 CPU and 1408Mi."""
    usual = IMAGE | {"spark.kubernetes.authenticate.driver.serviceAccountName": "spark"}
    program = {
        "mainClass": "org.apache.spark.examples.SparkPi",
        "jars": "local:///opt/spark/examples/jars/spark-examples.jar",
    }
    return _spark_resource(
        "SparkApplication", name, queue, {**usual, **(conf or {})}, metadata, program | spec
    )


def dynamic_allocation(minimum: int = 0, maximum: int | None = None, idle: str = "1s") -> dict[str, object]:
    return {
        "spark.dynamicAllocation.enabled": True,
        "spark.dynamicAllocation.shuffleTracking.enabled": True,
        "spark.dynamicAllocation.minExecutors": minimum,
        "spark.dynamicAllocation.executorIdleTimeout": idle,
        **({} if maximum is None else {"spark.dynamicAllocation.maxExecutors": maximum}),
    }


def spark_cluster(
    name: str,
    queue: str | None = None,
    workers: int = 1,
    max_workers: int | None = None,
    conf: Mapping[str, object] | None = None,
    metadata: Object | None = None,
    **spec: Any,
) -> Object:
    """A standalone cluster. Unless the spec says otherwise, each of its pods asks for 1 CPU and 1Gi."""

    def sized(container: str) -> Object:
        containers = [{"name": container, "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]
        return {"statefulSetSpec": {"template": {"spec": {"containers": containers}}}}

    counts = {"initWorkers": workers, "minWorkers": workers, "maxWorkers": max_workers or workers}
    usual = {
        "clusterTolerations": {"instanceConfig": counts},
        "masterSpec": sized("master"),
        "workerSpec": sized("worker"),
    }
    return _spark_resource(
        "SparkCluster", name, queue, {**IMAGE, **(conf or {})}, metadata, merged(usual, spec)
    )


def kueue_object(kind: str, name: str, **spec: Any) -> Object:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def resource_groups(quotas: Mapping[str, Quota]) -> list[Object]:
    """From each flavor's name to its quota. CPU and memory are ample unless they are given."""
    flavors = {name: {**AMPLE_QUOTA, **quota} for name, quota in quotas.items()}
    covered = list(next(iter(flavors.values())))
    listed = [
        {"name": name, "resources": [{"name": r, "nominalQuota": str(quota[r])} for r in covered]}
        for name, quota in flavors.items()
    ]
    return [{"coveredResources": covered, "flavors": listed}]


def bare_workload(name: str, queue: str, cpu: int = 1, **spec: Any) -> Object:
    """A Workload that belongs to no job: it holds quota until it is deleted."""
    containers: Sequence[Object] = [
        {"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}}
    ]
    pod_set = {"name": "main", "count": 1, "template": {"spec": {"containers": containers}}}
    return kueue_object("Workload", name, queueName=queue, podSets=[pod_set], **spec)
