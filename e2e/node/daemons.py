"""What makes a machine a Kubernetes node: containerd, kubelet, kube-proxy and CoreDNS."""

import json
from pathlib import Path

import yaml

from e2e.node.images import PAUSE_IMAGE
from e2e.node.isolation import ADDRESS, BRIDGE, NAME, POD_RANGE
from e2e.sandbox import tools
from e2e.sandbox.client import Object
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.daemon import Daemon


def containerd(home: Path) -> Daemon:
    bridge = {
        "type": "bridge",
        "bridge": BRIDGE,
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": POD_RANGE, "gateway": ADDRESS}]]},
    }
    network = _write(
        home / "cni/pods.conflist", json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
    )
    settings = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]  # It would create /opt/containerd.
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE_IMAGE}"
        restrict_oom_score_adj = true  # Lowering a score needs CAP_SYS_RESOURCE, which root may lack.
        disable_apparmor = true
        [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = "{tools.folder("cni-plugins") / "lib/cni"}"
        conf_dir = "{network.parent}"
    """
    file = _write(home / "containerd.toml", settings)
    return Daemon(["containerd", f"--config={file}"], home / "containerd.log")


def kubelet(cluster: Cluster, cgroup: str) -> Daemon:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": f"/{cgroup}",
        "oomScoreAdj": 0,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": "/run/flex",
        "imageGCHighThresholdPercent": 100,  # A collected image could never be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        # An open API is safe only because nothing outside the namespace can reach it.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    file = _write(cluster.home / "kubelet.json", json.dumps(settings))
    user = {"as": f"system:node:{NAME}", "as-groups": ["system:nodes"]}
    return _client_of(cluster, "kubelet", user, f"--config={file}", f"--node-ip={ADDRESS}")


def kube_proxy(cluster: Cluster) -> Daemon:
    # Masquerading brings a pod's reply back through the node, so no br_netfilter module is needed.
    flags = ["--proxy-mode=nftables", f"--cluster-cidr={POD_RANGE}", "--masquerade-all", "--oom-score-adj=0"]
    # The zeros keep kube-proxy away from machine-wide settings.
    zeros = ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"]
    flags += [f"--conntrack-{name}=0" for name in zeros]
    return _client_of(cluster, "kube-proxy", {"as": "system:kube-proxy"}, *flags)


def coredns(cluster: Cluster) -> Daemon:
    """Answers for the cluster's names. There is no upstream: any other name fails at once."""
    settings = f"""
        cluster.local in-addr.arpa {{
            bind {ADDRESS}
            kubernetes cluster.local in-addr.arpa {{
                kubeconfig "{cluster.kubeconfig}" sandbox
                pods insecure
            }}
        }}
        . {{
            bind {ADDRESS}
            template ANY ANY {{
                rcode NXDOMAIN
            }}
        }}
    """
    file = _write(cluster.home / "Corefile", settings)
    return Daemon([tools.binary("coredns"), "-conf", file], cluster.home / "coredns.log")


def _client_of(cluster: Cluster, program: str, user: Object, *flags: str) -> Daemon:
    """A program that impersonates its usual user, so that it has only the rights of a stock cluster."""
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] |= user
    kubeconfig = _write(cluster.home / f"{program}.kubeconfig", yaml.safe_dump(config))
    command = [tools.binary(program), f"--kubeconfig={kubeconfig}", *flags]
    return Daemon(command, cluster.home / f"{program}.log")


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    return file
