"""The one place that reads a resource's spec. Everything else takes the result from the `Job`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.spark.limits import check_size
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.spec import SparkSpec

Spec = TypeVar("Spec", bound=SparkSpec)


@dataclass(frozen=True, slots=True)
class EffectiveSpec(Generic[Spec]):
    raw: Object
    parsed: Spec  # A stand-in if there is an `error`, so that the job can still fail or stop.
    error: SpecError | None


def effective_spec(snapshot: Snapshot, resource: Resource, stand_in: Spec) -> EffectiveSpec[Spec]:
    return snapshot.call_cache.call(_parse, resource.raw.get("spec", {}), stand_in)


def _parse(raw: Object, stand_in: Spec) -> EffectiveSpec[Spec]:
    try:
        check_size(raw)
        return EffectiveSpec(raw, stand_in.parse(raw, "spec"), None)
    except SpecError as error:
        steering = {"suspend": raw.get("suspend", False), "managed_by": raw.get("managedBy")}
        return EffectiveSpec(raw, stand_in.replace(**steering), error)
