"""Computes the resources of Spark's container. Pods and Workloads both get their sizes from here."""

from spark_kueue.controller.spark import units, versions
from spark_kueue.controller.spark.conf import K8S, LARGEST_INT, Conf, conf_error
from spark_kueue.models.base import Object
from spark_kueue.models.names import is_label_key
from spark_kueue.models.quantity import quantity

OVERHEAD_FACTOR = f"{K8S}memoryOverheadFactor"
DEFAULT_HEAP_MIB = 1024
LEAST_OVERHEAD_MIB = 384
JVM_OVERHEAD_FACTOR = 0.1
_NON_JVM_OVERHEAD_FACTOR = 0.4


def default_overhead_factor(conf: Conf, language: str) -> float:
    """Returns the share of the heap that is added as overhead, unless the role sets its own."""
    default = JVM_OVERHEAD_FACTOR if language == "java" else _NON_JVM_OVERHEAD_FACTOR
    return conf.factor(OVERHEAD_FACTOR, default)


def size_container(container: Object, conf: Conf, role: str, language: str) -> None:
    """Sets the requests and limits of a driver's or executor's container, over those of its template."""
    template = container.get("resources", {})
    cores = conf.integer(f"spark.{role}.cores", 1, least=1)
    cpu = conf.quantity(f"{K8S}{role}.request.cores") or str(cores)
    fixed = {"memory": f"{_memory_mib(conf, role, language)}Mi"} | _devices(conf, role)
    limits = template.get("limits", {}) | fixed
    limit_key = f"{K8S}{role}.limit.cores"
    if limit := conf.quantity(limit_key):
        limits["cpu"] = limit
    if "cpu" in limits and (quantity(limits["cpu"]) or 0) < (quantity(cpu) or 0):
        raise conf_error(
            limit_key, f"the {role}'s CPU limit, set here or in its template, is below its request"
        )
    requests = template.get("requests", {}) | {"cpu": cpu} | fixed
    container["resources"] = template | {"requests": requests, "limits": limits}


def _memory_mib(conf: Conf, role: str, language: str) -> int:
    """Returns the heap plus its overhead. An executor also has off-heap and PySpark memory."""
    heap = conf.size(f"spark.{role}.memory", DEFAULT_HEAP_MIB)
    factor_key = f"spark.{role}.memoryOverheadFactor"
    factor = conf.factor(factor_key, default_overhead_factor(conf, language))
    if factor == 0 and factor_key in conf:
        raise conf_error(factor_key, "must be above 0")
    least = LEAST_OVERHEAD_MIB
    if conf.version >= versions.MIN_MEMORY_OVERHEAD:
        least = conf.size(f"spark.{role}.minMemoryOverhead", least)
    total = heap + conf.size(f"spark.{role}.memoryOverhead", max(int(min(factor * heap, LARGEST_INT)), least))
    if role == "driver":
        return total
    off_heap = conf.size("spark.memory.offHeap.size", 0, unit=1) // units.MIB
    if conf.flag("spark.memory.offHeap.enabled"):
        if not off_heap:
            raise conf_error("spark.memory.offHeap.size", "must be at least 1m; a bare number counts bytes")
        total += off_heap
    python = conf.size("spark.executor.pyspark.memory", 0)
    return total + python if language == "python" else total


def _devices(conf: Conf, role: str) -> dict[str, str]:
    """Returns the extended resources that a role asks for, such as `nvidia.com/gpu`."""
    prefix = f"spark.{role}.resource."
    devices = {}
    for name in dict.fromkeys(key.partition(".")[0] for key in conf.under(prefix)):
        amount_key, vendor_key = f"{prefix}{name}.amount", f"{prefix}{name}.vendor"
        if amount_key not in conf:
            raise conf_error(amount_key, "is required")
        amount = conf.integer(amount_key, 0, least=-LARGEST_INT)
        if amount > 0:
            resource = f"{conf.text(vendor_key)}/{name}"
            if not is_label_key(resource):
                raise conf_error(vendor_key, "must be the vendor's domain, such as nvidia.com")
            devices[resource] = str(amount)
    return devices
