"""The real Kueue, run as a local process beside the API server, with its webhooks."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from e2e.sandbox import tools
from e2e.sandbox.client import ApiError, Object
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.credentials import encoded
from e2e.sandbox.daemon import Daemon, free_port

NAMESPACE = "kueue-system"
API_VERSION = "kueue.x-k8s.io/v1beta2"
# Kueue keeps the certificate in its Secret if that is valid for these names.
CERTIFICATE_NAMES = ("kueue-ca", f"kueue-webhook-service.{NAMESPACE}.svc")
SPARK_KINDS = ("SparkApplication.v1.spark.apache.org", "SparkCluster.v1.spark.apache.org")
# What the manual adds to the stock configuration, so that its pod integrations leave Spark's pods alone.
KNOWS_SPARK: Object = {"integrations": {"externalFrameworks": [*SPARK_KINDS]}}
# Only integrations that need no CRD. A MultiKueue manager refuses a worker that lacks one of its kinds.
POD_INTEGRATIONS: Object = {
    "integrations": {"frameworks": ["batch/job", "pod", "statefulset"], "externalFrameworks": [*SPARK_KINDS]}
}
OUTSIDE_SYSTEM_NAMESPACES = {
    "matchExpressions": [
        {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]}
    ]
}


def merged(base: Mapping[str, Any], change: Mapping[str, Any]) -> Object:
    """The two merged at every depth; any value but a mapping is replaced."""
    result = dict(base)
    for key, value in change.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both else value
    return result


class Kueue:
    """While it is stopped its webhooks stay, and refuse writes as they would in a real outage."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._port = free_port()
        self._installed = False
        self._overrides: Mapping[str, Any] = {}
        self.daemon: Daemon | None = None

    def install(self) -> None:
        """Adds Kueue's kinds to the cluster without running it."""
        if self._installed:
            return
        api, certificate, key = self._cluster.api, self._cluster.certificate, self._cluster.key
        self._cluster.install_definitions(self._definitions())
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        # With its own certificate management off Kueue reads a fixed path under /etc, which needs root.
        # So that stays on, and finds our certificate in place.
        files = {"ca.crt": certificate, "ca.key": key, "tls.crt": certificate, "tls.key": key}
        api.apply(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "kueue-webhook-server-cert", "namespace": NAMESPACE},
                "data": {name: encoded(file) for name, file in files.items()},
            }
        )
        self._installed = True

    def start(self, overrides: Mapping[str, Any] | None = None) -> None:
        """Starts or restarts Kueue on its stock Configuration, with the manual's addition.

        Overrides are merged into that, and kept until they are replaced. Overrides that have an
        `integrations` section take the place of the manual's addition.
        """
        self.stop()
        self.install()
        if overrides is not None:
            self._overrides = overrides
        configuration = merged(self._configuration(), {**KNOWS_SPARK, **self._overrides})
        for webhooks in self._webhooks():
            self._cluster.api.apply(webhooks)
        file = self._cluster.home / "kueue.yaml"
        file.write_text(yaml.safe_dump(configuration))
        self.daemon = Daemon(
            [tools.binary("kueue"), f"--config={file}"],
            self._cluster.home / "kueue.log",
            {"KUBECONFIG": str(self._cluster.kubeconfig), "NAMESPACE": NAMESPACE},
        )
        self.daemon.start()
        self.daemon.wait_until(self._webhook_answers)

    def stop(self) -> None:
        if self.daemon:
            self.daemon.kill()

    def _configuration(self) -> Object:
        shipped = tools.folder("kueue-config") / "components/manager/controller_manager_config.yaml"
        local = {
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": self._port, "certDir": str(self._cluster.home)},
            "leaderElection": {"leaderElect": False},
            "featureGates": {"VisibilityOnDemand": False},
        }
        return merged(yaml.safe_load(shipped.read_text()), local)

    def _reached_at(self, path: str) -> Object:
        return {
            "url": f"https://127.0.0.1:{self._port}{path}",
            "caBundle": encoded(self._cluster.certificate),
        }

    def _definitions(self) -> Iterator[Object]:
        for file in sorted((tools.folder("kueue-config") / "components/crd/bases").iterdir()):
            definition = yaml.load(file.read_text(), yaml.CSafeLoader)
            spec = definition["spec"]
            # Serving the older version too would convert every write for a cache that nobody reads.
            spec["versions"] = [version for version in spec["versions"] if version["storage"]]
            # Never called, but Kueue does not start until it has put its authority there.
            webhook = {"conversionReviewVersions": ["v1"], "clientConfig": self._reached_at("/convert")}
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
            yield definition

    def _webhooks(self) -> Iterator[Object]:
        manifests = tools.folder("kueue-config") / "components/webhook/manifests.yaml"
        for configuration in filter(None, yaml.load_all(manifests.read_text(), yaml.CSafeLoader)):
            for hook in configuration["webhooks"]:
                path = hook["clientConfig"]["service"]["path"]
                hook["clientConfig"] = self._reached_at(path)
                if "-kueue-x-k8s-io-" not in path:
                    hook["namespaceSelector"] = OUTSIDE_SYSTEM_NAMESPACES
            name = f"kueue-{configuration['metadata']['name']}"
            yield configuration | {"metadata": {"name": name}}

    def _webhook_answers(self) -> bool:
        flavor = {"apiVersion": API_VERSION, "kind": "ResourceFlavor", "metadata": {"name": "probe"}}
        try:
            # The finalizer is the webhook's doing, so the API server has learnt of it and can reach it.
            return "finalizers" in self._cluster.api.create(flavor, dry_run=True)["metadata"]
        except ApiError:
            return False
