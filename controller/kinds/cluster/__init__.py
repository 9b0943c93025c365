"""SparkCluster: a standalone master and its workers, each in a StatefulSet."""

from spark_kueue.controller.kinds.cluster.machine import decide_cluster
from spark_kueue.controller.kinds.cluster.view import preview
from spark_kueue.controller.lifecycle.kind import KindController
from spark_kueue.models.cluster import CLUSTER_TYPE

CONTROLLER = KindController(CLUSTER_TYPE, decide_cluster, preview)
