"""Sets the resource requests of a queued cluster's master or worker."""

from spark_kueue.controller.spark import units
from spark_kueue.controller.spark.objects import add_missing
from spark_kueue.controller.spark.sizing import DEFAULT_HEAP_MIB, JVM_OVERHEAD_FACTOR, LEAST_OVERHEAD_MIB
from spark_kueue.models import footprint
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.quantity import quantity

_CORES, _MEMORY, _DAEMON_MEMORY = "SPARK_WORKER_CORES", "SPARK_WORKER_MEMORY", "SPARK_DAEMON_MEMORY"


def size_daemon(container: Object, role: str, field: str) -> None:
    """Fills in the container's missing requests, and limits a worker's cores and memory to them.

    Otherwise a worker would offer the whole node to executors, which is more than Kueue admitted.
    """
    variables = {each.get("name"): each.get("value") for each in container.get("env", ())}

    def literal(name: str) -> str | None:
        """Returns a variable's value, unless only the kubelet can work it out."""
        value = variables.get(name)
        return value.strip() if value and "$(" not in value else None

    def mebibytes(name: str) -> int:
        size = units.spark_size(literal(name) or f"{DEFAULT_HEAP_MIB}m", unit=1)
        if size is None or size < units.MIB:
            raise SpecError(f"{field}.env[{name}]", "must be a whole number with a unit, such as 512m or 2g")
        return size // units.MIB

    is_worker = role == "worker"
    cores = literal(_CORES) or "1" if is_worker else "1"
    if not cores.isdigit() or not quantity(cores):
        raise SpecError(f"{field}.env[{_CORES}]", "must be a whole number above 0")
    daemon = mebibytes(_DAEMON_MEMORY)
    offered = mebibytes(_MEMORY) if is_worker else 0
    heaps = daemon + offered
    memory = f"{heaps + max(int(heaps * JVM_OVERHEAD_FACTOR), LEAST_OVERHEAD_MIB)}Mi"

    resources = container.setdefault("resources", {})
    given = footprint.requests(resources)
    requests = resources["requests"] = {"cpu": cores, "memory": memory} | given
    if not is_worker:
        return
    if "memory" in given:
        # The worker offers executors its memory request minus its own heap. If that is under 1g, it offers up
        # to 1g, as Spark would.
        requested = int(quantity(given["memory"]) or 0) // units.MIB
        offered = max(requested - daemon, min(requested, DEFAULT_HEAP_MIB), 1)
    offer = {_CORES: str(max(int(quantity(requests["cpu"]) or 0), 1)), _MEMORY: f"{offered}m"}
    add_missing(container, "env", [{"name": name, "value": value} for name, value in offer.items()])
