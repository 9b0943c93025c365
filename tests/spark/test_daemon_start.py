"""Runs a cluster's commands through Spark's own spark-daemon.sh, with a script in place of the JVM."""

import os
import shutil
import subprocess

import pytest

from e2e.sandbox import tools
from tests.spark.specs import cluster, environment, spark_container

FAKE_JVM = """#!/bin/bash
echo "daemon $1 logs" >&2
mkdir -p "${SPARK_WORKER_DIR:-$SPARK_HOME/work}" && echo "works in ${SPARK_WORKER_DIR:-$SPARK_HOME/work}"
[[ $LD_PRELOAD == libnss_wrapper.so* ]] && cat "$NSS_WRAPPER_PASSWD"
exit 7
"""


@pytest.fixture
def home(tmp_path):
    """Stands for /opt/spark. The PySpark package has no start scripts for the daemons."""
    home = tmp_path / "spark"
    for folder in ("bin", "sbin"):
        shutil.copytree(tools.spark_home("4.2.0") / folder, home / folder)
    (home / "bin/spark-class").write_text(FAKE_JVM)
    for role in ("master", "worker"):
        start = f'#!/bin/bash\n"$SPARK_HOME/sbin/spark-daemon.sh" start {role} 1 "$@"\n'
        (home / f"sbin/start-{role}.sh").write_text(start)
    for script in home.glob("*bin/*"):
        script.chmod(0o755)
    return home


def run(role, home):
    def moved(text):
        return text.replace("/tmp", str(home.parent)).replace("/opt/spark", str(home))

    container = spark_container(getattr(cluster(), role)["spec"]["template"])
    variables = {name: moved(value) for name, value in environment(container).items()}
    variables |= {"PATH": f"{home}/bin:/usr/bin:/bin", "SPARK_HOME": str(home)}
    command = [*container["command"], *map(moved, container["args"])]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("role", ["master", "worker"])
def test_a_daemon_logs_to_standard_output_and_its_exit_ends_the_container(role, home):
    ended = run(role, home)
    assert f"daemon {role} logs\nworks in {home}/work\n" in ended.stdout
    assert ended.returncode == 7


@pytest.mark.parametrize("role", ["master", "worker"])
def test_a_daemon_starts_under_a_uid_that_has_no_name_and_cannot_write_to_sparks_folder(role, home):
    # Changing the UID needs privileges, so `id` finds no name, and a broken link keeps even root out.
    (home / "bin/id").symlink_to(shutil.which("false"))
    (home / "work").symlink_to("missing/folder")
    ended = run(role, home)
    assert f"daemon {role} logs" in ended.stdout, ended.stderr
    assert f"spark:x:{os.getuid()}:{os.getgid()}:" in ended.stdout
    if role == "worker":
        assert f"works in {home.parent}/spark-work" in ended.stdout
