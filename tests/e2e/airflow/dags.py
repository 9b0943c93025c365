"""The DAGs of the scenarios. Each run's queue has the name of the run."""

from datetime import timedelta

from airflow.sdk import DAG

from spark_kueue.airflow import SparkKueueOperator, SparkKueueSensor

USUAL = {
    "kubernetes_conn_id": "content",
    "manifest": "job.yaml",
    "local_queue": "{{ run_id }}",
    "retry_delay": timedelta(seconds=1),
}
TEXT = """
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  annotations:
    plain: {{ params.text }}
    quoted: "<{{ params.text }}>"
    digits: {{ "007" }}
{% for key in ["a", "b"] %}
    {{ key }}: {{ key | upper }}
{% endfor %}
spec:
  mainClass: org.apache.spark.examples.SparkPi
  runtimeVersions: {{ {"sparkVersion": "4.2.0"} | tojson }}
  applicationTolerations:
    instanceConfig: {initExecutors: {{ params.executors }}, maxExecutors: 1}
  sparkConf:
    spark.kubernetes.container.image: apache/spark:{{SPARK_VERSION}}
    spark.kubernetes.driver.annotation.simulated.spark.operator/run-seconds: "0"
"""


def kubeflow(**spec):
    usual = {
        "type": "Scala",
        "sparkVersion": "4.2.0",
        "image": "apache/spark:{{SPARK_VERSION}}",
        "mainClass": "org.apache.spark.examples.SparkPi",
        "mainApplicationFile": "local:///opt/spark/examples/jars/spark-examples.jar",
        "driver": {"annotations": {"simulated.spark.operator/run-seconds": "0"}},
        "executor": {},
    }
    kind = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
    return kind | {"metadata": {"name": "ignored"}, "spec": usual | spec}


def dag(name, **options):
    return DAG(name, default_args=USUAL, params={"executors": 1}, max_active_runs=32, **options)


with dag("once"):
    SparkKueueOperator(task_id="spark")

with dag("retried"):
    SparkKueueOperator(task_id="spark", retries=1)

with dag("on_worker"):
    # Each try renders another manifest, and still has to attach.
    SparkKueueOperator(task_id="spark", retries=2, deferrable=False, arguments=["{{ ti.try_number }}"])

with dag("timed"):
    SparkKueueOperator(task_id="spark", execution_timeout=timedelta(seconds=45))

with dag("timed_on_worker"):
    SparkKueueOperator(task_id="spark", execution_timeout=timedelta(seconds=45), deferrable=False)

with dag("elsewhere"):
    # The connection names another namespace than the property does.
    conf = {"spark.kubernetes.namespace": "{{ params.namespace }}"}
    SparkKueueOperator(task_id="spark", kubernetes_conn_id="elsewhere", conf=conf, deferrable=False)

with dag("kubeflow"):
    manifest = kubeflow(driver={"labels": {"run": "{{ run_id }}"}})
    SparkKueueOperator(task_id="spark", manifest=manifest, arguments=["{{ run_id }}"])

with dag("text", render_template_as_native_obj=True):
    SparkKueueOperator(
        task_id="spark", manifest=TEXT, arguments=["{{ params.text }}", "{{ '1e3' }}", "a.json"]
    )

with dag("windows"):
    SparkKueueOperator(task_id="spark", manifest="{{ run_id }}.YAML")

with dag("invalid"):
    SparkKueueOperator(task_id="spark", manifest=kubeflow(executor={"cores": "many"}))

with dag("connections"):
    SparkKueueOperator.partial(task_id="spark", manifest=kubeflow()).expand(
        kubernetes_conn_id=["path", "prefixed", "unverified", "in_cluster"]
    )

# The names are the same as far as a Kubernetes name or label can hold them.
with dag("9_Ünï." + "x" * 100):
    for ending in ("a_b", "a.b"):
        SparkKueueOperator(task_id="y" * 100 + ending, manifest=kubeflow(), local_queue=None)

with dag("sensor"):
    SparkKueueSensor(task_id="spark", job="{{ run_id }}", poke_interval=1)

with dag("sensor_on_worker"):
    SparkKueueSensor(task_id="spark", job="{{ run_id }}", poke_interval=5, deferrable=False, soft_fail=True)

with dag("sensor_timed"):
    SparkKueueSensor(task_id="spark", job="{{ run_id }}", timeout=1, retries=1)
