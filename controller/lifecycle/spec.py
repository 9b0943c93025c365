"""Parses a resource's spec. All other code takes the result from the `Job`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.defaults.applying import has_directives, with_defaults
from spark_kueue.controller.defaults.layers import NO_DEFAULTS, Defaults
from spark_kueue.controller.lifecycle.dialect import Dialect
from spark_kueue.controller.spark.limits import check_size
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.spec import SparkSpec

Spec = TypeVar("Spec", bound=SparkSpec)


@dataclass(frozen=True, slots=True)
class EffectiveSpec(Generic[Spec]):
    """The spec that a decision works with, with its defaults, as raw data and as a model."""

    raw: Object
    parsed: Spec  # A placeholder if there is an `error`, so that the job can still fail or stop.
    error: SpecError | None
    defaults: Defaults


def effective_spec(
    snapshot: Snapshot,
    resource: Resource,
    placeholder: Spec,
    defaults: Defaults = NO_DEFAULTS,
    dialect: Dialect | None = None,
) -> EffectiveSpec[Spec]:
    """Parses the spec. If it is invalid, `placeholder` is used, with the real `suspend` and `managedBy`."""
    return snapshot.spec_cache.call(_parse, resource.raw.get("spec", {}), placeholder, defaults, dialect)


def _parse(
    raw: Object, placeholder: Spec, defaults: Defaults, dialect: Dialect | None
) -> EffectiveSpec[Spec]:
    try:
        check_size(raw)
        if defaults.layers or has_directives(raw):
            raw = with_defaults(raw, defaults.layers)
        raw = dialect.completed(raw) if dialect else raw
        return EffectiveSpec(raw, placeholder.parse(raw, "spec"), None, defaults)
    except SpecError as error:
        controls = {"suspend": raw.get("suspend", False), "managed_by": raw.get("managedBy")}
        return EffectiveSpec(raw, placeholder.replace(**controls), error, defaults)
