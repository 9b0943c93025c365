"""What a task has to find out about itself, since Airflow does not tell it."""

from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowRuntimeError


def deadline_of(task: BaseOperator, context: Context) -> float | None:
    """Returns the Unix time of the `execution_timeout`, which Airflow does not apply to a deferred task."""
    limit = task.execution_timeout
    return None if limit is None else (context["ti"].start_date + limit).timestamp()


def is_running(context: Context) -> bool:
    """Returns False if the task has been cleared, marked or deleted, and True also if Airflow is away."""
    ti: Any = context["ti"]
    try:
        runs = ti.get_task_states(ti.dag_id, ti.map_index, [ti.task_id], run_ids=[ti.run_id])
    except AirflowRuntimeError as error:
        return (error.error.detail or {}).get("status_code") not in (404, 410)
    return "running" in runs.get(ti.run_id, {}).values()
