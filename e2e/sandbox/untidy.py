"""What administrators put into a real namespace, and what a job's pods need in order to be let in."""

import copy
from collections.abc import Mapping
from typing import Any

from e2e.sandbox.client import Object
from e2e.sandbox.webhook import Mutation

RESTRICTED_LABELS = {"pod-security.kubernetes.io/enforce": "restricted"}
# With this security context a container meets the restricted Pod Security Standard.
RESTRICTED_CONTEXT = {
    "runAsNonRoot": True,
    "runAsUser": 185,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
CONTAINER_DEFAULTS = {
    "type": "Container",
    "defaultRequest": {"cpu": "100m", "memory": "64Mi"},
    "default": {"cpu": "4", "memory": "4Gi"},
}
LIMIT_RANGE = {
    "apiVersion": "v1",
    "kind": "LimitRange",
    "metadata": {"name": "defaults"},
    "spec": {"limits": [CONTAINER_DEFAULTS]},
}
# It is roomy, but it makes the API server refuse a container that lacks one of these requests or limits.
HARD_LIMITS = {
    "pods": "100",
    "requests.cpu": "200",
    "requests.memory": "1Ti",
    "limits.cpu": "1k",
    "limits.memory": "1Ti",
}
RESOURCE_QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "ceiling"},
    "spec": {"hard": HARD_LIMITS},
}


def container(name: str, requests: Mapping[str, str] | None = None, **fields: Any) -> Object:
    """A container that restricted Pod Security lets in. On a real node, give it an `image` that exists."""
    usual = {"name": name, "image": name, "securityContext": RESTRICTED_CONTEXT}
    return usual | {"resources": {"requests": dict(requests or {})}} | fields


# A service mesh, which adds half a CPU to each pod. The LimitRange gives its containers their other requests.
MESH = Mutation(containers=[container("proxy", {"cpu": "500m"})], init_containers=[container("proxy-setup")])


def restricted(job: Object) -> Object:
    """A copy of a SparkApplication or SparkCluster whose pods meet the restricted Pod Security Standard."""
    job = copy.deepcopy(job)
    paths: dict[str, tuple[str, ...]]
    if job["kind"] == "SparkApplication":
        paths = {f"spark-kubernetes-{r}": (f"{r}Spec", "podTemplateSpec") for r in ("driver", "executor")}
    else:
        paths = {r: (f"{r}Spec", "statefulSetSpec", "template") for r in ("master", "worker")}
    for spark_container, path in paths.items():
        pod_spec = job["spec"]
        for key in (*path, "spec"):
            pod_spec = pod_spec.setdefault(key, {})
        containers = pod_spec.setdefault("containers", [{"name": spark_container}])
        for each in (*containers, *pod_spec.get("initContainers", ())):
            each["securityContext"] = RESTRICTED_CONTEXT | each.get("securityContext", {})
    return job
