"""Spark's feature steps that create the driver's Service and the executors' NetworkPolicy."""

from spark_kueue.controller.spark import names, objects, versions
from spark_kueue.controller.spark.conf import K8S, Conf, conf_error
from spark_kueue.controller.spark.submission import Build
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object

BLOCK_MANAGER_PORT = 7079


def driver_ports(conf: Conf, block_manager_default: int = BLOCK_MANAGER_PORT) -> dict[str, int]:
    """Returns the driver's port numbers by their names."""
    ports = {
        "driver-rpc-port": conf.port("spark.driver.port", 7078),
        "blockmanager": conf.port("spark.driver.blockManager.port", block_manager_default),
        "spark-ui": conf.port("spark.ui.port", 4040),
    }
    if conf.version >= versions.CONNECT_PORT:
        ports["spark-connect"] = conf.port("spark.connect.grpc.binding.port", 15002)
    return ports


def driver_service(build: Build) -> None:
    """Adds the headless Service by which executors reach the driver."""
    job, conf, prefix = build.job, build.job.conf, f"{K8S}driver.service."
    for key in ("spark.driver.host", "spark.driver.bindAddress"):
        if key in conf:
            raise conf_error(key, "cannot be set on Kubernetes, where it follows from the driver's pod")
    ports = driver_ports(conf)
    spec: Object = {
        "clusterIP": "None",
        "ipFamilyPolicy": conf.choice(
            f"{prefix}ipFamilyPolicy", "SingleStack", "PreferDualStack", "RequireDualStack"
        ),
        "selector": build.selector,
        "ports": [{"name": name, "port": port, "targetPort": port} for name, port in ports.items()],
    }
    if conf.version >= versions.CONNECT_APP_PROTOCOL:
        spec["ports"][-1]["appProtocol"] = "grpc"
    # Spark's default is IPv4, which an IPv6-only cluster refuses. Without a family, the cluster chooses.
    if (key := f"{prefix}ipFamilies") in conf:
        spec["ipFamilies"] = conf.choice(key, "IPv4", "IPv6", "IPv4,IPv6", "IPv6,IPv4").split(",")
    if f"{prefix}publishNotReadyAddresses" in conf and conf.version >= versions.NOT_READY_ADDRESSES:
        spec["publishNotReadyAddresses"] = conf.flag(f"{prefix}publishNotReadyAddresses")
    name = names.service_name(job.name_prefix, "-driver-svc")
    metadata = {"labels": conf.under(f"{prefix}label."), "annotations": conf.under(f"{prefix}annotation.")}
    build.dependents.append(objects.manifest(kinds.SERVICE, name, metadata, spec=spec))
    conf.values["spark.driver.host"] = f"{name}.{job.namespace}.svc"
    conf.values["spark.driver.port"] = str(ports["driver-rpc-port"])
    conf.values["spark.driver.blockManager.port"] = str(ports["blockmanager"])


def executor_network_policy(build: Build) -> None:
    """Adds a NetworkPolicy that lets only the application's own pods reach its executors."""
    if build.job.conf.version < versions.NETWORK_POLICY:
        return
    application = {keys.APP_ID: build.job.app_id}
    executors = application | {keys.ROLE: "executor"}
    build.dependents.append(ingress_policy(build.job.name("-policy"), executors, application))


def ingress_policy(name: str, protected: dict[str, str], *allowed: dict[str, str]) -> Object:
    """Returns a NetworkPolicy that lets only pods with `allowed` labels reach pods with `protected` ones."""
    spec = {
        "podSelector": {"matchLabels": protected},
        "ingress": [{"from": [{"podSelector": {"matchLabels": labels}} for labels in allowed]}],
    }
    return objects.manifest(kinds.NETWORK_POLICY, name, spec=spec)
