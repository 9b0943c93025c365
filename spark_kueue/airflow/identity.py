"""Names and labels a task's job, and remembers the name from one try to the next."""

import re
import secrets
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from airflow.sdk import NEVER_EXPIRE, Context, conf

DAG_LABEL = "spark.operator/airflow-dag"
TASK_LABEL = "spark.operator/airflow-task"
RUN_LABEL = "spark.operator/airflow-run"
INSTANCE_LABEL = "spark.operator/airflow-instance"
_STATE_KEY = "spark_kueue_job"


def labels(context: Context) -> dict[str, str]:
    """Returns the labels for people to select by, and a hash that only this task instance's jobs have."""
    ti: Any = context["ti"]
    airflow = conf.get("api", "base_url", fallback="")
    # The region and its index tell mapped tasks and the passes of a loop apart.
    instance = repr((airflow, ti.dag_id, ti.run_id, ti.task_id, str(ti.region_id), ti.region_index))
    readable = {DAG_LABEL: ti.dag_id, TASK_LABEL: ti.task_id, RUN_LABEL: ti.run_id}
    return {
        **{key: re.sub(r"[^A-Za-z0-9_.]", "-", text)[:63].strip("-_.") for key, text in readable.items()},
        INSTANCE_LABEL: sha256(instance.encode()).hexdigest()[:32],
    }


def remembered_name(context: Context) -> str | None:
    """Returns the name that an earlier try chose, unless the task has been cleared since.

    Only some ways to clear a task discard its state, but each of them raises `max_tries`.
    """
    state = context["task_state_store"].get(_STATE_KEY)
    current = isinstance(state, dict) and state["max_tries"] == context["ti"].max_tries
    return str(state["name"]) if current and isinstance(state, dict) else None


def job_name(context: Context, stop_earlier_jobs: Callable[[], None]) -> str:
    """Returns the name that the task's retries share. A new name is stored before any job has it."""
    if name := remembered_name(context):
        return name
    ti = context["ti"]
    if ti.try_number > 1:
        stop_earlier_jobs()
    words = re.findall("[a-z0-9]+", f"{ti.dag_id} {ti.task_id}".lower())
    stem = "-".join(words).lstrip("0123456789-")[:32].rstrip("-") or "airflow"
    name = f"{stem}-{secrets.token_hex(7)}"
    context["task_state_store"].set(
        _STATE_KEY, {"name": name, "max_tries": ti.max_tries}, retention=NEVER_EXPIRE
    )
    return name
