"""Builds the objects of a SparkCluster: a standalone master and its workers."""

from collections.abc import Mapping
from dataclasses import dataclass

from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.spark import daemon_start, names, objects, pod, queueing, shapes
from spark_kueue.controller.spark.conf import K8S, Conf, with_images_resolved
from spark_kueue.controller.spark.daemon_sizing import size_daemon
from spark_kueue.controller.spark.network import ingress_policy
from spark_kueue.controller.spark.objects import add_missing, extend, named_entry, overlay
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.cluster import ClusterSpec, MasterSpec
from spark_kueue.models.settings import Settings
from spark_kueue.models.validation import checked

_PORTS = {"master": {"web": 8080, "spark": 7077, "rest": 6066}, "worker": {"web": 8081}}
_CPU = {"name": "cpu", "container": "worker", "target": {"type": "Utilization", "averageUtilization": 30}}
_DEFAULT_SCALING: Object = {
    "metrics": [{"type": "ContainerResource", "containerResource": _CPU}],
    "behavior": {
        "scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]},
        "scaleDown": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]},
    },
}


@dataclass(frozen=True, slots=True)
class ClusterObjects:
    """A cluster's objects, without owner references.

    `master` and `worker` are StatefulSets. Spark's container in each is named after the role.
    """

    master: Object
    worker: Object
    lasting: tuple[Object, ...]  # The Services, NetworkPolicy and ConfigMap. Suspending keeps them.
    scaling: tuple[Object, ...]  # The autoscaler and disruption budget, deleted with the StatefulSets.


@dataclass(frozen=True, slots=True)
class _Cluster:
    """The inputs from which a cluster's objects are built."""

    name: str
    namespace: str
    spec: ClusterSpec
    settings: Settings
    conf: Conf
    options: daemon_start.JavaOptions
    placements: Mapping[str, Placement] | None

    def selector(self, role: str) -> dict[str, str]:
        return {keys.CLUSTER_NAME: names.label_value(self.name), keys.ROLE: role}

    def role_spec(self, role: str) -> MasterSpec:
        return self.spec.master_spec if role == "master" else self.spec.worker_spec

    def service_name(self, role: str) -> str:
        return names.service_name(self.name, f"-{role}-svc")


def build_cluster(
    name: str,
    namespace: str,
    spec: ClusterSpec,
    settings: Settings,
    placements: Mapping[str, Placement] | None = None,
) -> ClusterObjects:
    """Builds all the objects of a SparkCluster.

    `placements` holds what Kueue's admission adds to each role's pods. It is empty before admission, and None
    if the cluster is not queued.
    """
    counts = spec.cluster_tolerations.instance_config
    for field, count in counts.wire().items():
        if count < 0:
            raise SpecError(f"spec.clusterTolerations.instanceConfig.{field}", "cannot be negative")
    properties = {"spark.shuffle.service.enabled": "true"} | with_images_resolved(spec)
    properties[f"{K8S}namespace"] = namespace
    options = daemon_start.JavaOptions(properties, names.object_name(name, "-cluster-conf-map"))
    cluster = _Cluster(name, namespace, spec, settings, Conf(properties), options, placements)

    members = {keys.CLUSTER_NAME: names.label_value(name)}
    policy_name = names.object_name(name, "-worker")
    policy = ingress_policy(policy_name, cluster.selector("worker"), members, {keys.ROLE: "driver"})
    lasting = [_service(cluster, "master"), _service(cluster, "worker"), policy]
    if options.file:
        data = {daemon_start.OPTIONS_FILE: options.file}
        lasting.append(objects.config_map(options.config_map, data, "spec.sparkConf"))
    # A HorizontalPodAutoscaler never scales up a StatefulSet that has no replicas.
    workers = max(counts.init_workers, 1) if counts.autoscaled else counts.init_workers
    master, worker = _stateful_set(cluster, "master", 1), _stateful_set(cluster, "worker", workers)
    scaling = _scaling(cluster)
    labels = members | {keys.OPERATOR_NAME: settings.name, objects.VERSION_LABEL: objects.version_label(spec)}
    for each in (master, worker, *lasting, *scaling):
        objects.set_namespace_and_labels(each, namespace, labels)
    return ClusterObjects(master, worker, tuple(lasting), tuple(scaling))


def _metadata(data: Object | None, role: str, field: str) -> Object:
    metadata = checked(data, shapes.METADATA, f"spec.{role}Spec.{field}")
    overlay(metadata, "labels", {keys.ROLE: role})
    return metadata


