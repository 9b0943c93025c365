"""Predicts what the driver will ask for: how many executors, and what their pods look like."""

from dataclasses import dataclass

from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.spark import objects, sizing
from spark_kueue.controller.spark.conf import K8S, LARGEST_INT, Conf, conf_error
from spark_kueue.controller.spark.pod import PodDraft, overlay
from spark_kueue.controller.spark.steps import POD_GROUP_ANNOTATION, VOLCANO_STEP
from spark_kueue.controller.spark.submission import Submission
from spark_kueue.models import keys
from spark_kueue.models.base import Object

INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation."
STREAMING = "spark.streaming.dynamicAllocation."
EXECUTOR_STEPS = f"{K8S}executor.pod.featureSteps"
_DEFAULT_INSTANCES = 2


@dataclass(frozen=True, slots=True)
class ExecutorDemand:
    instances: int  # What the driver asks for at its start.
    dynamic: bool
    minimum: int
    maximum: int | None  # None is no limit.


NO_EXECUTORS = ExecutorDemand(0, False, 0, 0)


def executors_are_pods(conf: Conf) -> bool:
    master = conf.values["spark.master"].strip()
    return not (
        master.startswith(("local", "spark://", "yarn"))
        or conf.text(f"{K8S}driver.master").startswith("local")
    )


def executor_demand(conf: Conf) -> ExecutorDemand:
    dynamic, streaming = conf.flag(f"{DYNAMIC}enabled"), conf.flag(f"{STREAMING}enabled")
    if dynamic and streaming:
        raise conf_error(f"{STREAMING}enabled", f"cannot be combined with {DYNAMIC}enabled")
    if not dynamic and not streaming:
        instances = conf.integer(INSTANCES, _DEFAULT_INSTANCES)
        return ExecutorDemand(instances, False, instances, instances)
    prefix = DYNAMIC if dynamic else STREAMING
    minimum = conf.integer(f"{prefix}minExecutors", int(streaming), least=int(streaming))
    maximum = conf.integer(f"{prefix}maxExecutors", LARGEST_INT, least=max(minimum, 1))
    if dynamic:
        initial = conf.integer(f"{DYNAMIC}initialExecutors", 0, most=maximum)
        instances = max(minimum, initial, conf.integer(INSTANCES, 0, most=maximum))
    else:
        instances = conf.integer(INSTANCES, _DEFAULT_INSTANCES)
    return ExecutorDemand(instances, True, minimum, None if maximum == LARGEST_INT else maximum)


def executor_pod(job: Submission, template: Object) -> Object:
    """All that bears on scheduling. Spark adds its environment, volumes and per-pod labels."""
    conf = job.conf
    for label in ("spark-app-name", "spark-exec-id", "spark-exec-resourceprofile-id"):
        if (key := f"{K8S}executor.label.{label}") in conf:
            raise conf_error(key, "is a label that Spark sets itself")
    pod = PodDraft("executor", template, conf)
    preset = {
        objects.VERSION_LABEL: objects.version_label(job.spec),
        keys.APP_ID: job.app_id,
        keys.ROLE: "executor",
    }
    pod.configure(conf, preset, job.app_id)
    resources = pod.container.get("resources", {})
    pod.container["resources"] = sizing.spark_resources(conf, "executor", job.language, resources)
    if VOLCANO_STEP in conf.listed(EXECUTOR_STEPS):
        overlay(pod.metadata, "annotations", {POD_GROUP_ANNOTATION: f"{job.app_id}-podgroup"})
    return pod.finished()


def placed_template(template: Object, predicted: Object, placement: Placement) -> Object:
    """Spark lets the properties override the template, so only the pod's final values can conflict."""
    result = {part: dict(template[part]) for part in ("metadata", "spec")}
    for part, key in (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector")):
        overlay(result[part], key, {each: predicted[part][key][each] for each in template[part].get(key, ())})
    return place(result, placement)
