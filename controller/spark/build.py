"""The state that the driver's feature steps share."""

from dataclasses import dataclass, field

from spark_kueue.controller.spark.pod import PodDraft
from spark_kueue.controller.spark.submission import Submission
from spark_kueue.models.base import Object


@dataclass(slots=True)
class Build:
    job: Submission
    pod: PodDraft
    selector: dict[str, str] = field(default_factory=dict)  # The labels from Spark and the properties.
    dependents: list[Object] = field(default_factory=list)
