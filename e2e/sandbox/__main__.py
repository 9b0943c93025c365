"""Keeps a sandbox up until it is interrupted."""

import contextlib
import signal
from pathlib import Path

import click
import yaml

from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.operator_process import Operator
from spark_kueue.controller.kinds import definitions


@click.command(help=__doc__)
@click.argument("home", type=click.Path(file_okay=False, path_type=Path))
@click.option("--kueue/--no-kueue", "with_kueue", default=True, help="Run Kueue.")
@click.option("--kueue-config", default="{}", metavar="YAML", help="Merged into Kueue's Configuration.")
@click.option("--node/--no-node", default=True, help="Run the scheduler and a simulated node.")
@click.option("--crds/--no-crds", default=True, help="Install the Spark kinds.")
@click.option("--operator", is_flag=True, help="Run the operator too.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A setting of the operator.")
def main(
    home: Path,
    with_kueue: bool,
    kueue_config: str,
    node: bool,
    crds: bool,
    operator: bool,
    settings: tuple[str, ...],
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = Options(
        definitions=definitions() if crds else (),
        kueue=yaml.safe_load(kueue_config) if with_kueue else None,
        scheduler=node,
        simulated_node=node,
    )
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as running:
        plane = running.enter_context(ControlPlane(home, options))
        if operator:
            running.enter_context(Operator(plane, dict(setting.partition("=")[::2] for setting in settings)))
        click.echo(f"export KUBECONFIG={plane.kubeconfig}")
        click.echo(f"Logs are in {plane.home}. Ctrl-C stops everything.", err=True)
        signal.pause()


main()
