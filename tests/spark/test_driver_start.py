"""Runs the command of a built driver with Spark's real spark-submit, as the image's entrypoint does."""

import subprocess
import sys

from e2e.sandbox import tools
from spark_kueue.controller.spark.steps import CONF_FOLDER
from tests.spark.specs import PYTHON, build, spark_container


def test_a_script_in_the_working_folder_runs(tmp_path, java_home):
    (tmp_path / "main.py").write_text("print('the job ran')")
    # The script starts no SparkContext, so nothing connects to the master.
    conf = {"spark.master": "k8s://https://127.0.0.1:1"}
    built = build(conf, **PYTHON | {"pyFiles": f"local://{tmp_path}/main.py"})
    (tmp_path / "spark.properties").write_text(built.conf["data"]["spark.properties"])
    arguments = [each.replace(CONF_FOLDER, str(tmp_path)) for each in spark_container(built.pod)["args"][1:]]
    home = tools.spark_home("4.2.0")
    variables = {
        "PATH": "/usr/bin:/bin",
        "JAVA_HOME": str(java_home),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    command = ["bash", home / "bin/spark-submit", "--deploy-mode", "client", *arguments]
    ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "the job ran" in ended.stdout, ended.stderr[-4000:]
