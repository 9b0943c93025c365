"""Shows jobs sharing a Kueue quota: with real Spark as root, and otherwise on a simulated node."""

import signal
import sys
from pathlib import Path

import click

from e2e.demo import story
from e2e.demo.page import offering_page
from e2e.demo.screen import Screen
from e2e.node.doorway import api_from_outside
from e2e.node.machine import Node, missing_requirement
from e2e.sandbox import kueue, tools
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.operator_process import Operator
from spark_kueue.controller.kinds import definitions


@click.command(help=__doc__)
@click.option("--svg", type=click.Path(dir_okay=False, path_type=Path), help="Save a picture of the run.")
@click.option("--inside", is_flag=True, hidden=True)
def main(svg: Path | None, inside: bool) -> None:
    node, screen = Node("demo"), Screen()
    if inside:
        story.Story(Cluster(node.home), screen).tell()
        screen.close("That was real Spark, on a real kubelet, under the real Kueue.", svg)
    elif missing := missing_requirement():
        screen.say(
            f"The real node {missing}, so pods are simulated. Kubernetes, Kueue and the operator are real."
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        options = Options(definitions=definitions(), kueue=kueue.POD_INTEGRATIONS, simulated_node=True)
        plane = ControlPlane(tools.CACHE / "nodes/simulated-demo", options)
        with plane, Operator(plane), offering_page(plane.kubeconfig):
            story.SimulatedStory(plane, screen).tell()
            screen.close(f"No Spark ran: the real node {missing}.", svg)
    else:
        with node.running():
            node.install_operator()
            with api_from_outside(node) as kubeconfig, offering_page(kubeconfig):
                if code := node.run(sys.executable, "-m", "e2e.demo", "--inside", *sys.argv[1:]):
                    sys.exit(code)


main()
