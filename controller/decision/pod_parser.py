"""Reduces a pod from the API server to the `Pod` that is cached. This runs once for each watch event."""

import sys
from datetime import UTC, datetime, timedelta
from itertools import chain

import orjson

from spark_kueue.controller.decision.executor_deaths import cause_of_death
from spark_kueue.controller.decision.plan import LONGEST_MESSAGE, ref_of
from spark_kueue.controller.decision.pods import Driver, Pod, Trouble, has_exited_cleanly
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object
from spark_kueue.models.dicts import pick
from spark_kueue.models.footprint import Footprint, footprint
from spark_kueue.models.kinds import POD

_ORDINARY_WAITS = {"ContainerCreating", "PodInitializing"}
_LONGEST_GRACE_SECONDS = 10**8
_QUOTES_LOG = "FallbackToLogsOnError"
_NO_DEVICES: frozenset[str] = frozenset()
# The fields of a pod's spec, besides its containers, that affect its quota or its choice of node.
SCHEDULING_FIELDS = (
    "affinity",
    "nodeSelector",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
)


def parse_pod(raw: Object, label: str) -> Pod | None:
    """Returns None for a pod without `label`, the label that holds the name of the pod's resource."""
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    labels = metadata.get("labels", {})
    if label not in labels:
        return None
    owner = (metadata.get("ownerReferences") or [{}])[0]
    gates = tuple(gate["name"] for gate in spec.get("schedulingGates", ()))
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    scheduled = conditions.get("PodScheduled", {})
    deadline, grace = _deletion(metadata)
    phase, role = sys.intern(status.get("phase", "Pending")), sys.intern(labels.get(keys.ROLE, ""))
    ready = phase == "Running" and conditions.get("Ready", {}).get("status") == "True"
    containers, requested = status.get("containerStatuses", ()), footprint(spec)
    running = ready or any("running" in each.get("state", ()) for each in containers)
    spark_exit = _spark_exit(spec, containers) if role == "executor" and containers and not ready else None
    annotations = metadata.get("annotations", {})
    return Pod(
        ref=ref_of(POD, metadata),
        job=labels[label],
        role=role,
        owner_kind=owner.get("kind"),
        owner_name=owner.get("name"),
        owner_uid=owner.get("uid"),
        created=metadata["creationTimestamp"],
        phase=phase,
        ready=ready,
        exited_cleanly=not ready and any(map(has_exited_cleanly, containers)),
        has_running_container=running,
        outlives_spark=running and spark_exit is not None,
        death=_death(status, conditions, spark_exit or {}, deadline) if role == "executor" else None,
        node=spec.get("nodeName"),
        placed=_placed(metadata, status, scheduled) if "nodeName" in spec or "startTime" in status else None,
        finished=_finished(containers) if phase in ("Succeeded", "Failed") else None,
        gates=gates,
        workload=annotations.get(keys.WORKLOAD),
        footprint=requested,
        overhead=footprint({"resources": {"requests": spec["overhead"]}}) if "overhead" in spec else (),
        added_devices=_added_devices(metadata, requested),
        applied_hash=annotations.get(keys.APPLIED_HASH),
        trouble=None if ready else _trouble(status, scheduled),
        counted_by_kueue=labels.get(keys.MANAGED) == "true",
        deletion_deadline=deadline,
        deletion_grace=grace,
        half_deleted=deadline is not None and not grace and not metadata.get("finalizers"),
        gated_manifest=_gated_manifest(metadata, spec) if keys.QUOTA_GATE in gates else None,
        sizing=_scheduling_spec(spec) if _may_be_resized(role, phase, annotations) else None,
        driver=_driver(metadata, spec, status) if role == "driver" else None,
    )


def _deletion(metadata: Object) -> tuple[datetime | None, timedelta]:
    """Returns when a deleted pod's grace period ends, and how long that period is."""
    seconds = metadata.get("deletionGracePeriodSeconds", 0)
    grace = timedelta(seconds=min(seconds, _LONGEST_GRACE_SECONDS))
    if seconds > _LONGEST_GRACE_SECONDS:  # Such a value means "never", and would overflow a datetime.
        return datetime.fromisoformat(metadata["creationTimestamp"]) + grace, grace
    deadline = metadata.get("deletionTimestamp")
    return datetime.fromisoformat(deadline) if deadline else None, grace


def _placed(metadata: Object, status: Object, scheduled: Object) -> str:
    bound = scheduled.get("status") == "True" and scheduled.get("lastTransitionTime")
    return str(bound or status.get("startTime") or metadata["creationTimestamp"])


def _finished(containers: list[Object]) -> str | None:
    exits = (each.get("state", {}).get("terminated", {}).get("finishedAt") for each in containers)
    return max(filter(None, exits), default=None)


def _spark_exit(spec: Object, containers: list[Object]) -> Object | None:
    """Returns how an executor's Spark container ended, if it has."""
    spark = _spark_container(spec, "SPARK_EXECUTOR_ID")
    state: Object = next((each.get("state", {}) for each in containers if each["name"] == spark), {})
    return state.get("terminated")


