"""The library's operations, on the real API server, Kueue and operator."""

import logging
import os
import pickle
from urllib.parse import unquote

import pytest

import spark_kueue
from e2e.sandbox import kubeflow, steering
from e2e.sandbox.manifests import application, spark_cluster
from e2e.sandbox.tenant import APPLICATION, QUEUE
from e2e.sandbox.waiting import PATIENCE
from spark_kueue.client.upload import UPLOAD_PATH
from spark_kueue.models.defaults import DEFAULTS, DEFAULTS_NAME

TRACE = """Traceback (most recent call last):
  File "/opt/spark/work-dir/etl.py", line 3, in <module>
    main()
ValueError: no such day"""


def ending(name="pi", **behaviour):
    return application(name, conf=steering.spark_conf("driver", run_seconds=0, **behaviour))


def test_a_failure_is_a_result_with_its_cause_and_its_log(client):
    manifest = ending(exit_code=1, last_words=TRACE)
    job = client.submit(manifest)
    result = pickle.loads(pickle.dumps(job.wait(PATIENCE)))
    assert (result.phase, result.succeeded, result.status.failure.exception) == (
        "Failed",
        False,
        "ValueError",
    )
    with pytest.raises(spark_kueue.JobFailedError, match=r"ValueError.*no such day"):
        result.raise_for_failure()
    assert "no such day" in job.explain().details

    lines = list(job.logs())
    assert TRACE in "\n".join(lines) and lines[0].time <= lines[-1].time
    assert list(job.logs(tail=1)) == lines[-1:]
    for index, line in enumerate(lines):
        assert list(job.logs(after=line.position, follow=True)) == lines[index + 1 :]

    with pytest.raises(
        spark_kueue.JobExistsError, match='give if_exists="rerun-failed" or if_exists="rerun" '
    ):
        client.submit(manifest)
    assert client.submit(manifest, if_exists="attach").attached
    again = client.submit(ending(), if_exists="rerun-failed")
    assert again.wait(PATIENCE).raise_for_failure().phase == "Succeeded"
    job.delete()  # The earlier job is gone, and the later one is not its to delete.
    assert client.get("app/pi", uid=again.uid).state.phase == "Succeeded"
    with pytest.raises(spark_kueue.JobNotFoundError):
        client.get("pi", uid=job.uid)
    with pytest.raises(spark_kueue.JobDeletedError):
        job.restart()


def test_a_queued_job_is_explained_steered_and_followed_through_its_attempts(client, tenant, caplog):
    caplog.set_level(logging.INFO, "spark_kueue")
    tenant.queue(cpu=1)
    job = client.submit(application("pi"), queue=QUEUE)
    next(state for state in job.watch() if state.reason == "ExceedsMaxQuota")
    with pytest.raises(TimeoutError, match=r"pi goes on: Submitted \(ExceedsMaxQuota\)"):
        job.wait(0)
    assert "pi: Submitted (ExceedsMaxQuota)" in caplog.text
    explanation = job.explain()
    assert explanation.reason == "ExceedsMaxQuota" and explanation.advice in str(explanation)
    with pytest.raises(spark_kueue.ClientError, match="follow=True waits for one"):
        list(job.logs())

    tenant.queue(cpu=3)
    lines = job.logs(follow=True)
    next(lines)
    tenant.steer(tenant.driver("pi"), last_words="first")
    job.suspend()
    tenant.wait_usage(0)
    job.resume()
    tenant.steer(tenant.driver("pi"), last_words="second", run_seconds=0)
    assert "second" in list(lines)
    assert job.wait(0).succeeded

    client.get("pi").restart()
    with pytest.raises(spark_kueue.WaitTimeoutError):  # The earlier success no longer counts.
        job.wait(0)
    job.delete()
    assert not tenant.pods("pi", "driver") and client.list() == []
    with pytest.raises(spark_kueue.JobDeletedError):
        job.refresh()


def test_several_kinds_are_submitted_and_listed_together(client):
    both = {"apiVersion": "v1", "kind": "List", "items": [spark_cluster("shared"), ending()]}
    cluster, app = client.submit_all(both, labels={"team": "ads"})
    assert (cluster.wait(PATIENCE).phase, app.wait(PATIENCE).phase) == ("Running", "Succeeded")
    assert [each.title for each in client.list("team=ads")] == ["app/pi", "cluster/shared"]
    app.delete(unless_ended=True)
    cluster.delete(unless_ended=True)
    assert [each.uid for each in client.list()] == [app.uid]


def test_kubeflows_api(own_client, kubeflow_tenant):
    job = own_client.submit(kubeflow.application("pi"), arguments=[10])
    lines = job.logs(follow=True)
    assert next(lines)
    kubeflow_tenant.steer(kubeflow.running_driver(kubeflow_tenant, "pi"), run_seconds=0)
    result = own_client.get("kubeflow/pi").wait(PATIENCE)
    assert (job.kind, result.phase, result.manifest["spec"]["arguments"]) == ("kubeflow", "Succeeded", ["10"])


def test_a_large_file_goes_to_the_upload_path_of_the_defaults(own_client, own_tenant, bucket, tmp_path):
    conf = bucket.conf | {UPLOAD_PATH: f"s3a://{bucket.name}/jobs"}
    defaults = {"apiVersion": DEFAULTS.api_version, "kind": DEFAULTS.name, "spec": {"sparkConf": conf}}
    own_tenant.api.create(defaults | {"metadata": {"name": DEFAULTS_NAME}})
    (jar := tmp_path / "report.jar").write_bytes(os.urandom(2**18))
    job = own_client.submit(jar, main_class="Report", image="spark")
    uri = own_tenant.api.get(APPLICATION, job.name)["spec"]["jars"]
    assert bucket.s3.cat_file(unquote(uri)) == jar.read_bytes()


def test_a_refusal_by_the_server_is_a_cluster_error(own_client):
    with pytest.raises(spark_kueue.ClusterError, match="not found") as raised:
        own_client.submit(application("pi"), namespace="no-such-namespace")
    assert (raised.value.code, raised.value.transient) == (404, False)
