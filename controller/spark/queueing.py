"""The rules that keep the pods of a queued resource within the quota that Kueue admitted."""

import re
from posixpath import normpath

from spark_kueue.controller.spark import steps
from spark_kueue.controller.spark.conf import K8S, Conf, conf_error
from spark_kueue.controller.spark.executor import EXECUTOR_STEPS
from spark_kueue.controller.spark.submission import JAVA_OPTIONS, MASTER_PREFIX
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError

# With these labels or annotations, Kueue would queue a pod again, or count it towards another Workload.
_KUEUE_KEYS = (
    keys.QUEUE_NAME,
    keys.MANAGED,
    keys.PREBUILT_WORKLOAD,
    keys.WORKLOAD,
    keys.POD_SET,
    f"{keys.KUEUE}pod-suspending-parent",
)
_POD_GROUP_KEYS = f"{keys.KUEUE}pod-group-"
_METADATA_PROPERTY = re.compile(r"spark\.kubernetes\.(?:driver|executor)\.(?:label|annotation)\.(.*)")

_ALLOCATOR = f"{K8S}allocation.pods.allocator"
_EXCLUDED_STEPS = f"{K8S}executor.pod.excludedFeatureSteps"
_PLUGINS = ("spark.plugins", "spark.plugins.defaultList")
_RESIZE_PLUGIN = "org.apache.spark.scheduler.cluster.k8s.ExecutorResizePlugin"
# Matches a Java option that changes how the driver creates executor pods.
_EXECUTOR_POD_OPTION = re.compile(
    r"-Dspark\.(?:plugins|master|kubernetes\.(?:allocation\.pods\.|executor\.pod(?:\.|Template)|driver\.master))"
)
_QUEUED = "in a queued application"


def drop_kueue_keys(metadata: Object) -> None:
    """Removes the labels and annotations that would make Kueue manage the object by itself."""
    for field in metadata.keys() & {"labels", "annotations"}:
        metadata[field] = {key: value for key, value in metadata[field].items() if not _is_kueue_key(key)}


def drop_kueue_properties(conf: Conf) -> None:
    """Removes the properties that would put those labels or annotations of Kueue's on a pod."""
    for key in [key for key in conf.values if keys.KUEUE in key]:
        if (match := _METADATA_PROPERTY.fullmatch(key)) and _is_kueue_key(match[1]):
            del conf.values[key]


def prepare_template(template: Object, field: str) -> None:
    """Removes Kueue's labels and annotations from a pod template, and refuses `nodeName`."""
    drop_kueue_keys(template["metadata"])
    if template["spec"].get("nodeName"):
        raise SpecError(
            f"{field}.spec.nodeName",
            "cannot be set under Kueue: it bypasses the scheduler and its gates. Use a nodeSelector",
        )


def check_executor_control(conf: Conf) -> None:
    """Refuses properties that would let executors bypass the operator's pod template or change size."""
    for key in (_ALLOCATOR, _EXCLUDED_STEPS, *_PLUGINS):
        if "${" in conf.text(key):
            raise conf_error(key, f"cannot depend on the driver's environment {_QUEUED}")
    if conf.text(_ALLOCATOR, "direct") != "direct":
        raise conf_error(_ALLOCATOR, f"must be direct {_QUEUED}: other allocators' pods escape its quota")
    if not conf.values["spark.master"].strip().startswith("k8s://"):
        key = MASTER_PREFIX if MASTER_PREFIX in conf else "spark.master"
        raise conf_error(key, f"cannot choose a custom cluster manager {_QUEUED}: its pods escape the quota")
    for key in _PLUGINS:
        if _RESIZE_PLUGIN in conf.listed(key):
            raise conf_error(
                key, f"cannot have ExecutorResizePlugin {_QUEUED}: it grows pods past their quota"
            )
    excluded = steps.excluded_steps(conf, "executor")
    if f"{steps.FEATURES}BasicExecutorFeatureStep" in excluded:
        raise conf_error(
            _EXCLUDED_STEPS, f"cannot exclude BasicExecutorFeatureStep {_QUEUED}: it sizes the pod"
        )
    if set(conf.listed(EXECUTOR_STEPS)) - {steps.VOLCANO_STEP, *excluded}:
        raise conf_error(
            EXECUTOR_STEPS,
            f"cannot have custom steps {_QUEUED}: they may resize a pod or drop its scheduling gate. "
            "Use spec.executorSpec.podTemplateSpec",
        )
    for key in JAVA_OPTIONS:
        if _EXECUTOR_POD_OPTION.search(conf.text(key)):
            raise conf_error(key, f"cannot change how executors are made {_QUEUED}. Use spec.sparkConf")


def check_driver_mounts(container: Object) -> None:
    """Refuses a volume mount that would hide the executors' template or `spark.properties`."""
    for mount in container.get("volumeMounts", ()):
        path = normpath("/" + mount.get("mountPath", "").lstrip("/"))
        if path.startswith(f"{steps.TEMPLATE_FOLDER}/") or path == steps.PROPERTIES_PATH:
            raise SpecError(
                f"the driver's volume mount {mount.get('name')}",
                f"cannot hide the executors' template or {steps.PROPERTIES_FILE} {_QUEUED}",
            )


def _is_kueue_key(key: str) -> bool:
    return key in _KUEUE_KEYS or key.startswith(_POD_GROUP_KEYS)
