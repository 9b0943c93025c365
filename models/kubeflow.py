"""Kubeflow's SparkApplication: its status and its type. `kubeflow_spec.py` has its spec."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Final

from pydantic import Field

from spark_kueue.models import keys
from spark_kueue.models.base import Model, Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.kubeflow_spec import KubeflowSpec
from spark_kueue.models.resource_type import USAGE_COLUMN, Column, ResourceType, Roles, owner_uid
from spark_kueue.models.status import Status

KUBEFLOW_VERSION: Final = "sparkoperator.k8s.io/v1beta2"
# The API server takes a CRD in a group of k8s.io only with this annotation.
APPROVAL: Final = {"api-approved.kubernetes.io": "https://github.com/kubeflow/spark-operator/pull/1298"}
_AIRFLOW_MARK = "spark_kubernetes_operator"
_AIRFLOW_TASK = ("dag_id", "task_id", "run_id", "map_index")


class KubeflowState(StrEnum):
    """The states that this operator writes. Kubeflow's clients take most others for a failure."""

    SUBMITTED = "SUBMITTED"
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"


class ApplicationState(Model):
    state: str = ""
    """SUBMITTED, RUNNING, SUSPENDED, COMPLETED or FAILED. A job that waits for quota is SUBMITTED."""
    error_message: str | None = None
    """Why it failed."""


class DriverInfo(Model):
    pod_name: str | None = None
    """The driver pod's name."""
    ui_service_name: Annotated[str | None, Field(alias="webUIServiceName")] = None
    """The Service of Spark's UI."""
    ui_port: Annotated[int | None, Field(alias="webUIPort")] = None
    """That Service's port."""
    ui_address: Annotated[str | None, Field(alias="webUIAddress")] = None
    """The UI's address inside the cluster."""
    ui_ingress_name: Annotated[str | None, Field(alias="webUIIngressName")] = None
    """The Ingress of Spark's UI."""
    ui_ingress_address: Annotated[str | None, Field(alias="webUIIngressAddress")] = None
    """That Ingress's URL."""


class KubeflowStatus(Status):
    application_state: ApplicationState | None = None
    """Where the application stands, in Kubeflow's words."""
    driver_info: DriverInfo = DriverInfo()
    """The driver pod and its UI."""
    executor_state: dict[str, str] | None = None
    """The state of each of this attempt's executor pods, for IDs up to 1,000."""
    spark_application_id: str | None = None
    """Spark's ID of this attempt."""
    submission_id: Annotated[str | None, Field(alias="submissionID")] = None
    """The ID of this attempt, which its pods have as a label."""
    submission_attempts: int | None = None
    """How often a driver was requested since the last edit."""
    execution_attempts: int | None = None
    """How often a driver was created since the last edit."""
    last_submission_attempt_time: datetime | None = None
    """When a driver was last requested."""
    termination_time: datetime | None = None
    """When the application completed or failed."""
    submitted_spec_hash: str | None = None
    """A hash of the spec that was last submitted. If the spec's hash differs, the application runs again."""


def airflow_labels(manifest: Object) -> Object:
    """Returns the driver's labels if Airflow's SparkKubernetesOperator submitted the job, and else none."""
    labels: Object = manifest["spec"].get("driver", {}).get("labels", {})
    return labels if _AIRFLOW_MARK in labels else {}


def _family(manifest: Object) -> str | None:
    """Groups the tries of one Airflow task, or the runs of one schedule."""
    labels = airflow_labels(manifest)
    return repr([labels.get(key) for key in _AIRFLOW_TASK]) if labels else owner_uid(manifest)


KUBEFLOW_APPLICATION: Final = Kind(KUBEFLOW_VERSION, "SparkApplication", "sparkapplications")
KUBEFLOW_TYPE: Final = ResourceType(
    KUBEFLOW_APPLICATION,
    short_name="kubeflow",
    description="One Spark job in the API of Kubeflow's Spark operator.",
    spec=KubeflowSpec,
    status=KubeflowStatus,
    name_label=keys.KUBEFLOW_APP_NAME,
    roles=Roles(lead="driver", scaled="executor"),
    workload_prefix="kubeflow-",
    kubectl_name="sparkapp",
    crd_annotations=APPROVAL,
    columns=(
        Column("Suspend", "boolean", ".spec.suspend"),
        Column("Status", "string", ".status.applicationState.state"),
        Column("Attempts", "string", ".status.executionAttempts"),
        Column("Start", "string", ".status.lastSubmissionAttemptTime"),
        Column("Finish", "string", ".status.terminationTime"),
        Column("Age", "date", ".metadata.creationTimestamp"),
        Column("Queue", "string", ".status.queue"),
        Column("Reason", "string", ".status.reason"),
        Column("Phase", "string", ".status.phase", wide=True),
        Column("Executors", "integer", ".status.executors.ready", wide=True),
        Column("Detail", "string", ".status.reasonDetail", wide=True),
        Column("Message", "string", ".status.message", wide=True),
        USAGE_COLUMN,
    ),
    family=_family,
    follows_family=True,
    is_served=lambda settings: settings.kubeflow_enabled,
)
