"""Starts a DAG's run, and acts on it as a user does."""

from e2e.sandbox.kubeflow import KUBEFLOW
from e2e.sandbox.tenant import APPLICATION
from e2e.sandbox.waiting import until

PATIENCE = 400  # All scenarios share Airflow's few workers.


class Run:
    def __init__(self, airflow, team, dag, name, cpu=2, **conf):
        self.airflow, self.team, self.dag, self.name = airflow, team, dag, name
        self.path = f"dags/{dag}/dagRuns/{name}"
        if cpu is not None:
            team.queue(name, cpu=cpu)
        airflow.request(
            "POST", f"dags/{dag}/dagRuns", {"dag_run_id": name, "logical_date": None, "conf": conf}
        )

    def until(self, probe, what):
        try:
            return until(probe, what, PATIENCE)
        except TimeoutError as error:
            error.add_note(f"Its tasks are {self.tasks()}. The first try logged:\n{self.log()}")
            raise

    def tasks(self, columns="state, try_number"):
        where = "dag_id = ? AND run_id = ? AND working_set"
        return self.airflow.query(f"SELECT {columns} FROM task_instance WHERE {where}", self.dag, self.name)

    def wait_state(self, state, attempt=1):
        def reached():
            tasks = set(self.tasks())
            ended = {
                each for each in tasks if each[0] in ("success", "failed", "skipped") and each[1] >= attempt
            }
            assert ended <= {(state, attempt)}, self.log(max(ended)[1])
            return tasks == {(state, attempt)}

        self.until(reached, f"try {attempt} to be {state}")

    def wait_ended(self, state):
        """Waits for the run's own end. The scheduler's write of it would undo a clear made just before."""
        query = "SELECT state FROM dag_run WHERE dag_id = ? AND run_id = ?"
        self.until(lambda: self.airflow.query(query, self.dag, self.name) == [(state,)], "the run to end")

    def records(self, attempt=1, task="spark", index=-1):
        return self.airflow.log(self.dag, self.name, task, attempt, index)

    def log(self, *where):
        records = self.records(*where)
        errors = [error["exc_value"] for each in records for error in each.get("error_detail", ())]
        return "\n".join([*(str(each["event"]) for each in records), *errors])

    def driver_log(self, *where):
        return "".join(
            f"{each['event']}\n" for each in self.records(*where) if each.get("logger") == "driver"
        )

    def wait_log(self, text, attempt=1):
        self.until(lambda: text in self.log(attempt), f"{text!r} in the log of try {attempt}")

    def jobs(self):
        selector = f"spark.operator/airflow-run={self.name}"
        return [job for kind in (APPLICATION, KUBEFLOW) for job in self.team.api.list(kind, selector)]

    def running_job(self, attempt=1):
        """Returns the name of the run's only job, once that try follows its driver."""
        self.wait_log("Started on a simulated node", attempt)
        [job] = [each for each in self.jobs() if each["status"]["phase"] not in ("Succeeded", "Failed")]
        return job["metadata"]["name"]

    def wait_deleted(self):
        self.until(lambda: not self.jobs(), "the job to be deleted")
        self.team.wait_usage(0, self.name)

    def mark_failed(self):
        self.airflow.request("PATCH", f"{self.path}/taskInstances/spark", {"new_state": "failed"})

    def clear_task(self):
        body = {"dag_run_id": self.name, "task_ids": ["spark"], "dry_run": False, "only_failed": False}
        self.airflow.request("POST", f"dags/{self.dag}/clearTaskInstances", body)

    def clear_run(self):
        self.airflow.request("POST", f"{self.path}/clear", {"dry_run": False})
