"""The cluster and the service account that Kubernetes gives to a pod."""

import os
from pathlib import Path
from typing import Final

from spark_kueue.kube.kubeconfig.entries import Cluster, Selection, User

SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def pod_selection() -> Selection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    cluster = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
    }
    user = {"tokenFile": str(SERVICE_ACCOUNT / "token")}
    return Selection("", "", Cluster.parse(cluster, ""), User.parse(user, ""))


def default_namespace() -> str:
    """Returns the namespace for a context that names none: the pod's if there is one, else `default`."""
    if not (os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").is_file()):
        return "default"
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.is_file() and file.read_text().strip()) or "default"
