"""Two DAGs for Airflow's stock Spark tasks. Put this file and pi.yaml into Airflow's folder of DAGs.

They need Kubeflow's API to be served (docs/kubeflow.md), queues/single.yaml and this folder's rights.yaml.
"""

from airflow.providers.cncf.kubernetes.operators.spark_kubernetes import SparkKubernetesOperator
from airflow.providers.cncf.kubernetes.sensors.spark_kubernetes import SparkKubernetesSensor
from airflow.sdk import DAG

# Submits a job, copies its driver's log, and deletes it at its end.
with DAG("run_spark"):
    SparkKubernetesOperator(
        task_id="pi",
        namespace="default",
        application_file="pi.yaml",
        startup_timeout_seconds=6 * 3600,  # This includes the wait in the queue.
        retries=3,  # A preemption uses up one.
    )

# Waits for a job that something else has submitted, through any number of preemptions.
with DAG("await_spark", params={"application": "kubeflow-pi"}):
    SparkKubernetesSensor(
        task_id="wait",
        namespace="default",
        application_name="{{ params.application }}",
        attach_log=True,
    )
