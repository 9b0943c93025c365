"""The executor pod that Spark builds. Written apart from the operator's sizing, so as to check it."""

import copy
import re
from collections.abc import Mapping

from e2e.sandbox.client import Object

MEBIBYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
DEFAULT_PROFILE = "0"
CONTAINER_NAME = "spark.kubernetes.executor.podTemplateContainerName"
DEFAULT_CONTAINER = "spark-kubernetes-executor"


class Conf(dict[str, str]):
    """A driver's Spark properties."""

    def flag(self, key: str, default: bool = False) -> bool:
        return self.get(key, str(default)).lower() == "true"

    def number(self, key: str, default: int) -> int:
        return int(self.get(key, default))

    def seconds(self, key: str, default: str) -> float:
        amount, unit = self._amount(key, default)
        return amount * SECONDS[unit or "s"]

    def mebibytes(self, key: str, default: str = "0") -> int:
        amount, unit = self._amount(key, default)
        return int(amount * MEBIBYTES[unit[:1] or "m"])

    def under(self, prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): value for key, value in self.items() if key.startswith(prefix)}

    def _amount(self, key: str, default: str) -> tuple[int, str]:
        digits, unit = re.findall(r"(\d+)([a-z]*)", self.get(key, default).lower())[0]
        return int(digits), unit


def executor_pod(
    conf: Conf,
    template: Object,
    driver: Object,
    executor_id: int,
    profile_id: str,
    profiles: Mapping[str, Mapping[str, str]],
) -> Object:
    spec = copy.deepcopy(template.get("spec", {}))
    containers = spec.get("containers") or [{}]
    chosen = conf.get(CONTAINER_NAME)
    container = next((c for c in containers if c.get("name") == chosen), containers[0])
    container.setdefault("name", DEFAULT_CONTAINER)
    container["image"] = (
        conf.get("spark.kubernetes.executor.container.image") or conf["spark.kubernetes.container.image"]
    )
    container["args"] = ["executor"]
    requests = _default_requests(conf) if profile_id == DEFAULT_PROFILE else profiles[profile_id]
    resources = container.setdefault("resources", {})
    resources.setdefault("requests", {}).update({name: requests[name] for name in ("cpu", "memory")})
    resources.setdefault("limits", {}).update(
        {name: amount for name, amount in requests.items() if name != "cpu"}
    )
    if profile_id == DEFAULT_PROFILE and (limit := conf.get("spark.kubernetes.executor.limit.cores")):
        resources["limits"]["cpu"] = limit
    spec["containers"] = [*(c for c in containers if c is not container), container]
    spec["restartPolicy"] = "Never"
    spec["terminationGracePeriodSeconds"] = int(
        conf.seconds("spark.kubernetes.executor.terminationGracePeriodSeconds", "30s")
    )
    spec["nodeSelector"] = (
        spec.get("nodeSelector", {})
        | conf.under("spark.kubernetes.node.selector.")
        | conf.under("spark.kubernetes.executor.node.selector.")
    )
    if name := conf.get(
        "spark.kubernetes.executor.scheduler.name", conf.get("spark.kubernetes.scheduler.name")
    ):
        spec["schedulerName"] = name
    metadata = _metadata(conf, template.get("metadata", {}), driver["metadata"], executor_id, profile_id)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _metadata(conf: Conf, template: Object, driver: Object, executor_id: int, profile_id: str) -> Object:
    def filled_in(prefix: str) -> dict[str, str]:
        return {
            key: value.replace("{{APP_ID}}", conf["spark.app.id"]).replace(
                "{{EXECUTOR_ID}}", str(executor_id)
            )
            for key, value in conf.under(prefix).items()
        }

    own_labels = {
        "spark-role": "executor",
        "spark-app-selector": conf["spark.app.id"],
        "spark-exec-id": str(executor_id),
        "spark-exec-resourceprofile-id": profile_id,
        **{
            key: driver["labels"][key]
            for key in ("spark-app-name", "spark-version")
            if key in driver["labels"]
        },
    }
    prefix = conf.get("spark.kubernetes.executor.podNamePrefix", f"spark-{driver['uid'][:13]}")
    owner = {
        "apiVersion": "v1",
        "kind": "Pod",
        "name": driver["name"],
        "uid": driver["uid"],
        "controller": True,
    }
    return template | {
        "name": f"{prefix}-exec-{executor_id}",
        "labels": template.get("labels", {}) | own_labels | filled_in("spark.kubernetes.executor.label."),
        "annotations": template.get("annotations", {}) | filled_in("spark.kubernetes.executor.annotation."),
        "ownerReferences": [owner],
    }


def _default_requests(conf: Conf) -> dict[str, str]:
    heap = conf.mebibytes("spark.executor.memory", "1g")
    factor = conf.get(
        "spark.executor.memoryOverheadFactor", conf.get("spark.kubernetes.memoryOverheadFactor", "0.1")
    )
    overhead = max(int(float(factor) * heap), conf.mebibytes("spark.executor.minMemoryOverhead", "384m"))
    memory = heap + conf.mebibytes("spark.executor.memoryOverhead", str(overhead))
    if conf.flag("spark.memory.offHeap.enabled"):
        memory += conf.mebibytes("spark.memory.offHeap.size")
    if conf.get("spark.kubernetes.resource.type") == "python":
        memory += conf.mebibytes("spark.executor.pyspark.memory")
    custom = conf.under("spark.executor.resource.")
    names = [key.removesuffix(".amount") for key in custom if key.endswith(".amount")]
    return {
        "cpu": conf.get("spark.kubernetes.executor.request.cores", conf.get("spark.executor.cores", "1")),
        "memory": f"{memory}Mi",
        **{f"{custom[f'{name}.vendor']}/{name}": custom[f"{name}.amount"] for name in names},
    }
