"""What the operator decides before the feature steps run: the properties and the program to start."""

import re
from dataclasses import dataclass

from spark_kueue.controller.spark import names, objects, versions
from spark_kueue.controller.spark.conf import K8S, Conf, split_list, with_images_resolved
from spark_kueue.models import keys
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.base import SpecError
from spark_kueue.models.settings import Settings

MASTER_PREFIX = "spark.master.url.prefix"
_PYTHON_RUNNER = "org.apache.spark.deploy.PythonRunner"
NO_RESOURCE = "spark-internal"
JAVA_OPTIONS = ("spark.driver.extraJavaOptions", "spark.driver.defaultJavaOptions")
_SECRET = "spark.authenticate.secret"
_GENERATES_SECRET = re.compile(r"k8s|yarn|local(?!-cluster)")
_SCHEME = re.compile(r"[A-Za-z][-+.A-Za-z0-9]*(?=:)")


@dataclass(frozen=True, slots=True)
class Submission:
    spec: ApplicationSpec
    namespace: str
    name_prefix: str  # Starts the names of the attempt's objects.
    app_id: str
    conf: Conf  # The feature steps add to it.
    language: str  # java, python or r
    main_resource: str

    def name(self, suffix: str) -> str:
        return names.object_name(self.name_prefix, suffix)


def submit(
    name: str,
    namespace: str,
    attempt: int,
    spec: ApplicationSpec,
    settings: Settings,
    run_id: str | None = None,
) -> Submission:
    values = with_images_resolved(spec)
    conf = Conf(values, versions.spark_version(spec))
    values[f"{K8S}namespace"] = namespace
    for key, value in ((keys.OPERATOR_NAME, settings.name), (keys.APP_NAME, names.label_value(name))):
        for target in ("driver", "driver.service", "executor"):
            values[f"{K8S}{target}.label.{key}"] = value
    if "spark.app.name" in values:
        values["spark.app.name"] = name

    api_server = "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT"
    values.setdefault("spark.master", values.get(MASTER_PREFIX, "k8s://") + api_server)
    name_prefix = values.get("spark.app.id") or names.application_id(name, namespace, attempt)
    app_id = values.get("spark.app.id") or run_id or name_prefix
    objects.check_label_value(app_id, "spec.sparkConf[spark.app.id]")
    values["spark.app.id"] = app_id
    if _can_authenticate(conf):
        values.setdefault("spark.authenticate", "true")
        values.setdefault("spark.io.encryption.enabled", "true")
    values.setdefault(f"{K8S}driver.annotateExitException", "true")
    values.setdefault(f"{K8S}executor.useDriverPodIP", "true")
    restarts = spec.application_tolerations.restart_config.restart_policy != "Never"
    if not restarts and not conf.flag("spark.dynamicAllocation.enabled"):
        # Garbage collection removes them with the driver, and until then their logs can be read.
        values.setdefault(f"{K8S}executor.deleteOnTermination", "false")

    language, main_resource = _program(spec, conf)
    _add(conf, "spark.files", _locations(spec.files, "spec.files"))
    for key in ("spark.jars", "spark.files", "spark.archives", "spark.submit.pyFiles"):
        _locations(conf.text(key), f"spec.sparkConf[{key}]")
    return Submission(spec, namespace, name_prefix, app_id, conf, language, main_resource)


def _can_authenticate(conf: Conf) -> bool:
    """Whether Spark will have a secret, or the job chooses for itself. Without a secret Spark exits.

    Spark generates one for Kubernetes, YARN and local masters, but not for a standalone cluster.
    """
    return bool(
        _GENERATES_SECRET.match(conf.text("spark.master"))
        or "spark.authenticate" in conf
        or _SECRET in conf
        or any(_SECRET in conf.text(key) for key in JAVA_OPTIONS)
    )


def _program(spec: ApplicationSpec, conf: Conf) -> tuple[str, str]:
    """The language and the main resource. The program's other files are added to `conf`."""
    if jars := _locations(spec.jars, "spec.jars"):
        conf.values.setdefault("spark.jars", jars[0])
        _add(conf, "spark.jars", jars[1:])
        return "java", jars[0]
    if scripts := _locations(spec.py_files, "spec.pyFiles"):
        # The script itself is left out, as spark-submit leaves it. The driver copies these files into its
        # working folder, and fails on one that is there already.
        _add(conf, "spark.submit.pyFiles", scripts[1:])
        return "python", scripts[0]
    if spec.main_class == _PYTHON_RUNNER:
        raise SpecError("spec.pyFiles", f"is required with the main class {_PYTHON_RUNNER}")
    if spec.spark_r_files:
        if spec.spark_r_files.startswith("-"):
            raise SpecError("spec.sparkRFiles", "must be a file; spark-submit would take this for an option")
        return "r", spec.spark_r_files
    return "java", NO_RESOURCE


def _add(conf: Conf, key: str, locations: list[str]) -> None:
    if locations:
        conf.values[key] = ",".join(dict.fromkeys(split_list(conf.values.get(key)) + locations))


def _locations(text: str | None, field: str) -> list[str]:
    locations = split_list(text)
    for location in locations:
        scheme = _SCHEME.match(location)
        if location != NO_RESOURCE and (not scheme or scheme[0] == "file"):
            raise SpecError(
                field,
                "names a file that would be uploaded from the operator's own disk. Use local:///path for a "
                "file in the image, or a URL that the driver can fetch",
            )
    return locations
