"""How to steer the simulated node: with annotations, so that it works from any process and from kubectl.

Put them on a pod at any time, or on a job's pods ahead of time through its Spark conf.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from e2e.sandbox.client import Object

PREFIX = "simulated.spark.operator/"
NODE_LABEL = PREFIX + "node"
LOST_ANNOTATION = PREFIX + "lost"
AMPLE_CAPACITY = {"cpu": "100000", "memory": "1Pi", "ephemeral-storage": "1Pi", "nvidia.com/gpu": "10000"}


@dataclass(frozen=True)
class Behaviour:
    """What a pod does. Left alone it starts at once, is ready, and runs until it is stopped."""

    image_missing: bool = False
    start_seconds: float = 0
    ready: bool = True
    # Spark's container ends this long after its start. Other containers go on until the pod is stopped.
    run_seconds: float | None = None
    # 137 is a killed JVM: such a driver does not clean up.
    exit_code: int = 0
    out_of_memory: bool = False
    # What Spark's container prints just before it exits.
    last_words: str = ""
    # How long the kubelet takes to answer a request for the pod's log.
    log_seconds: float = 0
    # Where port forwarding leads: for a port of the pod, that of a server on loopback.
    ports: Mapping[str, int] = field(default_factory=dict)
    # The kubelet evicts the pod, as it does under node pressure.
    evicted: bool = False
    # The kubelet stops the pod, as it does in a graceful shutdown of its node.
    node_shutdown: bool = False
    # The answer of Spark's container to SIGTERM. Past the grace period the pod is killed.
    stop_seconds: float = 0
    stop_exit_code: int = 143
    # The exit code of each other container when the pod is stopped.
    sidecar_exit_code: int = 143

    # Drivers only. The executors that the job could use under dynamic allocation: in all, or by profile id.
    demand: int | Mapping[str, int] | None = None
    # The requests of each resource profile but "0", by id.
    profiles: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Work that sets the demand instead, after which the driver exits. A list is a stage, with the seconds
    # of each of its tasks; a number is seconds spent in the driver alone.
    stages: Sequence[Sequence[float] | float] | None = None

    @classmethod
    def of(cls, pod: Object) -> Self:
        annotations = pod["metadata"].get("annotations", {})
        return cls(
            **{
                key.removeprefix(PREFIX).replace("-", "_"): json.loads(value)
                for key, value in annotations.items()
                if key.startswith(PREFIX)
            }
        )


def annotations(**behaviour: Any) -> dict[str, str]:
    """The annotations for some fields of Behaviour."""
    if unknown := behaviour.keys() - {known.name for known in fields(Behaviour)}:
        raise TypeError(f"Behaviour has no field {', '.join(sorted(unknown))}")
    return {PREFIX + name.replace("_", "-"): json.dumps(value) for name, value in behaviour.items()}


def spark_conf(role: str, **behaviour: Any) -> dict[str, str]:
    """The Spark conf that gives every "driver" or "executor" pod of a job this behaviour."""
    return {
        f"spark.kubernetes.{role}.annotation.{key}": value for key, value in annotations(**behaviour).items()
    }


def node(
    name: str,
    labels: Mapping[str, str] | None = None,
    capacity: Mapping[str, str] = AMPLE_CAPACITY,
    taints: Sequence[Object] = (),
) -> Object:
    """A Node that the simulator takes charge of once it is created."""
    resources = {"pods": "100000", **capacity}
    well_known = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {NODE_LABEL: "true", **well_known, **(labels or {})}},
        "spec": {"taints": list(taints)},
        "status": {"capacity": resources, "allocatable": resources},
    }
