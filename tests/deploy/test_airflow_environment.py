"""Airflow's environment imports the package from the checkout, so nothing else installs its dependencies."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def test_it_pins_what_the_package_and_its_extra_need():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "e2e/sandbox/airflow.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    needed = map(Requirement, project["dependencies"] + project["optional-dependencies"]["airflow"])
    assert [str(each) for each in needed if pinned.get(each.name, "0") not in each.specifier] == []
