"""A throwaway Kubernetes control plane on loopback. It needs no root and has no node of its own."""

import secrets
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import urllib3
import yaml

from e2e.sandbox import kueue, tools
from e2e.sandbox.client import ApiError, Object
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.credentials import Login, write_certificate
from e2e.sandbox.daemon import IMPORTS_E2E, Daemon, free_port

CONTROLLERS = (
    "*",
    # Simulated nodes send no heartbeats. The simulator plays this controller's part for a lost one.
    "-node-lifecycle-controller",
    # No pod has a network, so these would only add objects that nothing reads.
    "-endpoints-controller",
    "-endpointslice-controller",
    "-root-ca-certificate-publisher-controller",
    # The operator and Kueue are local processes here, so a test writes the status of their Deployments.
    "-deployment-controller",
)
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "Metadata", "users": ["operator"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        {"level": "None"},
    ],
}
# Streamed lists and list cost estimates need a newer etcd than conda-forge has.
FEATURE_GATES = "WatchList=false,SizeBasedListCostEstimate=false"


@dataclass
class Options:
    # Installed before the garbage collector starts, which looks for new kinds only every 30 s.
    definitions: Sequence[Object] = ()
    # Overrides of Kueue's stock Configuration. With None, Kueue is absent until `plane.kueue.start()`.
    kueue: Mapping[str, Any] | None = field(default_factory=dict)
    scheduler: bool = True
    # Has to be compiled. Only with it can the API server answer consistent lists from its cache.
    new_etcd: bool = False
    # Without a scheduler it runs pods unbound.
    simulated_node: bool = False
    certificate_hosts: Sequence[str] = ()
    # Flags by name, without dashes. They replace the sandbox's own.
    api_server_flags: Mapping[str, object] = field(default_factory=dict)
    controller_manager_flags: Mapping[str, object] = field(default_factory=dict)


class ControlPlane(Cluster):
    """A context manager. Logs stay in `home` afterwards; the cluster's data does not."""

    def __init__(self, home: Path, options: Options | None = None) -> None:
        super().__init__(home)
        self.options = options or Options()
        self.kueue = kueue.Kueue(self)
        self.daemons: dict[str, Daemon] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.kueue.stop()
        for daemon in reversed(self.daemons.values()):
            daemon.kill()
        shutil.rmtree(self.home / "etcd", ignore_errors=True)

    def stop_api_server(self) -> None:
        self.daemons["kube-apiserver"].kill()

    def start_api_server(self) -> None:
        """Starts it again, on the same port and with the same data, killing it first if it runs."""
        self.daemons["kube-apiserver"].start()
        self.daemons["kube-apiserver"].wait_until(self._api_is_ready)

    def _start(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        self.home.chmod(0o700)  # It holds an administrator's token.
        shutil.rmtree(self.home / "etcd", ignore_errors=True)
        self.audit_log.write_text("")
        self._start_api_server(self._start_etcd())
        self.install_definitions(self.options.definitions)
        if self.options.kueue is not None:
            self.kueue.install()
        self._start_controllers()
        if self.options.simulated_node:
            flags = [] if self.options.scheduler else ["--unbound"]
            self._run("simulated-node", [sys.executable, "-m", "e2e.sandbox.simulator", self.home, *flags])
        if self.options.kueue is not None:
            self.kueue.start(self.options.kueue)
        self.daemons["kube-controller-manager"].wait_until(lambda: self.api.find("ServiceAccount", "default"))
        self.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "spark"}})
        if self.options.simulated_node:
            self.daemons["simulated-node"].wait_until(lambda: self.api.list("Node"))

    def _run(self, name: str, command: Sequence[object]) -> None:
        self.daemons[name] = Daemon(command, self.home / f"{name}.log", IMPORTS_E2E)
        self.daemons[name].start()

    def _run_tool(self, program: str, flags: Mapping[str, object]) -> None:
        self._run(program, [tools.binary(program), *(f"--{name}={value}" for name, value in flags.items())])

    def _start_etcd(self) -> str:
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = {
            "data-dir": self.home / "etcd",
            "unsafe-no-fsync": "true",
            "quota-backend-bytes": 8 << 30,
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        self._run_tool("etcd-new" if self.options.new_etcd else "etcd", flags)
        return clients

    def _start_api_server(self, etcd: str) -> None:
        hosts = ("127.0.0.1", "localhost", *kueue.CERTIFICATE_NAMES, *self.options.certificate_hosts)
        write_certificate(self.certificate, self.key, hosts)
        (self.home / "audit.yaml").write_text(yaml.safe_dump(AUDIT_POLICY))
        flags = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": free_port(),
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.key,
            "token-auth-file": self.home / "tokens.csv",
            "authorization-mode": "Node,RBAC",
            "allow-privileged": "true",
            "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.certificate,
            "service-account-signing-key-file": self.key,
            "service-cluster-ip-range": "10.96.0.0/16",
            "kubelet-preferred-address-types": "InternalIP",
            "audit-policy-file": self.home / "audit.yaml",
            "audit-log-path": self.audit_log,
            "audit-log-maxsize": 4000,
            "feature-gates": FEATURE_GATES,
            **self.options.api_server_flags,
        }
        tokens = []
        for user, kubeconfig in (("admin", self.kubeconfig), ("operator", self.operator_kubeconfig)):
            login = Login(
                f"https://127.0.0.1:{flags['secure-port']}", self.certificate, secrets.token_hex(16)
            )
            kubeconfig.write_text(login.kubeconfig())
            tokens.append(f"{login.token},{user},{user},system:masters\n")
        (self.home / "tokens.csv").write_text("".join(tokens))
        self._run_tool("kube-apiserver", flags)
        self.daemons["kube-apiserver"].wait_until(self._api_is_ready)

    def _start_controllers(self) -> None:
        client = {
            "kubeconfig": self.kubeconfig,
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": 500,
            "kube-api-burst": 1000,
        }
        own = {
            "controllers": ",".join(CONTROLLERS),
            "flex-volume-plugin-dir": self.home / "flex",  # It is created, and the default needs root.
            "root-ca-file": self.certificate,
            "service-account-private-key-file": self.key,
        }
        self._run_tool("kube-controller-manager", {**client, **own, **self.options.controller_manager_flags})
        if self.options.scheduler:
            self._run_tool("kube-scheduler", client)

    def _api_is_ready(self) -> bool:
        try:
            return self.api.request("GET", "/readyz") == b"ok"
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
