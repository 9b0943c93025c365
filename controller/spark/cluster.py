"""Builds the objects of a SparkCluster: a standalone master and its workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.spark import daemon_options, daemon_start, names, objects, queueing, shapes
from spark_kueue.controller.spark.conf import K8S, Conf, with_images_resolved
from spark_kueue.controller.spark.daemon_sizing import size_daemon
from spark_kueue.controller.spark.network import ingress_policy
from spark_kueue.controller.spark.pod import (
    checked_template,
    extend,
    forbid_consolidation,
    forbid_privilege_escalation,
    overlay,
)
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.cluster import ClusterSpec, MasterSpec
from spark_kueue.models.settings import Settings
from spark_kueue.models.validation import checked

_PORTS = {"master": {"web": 8080, "spark": 7077, "rest": 6066}, "worker": {"web": 8081}}
_CONF_HASH = "spark.operator/conf-hash"
_DEFAULT_SCALING: Object = {
    "metrics": [
        {
            "type": "ContainerResource",
            "containerResource": {
                "name": "cpu",
                "container": "worker",
                "target": {"type": "Utilization", "averageUtilization": 30},
            },
        }
    ],
    "behavior": {
        "scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]},
        "scaleDown": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 600}]},
    },
}


@dataclass(frozen=True, slots=True)
class ClusterObjects:
    """Without owner references. Spark's container is named after its role."""

    master: Object
    worker: Object
    lasting: tuple[Object, ...]  # Kept while the cluster is suspended.
    scaling: tuple[Object, ...]  # Removed together with the StatefulSets.


@dataclass(frozen=True, slots=True)
class _Cluster:
    name: str
    namespace: str
    spec: ClusterSpec
    settings: Settings
    conf: Conf
    options: daemon_options.DaemonOptions
    placements: Mapping[str, Placement] | None

    def selector(self, role: str) -> dict[str, str]:
        return {keys.CLUSTER_NAME: names.label_value(self.name), keys.ROLE: role}

    def role_spec(self, role: str) -> MasterSpec:
        return self.spec.master_spec if role == "master" else self.spec.worker_spec

    @property
    def options_map_name(self) -> str:
        return names.object_name(self.name, "-cluster-conf-map")


def build_cluster(
    name: str,
    namespace: str,
    spec: ClusterSpec,
    settings: Settings,
    placements: Mapping[str, Placement] | None = None,
) -> ClusterObjects:
    """`placements` is None without Kueue, empty before admission, and then keyed by role."""
    counts = spec.cluster_tolerations.instance_config
    for field, count in counts.wire().items():
        if count < 0:
            raise SpecError(f"spec.clusterTolerations.instanceConfig.{field}", "cannot be negative")
    properties = (
        {"spark.shuffle.service.enabled": "true"}
        | with_images_resolved(spec)
        | {f"{K8S}namespace": namespace}
    )
    options = daemon_options.daemon_options(properties)
    cluster = _Cluster(name, namespace, spec, settings, Conf(properties), options, placements)

    members = {keys.CLUSTER_NAME: names.label_value(name)}
    policy_name = names.object_name(name, "-worker")
    lasting = [
        _service(cluster, "master"),
        _service(cluster, "worker"),
        ingress_policy(policy_name, cluster.selector("worker"), members, {keys.ROLE: "driver"}),
    ]
    if options.file:
        data = {daemon_options.FILE: options.file}
        lasting.append(objects.config_map(cluster.options_map_name, data, "spec.sparkConf"))
    # An autoscaler leaves a StatefulSet of no replicas alone.
    workers = max(counts.init_workers, 1) if counts.autoscaled else counts.init_workers
    master, worker = _stateful_set(cluster, "master", 1), _stateful_set(cluster, "worker", workers)
    scaling = _scaling(cluster)
    labels = members | {keys.OPERATOR_NAME: settings.name, objects.VERSION_LABEL: objects.version_label(spec)}
    for each in (master, worker, *lasting, *scaling):
        objects.stamp(each, namespace, labels)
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
    _add_missing(
        spec, "ports", [{"name": name, "port": n, "targetPort": name} for name, n in _PORTS[role].items()]
    )
    metadata = _metadata(given.service_metadata, role, "serviceMetadata")
    return objects.manifest(
        kinds.SERVICE, names.cluster_service_name(cluster.name, role), metadata, spec=spec
    )


