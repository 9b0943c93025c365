from datetime import timedelta

from airflow.sdk import DAG

from spark_kueue.airflow import SparkKueueSensor

with DAG("after_import", params={"job": "import"}):
    SparkKueueSensor(task_id="wait", job="{{ params.job }}", poke_interval=10, timeout=timedelta(hours=12))
