"""One test's share of a sandbox: a namespace, and the cluster-wide objects named after it."""

import contextlib
import secrets
from collections.abc import Mapping
from typing import Any

import yaml

from e2e.sandbox import kueue, manifests, steering, untidy
from e2e.sandbox.client import Object, is_true
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.waiting import PATIENCE, until
from e2e.sandbox.webhook import Mutation, mutating_pods
from spark_kueue.models import keys

QUEUE = "main"
RACK_LABEL = "example.com/rack"
TENANT_LABEL = "example.com/tenant"
APPLICATION, CLUSTER = "SparkApplication", "SparkCluster"


def history(resource: Object) -> list[str]:
    states = resource.get("status", {}).get("stateTransitionHistory", {})
    return [states[number]["currentStateSummary"] for number in sorted(states, key=int)]


def is_gated(pod: Object) -> bool:
    return bool(pod["spec"].get("schedulingGates"))


class Tenant:
    """A context manager. Two tenants of different clusters may share a name, as MultiKueue needs."""

    def __init__(self, cluster: Cluster, name: str | None = None) -> None:
        self.cluster = cluster
        self.name = name or f"test-{secrets.token_hex(4)}"
        self.api = cluster.api.within(self.name)
        self._cleanup = contextlib.ExitStack()
        self._restricted = False

    def __enter__(self) -> "Tenant":
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        for account in ("default", "spark"):
            self.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}})
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def clear(self) -> None:
        """Ends what still runs. Deleting the namespace would cost a hundred requests."""
        for kind in (APPLICATION, CLUSTER, "Pod"):
            self.api.delete_all(kind)

    def vacate(self) -> None:
        """Also deletes the LocalQueues, or a shared Kueue would keep trying the Workloads that are left."""
        self.clear()
        self.api.delete_all("LocalQueue")

    def start_operator(self, settings: Mapping[str, object] | None = None) -> Operator:
        """An operator for this namespace alone, which ends with the tenant."""
        operator = Operator(self.cluster, {"watchedNamespaces": self.name, **(settings or {})})
        return self._cleanup.enter_context(operator)

    def mutate_pods(self, mutation: Mutation) -> None:
        """Starts a webhook that changes the namespace's new pods, and ends with the tenant."""
        self._cleanup.enter_context(mutating_pods(self.cluster, self.name, mutation))

    def make_untidy(self, mutation: Mutation = untidy.MESH) -> None:
        """Adds a mutating webhook, a LimitRange, a ResourceQuota and restricted Pod Security.

        From then on `submit` and `submit_cluster` give their pods the security context that they need.
        """
        self._restricted = True
        self.api.patch("Namespace", self.name, {"metadata": {"labels": untidy.RESTRICTED_LABELS}})
        self.api.create(untidy.LIMIT_RANGE)
        quota = self.api.create(untidy.RESOURCE_QUOTA)["metadata"]["name"]
        self.mutate_pods(mutation)
        # The API server refuses all pods until the quota controller has counted what is in use.
        self.api.wait("ResourceQuota", quota, lambda counted: counted["status"].get("used"))

    def queue(
        self,
        name: str = QUEUE,
        quota: manifests.Quota | None = None,
        *,
        cpu: object = None,
        flavors: Mapping[str, manifests.Quota] | None = None,
        **spec: Any,
    ) -> str:
        """Makes or changes a LocalQueue and its own ClusterQueue, whose name it returns.

        Other keywords go into the ClusterQueue's spec. By default it preempts lower priorities.
        """
        if flavors is None:
            flavors = {self.flavor(): {**(quota or {}), **({} if cpu is None else {"cpu": cpu})}}
        usual = {
            "namespaceSelector": {},
            "resourceGroups": manifests.resource_groups(flavors),
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }
        cluster_queue = self.scoped(name)
        self.api.apply(manifests.kueue_object("ClusterQueue", cluster_queue, **(usual | spec)))
        self.api.apply(manifests.kueue_object("LocalQueue", name, clusterQueue=cluster_queue))
        return cluster_queue

    def scoped(self, name: str) -> str:
        """A name for a cluster-wide object, such as a cohort, that no other tenant uses."""
        return f"{self.name}-{name}"

    def flavor(self, name: str = "default", **spec: Any) -> str:
        self.api.apply(manifests.kueue_object("ResourceFlavor", self.scoped(name), **spec))
        return self.scoped(name)

    def priority_class(self, value: int) -> str:
        name = self.scoped(f"priority-{value}")
        kind = {"apiVersion": kueue.API_VERSION, "kind": "WorkloadPriorityClass"}
        self.api.apply(kind | {"metadata": {"name": name}, "value": value})
        return name

    def usage(self, resource: str = "cpu", queue: str = QUEUE) -> str:
        """What the ClusterQueue reports as reserved, such as "3", in its one flavor that is in use."""
        flavors = (
            self.api.get("ClusterQueue", self.scoped(queue)).get("status", {}).get("flavorsReservation", ())
        )
        totals = [r["total"] for flavor in flavors for r in flavor["resources"] if r["name"] == resource]
        return "+".join(total for total in totals if total != "0") or "0"

    def wait_usage(self, cpu: object, queue: str = QUEUE) -> None:
        until(lambda: self.usage(queue=queue) == str(cpu), f"{cpu} CPUs to be reserved in {queue}")

    def add_node(self, name: str, labels: Mapping[str, str] | None = None, **capacity: str) -> str:
        """A node that only pods with `self.toleration` can use."""
        taint = {"key": TENANT_LABEL, "value": self.name, "effect": "NoSchedule"}
        own_labels = {TENANT_LABEL: self.name, **(labels or {})}
        name = self.scoped(name)
        self.api.create(steering.node(name, own_labels, steering.AMPLE_CAPACITY | capacity, [taint]))
        self.api.wait("Node", name, lambda node: is_true(node, "Ready"))
        return name

    @property
    def toleration(self) -> Object:
        return {"key": TENANT_LABEL, "value": self.name, "operator": "Equal", "effect": "NoSchedule"}

    def add_racks(self, racks: int, nodes_each: int, cpu: int) -> str:
        """Nodes in racks named rack-0 and up, and a topology-aware flavor for them, whose name it returns."""
        for rack in range(racks):
            for number in range(nodes_each):
                self.add_node(f"r{rack}-n{number}", {RACK_LABEL: f"rack-{rack}"}, cpu=str(cpu))
        levels = [{"nodeLabel": RACK_LABEL}, {"nodeLabel": "kubernetes.io/hostname"}]
        self.api.apply(manifests.kueue_object("Topology", self.name, levels=levels))
        selection = {"nodeLabels": {TENANT_LABEL: self.name}, "tolerations": [self.toleration]}
        return self.flavor("racks", topologyName=self.name, **selection)

    def lose_node(self, node: str, lost: bool = True) -> None:
        """Its pods turn unready and nothing more is heard of them: deleted ones stay terminating."""
        self.api.patch(
            "Node", node, {"metadata": {"annotations": {steering.LOST_ANNOTATION: str(lost).lower()}}}
        )

    def submit(
        self,
        name: str = "pi",
        queue: str | None = QUEUE,
        *,
        executors: int | None = None,
        priority: int | None = None,
        driver: Mapping[str, Any] | None = None,
        executor: Mapping[str, Any] | None = None,
        conf: Mapping[str, object] | None = None,
        metadata: Object | None = None,
        **spec: Any,
    ) -> Object:
        """Creates an application. `driver` and `executor` are fields of steering.Behaviour."""
        full_conf = {
            "spark.kubernetes.allocation.batch.delay": "200ms",
            **({} if executors is None else {"spark.executor.instances": executors}),
            **steering.spark_conf("driver", **(driver or {})),
            **steering.spark_conf("executor", **(executor or {})),
            **(conf or {}),
        }
        if priority is not None:
            metadata = kueue.merged(
                {"labels": {keys.PRIORITY_CLASS: self.priority_class(priority)}}, metadata or {}
            )
        return self._create_job(manifests.application(name, queue, full_conf, metadata, **spec))

    def submit_cluster(self, name: str = "standalone", queue: str | None = QUEUE, **options: Any) -> Object:
        return self._create_job(manifests.spark_cluster(name, queue, **options))

    def _create_job(self, job: Object) -> Object:
        return self.api.create(untidy.restricted(job) if self._restricted else job)

    def wait_state(self, name: str, state: str, kind: str = APPLICATION, timeout: float = PATIENCE) -> Object:
        """Waits for a current state. For one that may pass unseen, wait for the next and read the history."""
        return self.api.wait(kind, name, lambda resource: history(resource)[-1:] == [state], timeout)

    def wait_phase(self, name: str, phase: str, kind: str = APPLICATION, timeout: float = PATIENCE) -> Object:
        return self.api.wait(
            kind, name, lambda resource: resource.get("status", {}).get("phase") == phase, timeout
        )

    def pods(self, name: str, role: str) -> list[Object]:
        """An application's "driver" or "executor" pods, or a cluster's "master" or "worker" pods."""
        owner = keys.APP_NAME if role in ("driver", "executor") else keys.CLUSTER_NAME
        return self.api.list("Pod", f"{owner}={name},{keys.ROLE}={role}")

    def running(self, name: str, role: str = "executor") -> list[Object]:
        return [pod for pod in self.pods(name, role) if pod["status"]["phase"] == "Running"]

    def wait_running(self, name: str, count: int, role: str = "executor") -> None:
        until(lambda: len(self.running(name, role)) == count, f"{name} to run {count} {role} pods")

    def driver(self, name: str) -> Object:
        """The application's driver pod, once one runs that is not being deleted."""

        def staying() -> list[Object]:
            return [pod for pod in self.running(name, "driver") if "deletionTimestamp" not in pod["metadata"]]

        return until(staying, f"a running driver of {name}")[0]

    def steer(self, pod: Object, **behaviour: Any) -> None:
        """Changes fields of a pod's steering.Behaviour."""
        change = {"metadata": {"annotations": steering.annotations(**behaviour)}}
        # Through the status, which no webhook guards, so that it also works while Kueue is down.
        self.api.patch("Pod", pod["metadata"]["name"], change, "status")

    def finish(self, name: str, exit_code: int = 0) -> None:
        """Ends the application's driver. With 137 it crashes."""
        self.steer(self.driver(name), run_seconds=0, exit_code=exit_code)

    def logs(self, pod: Object) -> str:
        return self.api.request("GET", f"{self.api.path('Pod')}/{pod['metadata']['name']}/log").decode()

    def events(self, name: str) -> list[Object]:
        return self.api.list("Event", fields=f"involvedObject.name={name}")

    def describe(self) -> str:
        """What is in the namespace, and what operators have logged about it, for a failed test's report."""
        parts = [
            yaml.safe_dump({f"{kind} {item['metadata']['name']}": item.get("status")})
            for kind in (APPLICATION, CLUSTER, "Workload")
            for item in self.api.list(kind)[:10]
        ]
        parts.append(self.cluster.kubectl("get", "pods", "--output=wide", f"--namespace={self.name}"))
        for log in self.cluster.home.glob("operator-*.log"):
            if lines := [line for line in log.read_text().splitlines() if self.name in line]:
                parts += [f"From {log}:", *lines[-40:]]
        return "\n".join(parts)
