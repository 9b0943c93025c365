"""The operator and the sensor in real Airflow. The tests marked `side_by_side` all run at the same time."""

import json
import os
import signal
from pathlib import Path

import pytest

from e2e.sandbox import kubeflow
from e2e.sandbox.tenant import APPLICATION
from e2e.sandbox.waiting import until
from tests.e2e.airflow.runs import Run

ROOT = Path(__file__).parents[3]
TRACE = (
    'Exception in thread "main" java.lang.IllegalStateException: no input\n\tat Report.main(Report.java:7)'
)


def side_by_side(play):
    def test(scenarios):
        scenarios[play.__name__].result()

    test.play = play
    return test


def uids(run):
    return [job["metadata"]["uid"] for job in run.jobs()]


def fail(team, driver):
    team.steer(driver, run_seconds=0, exit_code=1, last_words=TRACE)


@pytest.mark.parametrize("file", ["dags/report.py", "dags/job.yaml", "dags/after_import.py", "rights.yaml"])
def test_the_manual_shows_the_example(file):
    assert (ROOT / "examples/airflow" / file).read_text() + "```" in (ROOT / "docs/airflow.md").read_text()


@side_by_side
def test_the_manuals_dag_runs_two_tasks_and_a_mapped_one(airflow, team):
    team.queue("spark", cpu=4)
    run, finished = Run(airflow, team, "report", "manual", cpu=None, slices=7), []

    def finish_next():
        for job in run.jobs():
            if job.get("status", {}).get("phase") == "Running" and job["metadata"]["name"] not in finished:
                finished.append(job["metadata"]["name"])
                team.finish(finished[-1])
        return len(finished) == 4

    run.until(finish_next, "four jobs to run")
    run.wait_state("success")
    specs = [team.api.get(APPLICATION, name)["spec"] for name in finished]
    assert [name.rpartition("-")[0] for name in finished] == [
        f"report-{task}" for task in ("prepare", "parts", "parts", "publish")
    ]
    assert sorted(spec.get("driverArgs", []) for spec in specs) == [[], ["20"], ["30"], ["7"]]
    assert specs[0]["sparkConf"]["spark.app.name"] == "prepare of manual"
    assert specs[0]["applicationTolerations"]["ttlAfterStopMillis"] == 7 * 24 * 3600 * 1000
    assert run.driver_log(1, "parts", 1) in [
        team.logs(team.pods(name, "driver")[0]) for name in finished[1:3]
    ]
    result = airflow.request("GET", f"{run.path}/taskInstances/publish/xcomEntries/return_value")
    assert result["value"] == finished[-1]


@side_by_side
def test_a_queued_job_holds_no_worker_and_is_followed_through_a_preemption(airflow, team):
    run = Run(airflow, team, "once", "queued", cpu=1)
    run.wait_log("waits in queue")
    run.wait_state("deferred")
    [(worker,)] = run.tasks("pid")
    run.until(lambda: not Path(f"/proc/{worker}").exists(), "the worker's process to end")
    team.queue("queued", cpu=2)
    job = run.running_job()
    team.submit("urgent", "queued", executors=1, priority=100)
    team.wait_phase("urgent", "Running")
    team.finish("urgent")
    team.finish(job)
    run.wait_state("success")
    assert "Preempted" in run.log()
    assert run.driver_log().count("Started on a simulated node") == 2
    assert run.driver_log().endswith("Exiting with code 0\n")


@side_by_side
def test_a_failure_gives_its_cause_and_the_retry_runs_the_job_again(airflow, team):
    run = Run(airflow, team, "retried", "failure")
    job, first = run.running_job(), uids(run)
    fail(team, team.driver(job))
    assert run.running_job(2) == job
    assert uids(run) != first
    assert TRACE in run.driver_log()
    [error] = [each["error_detail"][0] for each in run.records() if "error_detail" in each]
    assert "IllegalStateException" in error["exc_value"]
    assert "no input" in error["exc_value"]
    team.finish(job)
    run.wait_state("success", 2)


@side_by_side
def test_a_cleared_task_runs_again_while_it_waits_and_after_success(airflow, team):
    run = Run(airflow, team, "once", "cleared", cpu=10)
    first = run.running_job()
    run.clear_task()
    second = run.running_job(2)
    assert team.api.find(APPLICATION, first) is None
    team.finish(second)
    run.wait_state("success", 2)
    run.wait_ended("success")
    run.clear_run()  # This keeps the task's state.
    third = run.running_job(3)
    assert len({first, second, third}) == 3
    team.finish(third)
    run.wait_state("success", 3)


@side_by_side
def test_a_deleted_run_that_is_repeated_runs_again(airflow, team):
    run = Run(airflow, team, "once", "repeated")
    team.finish(first := run.running_job())
    run.wait_state("success")
    run.wait_ended("success")
    airflow.request("DELETE", run.path)
    run = Run(airflow, team, "once", "repeated")
    [second] = run.until(lambda: {job["metadata"]["name"] for job in run.jobs()} - {first}, "another job")
    team.finish(second)
    run.wait_state("success")


