"""Runs one case with real Spark, as the file that `on_real_node` has written describes it.

The contender runs inside the node as a process, as it does in the other cases, so it needs no image. Only a
process inside the node can reach the API server, so this program starts the node and then runs itself in it.
"""

import json
import pkgutil
import sys
from pathlib import Path

from e2e.bench.cases.real_spark import NODE
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.operator_process import Operator


def measure(file: Path) -> None:
    order, cluster = json.loads(file.read_text()), Cluster(NODE.home)
    cluster.install_definitions(order["definitions"])
    with Operator(cluster, order["settings"], command=order["command"]):
        figures = pkgutil.resolve_name(order["case"])(cluster, order["size"])
    file.with_name("figures.json").write_text(json.dumps(figures))


def start_node(file: Path) -> None:
    with NODE.running():
        NODE.prepare_for_operator()
        sys.exit(NODE.run(sys.executable, "-m", "e2e.bench.real_node", str(file), "--inside"))


if __name__ == "__main__":
    (measure if "--inside" in sys.argv else start_node)(Path(sys.argv[1]))
