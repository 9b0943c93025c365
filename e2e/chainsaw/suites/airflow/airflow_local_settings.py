"""Airflow's cluster policy for the suite. It fits the stock tasks to the cluster, and shortens waits."""

import os
from datetime import timedelta
from typing import Any


def task_policy(task: Any) -> None:
    if task.dag_id not in ("run_spark", "await_spark"):
        return
    task.namespace = os.environ["NAMESPACE"]
    task.retry_delay = timedelta(seconds=3)
    task.poke_interval = 2
    for name in ("retries", "startup_timeout_seconds"):
        if name.upper() in os.environ:
            setattr(task, name, int(os.environ[name.upper()]))
