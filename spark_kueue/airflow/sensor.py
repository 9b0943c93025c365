"""The sensor: waits for a job that something else submits, and never changes it."""

import time
from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowSkipException

import spark_kueue
from spark_kueue.airflow.connection import DEFAULT_CONNECTION, client_options
from spark_kueue.airflow.following import Bookmark, blocking, follow, is_outage, require_application
from spark_kueue.airflow.task_state import deadline_of
from spark_kueue.airflow.triggers import SensorTrigger


class SparkKueueSensor(BaseSensorOperator):
    """Waits until a job of either API exists and has succeeded, and fails with the cause if it does not.

    :param job: `NAME`, or `app/NAME` or `kubeflow/NAME` if both APIs have a job of that name.
    :param namespace: The default is that of the connection.
    :param deferrable: With False, the sensor pokes from a worker, as its `mode` says.
    """

    template_fields: Sequence[str] = ("job", "namespace", "kubernetes_conn_id")

    def __init__(
        self,
        *,
        job: str,
        namespace: str | None = None,
        kubernetes_conn_id: str = DEFAULT_CONNECTION,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.job = job
        self.namespace = namespace
        self.kubernetes_conn_id = kubernetes_conn_id
        self.deferrable = deferrable

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        deadline = deadline_of(self, context)
        return self.defer(
            trigger=SensorTrigger(self.kubernetes_conn_id, str(self.job), self.namespace, self.poke_interval),
            method_name="execute_complete",
            timeout=max(min(self.timeout, deadline - time.time() if deadline else self.timeout), 1),
        )

    def poke(self, context: Context) -> bool:
        client = spark_kueue.AsyncClient(**client_options(self.kubernetes_conn_id))
        try:
            job = blocking(client.get(str(self.job), namespace=self.namespace))
        except spark_kueue.JobNotFoundError:
            self.log.info("%s does not exist yet.", self.job)
            return False
        except spark_kueue.ClusterError as error:
            if not is_outage(error):
                raise
            self.log.warning("%s; trying again", error)
            return False
        require_application(job)
        self.log.info("%s", job.state)
        if job.state.over:
            self.execute_complete(context, {"cause": blocking(follow(job, Bookmark()))})
        return job.state.over

    def execute_complete(self, context: Context, event: dict[str, Any]) -> None:
        if event["cause"]:
            raise (AirflowSkipException if self.soft_fail else AirflowException)(event["cause"])