def _service(cluster: _Cluster, role: str) -> Object:
    given = cluster.role_spec(role)
    spec = checked(given.service_spec, shapes.SERVICE_SPEC, f"spec.{role}Spec.serviceSpec")
    spec["clusterIP"] = "None"
    overlay(spec, "selector", cluster.selector(role))
    ports = [{"name": name, "port": n, "targetPort": name} for name, n in _PORTS[role].items()]
    add_missing(spec, "ports", ports)
    metadata = _metadata(given.service_metadata, role, "serviceMetadata")
    return objects.manifest(kinds.SERVICE, cluster.service_name(role), metadata, spec=spec)


def _stateful_set(cluster: _Cluster, role: str, replicas: int) -> Object:
    given, field = cluster.role_spec(role), f"spec.{role}Spec.statefulSetSpec"
    metadata = _metadata(given.stateful_set_metadata, role, "statefulSetMetadata")
    spec = checked(given.stateful_set_spec, shapes.STATEFUL_SET_SPEC, field)
    template = _pod_template(cluster, role, spec.get("template"), f"{field}.template")
    overlay(spec.setdefault("selector", {}), "matchLabels", cluster.selector(role))
    if cluster.placements is not None:
        queueing.drop_kueue_keys(metadata)
        if placement := cluster.placements.get(role):
            template = place(template, placement)
    # With the default policy, OrderedReady, one pod with a scheduling gate would hold back all later pods.
    spec |= {"podManagementPolicy": "Parallel", "replicas": replicas, "template": template}
    if role == "worker":
        spec["serviceName"] = cluster.service_name(role)
    name = names.stateful_set_name(cluster.name, role)
    return objects.manifest(kinds.STATEFUL_SET, name, metadata, spec=spec)


def _pod_template(cluster: _Cluster, role: str, given: Object | None, field: str) -> Object:
    template = pod.checked_template(given, field)
    version = objects.version_label(cluster.spec)
    overlay(template["metadata"], "labels", cluster.selector(role) | {objects.VERSION_LABEL: version})
    spec = template["spec"]
    spec["schedulerName"] = cluster.conf.text(f"{K8S}scheduler.name", "default-scheduler")
    spec.setdefault("terminationGracePeriodSeconds", 0)
    if role == "worker":
        domain = f"{cluster.service_name(role)}.{cluster.namespace}.svc.{cluster.settings.cluster_domain}"
        extend(spec.setdefault("dnsConfig", {}), "searches", [domain])
    else:
        pod.forbid_autoscaler_eviction(template["metadata"])

    container = named_entry(spec, "containers", role)
    container_field = f"{field}.spec.containers[{role}]"
    container["image"] = cluster.conf.text(f"{K8S}container.image") or f"apache/spark:{version}"
    add_missing(container, "ports", [{"name": name, "containerPort": n} for name, n in _PORTS[role].items()])
    master_url = f"spark://{cluster.service_name('master')}:{_PORTS['master']['spark']}"
    daemon_start.add_command(container, role, master_url)
    cluster.options.add_to(template, container, f"SPARK_{role.upper()}_OPTS", container_field)
    pod.forbid_privilege_escalation(spec)
    if cluster.placements is not None:
        queueing.prepare_template(template, field)
        size_daemon(container, role, container_field)
    return template


def _scaling(cluster: _Cluster) -> list[Object]:
    """Returns the workers' HorizontalPodAutoscaler and PodDisruptionBudget, where they are needed."""
    counts = cluster.spec.cluster_tolerations.instance_config
    built = []
    if counts.autoscaled:
        given = cluster.spec.worker_spec.horizontal_pod_autoscaler_spec
        field = "spec.workerSpec.horizontalPodAutoscalerSpec"
        spec = checked(_DEFAULT_SCALING if given is None else given, shapes.AUTOSCALER_SPEC, field)
        spec["scaleTargetRef"] = {
            "apiVersion": kinds.STATEFUL_SET.api_version,
            "kind": kinds.STATEFUL_SET.name,
            "name": names.stateful_set_name(cluster.name, "worker"),
        }
        # Kubernetes refuses a minReplicas of 0.
        spec |= {"minReplicas": max(counts.min_workers, 1), "maxReplicas": counts.max_workers}
        name = names.object_name(cluster.name, "-worker-hpa")
        built.append(objects.manifest(kinds.AUTOSCALER, name, spec=spec))
    if counts.min_workers:
        # With a single worker, `minAvailable: 1` would block every drain of its node.
        budget = "minAvailable" if min(counts.min_workers, counts.init_workers) > 1 else "maxUnavailable"
        spec = {budget: 1, "selector": {"matchLabels": cluster.selector("worker")}}
        name = names.object_name(cluster.name, "-worker-pdb")
        built.append(objects.manifest(kinds.DISRUPTION_BUDGET, name, spec=spec))
    return built
