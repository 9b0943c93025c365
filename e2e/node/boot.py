"""The node's first process. It runs inside the namespaces, and everything there ends with it."""

import os
import sys
from pathlib import Path

from e2e.node import daemons, isolation
from e2e.sandbox.client import is_true
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.control_plane import ControlPlane, Options


def options(home: Path) -> Options:
    """The sandbox's control plane, plus the aggregation layer and all the controllers that kubeadm runs."""
    cluster = Cluster(home)
    return Options(
        kueue=None,  # It runs as a pod.
        certificate_hosts=[
            isolation.ADDRESS,
            isolation.API_SERVICE_ADDRESS,
            "kubernetes.default.svc",
            "kubernetes.default.svc.cluster.local",
        ],
        api_server_flags={
            "bind-address": "0.0.0.0",
            "advertise-address": isolation.ADDRESS,
            "endpoint-reconciler-type": "lease",
            "service-cluster-ip-range": isolation.SERVICE_RANGE,
            # Kueue's visibility API is served through the aggregation layer.
            "proxy-client-cert-file": cluster.certificate,
            "proxy-client-key-file": cluster.key,
            "requestheader-client-ca-file": cluster.certificate,
            "requestheader-username-headers": "X-Remote-User",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        },
        controller_manager_flags={"controllers": "*", "use-service-account-credentials": "true"},
    )


def main(home: Path, cgroup: str) -> None:
    if os.getppid() != 1:
        sys.exit("This rewrites its machine's mounts and network. Start it with `python -m e2e.node`.")
    isolation.isolate(home)
    containerd = daemons.containerd(home)
    containerd.start()
    containerd.wait_until(Path("/run/containerd/containerd.sock").exists)
    with ControlPlane(home, options(home)) as plane:
        # The chart brings this account, and Helm does not take over one that exists.
        plane.api.delete("ServiceAccount", "spark")
        kubelet = daemons.kubelet(plane, cgroup)
        running = [kubelet, daemons.kube_proxy(plane), daemons.coredns(plane)]
        for daemon in running:
            daemon.start()
        kubelet.wait_until(lambda: any(is_true(node, "Ready") for node in plane.api.list("Node")))
        print("ready", flush=True)
        sys.stdin.read()  # Closed when whoever started us ends, however that happens.


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
