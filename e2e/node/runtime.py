"""The programs that the node runs, and the environment in which they find each other."""

import os
import sys
import sysconfig
from pathlib import Path

from e2e.node import debian
from e2e.sandbox import tools

# conda-forge has none of these. containerd brings the runc that it was packaged for.
DEBIAN_PACKAGES = ["catatonit", "containerd", "iproute2", "netavark", "nftables", "runc"]
ON_PATH = ["kubectl", "helm"]
ELSEWHERE = ["cni-plugins", "coredns", "etcd", "kubernetes-node", "kubernetes-server", "kueue-config"]
# Nothing else is inherited: a proxy setting, for one, would misdirect every API client.
INHERITED = ["COLORTERM", "COLUMNS", "LANG", "NO_COLOR", "TERM"]


def install() -> None:
    """Installs everything now, since nothing can be fetched from inside the node."""
    for name in (*ON_PATH, *ELSEWHERE):
        tools.folder(name)


def environment(home: Path) -> dict[str, str]:
    root = debian_root()
    folders = [tools.binary(program).parent for program in ON_PATH]
    folders += [Path(sys.executable).parent, root / "usr/bin", root / "usr/sbin"]
    return {name: os.environ[name] for name in INHERITED if name in os.environ} | {
        "PATH": ":".join([*map(str, folders), "/usr/sbin:/usr/bin:/sbin:/bin"]),
        "LD_LIBRARY_PATH": f"{root}/usr/lib/{sysconfig.get_config_var('MULTIARCH')}",
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "HOME": str(home),
        "KUBECONFIG": str(home / "kubeconfig"),
        "SPARK_KUEUE_CACHE": str(tools.CACHE),
    }


def debian_root() -> Path:
    return tools.cached(
        "-".join(DEBIAN_PACKAGES), lambda root: debian.unpack(DEBIAN_PACKAGES, root, standalone=False)
    )
