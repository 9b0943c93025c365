"""Predicts what the driver will ask for: how many executors, and what their pods look like."""

from dataclasses import dataclass

from spark_kueue.controller.decision.placement import Placement, place
from spark_kueue.controller.spark import sizing
from spark_kueue.controller.spark.conf import K8S, LARGEST_INT, Conf, conf_error
from spark_kueue.controller.spark.objects import overlay
from spark_kueue.controller.spark.pod import PodDraft
from spark_kueue.controller.spark.steps import POD_GROUP_ANNOTATION, VOLCANO_STEP
from spark_kueue.controller.spark.submission import Submission
from spark_kueue.models.base import Object

INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation."
STREAMING = "spark.streaming.dynamicAllocation."
EXECUTOR_STEPS = f"{K8S}executor.pod.featureSteps"
_DEFAULT_INSTANCES = 2


@dataclass(frozen=True, slots=True)
class ExecutorDemand:
    """How many executors the driver will ask for."""

    instances: int  # The number that the driver asks for when it starts.
    dynamic: bool
    minimum: int
    maximum: int | None  # None means that there is no limit.


NO_EXECUTORS = ExecutorDemand(0, False, 0, 0)


def executors_are_pods(conf: Conf) -> bool:
    """Returns False if the job runs in local mode, on a standalone cluster or on YARN."""
    master = conf.values["spark.master"].strip()
    return not (
        master.startswith(("local", "spark://", "yarn"))
        or conf.text(f"{K8S}driver.master").startswith("local")
    )


def executor_demand(conf: Conf) -> ExecutorDemand:
    """Returns the number of executors, and its bounds under dynamic allocation."""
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
    """Returns an executor pod as the driver will create it, with every field that affects scheduling.

    Spark's environment variables, volumes and per-pod labels are left out.
    """
    conf = job.conf
    for label in ("spark-app-name", "spark-exec-id", "spark-exec-resourceprofile-id"):
        if (key := f"{K8S}executor.label.{label}") in conf:
            raise conf_error(key, "is a label that Spark sets itself")
    pod = PodDraft("executor", template, conf)
    job.configure(pod, {})
    sizing.size_container(pod.container, conf, "executor", job.language)
    if VOLCANO_STEP in conf.listed(EXECUTOR_STEPS):
        overlay(pod.metadata, "annotations", {POD_GROUP_ANNOTATION: f"{job.app_id}-podgroup"})
    return pod.finished()


def placed_template(template: Object, predicted: Object, placement: Placement) -> Object:
    """Returns the executors' template with the placement from Kueue's admission added.

    Spark's properties override the template. So the values that the executors will really have are copied
    into the template first. A value that a property overrides then causes no conflict with the placement.
    """
    result = {top: dict(template[top]) for top in ("metadata", "spec")}
    for top, key in (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector")):
        overlay(result[top], key, {each: predicted[top][key][each] for each in template[top].get(key, ())})
    return place(result, placement)
