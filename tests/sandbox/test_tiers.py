"""Runs pytest with `--quick` on a few sample tests, to see which of them run and which fail."""

import re
import subprocess
import sys

SAMPLES = """
import subprocess, sys
import pytest
from e2e.sandbox import tools
from e2e.sandbox.control_plane import ControlPlane

@pytest.fixture
def sandboxes(): ...
@pytest.fixture
def tenant(sandboxes): ...

def test_with_a_cluster(tenant): ...
def test_with_a_jvm(java_home): ...
def test_pure(sample): assert sample([0, 1, 2], every=2) == [0, 2]
def test_hidden_jvm(): tools.binary("java")
def test_hidden_cluster(tmp_path):
    with ControlPlane(tmp_path): ...
def test_hidden_in_a_subprocess():
    subprocess.run([sys.executable, "-m", "e2e.sandbox.tools", "etcd"], check=True)
"""


def test_marked_tests_are_left_out_and_unmarked_slow_ones_fail(tmp_path):
    (tmp_path / "test_samples.py").write_text(SAMPLES)
    options = ["-p", "tests.tiers", "--quick", "--verbose", "--tb=line", f"--basetemp={tmp_path}/scratch"]
    command = [sys.executable, "-m", "pytest", *options]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert dict(re.findall(r"::test_(\w+) (PASSED|FAILED|ERROR)", printed)) == {
        "pure": "PASSED",
        "hidden_jvm": "FAILED",
        "hidden_cluster": "FAILED",
        "hidden_in_a_subprocess": "FAILED",
    }, printed
    assert "This test runs java" in printed
    assert "This test runs etcd" in printed
