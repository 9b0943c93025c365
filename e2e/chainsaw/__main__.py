"""Runs the named suites, or all of them, on the real node with the operator installed by the manual."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from e2e.node.machine import NODES, Node
from e2e.sandbox import tools

HERE = Path(__file__).parent
# This suite comes last, because it turns Kubeflow's API on, and the others test a default installation.
AIRFLOW = "airflow"
SUITES = [*sorted({folder.name for folder in (HERE / "suites").iterdir()} - {AIRFLOW}), AIRFLOW]
# This suite's webhook listens on loopback, which only the real node's API server shares with us.
UNTIDY = "untidy-tenant"
# The other one makes a network namespace beside the node, and mounts this machine's Python into a pod.
ONLY_ON_NODE = {UNTIDY, "spark-connect"}


@click.command(help=__doc__)
@click.option("--existing", is_flag=True, help="Use the cluster of KUBECONFIG instead. It must be idle.")
@click.option("--namespace", default="default", help="Where jobs run, with --existing.")
@click.option("--operator-namespace", default="spark-operator", help="Where the chart is, with --existing.")
@click.argument("suites", nargs=-1, type=click.Choice(SUITES), metavar="[SUITE]...")
def main(existing: bool, namespace: str, operator_namespace: str, suites: tuple[str, ...]) -> None:
    if AIRFLOW in (suites or SUITES):
        os.environ["AIRFLOW"] = str(tools.binary("airflow"))
    if not existing:
        node = Node("e2e")
        with node.running():
            tools.binary("chainsaw")  # Nothing can be installed from inside.
            node.install_operator()
            sys.exit(node.run(sys.executable, "-m", "e2e.chainsaw", "--existing", *suites))
    on_node = Path(os.environ.get("KUBECONFIG", "")).is_relative_to(NODES)
    if not on_node and (misplaced := ONLY_ON_NODE.intersection(suites)):
        raise click.UsageError(f"{min(misplaced)} runs only on the real node.")
    chosen = suites or [suite for suite in SUITES if on_node or suite not in ONLY_ON_NODE]
    os.environ["OPERATOR_NAMESPACE"] = operator_namespace
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # For spark-kueue.
    failed = [suite for suite in chosen if not _passes(suite, namespace)]
    click.echo(f"{len(chosen) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed))


def _passes(suite: str, namespace: str) -> bool:
    command = [str(tools.binary("chainsaw")), "test", "--no-color", f"--config={HERE / 'configuration.yaml'}"]
    command += [f"--namespace={namespace}", str(HERE / "suites" / suite)]
    if suite == UNTIDY:
        command = [sys.executable, "-m", "tests.integration.untidy_node", namespace, *command]
    click.echo(f"{suite:<26}", nl=False)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCRATCH"] = scratch
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    click.echo(f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - started:3.0f} s")
    if done.returncode:
        click.echo(done.stdout)
    return not done.returncode


main()
