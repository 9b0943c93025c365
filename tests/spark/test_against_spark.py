"""Compares the builders with Spark's own, from the jars of the PySpark wheel, in one JVM per version."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from e2e.sandbox import tools
from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.spark.driver import build_driver
from spark_kueue.controller.spark.pod import DEFAULT_CONTAINER, DO_NOT_EVICT
from spark_kueue.controller.spark.submission import submit
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from spark_kueue.models.names import is_label_value
from spark_kueue.models.quantity import quantity
from tests.spark import generated
from tests.spark.specs import SETTINGS, K, cluster, environment, mounted_template, properties, spark_container

ORACLE = Path(__file__).parent / "oracle"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
CASES = 300
RUN_ID = "report-0-0123456789ab"
ADMITTED = Placement(
    count=5,
    labels={keys.POD_SET: "executor"},
    annotations={"example.com/check": "passed"},
    node_selector={"flavor": "spot"},
    tolerations=({"key": "flavor", "operator": "Exists"},),
    gates=(keys.QUOTA_GATE,),
)
SCHEDULING = ["nodeSelector", "tolerations", "schedulingGates", "schedulerName", "priorityClassName"]
SCHEDULING += ["initContainers", "restartPolicy", "imagePullSecrets"]


def build(spec, placements=None):
    return build_driver("report", "team", 0, spec, SETTINGS, {}, placements, RUN_ID)


def submission_question(spec, folder):
    job = submit("report", "team", 0, spec, SETTINGS, RUN_ID)
    for role, role_spec in (("driver", spec.driver_spec), ("executor", spec.executor_spec)):
        if role_spec.pod_template_spec:
            file = folder / f"{role}.json"
            file.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod"} | role_spec.pod_template_spec))
            job.conf.values[f"{K}{role}.podTemplateFile"] = str(file)
    return {
        "conf": job.conf.values,
        "namePrefix": job.name_prefix,
        "language": job.language,
        "resource": job.main_resource,
        "mainClass": spec.main_class or "",
        "args": spec.driver_args,
        "proxyUser": spec.proxy_user,
    }


def start_question(built, folder):
    (folder / "spark.properties").write_bytes(built.conf["data"]["spark.properties"].encode())
    question = {"properties": str(folder / "spark.properties"), "template": None}
    if template := mounted_template(built):
        question["template"] = str(folder / "mounted.yml")
        Path(question["template"]).write_text(json.dumps(template))
    return question


def ask(version, questions, folder):
    (folder / "questions.json").write_text(json.dumps(questions))
    # Spark would parse Hadoop's long list of defaults several times per question, and needs none of them.
    (folder / "core-default.xml").write_text("<configuration/>")
    (folder / "log4j2.properties").write_text("rootLogger.level = off\n")
    options = [*QUICK_JVM, "-Dkubernetes.disable.autoConfig=true", f"-Djava.io.tmpdir={folder}"]
    command = [tools.binary("java"), *options, "-cp", f"{folder}:{tools.spark_home(version)}/jars/*"]
    run = subprocess.run(
        [*command, ORACLE / "Oracle.java", folder / "questions.json", folder / "answers.json"],
        env={"SPARK_USER": "spark", "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-4000:]
    return json.loads((folder / "answers.json").read_bytes())


def comparable(value, key=None):
    """Without what the API server treats as absent, and what Spark leaves to chance or to hash order.

    Also without `immutable`, which Spark sets on its objects and the operator does not.
    """
    if key == "podspec-configmap-key":
        value = json.loads(value)
    if key == "resources" and value and "limits" in value:
        value = value | {"requests": value["limits"] | value.get("requests", {})}
    if isinstance(value, dict):
        if value.get("name") == "SPARK_LOCAL_DIRS":
            value = value | {"value": sorted(value["value"].split(","))}
        entries = {name: comparable(each, name) for name, each in value.items() if name != "immutable"}
        return {name: each for name, each in entries.items() if each not in (None, "", False, [], {})}
    if isinstance(value, list):
        items = [comparable(each) for each in value]
        unordered = key in ("volumes", "volumeMounts", "dependents")
        return sorted(items, key=lambda each: json.dumps(each, sort_keys=True)) if unordered else items
    if isinstance(value, str):
        return re.sub(r"(?<=-pvc-)\d|(?<=spark-local-dir-)\d|(?<=/var/data/spark-)[-0-9a-f]{36}", "*", value)
    return value


def without_operator_additions(pod, spark_sets_privileges):
    pod = json.loads(json.dumps(pod))
    del pod["metadata"]["namespace"]
    for key in (DEFAULT_CONTAINER, *DO_NOT_EVICT):
        del pod["metadata"]["annotations"][key]
    container = spark_container(pod)
    assert pod["spec"]["volumes"].pop()["name"] == container["volumeMounts"].pop()["name"]
    assert container["env"].pop()["name"] == "SPARK_CONF_DIR"
    if not spark_sets_privileges:
        assert container.pop("securityContext") == {"allowPrivilegeEscalation": False}
    return pod


def scheduling_view(pod):
    # The driver adds these, from what only it knows.
    unknown = ("spark-app-name", "spark-exec-id", "spark-exec-resourceprofile-id")
    return comparable(
        {key: pod["spec"].get(key) for key in SCHEDULING}
        | {
            "labels": {key: value for key, value in pod["metadata"]["labels"].items() if key not in unknown},
            "annotations": pod["metadata"].get("annotations"),
            "containers": [
                {key: each.get(key) for key in ("name", "image", "resources")}
                for each in pod["spec"]["containers"]
            ],
        }
    )


def is_invalid(pod):
    """Older versions of Spark leave these two mistakes for the API server to refuse."""
    resources = spark_container(pod)["resources"]
    limit = resources["limits"].get("cpu")
    below_request = limit and quantity(limit) < quantity(resources["requests"]["cpu"])
    return below_request or not all(map(is_label_value, pod["metadata"]["labels"].values()))


def assert_refused(error, spark):
    refused = "error" in spark or is_invalid(spark["pod"]) or is_invalid(spark["executor"])
    assert refused, f"Spark accepts what we refuse: {error}"


def assert_same_executors(built, spark):
    assert spark.get("error") is None
    assert scheduling_view(built.executor) == scheduling_view(spark["executor"])
    assert built.demand.instances == spark["instances"]
    # Spark trims what it reads from a file.
    assert spark["properties"] == {key: value.strip(" \t\f\x01") for key, value in properties(built).items()}


def assert_same_driver(built, spark, version):
    assert spark.get("error") is None
    pod = without_operator_additions(built.pod, spark_sets_privileges=version >= "4.3")
    assert comparable(pod) == comparable(spark["pod"])
    for each in spark["dependents"]:
        labels = each["metadata"].get("labels", {}) | pod["metadata"]["labels"]
        each["metadata"] |= {"namespace": "team", "labels": labels}
        if each["kind"] == "Service" and f"{K}driver.service.ipFamilies" not in spark["properties"]:
            assert each["spec"].pop("ipFamilies") == ["IPv4"]
    assert comparable(list(built.dependents), "dependents") == comparable(spark["dependents"], "dependents")
    ours, theirs = properties(built), spark["properties"]
    theirs.pop(f"{K}driver.podTemplateFile", None)
    assert float(ours.pop(f"{K}memoryOverheadFactor")) == float(theirs.pop(f"{K}memoryOverheadFactor"))
    assert ours == theirs


@pytest.mark.usefixtures("java_home")
@pytest.mark.parametrize("version", ["3.5.10", "4.2.0", "4.3.0"])
def test_builds_and_refuses_what_spark_does(version, tmp_path):
    cases, questions = [], []
    for index, spec in enumerate(generated.applications(version, CASES, version)):
        folder = tmp_path / str(index)
        folder.mkdir()
        question = submission_question(spec, folder)
        try:
            built = build(spec)
        except SpecError as error:
            questions.append(question | {"tryExecutor": True})
            cases.append((spec, error, None))
        else:
            started = build(spec, {"executor": ADMITTED}) if index % 2 else built
            questions += [question, start_question(started, folder)]
            cases.append((spec, built, started))
    assert CASES / 2 < sum(started is not None for *_, started in cases) < CASES * 3 / 4

    answers = iter(ask(version, questions, tmp_path))
    for index, (spec, built, started) in enumerate(cases):
        try:
            if started is None:
                assert_refused(built, next(answers))
            else:
                assert_same_driver(built, next(answers), version)
                assert_same_executors(started, next(answers))
        except AssertionError as failure:
            failure.add_note(f"Case {index}: {spec.wire()}")
            raise


@pytest.fixture(scope="module")
def printing_master(tmp_path_factory, java_home):
    classes = tmp_path_factory.mktemp("classes")
    jars = f"{tools.spark_home('4.2.0')}/jars/*"
    subprocess.run(
        [java_home / "bin/javac", "-proc:none", "-cp", jars, "-d", classes, ORACLE / "Master.java"],
        check=True,
    )
    return classes


PRINTABLE = [text for text in generated.TEXTS if text.isascii() and text.isprintable()]


@pytest.mark.parametrize(
    ("texts", "in_a_file"),
    [
        ([*PRINTABLE, "$$", "$$(VAR)", "@file", "`id`", "*"], False),
        ([*generated.TEXTS, "-Xmx2g", '\\"\n# ' * 40_000], True),
    ],
    ids=["inline", "file"],
)
def test_a_cluster_reads_its_conf_back_unchanged(texts, in_a_file, printing_master, java_home, tmp_path):
    conf = {f"spark.value.{index}": text for index, text in enumerate(texts)}
    conf |= {f"spark.key.{text}": "x" for text in texts if "=" not in text and len(text) < 100}
    built = cluster(conf)
    container = spark_container(built.master["spec"]["template"])
    # The kubelet's expansion, with VAR defined.
    expand = {"$$": "$", "$(VAR)": "expanded"}
    variables = {
        name: re.sub(r"\$\$|\$\(VAR\)", lambda match: expand[match[0]], value)
        for name, value in environment(container).items()
    }
    assert ("volumeMounts" in container) == in_a_file
    if in_a_file:
        for name, text in built.lasting[-1]["data"].items():
            (tmp_path / name).write_bytes(text.encode())
        mount_path = container["volumeMounts"][0]["mountPath"]
        variables["SPARK_MASTER_OPTS"] = variables["SPARK_MASTER_OPTS"].replace(mount_path, str(tmp_path))
    home = tools.spark_home("4.2.0")
    variables |= {
        "PATH": "/usr/bin:/bin",
        "JAVA_HOME": str(java_home),
        "SPARK_HOME": str(home),
        "SPARK_DAEMON_CLASSPATH": str(printing_master),
    }
    command = ["bash", home / "bin/spark-class", "org.apache.spark.deploy.master.Master"]
    read_back = json.loads(subprocess.check_output(command, env=variables))
    assert read_back == conf | {f"{K}namespace": "team", "spark.shuffle.service.enabled": "true"}