@side_by_side
def test_a_deferred_task_that_is_marked_failed_deletes_its_job(airflow, team):
    run = Run(airflow, team, "retried", "killed")
    run.running_job()
    run.mark_failed()
    run.wait_deleted()


@side_by_side
def test_a_run_that_is_marked_failed_deletes_its_queued_job(airflow, team):
    run = Run(airflow, team, "once", "run-failed", cpu=1)
    run.wait_log("waits in queue")
    airflow.request("PATCH", run.path, {"state": "failed"})
    run.wait_deleted()


def times_out(run):
    run.wait_state("failed")
    assert [each["error_detail"][0]["exc_type"] for each in run.records() if "error_detail" in each] == [
        "AirflowTaskTimeout"
    ]
    assert "Submitted" in run.log()
    run.wait_deleted()


@side_by_side
def test_the_execution_timeout_deletes_the_job_of_a_deferred_task(airflow, team):
    times_out(Run(airflow, team, "timed", "timed"))


@side_by_side
def test_the_execution_timeout_deletes_the_job_of_a_task_on_a_worker(airflow, team):
    times_out(Run(airflow, team, "timed_on_worker", "timed-on-worker"))


@side_by_side
def test_a_retry_attaches_after_its_worker_is_lost_and_a_kill_deletes_the_job(airflow, team):
    run = Run(airflow, team, "on_worker", "worker")
    run.running_job()
    job = uids(run)
    for attempt, ending in ((2, signal.SIGKILL), (3, signal.SIGTERM)):
        os.kill(run.tasks("pid")[0][0], ending)
        run.running_job(attempt)
        assert "Attached" in run.log(attempt)
        assert uids(run) == job
    run.mark_failed()
    run.wait_deleted()


@side_by_side
def test_a_job_that_someone_deletes_fails_its_task(airflow, team):
    run = Run(airflow, team, "once", "deleted")
    team.api.delete(APPLICATION, run.running_job())
    run.wait_state("failed")
    assert "was deleted before it ended" in run.log()


@side_by_side
def test_a_manifest_of_kubeflow_is_followed_through_a_preemption(airflow, team):
    run = Run(airflow, team, "kubeflow", "kubeflow")
    job = run.running_job()
    spec, driver = team.api.get(kubeflow.KUBEFLOW, job)["spec"], kubeflow.running_driver(team, job)
    assert (spec["arguments"], spec["driver"]["labels"]) == (["kubeflow"], {"run": "kubeflow"})
    team.submit("pressing", "kubeflow", executors=1, priority=100)
    team.finish("pressing")
    driver = kubeflow.running_driver(team, job, other_than=driver)
    run.until(lambda: run.driver_log().count("Started on a simulated node") == 2, "the second driver's log")
    fail(team, driver)
    run.wait_state("failed")
    assert TRACE in run.driver_log()


@side_by_side
def test_values_stay_text(airflow, team):
    text = "a\"'}\nspec: {{ 7 * 7 }} # \\n $(id) é"
    run = Run(airflow, team, "text", "text", cpu=3, text=text)
    run.wait_state("success")
    [job] = run.jobs()
    expected = {"plain": text, "quoted": f"<{text}>", "digits": "007", "a": "A", "b": "B"}
    assert job["metadata"]["annotations"].items() >= expected.items()
    assert job["spec"]["driverArgs"] == [text, "1e3", "a.json"]
    assert job["spec"]["applicationTolerations"]["instanceConfig"]["initExecutors"] == 1
    assert run.driver_log().endswith("Exiting with code 0\n")


@side_by_side
def test_a_file_is_read_as_the_command_line_reads_it(airflow, team):
    text = (ROOT / "examples/airflow/dags/job.yaml").read_text() + "  driverArgs:\n    - |\n      café\n"
    (airflow.home / "dags/windows.YAML").write_text(text, encoding="utf-16", newline="\r\n")
    run = Run(airflow, team, "windows", "windows")
    team.finish(run.running_job())
    run.wait_state("success")
    assert run.jobs()[0]["spec"]["driverArgs"] == ["café\n"]


@side_by_side
def test_a_kill_deletes_a_job_whose_namespace_is_a_spark_property(airflow, team):
    run = Run(airflow, team, "elsewhere", "elsewhere", namespace=team.name)
    run.running_job()
    run.mark_failed()
    run.wait_deleted()


@side_by_side
def test_an_invalid_manifest_fails_with_its_field(airflow, team):
    run = Run(airflow, team, "invalid", "invalid")
    run.wait_state("failed")
    assert "spec.executor.cores" in run.log()
    assert run.jobs() == []


@side_by_side
def test_each_form_of_a_connection_works(airflow, team):
    run = Run(airflow, team, "connections", "connections", cpu=8)
    run.wait_state("success")
    assert len(run.jobs()) == 4


