"""A mutating admission webhook on loopback that changes new pods, as service meshes and cloud vendors do."""

import base64
import contextlib
import copy
import math
import secrets
import ssl
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

from e2e.sandbox.client import ApiError, Object
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.credentials import encoded
from e2e.sandbox.waiting import until
from spark_kueue.models import keys
from spark_kueue.models.quantity import quantity


@dataclass(frozen=True)
class Mutation:
    """What the webhook does to each new pod."""

    # Sidecars, which go after the pod's own containers.
    containers: Sequence[Object] = ()
    # These go before the pod's own init containers. With `restartPolicy: Always` one is a native sidecar.
    init_containers: Sequence[Object] = ()
    # Raises the CPU and memory requests of the pod's own containers, and any limit that they would pass.
    raise_percent: int = 0
    # Further resources, such as ephemeral-storage. Each of the pod's own containers gets them.
    resources: Mapping[str, str] = field(default_factory=dict)
    # Only pods with this `spark-role` label are changed. With None, all pods are.
    role: str | None = None

    def apply(self, pod_spec: Object) -> Object:
        spec = copy.deepcopy(pod_spec)
        for container in spec["containers"]:
            resources = container.setdefault("resources", {})
            requests, limits = resources.setdefault("requests", {}), resources.setdefault("limits", {})
            for name in requests.keys() & {"cpu", "memory"} if self.raise_percent else ():
                raised = _amount(requests[name]) * (100 + self.raise_percent) / 100
                requests[name] = f"{math.ceil(raised * 1000)}m" if name == "cpu" else str(math.ceil(raised))
                if name in limits:
                    limits[name] = max(limits[name], requests[name], key=_amount)
            requests |= self.resources
            limits |= self.resources
        spec["containers"] += self.containers
        spec["initContainers"] = [*self.init_containers, *spec.get("initContainers", ())]
        return spec


def _amount(text: str) -> Decimal:
    return quantity(text) or Decimal(0)


@contextlib.contextmanager
def mutating_pods(cluster: Cluster, namespace: str, mutation: Mutation) -> Iterator[None]:
    """Changes the pods that are created in a namespace during the block, and those of dry runs too.

    The server is a thread of this process, which must share its loopback with the API server.
    """
    called = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            review = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = orjson.dumps(_answer(review, mutation))
            called.set()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing."""

    def is_called() -> bool:
        metadata = {"name": "webhook-probe", "labels": {keys.ROLE: mutation.role or "probe"}}
        spec = {"containers": [{"name": "main", "image": "none"}]}
        probe = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        with contextlib.suppress(ApiError):  # Pod Security may refuse the probe once the webhook has seen it.
            cluster.api.within(namespace).create(probe, dry_run=True)
        return called.is_set()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.certificate, cluster.key)
    with contextlib.ExitStack() as running:
        server = running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        running.callback(server.shutdown)
        address = {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": encoded(cluster.certificate)}
        created = cluster.api.create(_configuration(namespace, mutation.role, address))
        running.callback(cluster.api.delete, "MutatingWebhookConfiguration", created["metadata"]["name"])
        until(is_called, "the API server to call the webhook")
        yield


def _answer(review: Object, mutation: Mutation) -> Object:
    request = review.pop("request")
    patch = [{"op": "replace", "path": "/spec", "value": mutation.apply(request["object"]["spec"])}]
    response = {
        "uid": request["uid"],
        "allowed": True,
        "patchType": "JSONPatch",
        "patch": base64.b64encode(orjson.dumps(patch)).decode(),
    }
    return review | {"response": response}


def _configuration(namespace: str, role: str | None, address: Object) -> Object:
    webhook = {
        "name": "pods.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",  # Without this the API server refuses dry runs.
        "timeoutSeconds": 30,
        "clientConfig": address,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": {keys.ROLE: role} if role else {}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": f"{namespace}-{secrets.token_hex(2)}"},
        "webhooks": [webhook],
    }
