"""What the library does before it needs a cluster."""

import ast
import copy
import inspect
import pickle
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

import spark_kueue
from e2e.sandbox import kubeflow
from e2e.sandbox.manifests import application, spark_cluster
from spark_kueue import AsyncClient, AsyncJob, Client, ClientError, ClusterError, InvalidJobError, Job
from spark_kueue.library.errors import in_python
from spark_kueue.models import keys
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.kubeflow_spec import KubeflowSpec

PI = application("pi")


@pytest.fixture
def client(tmp_path, monkeypatch):
    for variable in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("etl.py").write_text("print('hello')\n")
    return Client(kubeconfig=tmp_path / "missing")


def test_the_import_loads_nothing_until_a_name_is_used():
    program = """
import sys, threading, typing
before = set(sys.modules)
import spark_kueue
assert set(sys.modules) - before == {"spark_kueue"}
from spark_kueue import *
Client()
assert threading.active_count() == 1 and not {"click", "fsspec", "pyspark", "airflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    imports = ast.walk(ast.parse(inspect.getsource(spark_kueue)))
    assert set(spark_kueue.__all__) <= {
        each.name for each in imports if isinstance(each, ast.alias)
    }  # For mypy.
    assert "Client" in dir(spark_kueue) and not hasattr(spark_kueue, "run")


@pytest.mark.parametrize(("blocking", "asynchronous"), [(Client, AsyncClient), (Job, AsyncJob)])
def test_the_blocking_and_the_async_classes_take_the_same_arguments(blocking, asynchronous):
    def methods(cls):
        found = inspect.getmembers(cls, inspect.isfunction)
        return {name: inspect.signature(each).parameters for name, each in found if name[0] != "_"}

    assert methods(blocking) == methods(asynchronous)


@pytest.mark.parametrize(
    ("manifest", "model"), [(PI, ApplicationSpec), (kubeflow.application("pi"), KubeflowSpec)]
)
def test_every_form_of_a_manifest_gives_the_same_job(client, manifest, model):
    Path("pi.yaml").write_text(text := yaml.safe_dump(manifest))
    spec = model.model_validate(manifest["spec"])
    forms = (manifest, text, "pi.yaml", Path("pi.yaml"), spec, manifest | {"spec": spec})
    jobs = [client.dry_run(each, name="pi") for each in forms]
    for job in jobs:
        assert (job["apiVersion"], job["metadata"]["name"]) == (manifest["apiVersion"], "pi")
        assert job["spec"] == manifest["spec"]


def test_options_reach_the_job_as_text_and_leave_the_callers_dict_alone(client):
    texts = ["no", "010", '// "a" b', "é\n😀\u2028\x85", "", "--name"]
    given = application("pi", conf={f"spark.my.{index}": each for index, each in enumerate(texts)})
    before = copy.deepcopy(given)
    job = client.dry_run(
        given,
        queue="q",
        priority="high",
        labels={"team": "ads"},
        conf={"spark.speculation": True, "spark.executor.instances": 9},
        num_executors=3,
        arguments=[date(2027, 1, 2), 7, Path("a/b"), True, *texts],
        ttl=timedelta(minutes=1),
    )
    assert given == before
    assert job["metadata"]["labels"] == {"team": "ads", keys.QUEUE_NAME: "q", keys.PRIORITY_CLASS: "high"}
    added = {"spark.speculation": "true", "spark.executor.instances": "3"}
    assert job["spec"]["sparkConf"] == before["spec"]["sparkConf"] | added
    assert job["spec"]["driverArgs"] == ["2027-01-02", "7", "a/b", "true", *texts]
    assert job["spec"]["applicationTolerations"] == {"ttlAfterStopMillis": 60_000}


def test_a_script_takes_its_files_along(client):
    Path("a,b.json").write_text("{}")
    job = client.dry_run(Path("etl.py"), files=[Path("a,b.json")], image="spark:4.2.0", schedule="@daily")
    files = job["spec"]["template"]["spec"]["localFiles"]
    assert (job["kind"], [each["name"] for each in files]) == ("SparkSchedule", ["a,b.json", "etl.py"])


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        (application("pi", mainclass="x"), {}, "the manifest: spec.mainclass: is not a known field"),
        (application("pi", driverArgs=[object()]), {}, "the manifest: .* object"),
        (application("pi", driverArgs=["x" * 2**23]), {}, "the manifest: is larger than 8 MiB"),
        (application("pi", driverArgs=[b"x"]), {}, "the manifest: .* bytes"),
        ({}, {}, "needs apiVersion and kind"),
        ([PI], {}, "a job is a dict, a model, a path or YAML text, and not list"),
        ("kind: [\n", {}, "<text>:2"),
        ("missing.yaml", {}, "missing.yaml: No such file"),
        ("-", {}, "there is no such file"),
        ("local:///a.jar", {}, "give the jar's main class with main_class"),
        (yaml.safe_dump_all([PI, application("other")]), {}, "2 jobs; give them to submit_all"),
        (PI, {"arguments": "100"}, "arguments: must be a list"),
        (PI, {"conf": {"spark.a": None}}, r"conf\[spark.a\]: must be text"),
        (PI, {"arguments": ["\udc80"]}, r"arguments\[0\]: .* not valid Unicode"),
        (PI, {"queue": ""}, "queue: must not be empty"),
        (PI, {"labels": {"a": "b c"}}, "metadata.labels.a: must be"),
        (PI, {"if_exists": "again"}, "if_exists: must be one of attach"),
        (PI, {"ttl": -1}, "ttl: must not be negative"),
        (spark_cluster("shared"), {"ttl": 1}, "takes no ttl"),
        (PI, {"schedule": "often"}, "^schedule: "),
        (PI, {"main_class": "A"}, "main_class does not go with a manifest"),
        (PI, {"time_zone": "UTC"}, "need schedule"),
        (PI, {"schedule": "@daily", "time_zone": "Mars"}, "^time_zone: "),
        (PI, {"conf": {"spark.kubernetes.context": "prod"}}, "give the client context='prod'"),
        (application("pi", metadata={"namespace": "a"}), {"namespace": "b"}, "the argument namespace says b"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_job_is_refused_before_any_request(client, job, options, message):
    with pytest.raises(InvalidJobError, match=message):
        client.submit(job, **options)


def test_a_misspelt_option_is_a_type_error(client):
    with pytest.raises(TypeError, match="'pyfiles'; did you mean py_files"):
        client.submit("etl.py", pyfiles=[])


def test_missing_credentials_are_a_cluster_error_that_can_be_pickled(client):
    with pytest.raises(ClusterError, match="there is no kubeconfig") as raised:
        client.list()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    with pytest.raises(ClusterError, match="this is not a pod"):
        Client(in_cluster=True).list()
    with pytest.raises(ClusterError, match=r"the kubeconfig:\d") as raised:
        Client(kubeconfig_content="users: [{token: hunter2\n").list()
    assert "hunter2" not in str(raised.value)
    with pytest.raises(ClientError, match="give one of"):
        Client(kubeconfig="a", in_cluster=True)


def test_the_path_of_a_kubeconfig_may_start_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(ClusterError, match=f"no kubeconfig at {tmp_path}/config"):
        Client(kubeconfig="~/config").list()


def test_warnings_go_to_logging(client, caplog, capfd):
    client.dry_run(PI, conf={"spark.driver.supervise": True})
    [record] = caplog.records
    assert (record.name, record.levelname) == ("spark_kueue", "WARNING")
    assert record.message.startswith("spark.driver.supervise has no effect")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "text",
    ["the plugin said: error: argument --name is required", "usage: etl.py --schedule: --ttl --replace"],
)
def test_the_flags_of_other_programs_are_not_reworded(text):
    assert in_python(text) == text


def test_no_message_of_a_submission_names_a_flag():
    # The library never waits in `submit` or renders, and the last three are only the halves of a phrase.
    unreachable = (
        "so it takes no --wait",
        "--template",
        "--wait (or",
        ") and --name take",
        "--supervise or ",
    )
    package = Path(spark_kueue.__file__).parent
    modules = (
        "staging prepare properties overrides scheduling spark_submit submit logs manifests packing upload"
    )
    texts = []
    for file in (*(package / f"client/{name}.py" for name in modules.split()), *package.glob("kube/**/*.py")):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = {each.value for each in nodes if isinstance(each, ast.Expr)}
        texts += [
            str(each.value) for each in nodes if isinstance(each, ast.Constant) and each not in docstrings
        ]
    # A text of nothing but flags is part of a longer message, which another test checks.
    texts = [text for text in texts if not re.fullmatch(r"--[a-z-]+( or --[a-z-]+)?", text)]
    flagged = [text for text in map(in_python, texts) if re.search(r"(?<!\w)--[a-z]", text)]
    assert [text for text in flagged if not any(words in text for words in unreachable)] == []
