"""Describes what a user wants to submit. `--help` imports this module, so it must load nothing heavy."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

IMAGE = "spark.kubernetes.container.image"
NAMESPACE = "spark.kubernetes.namespace"
SERVICE_ACCOUNT = "spark.kubernetes.authenticate.driver.serviceAccountName"
MAX_EXECUTORS = "spark.dynamicAllocation.maxExecutors"
SUPERVISE = "spark.driver.supervise"
MANIFEST_ENDINGS = (".yaml", ".yml", ".json")
# Each of these flags of `submit` is short for a property, and wins over --conf as it does in spark-submit.
SHORT_FOR = {
    "image": IMAGE,
    "service-account": SERVICE_ACCOUNT,
    "master": "spark.master",
    "deploy-mode": "spark.submit.deployMode",
    "num-executors": "spark.executor.instances",
    "executor-cores": "spark.executor.cores",
    "executor-memory": "spark.executor.memory",
    "total-executor-cores": "spark.cores.max",
    "driver-cores": "spark.driver.cores",
    "driver-memory": "spark.driver.memory",
    "driver-java-options": "spark.driver.extraJavaOptions",
    "driver-class-path": "spark.driver.extraClassPath",
    "driver-library-path": "spark.driver.extraLibraryPath",
    "jars": "spark.jars",
    "py-files": "spark.submit.pyFiles",
    "files": "spark.files",
    "archives": "spark.archives",
    "packages": "spark.jars.packages",
    "exclude-packages": "spark.jars.excludes",
    "repositories": "spark.jars.repositories",
    "principal": "spark.kerberos.principal",
    "keytab": "spark.kerberos.keytab",
}


class IfExists(StrEnum):
    """What to do when a job of the same name exists. Each value is also a flag of `submit`."""

    ATTACH = "attach"
    RERUN_FAILED = "rerun-failed"
    RERUN = "rerun"
    REPLACE = "replace"


class ManifestText(NamedTuple):
    """Manifests that are in no file."""

    source: str  # What messages call them.
    content: bytes

    def __str__(self) -> str:
        return self.source


class Submission(NamedTuple):
    """Either manifest files, or an application's file with the options that `spark-submit` takes."""

    manifests: tuple[str | ManifestText, ...] = ()
    resource: str | None = None  # The application's jar, its Python, SQL or R file, or its package.
    arguments: tuple[str, ...] = ()  # With manifests, they replace those of each application.
    main_class: str | None = None
    proxy_user: str | None = None
    spark_version: str | None = None
    name: str | None = None
    namespace: str | None = None
    context: str | None = None  # The kubeconfig's context.
    queue: str | None = None
    priority: str | None = None
    labels: Mapping[str, str] = {}
    conf: Mapping[str, str] = {}
    properties_files: tuple[str, ...] = ()
    load_spark_defaults: bool = False
    ttl: float | None = None  # How many seconds after its end the job is deleted.
    timing: Mapping[str, str] = {}  # With these fields of a schedule's spec, a schedule is submitted.
    wait: bool = False  # Whether the caller will wait for the job and read its log.
    keep_driver: bool = False  # Keeps the driver's pod as `wait` does, for a caller who may wait later.
