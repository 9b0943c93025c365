"""Runs a command while a namespace of the real node is untidy, under the quota ledger.

Usage, inside the node: python -m tests.integration.untidy_node NAMESPACE COMMAND...
"""

import contextlib
import dataclasses
import os
import subprocess
import sys
from pathlib import Path

from e2e.sandbox import untidy
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.tenant import Tenant
from tests.integration.ledger import Ledger

IMAGE = "apache/spark:4.2.0"
# The sandbox's mesh, with commands that really run. The sidecar ends only on SIGTERM.
MESH = dataclasses.replace(
    untidy.MESH,
    containers=[
        each | {"image": IMAGE, "command": ["tini", "--", "sleep", "infinity"]}
        for each in untidy.MESH.containers
    ],
    init_containers=[each | {"image": IMAGE, "command": ["true"]} for each in untidy.MESH.init_containers],
)


def main(namespace, *command):
    tenant = Tenant(Cluster(Path(os.environ["KUBECONFIG"]).parent), namespace)
    api = tenant.api
    with contextlib.ExitStack() as undo:
        undo.callback(
            api.patch,
            "Namespace",
            namespace,
            {"metadata": {"labels": dict.fromkeys(untidy.RESTRICTED_LABELS)}},
        )
        for kind in ("LimitRange", "ResourceQuota"):
            undo.callback(api.delete_all, kind)
        undo.push(tenant)
        tenant.make_untidy(MESH)
        with Ledger(tenant) as ledger:
            subprocess.run(command, check=True)
    assert ledger.peak_cpu == 3, f"The driver and the executor should request 3 CPUs, not {ledger.peak_cpu}"


if __name__ == "__main__":
    main(*sys.argv[1:])
