"""The pod status that a kubelet would report."""

import math
import time
from dataclasses import dataclass, field

from e2e.sandbox.client import Object

KILLED = 137


def timestamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def spark_container(pod: Object) -> Object:
    containers: list[Object] = pod["spec"]["containers"]
    launched = (c for c in containers if c.get("args", [""])[0] in ("driver", "executor"))
    return next(launched, containers[0])


@dataclass(frozen=True)
class Exit:
    code: int
    out_of_memory: bool = False
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class KubeletStop:
    """Why the kubelet stops a pod that nobody has deleted."""

    reason: str
    message: str
    # A disruption sets the DisruptionTarget condition, and leaves the phase to the containers' exit codes.
    is_disruption: bool = True
    longest_grace: float = math.inf


@dataclass
class Containers:
    """What has become of a pod's containers."""

    accepted_at: float = field(default_factory=time.time)
    waiting_reason: str = "ContainerCreating"
    started_at: float | None = None
    ready: bool = False
    spark_exit: Exit | None = None
    # Set when the kubelet has stopped every container that still ran. The code is that of Spark's container.
    stopped: Exit | None = None
    sidecar_exit_code: int = 143
    kubelet_stop: KubeletStop | None = None


def pod_status(pod: Object, containers: Containers) -> Object:
    spec, spark = pod["spec"], spark_container(pod)
    spark_exit = containers.spark_exit or containers.stopped
    sidecar_exit = containers.stopped and Exit(containers.sidecar_exit_code, at=containers.stopped.at)
    exits = [spark_exit if container is spark else sidecar_exit for container in spec["containers"]]
    phase = _phase(containers, exits)
    initialized = bool(containers.started_at) or "initContainers" not in spec
    statuses = [
        _container_status(container, _state(container, containers, ended, initialized), containers)
        for container, ended in zip(spec["containers"], exits, strict=True)
    ]
    ready = all(status["ready"] for status in statuses)
    status: Object = {
        "phase": phase,
        "startTime": timestamp(containers.accepted_at),
        "conditions": [
            {"type": "Initialized", "status": str(initialized)},
            {"type": "ContainersReady", "status": str(ready)},
            {"type": "Ready", "status": str(ready)},
        ],
        "containerStatuses": statuses,
    }
    for container in spec.get("initContainers", ()):
        ended: Exit | None = Exit(0, at=containers.started_at or 0)
        if container.get("restartPolicy") == "Always":
            # A native sidecar is stopped once the others have ended, and has no say in the phase.
            ended = (
                Exit(containers.sidecar_exit_code, at=spark_exit.at) if spark_exit and all(exits) else None
            )
        state = _state(container, containers, ended, initialized)
        status.setdefault("initContainerStatuses", []).append(_container_status(container, state, containers))
    # The kubelet says why it stopped a pod only once all containers have ended. If they all exit with 0 in
    # a disruption, the pod has succeeded, and the condition is the only trace.
    if (stop := containers.kubelet_stop) and all(exits):
        if stop.is_disruption:
            cause = {"reason": "TerminationByKubelet", "message": stop.message}
            status["conditions"].append({"type": "DisruptionTarget", "status": "True", **cause})
        if phase == "Failed":
            status["reason"], status["message"] = stop.reason, stop.message
    return status


def _phase(containers: Containers, exits: list[Exit | None]) -> str:
    if not all(exits):
        return "Running" if containers.started_at else "Pending"
    past_deadline = containers.kubelet_stop and not containers.kubelet_stop.is_disruption
    failed = past_deadline or not containers.started_at or any(ended and ended.code for ended in exits)
    return "Failed" if failed else "Succeeded"


def _state(container: Object, containers: Containers, ended: Exit | None, initialized: bool) -> Object:
    if containers.started_at and ended:
        reason = "OOMKilled" if ended.out_of_memory else "Error" if ended.code else "Completed"
        times = {"startedAt": timestamp(containers.started_at), "finishedAt": timestamp(ended.at)}
        return {"terminated": {"exitCode": ended.code, "reason": reason, **times}}
    if containers.started_at:
        return {"running": {"startedAt": timestamp(containers.started_at)}}
    if ended and initialized:
        message = "The container could not be located when the pod was terminated"
        return {"terminated": {"exitCode": KILLED, "reason": "ContainerStatusUnknown", "message": message}}
    if containers.waiting_reason == "ImagePullBackOff":
        message = f'Back-off pulling image "{container["image"]}"'
        return {"waiting": {"reason": containers.waiting_reason, "message": message}}
    return {"waiting": {"reason": containers.waiting_reason if initialized else "PodInitializing"}}


def _container_status(container: Object, state: Object, containers: Containers) -> Object:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": "running" in state and containers.ready,
        "started": "running" in state,
        "restartCount": 0,
        "state": state,
    }
