"""Translates a Kubeflow spec into the spec of Apache's API that the engine runs.

The result has only what the user wrote, so a namespace's defaults still apply to the rest. `objects.py` adds
what Apache's spec cannot say.
"""

import re
from typing import NamedTuple

from spark_kueue.controller.kinds.kubeflow import monitoring
from spark_kueue.controller.kinds.kubeflow.properties import properties
from spark_kueue.controller.kinds.kubeflow.templates import pod_template
from spark_kueue.controller.spark.conf import K8S
from spark_kueue.controller.spark.limits import check_size
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.dicts import pick, without_empty
from spark_kueue.models.kubeflow import airflow_labels
from spark_kueue.models.kubeflow_spec import KubeflowSpec

# For the suffix of a main file, the field of Apache's spec that takes it, and the class that runs it.
_RUNNERS = {
    ".py": ("pyFiles", "org.apache.spark.deploy.PythonRunner"),
    ".R": ("sparkRFiles", "org.apache.spark.deploy.RRunner"),
    ".r": ("sparkRFiles", "org.apache.spark.deploy.RRunner"),
}
# Flyte sends this version whatever its image has.
_NO_VERSIONS = ("", "3.0.0")
_RENAMED = {
    "spec.jars": "spec.mainApplicationFile",
    "spec.pyFiles": "spec.mainApplicationFile",
    "spec.sparkRFiles": "spec.mainApplicationFile",
    "spec.driverArgs": "spec.arguments",
    "spec.runtimeVersions.sparkVersion": "spec.sparkVersion",
    "spec.configMapSpecs[0]": "spec.monitoring",
    "spec.driverSpec.podTemplateSpec": "the pod of spec.driver",
    "spec.executorSpec.podTemplateSpec": "the pod of spec.executor",
}
_PROPERTY_FIELD = re.compile(r"spec\.sparkConf\[(.*)\]")
_REQUIRED = {f"{K8S}container.image": "image"}


class Adapted(NamedTuple):
    raw: Object  # The spec in Apache's form.
    error: SpecError | None = None


def in_own_words(spec: KubeflowSpec, error: SpecError) -> SpecError:
    """Returns an error of the adapted spec with the name of the Kubeflow field that caused it."""
    if match := _PROPERTY_FIELD.fullmatch(error.field):
        origin = properties(spec).get(match[1])
        field = origin.field if origin else _REQUIRED.get(match[1])
        return SpecError(f"spec.{field}", error.problem) if field else error
    for theirs, ours in _RENAMED.items():
        if error.field.startswith(theirs):
            rest = error.field.removeprefix(theirs)
            return SpecError(ours + (f", at {rest[1:]}" if " " in ours and rest else rest), error.problem)
    return error


def adapt(raw: Object, namespace: str, name: str) -> Adapted:
    """Returns the adapted spec. If it is invalid, the result can still be suspended, and expires."""
    controls = pick(raw, "suspend", "managedBy")
    tolerations: Object = {"resourceRetainPolicy": "Always"}  # Kubeflow's clients read the driver at the end.
    if isinstance(ttl := raw.get("timeToLiveSeconds"), int):
        tolerations["ttlAfterStopMillis"] = max(ttl, 0) * 1000
    controls["applicationTolerations"] = tolerations
    try:
        check_size(raw)
        spec = KubeflowSpec.parse(raw, "spec")
        _refuse_what_cannot_run(spec, namespace)
        adapted = _program(spec) | controls
        for role in ("driver", "executor"):
            adapted[f"{role}Spec"] = {"podTemplateSpec": pod_template(spec, name, role)}
    except SpecError as error:
        return Adapted(controls, error)
    adapted["sparkConf"] = {key: each.value for key, each in properties(spec).items()}
    if spec.spark_version not in _NO_VERSIONS:
        adapted["runtimeVersions"] = {"sparkVersion": spec.spark_version}
    exports = monitoring.exporter_of(spec, "driver") or monitoring.exporter_of(spec, "executor")
    if exports and (data := monitoring.config_map_data(spec)):
        adapted["configMapSpecs"] = [{"name": monitoring.config_map_name(name), "data": data}]
    if restarts := _restart_config(spec, followed_by_airflow=bool(airflow_labels({"spec": raw}))):
        tolerations["restartConfig"] = restarts
    return Adapted(adapted)


def _refuse_what_cannot_run(spec: KubeflowSpec, namespace: str) -> None:
    if spec.mode == "client":
        raise SpecError(
            "spec.mode", "cannot be client, which would run Spark inside the operator; use cluster"
        )
    if spec.executor.memory_limit:
        problem = (
            "needs a webhook, since Spark sets each executor's limit itself; raise memoryOverhead instead"
        )
        raise SpecError("spec.executor.memoryLimit", problem)
    if spec.spark_conf.get(key := f"{K8S}namespace", namespace) != namespace:
        raise SpecError(f"spec.sparkConf[{key}]", "must be the application's own namespace")
    if "," in (spec.main_application_file or ""):
        raise SpecError("spec.mainApplicationFile", "must be one file, with no comma in its name")


def _program(spec: KubeflowSpec) -> Object:
    main = spec.main_application_file or ""
    suffix = "." + main.rpartition(".")[2]
    field, main_class = _RUNNERS.get(suffix, ("jars", spec.main_class))
    program = {field: main, "mainClass": main_class, "proxyUser": spec.proxy_user}
    return without_empty(program | {"driverArgs": list(spec.arguments)})


def _restart_config(spec: KubeflowSpec, *, followed_by_airflow: bool) -> Object:
    """Returns the limits on restarts. `retries.py` sets the backoff, which changes with each attempt."""
    policy = spec.restart_policy
    if followed_by_airflow:  # Airflow follows only the first driver, and retries by itself.
        policy = policy.replace(
            type=policy.type if policy.type == "OnFailure" else "Never", on_failure_retries=0
        )
    if policy.type is None:
        return {}
    limited = policy.type == "OnFailure"
    return {
        "restartPolicy": policy.type,
        "maxRestartAttempts": -1,
        "maxRestartOnFailure": policy.on_failure_retries if limited else -1,
        "maxRestartOnSchedulingFailure": policy.on_submission_failure_retries if limited else -1,
    }