def _death(status: Object, conditions: Object, spark_exit: Object, deletion: datetime | None) -> str | None:
    """Returns why an executor died. One that Spark or the operator deleted has not died."""
    if deletion and spark_exit.get("reason") != "OOMKilled":
        disrupted = conditions.get("DisruptionTarget", {}).get("status") == "True"
        return reasons.EXECUTOR_DISRUPTED if disrupted else None
    if not (spark_exit.get("exitCode") or status.get("phase") == "Failed"):
        return None
    return cause_of_death(status.get("reason") or spark_exit.get("reason"), spark_exit.get("exitCode"))


def _spark_container(spec: Object, variable: str) -> str:
    """Finds Spark's container by a variable that Spark sets, else by its usual name, else as the last one."""
    last_first = spec["containers"][::-1]
    marked = (each for each in last_first if any(env["name"] == variable for env in each.get("env", ())))
    named = (each for each in last_first if each["name"].startswith("spark-kubernetes-"))
    return str(next(chain(marked, named, last_first))["name"])


def _added_devices(metadata: Object, requested: Footprint) -> frozenset[str]:
    """Returns the devices that admission added. `managedFields` lists only what clients wrote."""
    devices = [resource for _, resource, _ in requested if "/" in resource]
    if not devices or "managedFields" not in metadata:
        return _NO_DEVICES
    written = orjson.dumps(metadata["managedFields"]).decode()
    return frozenset(each for each in devices if f'"f:{each}"' not in written)


def _trouble(status: Object, scheduled: Object) -> Trouble | None:
    if scheduled.get("reason") == "Unschedulable":
        return Trouble("Unschedulable", _cut(scheduled.get("message", "")))
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = container.get("state", {})
        waiting, ended = state.get("waiting", {}), state.get("terminated", {})
        if waiting.get("reason") and waiting["reason"] not in _ORDINARY_WAITS:
            return Trouble(waiting["reason"], _cut(waiting.get("message", f"container {container['name']}")))
        if ended.get("exitCode"):
            message = f"container {container['name']} exited {ended['exitCode']}"
            return Trouble(ended.get("reason", "Error"), message)
    return Trouble(status["reason"], _cut(status.get("message", ""))) if status.get("reason") else None


def _may_be_resized(role: str, phase: str, annotations: Object) -> bool:
    return keys.WORKLOAD in annotations and (role == "master" or (role == "driver" and phase == "Pending"))


def _gated_manifest(metadata: Object, spec: Object) -> Object:
    kept = {key: metadata.get(key, {}) for key in ("labels", "annotations")}
    return {"metadata": kept, "spec": _scheduling_spec(spec)}


def _scheduling_spec(spec: Object) -> Object:
    kept = pick(spec, *SCHEDULING_FIELDS, "schedulingGates", "topologySpreadConstraints")
    for group, containers in pick(spec, "initContainers", "containers").items():
        kept[group] = [pick(each, "name", "image", "resources", "restartPolicy") for each in containers]
    return kept


def _driver(metadata: Object, spec: Object, status: Object) -> Driver:
    return Driver(
        container=_spark_container(spec, "SPARK_DRIVER_BIND_ADDRESS"),
        stopped_at=_stopped_at(metadata) if spec.get("activeDeadlineSeconds") == 1 else None,
        sidecars=frozenset(
            each["name"] for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"
        ),
        status=_trimmed_status(spec, status),
        app_id=metadata["labels"].get(keys.APP_ID),
        awaited_keys=_config_map_keys(spec) if status.get("phase", "Pending") == "Pending" else (),
    )


def _config_map_keys(spec: Object) -> tuple[tuple[str, str], ...]:
    sources = (volume["configMap"] for volume in spec.get("volumes", ()) if "configMap" in volume)
    return tuple((each.get("name", ""), item["key"]) for each in sources for item in each.get("items", ()))


def _stopped_at(metadata: Object) -> datetime | None:
    seconds = metadata.get("annotations", {}).get(keys.STOPPED_AT, "")
    return datetime.fromtimestamp(int(seconds), UTC) if seconds.isdecimal() and len(seconds) <= 10 else None


def _trimmed_status(spec: Object, status: Object) -> Object:
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    quoting = {each["name"] for each in containers if each.get("terminationMessagePolicy") == _QUOTES_LOG}
    kept = pick(status, "phase", "reason", "message", "startTime", "conditions")
    for group, statuses in pick(status, "initContainerStatuses", "containerStatuses").items():
        kept[group] = [pick(each, "name", "ready", "restartCount", "state", "lastState") for each in statuses]
        kept[group] = [_without_log(each) if each["name"] in quoting else each for each in kept[group]]
    return kept


def _without_log(container: Object) -> Object:
    """Removes the termination messages that the kubelet took from the log, since they can hold a secret."""
    for key in ("state", "lastState"):
        ended = container.get(key, {}).get("terminated", {})
        if "message" in ended and ended.get("reason") in ("Error", "OOMKilled"):
            rest = {field: value for field, value in ended.items() if field != "message"}
            container = container | {key: {"terminated": rest}}
    return container


def _cut(message: str) -> str:
    return message[:LONGEST_MESSAGE]