@side_by_side
def test_long_names_with_any_characters_do_not_collide(airflow, team):
    run = Run(airflow, team, "9_Ünï." + "x" * 100, "~2027-01-04T00:00:00+00:00", cpu=None)
    run.wait_state("success")
    jobs = team.api.list(kubeflow.KUBEFLOW, f"spark.operator/airflow-task={'y' * 63}")
    assert len({job["metadata"]["labels"]["spark.operator/airflow-instance"] for job in jobs}) == 2


@side_by_side
def test_the_manuals_sensor_waits_for_a_job_that_does_not_exist_yet(airflow, team):
    run = Run(airflow, team, "after_import", "import")
    run.until(lambda: "does not exist yet" in run.log(1, "wait"), "the sensor to look")
    team.submit("import", "import", executors=1)
    team.finish("import")
    run.wait_state("success")
    assert "succeeded" in run.log(1, "wait")


@side_by_side
def test_a_sensor_leaves_the_job_when_it_is_killed_and_fails_with_its_cause(airflow, team):
    team.api.create(kubeflow.application("sensed", "sensed"))
    run = Run(airflow, team, "sensor", "sensed")
    run.wait_log("Started on a simulated node")
    run.mark_failed()
    run.wait_log("trigger completed")
    run.wait_ended("failed")
    run.clear_task()
    run.wait_log("Started on a simulated node", 2)
    fail(team, kubeflow.running_driver(team, "sensed"))
    run.wait_state("failed", 2)
    assert "IllegalStateException" in run.log(2).replace(TRACE, "")


@side_by_side
def test_a_sensor_on_a_worker_can_skip_at_a_failure(airflow, team):
    run = Run(airflow, team, "sensor_on_worker", "poked")
    team.submit("poked", "poked", executors=1, applicationTolerations={"resourceRetainPolicy": "Always"})
    run.wait_log("Running")
    fail(team, team.driver("poked"))
    run.wait_state("skipped")
    assert TRACE in run.driver_log()


@side_by_side
def test_a_sensor_times_out_without_a_retry(airflow, team):
    run = Run(airflow, team, "sensor_timed", "never", cpu=None)
    run.wait_state("failed")
    assert "AirflowSensorTimeout" in json.dumps(run.records())


def test_a_triggerer_that_restarts_or_hands_over_keeps_the_job_and_each_line_of_its_log(airflow, team):
    run, cleared = (Run(airflow, team, "once", name) for name in ("restart", "cleared-unseen"))
    job, stale = run.running_job(), cleared.running_job()

    def replace_executor(number):
        """Makes the driver print a line."""
        [executor] = until(lambda: team.running(job))
        team.api.delete("Pod", executor["metadata"]["name"])
        until(lambda: f"Requested executor {number}" in team.logs(team.driver(job)))

    def wait_for_batch(line):
        """Only a stop in the middle of a batch may repeat lines."""
        run.wait_log(line)
        url = f"{team.api.path('Pod')}/{team.driver(job)['metadata']['name']}/log?timestamps=true"
        time = team.api.request("GET", url).decode().splitlines()[-1].split()[0]
        stored = f"{run.path}/taskInstances/spark/xcomEntries"
        until(lambda: airflow.request("GET", stored)["xcom_entries"])
        until(lambda: time in airflow.request("GET", f"{stored}/spark_kueue_log_position")["value"])

    wait_for_batch("Requested executor 1")
    airflow.triggerer.stop()
    replace_executor(2)
    cleared.clear_task()
    cleared.wait_state("deferred", 2)
    assert team.api.find(APPLICATION, stale) is None
    airflow.triggerer.start()
    wait_for_batch("Requested executor 2")

    with airflow.another_triggerer() as other:
        [(trigger,)] = run.tasks("trigger_id")
        airflow.query("UPDATE trigger SET triggerer_id = ? WHERE id = ?", other, trigger)
        run.wait_log("Trigger reassigned to another triggerer")
        replace_executor(3)
        team.steer(team.driver(job), run_seconds=0, last_words="\n".join(map(str, range(5000))))
        run.wait_state("success")
    assert run.driver_log() == team.logs(team.pods(job, "driver")[0])


def test_tasks_and_a_kill_outlast_an_outage_of_the_api_server(airflow, team):
    """It comes last, since Kueue takes a while to recover."""
    deferred, killed = Run(airflow, team, "once", "outage"), Run(airflow, team, "on_worker", "outage-killed")
    job, _ = deferred.running_job(), killed.running_job()
    sensor = Run(airflow, team, "sensor_on_worker", "outage-sensed")
    sensor.wait_log("does not exist yet")
    team.cluster.stop_api_server()
    try:
        sensor.wait_log("trying again")
        killed.mark_failed()
        failed_try = {"logger": "spark_kueue.airflow", "level": "warning"}.items()
        killed.until(lambda: any(failed_try <= each.items() for each in killed.records()), "a try to delete")
    finally:
        team.cluster.start_api_server()
    killed.wait_deleted()
    team.submit("outage-sensed", "outage-sensed", executors=1)
    for name, run in ((job, deferred), ("outage-sensed", sensor)):
        team.finish(name)
        run.wait_state("success")
    assert deferred.driver_log() == team.logs(team.pods(job, "driver")[0])
