"""Builds an attempt's objects with Spark's builder, and adds what only Kubeflow's API can ask for."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import sha256
from uuid import UUID

from spark_kueue.controller.kinds.kubeflow import exposure, gangs, monitoring
from spark_kueue.controller.kinds.kubeflow.exposure import Attempt
from spark_kueue.controller.kinds.kubeflow.properties import SPARK_CONF_FOLDER
from spark_kueue.controller.kinds.kubeflow.templates import container_name
from spark_kueue.controller.spark import names, objects, units
from spark_kueue.controller.spark.conf import K8S, Conf
from spark_kueue.controller.spark.driver import DriverObjects, dynamic_allocation
from spark_kueue.controller.spark.executor import INSTANCES
from spark_kueue.models import keys, kinds
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.footprint import thousandths
from spark_kueue.models.kubeflow_spec import KubeflowSpec
from spark_kueue.models.settings import Settings

_POD_NAME = f"{K8S}driver.pod.name"


def attempt_of(namespace: str, name: str, app_id: str) -> Attempt:
    submission_id = UUID(bytes=sha256(app_id.encode()).digest()[:16], version=4)
    return Attempt(namespace, name, app_id, str(submission_id))


def driver_name(name: str, spark_conf: Mapping[str, str]) -> str:
    return spark_conf.get(_POD_NAME) or names.object_name(name, "-driver")


def build_objects(
    own: KubeflowSpec,
    spec: ApplicationSpec,
    attempt: Attempt,
    labels: Mapping[str, str],
    settings: Settings,
    build: Callable[[ApplicationSpec], DriverObjects],
) -> DriverObjects:
    """Builds the objects. `spec` is the adapted one with its defaults, and `labels` are the job's."""
    conf = _properties(own, spec, attempt, labels)
    monitoring.add_properties(conf, own, attempt.namespace, attempt.name)
    gangs.add_properties(conf, own, attempt.name, settings)
    endpoints = list(exposure.further_endpoints(own, attempt))
    if ui := exposure.ui_endpoint(own, Conf(conf), attempt, settings):
        endpoints.insert(0, ui)
    if ui and ui.url and ui.url.path:
        conf = {"spark.ui.proxyBase": ui.url.path, "spark.ui.proxyRedirectUri": "/"} | conf
    built = build(spec.replace(spark_conf=conf))
    pod, added = gangs.with_gang(built, own, attempt.name, settings)
    added += (manifest for each in endpoints for manifest in exposure.manifests(each, attempt, settings))
    if own.driver_pod_disruption_budget and settings.kubeflow_disruption_budgets:
        budget = {"minAvailable": 1, "selector": {"matchLabels": attempt.driver_selector}}
        added.append(objects.manifest(kinds.DISRUPTION_BUDGET, pod["metadata"]["name"], spec=budget))
    for each in added:
        objects.set_namespace_and_labels(each, attempt.namespace, attempt.labels)
    return replace(built, pod=_with_overrides(own, pod), dependents=(*built.dependents, *added))


def _properties(
    own: KubeflowSpec, spec: ApplicationSpec, attempt: Attempt, labels: Mapping[str, str]
) -> dict[str, str]:
    """Returns the spec's properties with Kubeflow's names, labels and default number of executors."""
    inherited = {key: value for key, value in labels.items() if keys.KUEUE not in key}
    conf: dict[str, str] = {} if dynamic_allocation(spec) else {INSTANCES: "1"}
    for role in ("driver", "executor"):
        conf[f"{K8S}{role}.podTemplateContainerName"] = container_name(role)
        conf |= {f"{K8S}{role}.label.{key}": value for key, value in inherited.items() if _is_free(key)}
    conf |= spec.spark_conf
    for role in ("driver", "executor"):
        marks = ["launched", *([] if getattr(own, role).template else ["mutated"])]
        fixed = attempt.labels | {f"{keys.KUBEFLOW}{mark}-by-spark-operator": "true" for mark in marks}
        conf |= {f"{K8S}{role}.label.{key}": value for key, value in fixed.items()}
    if spec.jars and "spark.jars" in conf:  # spark-submit adds the main jar to the others.
        conf["spark.jars"] = ",".join(filter(None, (conf["spark.jars"], spec.jars)))
    name = driver_name(attempt.name, conf)
    return conf | {"spark.app.name": attempt.name, "spark.app.id": attempt.app_id, _POD_NAME: name}


def _is_free(label: str) -> bool:
    """Whether a pod may inherit the label. Spark and the operator set the others themselves."""
    by_spark = (keys.ROLE, keys.APP_ID, objects.VERSION_LABEL, "spark-app-name")
    return label not in (*by_spark, *keys.NAME_LABELS)


def _with_overrides(own: KubeflowSpec, pod: Object) -> Object:
    """Returns the driver pod with the variables and the memory limit that override Spark's own."""
    *sidecars, spark = pod["spec"]["containers"]
    conf_folder = [{"name": "SPARK_CONF_DIR", "value": SPARK_CONF_FOLDER}] if own.spark_config_map else []
    spark = spark | {"env": [*spark["env"], *own.driver.env, *conf_folder]}
    if limit := own.driver.memory_limit:
        resources, size = spark["resources"], units.spark_size(limit, 1)
        if size is None or size * 1000 < thousandths(resources["requests"]["memory"]):
            problem = f"must be a size such as 4g, and at least the pod's {resources['requests']['memory']}"
            raise SpecError("spec.driver.memoryLimit", problem)
        spark["resources"] = resources | {
            "limits": resources["limits"] | {"memory": f"{size // units.MIB}Mi"}
        }
    return pod | {"spec": pod["spec"] | {"containers": [*sidecars, spark]}}
