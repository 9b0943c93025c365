"""A real one-node cluster with Kueue, the operator and a Spark image. Needs root."""

import signal
import sys

import click

from e2e.node.machine import Node

PASS_THROUGH = {"ignore_unknown_options": True, "allow_interspersed_args": False}
node = Node("kept")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--operator/--no-operator", default=True, help="Install the operator and set up Kueue for it.")
def up(operator: bool) -> None:
    """Start the node and keep it up until Ctrl-C."""
    with node.running():
        if operator:
            node.install_operator()
        click.echo("The node is up. In another terminal, try: python -m e2e.node exec kubectl get pods")
        signal.pause()


@main.command("exec", context_settings=PASS_THROUGH)
@click.argument("command", nargs=-1, required=True)
def execute(command: tuple[str, ...]) -> None:
    """Run a command inside the node, with kubectl, helm and KUBECONFIG set up."""
    sys.exit(node.run(*command))


@main.command(context_settings=PASS_THROUGH)
@click.argument("helm_options", nargs=-1)
def install(helm_options: tuple[str, ...]) -> None:
    """Build the operator's image from this checkout, and install or upgrade its chart."""
    if not node.has_operator():
        node.install_operator()
    node.upgrade_operator(*helm_options)


main()
