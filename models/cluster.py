"""`SparkCluster.spec`. The docstrings of fields are what `kubectl explain` prints."""

from typing import Final

from pydantic import Field

from spark_kueue.models import keys
from spark_kueue.models.base import Model, Object
from spark_kueue.models.kinds import (
    AUTOSCALER,
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    NETWORK_POLICY,
    SERVICE,
    STATEFUL_SET,
    Kind,
)
from spark_kueue.models.resource_type import ResourceType, Roles
from spark_kueue.models.spec import SparkSpec


class WorkerCounts(Model):
    init_workers: int
    """The workers at the start."""
    min_workers: int
    """The fewest workers. Under Kueue these are admitted together with the master."""
    max_workers: int
    """The most workers. Above `minWorkers` it adds a HorizontalPodAutoscaler."""

    @property
    def autoscaled(self) -> bool:
        return self.min_workers < self.max_workers


class ClusterTolerations(Model):
    instance_config: WorkerCounts
    """How many workers run."""


class MasterSpec(Model):
    stateful_set_spec: Object | None = None
    """The StatefulSetSpec that the operator builds on."""
    stateful_set_metadata: Object | None = None
    """The StatefulSet's labels and annotations."""
    service_spec: Object | None = None
    """The ServiceSpec that the operator builds on."""
    service_metadata: Object | None = None
    """The Service's labels and annotations."""


class WorkerSpec(MasterSpec):
    horizontal_pod_autoscaler_spec: Object | None = None
    """The autoscaler's metrics and behaviour. Its bounds are `minWorkers` and `maxWorkers`."""


class ClusterSpec(SparkSpec):
    cluster_tolerations: ClusterTolerations
    """The cluster's size."""
    master_spec: MasterSpec = Field(default_factory=MasterSpec)
    """The master."""
    worker_spec: WorkerSpec = Field(default_factory=WorkerSpec)
    """The workers."""


CLUSTER: Final = Kind("spark.apache.org/v1", "SparkCluster", "sparkclusters")
CLUSTER_TYPE: Final = ResourceType(
    CLUSTER,
    short_name="cluster",
    description="A standalone Spark cluster.",
    spec=ClusterSpec,
    name_label=keys.CLUSTER_NAME,
    roles=Roles(lead="master", scaled="worker", created_by=STATEFUL_SET),
    runs_to_completion=False,
    owns=(STATEFUL_SET, SERVICE, CONFIG_MAP, NETWORK_POLICY, AUTOSCALER, DISRUPTION_BUDGET),
)
