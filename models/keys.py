"""The keys of the labels, annotations, finalizers and scheduling gates that several modules use."""

from typing import Final

OPERATOR_NAME: Final = "spark.operator/name"
APP_NAME: Final = "spark.operator/spark-app-name"
CLUSTER_NAME: Final = "spark.operator/spark-cluster-name"
# These labels are never copied from a resource to its Workloads. A user's value could make a Workload look
# like that of another resource.
NAME_LABELS: Final = (APP_NAME, CLUSTER_NAME)
SENTINEL: Final = "spark.operator/sentinel"
NAMESPACE_NAME: Final = "kubernetes.io/metadata.name"
ROLE: Final = "spark-role"
APP_ID: Final = "spark-app-selector"

QUOTA_GATE: Final = "spark.operator/quota"
MIN_EXECUTORS: Final = "spark.operator/kueue-min-executors"
RESERVE_MAX_EXECUTORS: Final = "spark.operator/kueue-reserve-max-executors"
POD_SETS_HASH: Final = "spark.operator/kueue-pod-sets-hash"
EXTRA_FOR_POD: Final = "spark.operator/extra-for-pod"
ELASTIC_MINIMUM: Final = "spark.operator/elastic-minimum"
PODS_READY_EXECUTOR: Final = "spark.operator/kueue-pods-ready-executor"  # Apache's ELASTIC_MINIMUM.
PODS_CHANGED: Final = "spark.operator/pods-changed"
OVERSIZED_LEAD: Final = "spark.operator/oversized-lead"
RESTART_ON_EDIT: Final = "spark.operator/restart-on-edit"
STOPPED_AT: Final = "spark.operator/stopped-at"
GIVEN_NAME: Final = "spark.operator/given-name"
APPLIED_HASH: Final = "spark.operator/applied-hash"

KUEUE: Final = "kueue.x-k8s.io/"
QUEUE_NAME: Final = KUEUE + "queue-name"
PRIORITY_CLASS: Final = KUEUE + "priority-class"
MAX_EXEC_TIME: Final = KUEUE + "max-exec-time-seconds"
ELASTIC_JOB: Final = KUEUE + "elastic-job"
ADMISSION_GATED_BY: Final = KUEUE + "admission-gated-by"
PODS_READY_TIMEOUTS: Final = KUEUE + "wait-for-pods-ready"
PREBUILT_WORKLOAD: Final = KUEUE + "prebuilt-workload-name"
JOB_UID: Final = KUEUE + "job-uid"
WORKLOAD: Final = KUEUE + "workload"
POD_SET: Final = KUEUE + "podset"
LOCAL_QUEUE_NAME: Final = KUEUE + "local-queue-name"
CLUSTER_QUEUE_NAME: Final = KUEUE + "cluster-queue-name"
MANAGED: Final = KUEUE + "managed"
TOPOLOGY_GATE: Final = KUEUE + "topology"
RESOURCE_IN_USE: Final = KUEUE + "resource-in-use"
MULTIKUEUE: Final = KUEUE + "multikueue"
MULTIKUEUE_ORIGIN: Final = KUEUE + "multikueue-origin"
MULTIKUEUE_WORKER_POD: Final = KUEUE + "multikueue-worker-workload-pod"
