"""An operator and a sensor for Airflow, on the public library. They need the extra `airflow`.

Airflow parses a DAG's file far more often than it runs a task, so the library is loaded only when it is used.
"""

from spark_kueue.airflow.operator import SparkKueueOperator
from spark_kueue.airflow.sensor import SparkKueueSensor

__all__ = ["SparkKueueOperator", "SparkKueueSensor"]
