"""The examples of docs/python.md, run as written and in their order."""

import inspect
import re
from pathlib import Path

import spark_kueue
from e2e.sandbox import steering
from e2e.sandbox.tenant import APPLICATION
from spark_kueue.models.defaults import DEFAULTS, DEFAULTS_NAME

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/python.md").read_text()


def test_the_examples_run(tenant, python):
    tenant.queue("spark")
    conf = steering.spark_conf("driver", run_seconds=1, last_words="Pi is roughly 3.14")
    defaults = {"apiVersion": DEFAULTS.api_version, "kind": DEFAULTS.name, "spec": {"sparkConf": conf}}
    tenant.api.create(defaults | {"metadata": {"name": DEFAULTS_NAME}})
    examples = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    summary = "print(failed, [each.phase for each in results])"

    lines = python(
        tenant, "\n".join([f"import os; os.chdir({str(ROOT)!r})", *examples, summary])
    ).splitlines()

    assert lines[0] == "Succeeded"
    assert "Pi is roughly 3.14" in lines
    assert re.fullmatch(r"etl-\w+ Succeeded", lines[-2])
    assert lines[-1] == f"[] {['Succeeded'] * 3}"
    assert not tenant.api.list(APPLICATION, "team=ads")
    assert tenant.api.get(APPLICATION, "pi")["spec"]["driverArgs"] == ["100"]
    assert tenant.api.get("SparkSchedule", "nightly")["spec"]["timeZone"] == "Europe/Paris"
    tenant.api.delete("SparkSchedule", "nightly")


def test_the_page_names_every_option_and_exception():
    errors = [name for name in spark_kueue.__all__ if name.endswith("Error")]
    arguments = inspect.signature(spark_kueue.Client).parameters
    names = (*spark_kueue.SubmitOptions.__annotations__, *arguments, *errors)
    assert [name for name in names if not re.search(f"`{name}[`=]", PAGE)] == []
