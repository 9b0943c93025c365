"""Makes the requests of a queued master or worker explicit, and a worker's offer match them."""

from spark_kueue.controller.spark import units
from spark_kueue.controller.spark.pod import extend
from spark_kueue.controller.spark.sizing import DEFAULT_HEAP_MIB, JVM_OVERHEAD_FACTOR, LEAST_OVERHEAD_MIB
from spark_kueue.models import footprint
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.quantity import quantity

_CORES, _MEMORY, _DAEMON_MEMORY = "SPARK_WORKER_CORES", "SPARK_WORKER_MEMORY", "SPARK_DAEMON_MEMORY"


def size_daemon(container: Object, role: str, field: str) -> None:
    """Changes the container in place. Left alone, a worker offers executors the whole node."""
    variables = {each.get("name"): each.get("value") for each in container.get("env", ())}

    def literal(name: str) -> str | None:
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
        # Spark's own rule for a machine, applied to the request: all but the daemon's share, or else 1g.
        requested = int(quantity(given["memory"]) or 0) // units.MIB
        offered = max(requested - daemon, min(requested, DEFAULT_HEAP_MIB), 1)
    offer = {_CORES: str(max(int(quantity(requests["cpu"]) or 0), 1)), _MEMORY: f"{offered}m"}
    extend(
        container, "env", [{"name": name, "value": offer[name]} for name in offer if name not in variables]
    )
