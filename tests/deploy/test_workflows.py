"""Lints the GitHub workflows, and runs the step of the release that needs neither Docker nor a registry."""

import os
import shutil
import subprocess
from importlib.metadata import version

import pytest
import yaml

from deploy.generate import CHART, DEPLOY
from e2e.sandbox import tools

ROOT = DEPLOY.parent
WORKFLOWS = ROOT / ".github/workflows"
VERSION = version("spark-kueue")


def test_every_workflow_passes_actionlint():
    command = [tools.binary("actionlint"), *sorted(WORKFLOWS.iterdir())]
    linted = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


@pytest.fixture
def package_chart(tmp_path):
    """Runs the release's packaging step for a tag, in a copy of the files that the step reads."""
    steps = yaml.safe_load((WORKFLOWS / "release.yaml").read_text())["jobs"]["publish"]["steps"]
    [script] = [step["run"] for step in steps if step.get("id") == "chart"]
    shutil.copytree(CHART, tmp_path / "deploy/chart")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    environment = {
        "PATH": f"{tools.binary('helm').parent}{os.pathsep}{os.defpath}",
        "HOME": tmp_path,
        "REGISTRY": "example.com",
        "GITHUB_REPOSITORY": "Team/Spark-Kueue",
        "GITHUB_ENV": tmp_path / "variables",
    }
    return lambda tag: subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=environment | {"GITHUB_REF_NAME": tag},
        capture_output=True,
        text=True,
    )


def test_the_released_chart_runs_the_released_image(package_chart, tmp_path):
    packaged = package_chart(f"v{VERSION}")
    assert packaged.returncode == 0, packaged.stderr
    repository = "example.com/team/spark-kueue"
    assert (tmp_path / "variables").read_text() == f"VERSION={VERSION}\nREPOSITORY={repository}\n"
    command = [tools.binary("helm"), "template", tmp_path / f"dist/spark-kueue-{VERSION}.tgz"]
    assert f'image: "{repository}:{VERSION}"' in subprocess.check_output(command, text=True)


def test_a_tag_that_is_not_the_projects_version_is_refused(package_chart):
    packaged = package_chart("v0.0.1")
    assert packaged.returncode == 1
    assert "v0.0.1 does not match" in packaged.stderr