def _stateful_set(cluster: _Cluster, role: str, replicas: int) -> Object:
    given, field = cluster.role_spec(role), f"spec.{role}Spec.statefulSetSpec"
    metadata = _metadata(given.stateful_set_metadata, role, "statefulSetMetadata")
    spec = checked(given.stateful_set_spec, shapes.STATEFUL_SET_SPEC, field)
    template = _pod_template(cluster, role, spec.get("template"), f"{field}.template")
    selector = spec.setdefault("selector", {})
    overlay(selector, "matchLabels", cluster.selector(role))
    if cluster.placements is not None:
        queueing.drop_kueue_keys(metadata)
        if placement := cluster.placements.get(role):
            template = place(template, placement)
    # With the default policy, a StatefulSet would stop at its first gated pod.
    spec |= {"podManagementPolicy": "Parallel", "replicas": replicas, "template": template}
    if role == "worker":
        spec["serviceName"] = names.cluster_service_name(cluster.name, role)
    return objects.manifest(
        kinds.STATEFUL_SET, names.stateful_set_name(cluster.name, role), metadata, spec=spec
    )


def _pod_template(cluster: _Cluster, role: str, given: Object | None, field: str) -> Object:
    template = checked_template(given, field)
    version = objects.version_label(cluster.spec)
    overlay(template["metadata"], "labels", cluster.selector(role) | {objects.VERSION_LABEL: version})
    spec = template["spec"]
    spec["schedulerName"] = cluster.conf.text(f"{K8S}scheduler.name", "default-scheduler")
    spec.setdefault("terminationGracePeriodSeconds", 0)
    if role == "worker":
        service = names.cluster_service_name(cluster.name, role)
        domain = f"{service}.{cluster.namespace}.svc.{cluster.settings.cluster_domain}"
        extend(spec.setdefault("dnsConfig", {}), "searches", [domain])
    else:
        forbid_consolidation(template["metadata"])

    _add_missing(spec, "containers", [{"name": role}])
    container = next(each for each in spec["containers"] if each.get("name") == role)
    container_field = f"{field}.spec.containers[{role}]"
    container["image"] = cluster.conf.text(f"{K8S}container.image") or f"apache/spark:{version}"
    _add_missing(container, "ports", [{"name": name, "containerPort": n} for name, n in _PORTS[role].items()])
    _start_daemon(cluster, role, container)
    _pass_options(cluster, f"SPARK_{role.upper()}_OPTS", template, container, container_field)
    forbid_privilege_escalation(spec)
    if cluster.placements is not None:
        queueing.prepare_template(template, field)
        size_daemon(container, role, container_field)
    return template


def _start_daemon(cluster: _Cluster, role: str, container: Object) -> None:
    master = f"spark://{names.cluster_service_name(cluster.name, 'master')}:{_PORTS['master']['spark']}"
    script = daemon_start.worker_script(master) if role == "worker" else daemon_start.master_script()
    _add_missing(container, "env", [{"name": k, "value": v} for k, v in daemon_start.ENVIRONMENT.items()])
    extend(container, "command", ["bash"])
    extend(container, "args", ["-c", script])


def _pass_options(cluster: _Cluster, variable: str, template: Object, container: Object, field: str) -> None:
    options = cluster.options
    _add_missing(container, "env", [{"name": variable}])
    entry = next(each for each in container["env"] if each.get("name") == variable)
    if "valueFrom" in entry:
        raise SpecError(
            f"{field}.env[{variable}]", "cannot have valueFrom; use SPARK_DAEMON_JAVA_OPTS for that"
        )
    entry["value"] = f"{entry.get('value', '')} {options.variable}".lstrip()
    if options.file is None:
        return
    volume = "spark-cluster-conf"
    extend(template["spec"], "volumes", [{"name": volume, "configMap": {"name": cluster.options_map_name}}])
    extend(container, "volumeMounts", [{"name": volume, "mountPath": daemon_options.FOLDER}])
    # The daemons read the file only at their start, so an edit must change the template too.
    overlay(template["metadata"], "annotations", {_CONF_HASH: sha256(options.file.encode()).hexdigest()})
    if not options.file.isascii():  # Java decodes its options by the locale.
        _add_missing(container, "env", [{"name": "LC_ALL", "value": "C.UTF-8"}])


def _add_missing(parent: Object, key: str, entries: list[Object]) -> None:
    taken = {each.get("name") for each in parent.get(key, ())}
    extend(parent, key, [each for each in entries if each["name"] not in taken])


def _scaling(cluster: _Cluster) -> list[Object]:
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
        # Kubernetes refuses an autoscaler that could scale to nothing.
        spec |= {"minReplicas": max(counts.min_workers, 1), "maxReplicas": counts.max_workers}
        built.append(objects.manifest(kinds.AUTOSCALER, names.autoscaler_name(cluster.name), spec=spec))
    if counts.min_workers:
        # Keeping one worker of one available would block every node drain.
        budget = "minAvailable" if min(counts.min_workers, counts.init_workers) > 1 else "maxUnavailable"
        spec = {budget: 1, "selector": {"matchLabels": cluster.selector("worker")}}
        name = names.disruption_budget_name(cluster.name)
        built.append(objects.manifest(kinds.DISRUPTION_BUDGET, name, spec=spec))
    return built
