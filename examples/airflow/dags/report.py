from datetime import timedelta

from airflow.sdk import DAG

from spark_kueue.airflow import SparkKueueOperator

spark = {"manifest": "job.yaml", "local_queue": "spark", "ttl": timedelta(days=7), "retries": 2}

with DAG("report", params={"slices": 10, "executors": 1}, default_args=spark):
    prepare = SparkKueueOperator(task_id="prepare", arguments=["{{ params.slices }}"])
    parts = SparkKueueOperator.partial(task_id="parts").expand(arguments=[["20"], ["30"]])
    publish = SparkKueueOperator(task_id="publish")
    prepare >> parts >> publish
