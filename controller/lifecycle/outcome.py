"""Finds out how a driver pod ended: from Spark's container, unless Kubernetes stopped the pod."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from spark_kueue.controller.decision.pods import Driver, Pod
from spark_kueue.models import reasons
from spark_kueue.models.base import Object
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import StateName

# Maps the reason of a pod's DisruptionTarget condition to the reason that the job reports.
_DISRUPTIONS = {
    "EvictionByEvictionAPI": reasons.DRAINED,
    "PreemptionByScheduler": reasons.PREEMPTED_BY_SCHEDULER,
    "DeletionByTaintManager": reasons.NODE_TAINTED,
    "DeletionByPodGC": reasons.NODE_LOST,
}
# A pod has one of these as `status.reason` if a node shutdown stopped it or kept it from starting.
_SHUTDOWN_REASONS = ("Terminated", reasons.NODE_SHUTDOWN)
_WAIT_FOR_PHASE = timedelta(seconds=30)


@dataclass(frozen=True, slots=True)
class Outcome:
    """The state, reason and message with which an attempt ends."""

    state: StateName
    reason: str | None
    message: str
    ran: bool = False  # Spark's container was started, even if the operator never saw it running.


def outcome_of(pod: Pod) -> Outcome | None:
    """Returns how the driver ended, or None while it may still run."""
    if pod.driver is None:
        return None
    if disruption := _disruption(pod, pod.driver):
        cause, detail = disruption
        message = f"Kubernetes stopped driver pod {pod.ref.name} ({cause}). {detail}".strip()
        return Outcome(StateName.DRIVER_EVICTED, cause, message, _has_run(pod.driver))
    ended = _own_end(pod, pod.driver)
    if not pod.deleting:
        return ended
    if ended is None:
        return _failed(reasons.DRIVER_DELETED, f"Driver pod {pod.ref.name} was deleted before it ended.")
    if ended.state != StateName.SUCCEEDED:
        return ended
    message = f"Driver pod {pod.ref.name} exited 0, but it is unknown whether that was before its deletion."
    return _failed(reasons.OUTCOME_UNKNOWN, message, ended.ran)


def phase_expected_by(pod: Pod) -> datetime | None:
    """Returns until when to wait for the final phase of a driver whose containers have all exited.

    The kubelet reports the exits first. Only with the phase does it say whether it stopped the pod itself.
    """
    if pod.driver is None or not pod.live or pod.deleting or pod.has_running_container:
        return None
    finished_at = _termination(pod.driver).get("finishedAt")
    return datetime.fromisoformat(finished_at) + _WAIT_FOR_PHASE if finished_at else None


def _disruption(pod: Pod, driver: Driver) -> tuple[Reason, str] | None:
    """Returns the cause and Kubernetes' words, if the cluster took the pod away while it was working."""
    status = driver.status
    if not pod.live and status.get("reason") in _SHUTDOWN_REASONS:
        return reasons.NODE_SHUTDOWN, status.get("message", "")
    conditions: list[Object] = status.get("conditions", [])
    target = next((each for each in conditions if each["type"] == "DisruptionTarget"), {})
    if target.get("status") != "True":
        return None
    reason, message = target.get("reason"), target.get("message", "")
    if reason == "TerminationByKubelet":
        # A pod whose containers all exit 0 has no reason of its own, so the kubelet's message is read.
        if "node shutdown" in message:
            return reasons.NODE_SHUTDOWN, message
        under_pressure = status.get("reason") == "Evicted" or message.startswith("The node ")
        return reasons.NODE_PRESSURE if under_pressure else reasons.DISRUPTED, message
    # The condition alone stops nothing: the deletion that should follow it may never come.
    if not (pod.deleting or reason == "DeletionByPodGC"):
        return None
    # A drain also evicts pods that have ended. Both times are in UTC, so they compare as text.
    finished_at = _termination(driver).get("finishedAt")
    if finished_at and finished_at < (target.get("lastTransitionTime") or ""):
        return None
    return _DISRUPTIONS.get(reason or "", reasons.DISRUPTED), message


def _own_end(pod: Pod, driver: Driver) -> Outcome | None:
    """Returns the outcome that the pod's status shows, leaving disruptions and deletion aside."""
    status, terminated, ran = driver.status, _termination(driver), _has_run(driver)
    # The kubelet gives a reason only if it ended the pod itself, and then the exit code means nothing.
    if not pod.live and (reason := status.get("reason")):
        state_name = StateName.DRIVER_EVICTED if reason == "Evicted" else StateName.FAILED
        return Outcome(
            state_name, reason, f"The driver pod failed ({reason}): {status.get('message', '')}", ran
        )
    if driver.spark.get("restartCount"):
        return _failed(reasons.DRIVER_RESTARTED, "The driver's container restarted.", ran=True)
    if terminated.get("exitCode"):
        return _exited(driver.container, terminated, ran)
    if terminated or pod.phase == "Succeeded":
        return Outcome(StateName.SUCCEEDED, None, "The driver exited 0.", ran=True)
    for container in status.get("initContainerStatuses", ()):
        ended = container.get("state", {}).get("terminated", {})
        if ended.get("exitCode") and container["name"] not in driver.sidecars:
            return _exited(container["name"], ended, ran=False)
    return _failed(reasons.POD_FAILED, "The driver pod failed.") if pod.phase == "Failed" else None


def _failed(reason: str, message: str, ran: bool = False) -> Outcome:
    return Outcome(StateName.FAILED, reason, message, ran)


def _termination(driver: Driver) -> Object:
    """Returns `state.terminated` of Spark's container, which is empty until it has exited."""
    terminated: Object = driver.spark.get("state", {}).get("terminated", {})
    return terminated


def _has_run(driver: Driver) -> bool:
    terminated = _termination(driver)
    return bool(terminated) and terminated.get("reason") not in ("StartError", "ContainerStatusUnknown")


def _exited(container: str, terminated: Object, ran: bool) -> Outcome:
    reason = terminated.get("reason") or "Error"
    message = f"The driver's container {container} exited {terminated['exitCode']} ({reason})."
    return _failed(reason, f"{message} {terminated.get('message', '')}".strip(), ran)
