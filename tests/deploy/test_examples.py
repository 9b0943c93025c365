"""Every example, against the real API server with Kueue's webhooks, the builder and the chart."""

import javaproperties
import pytest
import yaml
from click.testing import CliRunner

from deploy.generate import DEPLOY, render
from e2e.sandbox import untidy
from e2e.sandbox.client import is_true
from spark_kueue.cli.commands import commands
from spark_kueue.models.settings import Settings

EXAMPLES = DEPLOY.parent / "examples"
KUEUE_CONFIGURATION = EXAMPLES / "settings/kueue-configuration.yaml"
VALUES = sorted(set(EXAMPLES.glob("settings/*.yaml")) - {KUEUE_CONFIGURATION})
QUEUES = sorted(EXAMPLES.glob("queues/*.yaml"))
WITH_DEFAULTS = sorted(EXAMPLES.glob("defaults/*.yaml"))
RIGHTS = EXAMPLES / "airflow/rights.yaml"
HISTORY_SERVER = sorted(EXAMPLES.glob("history-server/*.yaml"))
JOBS = sorted(
    set(EXAMPLES.glob("*/*.yaml")) - {*VALUES, *QUEUES, *HISTORY_SERVER, KUEUE_CONFIGURATION, RIGHTS}
)


def short(path):
    return str(path.relative_to(EXAMPLES))


def test_the_api_server_accepts_every_manifest(own_tenant):
    for path in [*QUEUES, *HISTORY_SERVER, *JOBS]:
        for manifest in yaml.safe_load_all(path.read_text()):
            assert own_tenant.api.create(manifest, dry_run=True)["metadata"]["uid"], short(path)


def test_the_job_with_defaults_renders_with_them():
    result = CliRunner().invoke(commands, ["render", *map(str, WITH_DEFAULTS)], catch_exceptions=False)
    assert "image: apache/spark:4.2.0-scala" in result.stdout
    assert "from the namespace's SparkDefaults\n" in result.stderr
    assert "sparkConf[spark.eventLog.enabled]: true\n" in result.stderr


@pytest.mark.parametrize("path", sorted({*JOBS} - {*WITH_DEFAULTS}), ids=short)
def test_a_job_renders(path, tmp_path):
    template = tmp_path / "executor.yaml"
    template.write_text("metadata: {labels: {team: analytics}}")
    arguments = ["render", str(path), f"--template=/etc/spark-templates/executor.yaml={template}"]
    result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    kinds = {each["kind"] for each in yaml.safe_load_all(result.stdout)}
    assert kinds & {"Pod", "StatefulSet"}


def test_the_restricted_example_has_pods_that_a_restricted_namespace_lets_in(own_tenant):
    api, path = own_tenant.api, EXAMPLES / "basics/restricted.yaml"
    api.patch("Namespace", own_tenant.name, {"metadata": {"labels": untidy.RESTRICTED_LABELS}})
    rendered = CliRunner().invoke(commands, ["render", str(path), f"--namespace={own_tenant.name}"]).stdout
    [driver] = [each for each in yaml.safe_load_all(rendered) if each["kind"] == "Pod"]
    executor = yaml.safe_load(path.read_text())["spec"]["executorSpec"]["podTemplateSpec"]["spec"]
    executor["containers"][0]["image"] = "spark"
    for pod in (driver, driver | {"spec": executor}):
        # kubelet cannot check `runAsNonRoot` against the named user of Apache's image.
        assert api.create(pod, dry_run=True)["spec"]["securityContext"]["runAsUser"] == 185


@pytest.mark.parametrize("path", VALUES, ids=short)
def test_values_give_properties_that_the_operator_knows(path):
    [text] = [
        each["data"]["spark-operator.properties"]
        for each in render("spark", "ops", f"--values={path}")
        if "spark-operator.properties" in each.get("data", ())
    ]
    assert Settings.model_validate(javaproperties.loads(text)).namespace == "ops"


def test_kueue_starts_with_the_suggested_configuration(new_plane):
    plane = new_plane(
        kueue=yaml.safe_load(KUEUE_CONFIGURATION.read_text()), simulated_node=False, scheduler=False
    )
    plane.kubectl("apply", f"--filename={EXAMPLES}/queues/single.yaml")
    plane.api.wait("LocalQueue", "spark", lambda queue: is_true(queue, "Active"))
