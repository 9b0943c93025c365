"""What a job does differently if it was written in another API than the one that the engine runs."""

from collections.abc import Callable
from typing import Any, Protocol

from spark_kueue.controller.spark.driver import DriverObjects
from spark_kueue.models.base import Object
from spark_kueue.models.status import Status


class Dialect(Protocol):
    @property
    def spec_hash(self) -> str:
        """A hash of the spec as the user wrote it. A running job was edited if it changes."""

    def completed(self, raw_spec: Object) -> Object:
        """Adds the API's own defaults under all others, or raises the `SpecError` of the user's spec."""

    def project(self, job: Any, status: Status) -> Status:
        """Returns the status to store, with the fields of the job's own API."""

    def build(
        self, job: Any, spec: Any, app_id: str | None, build: Callable[[Any], DriverObjects]
    ) -> DriverObjects:
        """Returns an attempt's objects. `build` is Spark's builder, which takes a spec and caches nothing."""
