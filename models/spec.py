"""The part of `spec` that applications and clusters share."""

from typing import Literal

from spark_kueue.models.base import Model


class RuntimeVersions(Model):
    spark_version: str
    """Replaces {{SPARK_VERSION}} in image names, and is the `spark-version` label."""
    scala_version: str | None = None
    """For information only. The operator does not use it."""
    jdk_version: str | None = None
    """For information only. The operator does not use it."""


class SparkSpec(Model):
    runtime_versions: RuntimeVersions
    """The versions that the image holds."""
    spark_conf: dict[str, str] = {}
    """Spark's properties."""
    suspend: bool = False
    """Holds the resource back, or stops it if it runs. Clearing it starts a new attempt."""
    managed_by: Literal["kueue.x-k8s.io/multikueue"] | None = None
    """Lets MultiKueue run it on a worker cluster. Set for you if the queue uses MultiKueue."""
