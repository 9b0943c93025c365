"""Reads and checks the labels and annotations with which a user tells Kueue how to queue a resource."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError

_LABELS = (keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME)
_OUR_ANNOTATIONS = (keys.MIN_EXECUTORS, keys.RESERVE_MAX_EXECUTORS)
_ANNOTATIONS = (*_OUR_ANNOTATIONS, keys.ELASTIC_JOB, keys.ADMISSION_GATED_BY)
_GATE = re.compile(r"(?=.{3,63}$)[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[\w/\-.~%!$&'()*+;=:]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Options:
    time_limit_seconds: int | None
    min_executors: int | None  # The job may start with this many executors if not all of them fit.
    reserve_max: bool  # A job whose size varies reserves quota for its largest size.
    elastic: bool  # A job of fixed size starts with its minimum, and gets extras for the rest.
    admission_gates: tuple[str, ...]


def annotation_field(key: str) -> str:
    """Returns the path by which an error message names this annotation."""
    return f"metadata.annotations[{key}]"


def read_options(resource: Resource) -> Options:
    _refuse_misplaced(resource)
    annotations = resource.annotations
    limit, least = resource.labels.get(keys.MAX_EXEC_TIME), annotations.get(keys.MIN_EXECUTORS)
    limit_field, least_field = f"metadata.labels[{keys.MAX_EXEC_TIME}]", annotation_field(keys.MIN_EXECUTORS)
    options = Options(
        time_limit_seconds=None if limit is None else positive(limit_field, limit),
        min_executors=None if least is None else positive(least_field, least),
        reserve_max=_is_switched_on(resource, keys.RESERVE_MAX_EXECUTORS),
        elastic=_is_switched_on(resource, keys.ELASTIC_JOB),
        admission_gates=split_gates(annotations.get(keys.ADMISSION_GATED_BY, "")),
    )
    if bad := [gate for gate in options.admission_gates if not _GATE.fullmatch(gate)]:
        problem = f"{bad[0]!r} is not of the form example.com/name"
        raise SpecError(annotation_field(keys.ADMISSION_GATED_BY), problem)
    ways_to_size = {
        keys.MIN_EXECUTORS: options.min_executors,
        keys.RESERVE_MAX_EXECUTORS: options.reserve_max,
        keys.ELASTIC_JOB: options.elastic,
    }
    if len(chosen := [key for key, value in ways_to_size.items() if value]) > 1:
        raise SpecError(annotation_field(chosen[0]), f"contradicts {chosen[1]}; keep one of them")
    return options


def split_gates(text: str) -> tuple[str, ...]:
    """Returns the distinct names in a comma-separated list of admission gates."""
    return tuple(dict.fromkeys(gate for each in text.split(",") if (gate := each.strip())))


def positive(field: str, text: str) -> int:
    """Parses a number above 0 that fits in 32 bits. An error names `field`."""
    if not re.fullmatch(r"[0-9]{1,10}", text.strip()) or not 0 < int(text) < 2**31:
        raise SpecError(field, f"{text[:40]!r} is not a whole number above 0")
    return int(text)


def flag(field: str, text: str | None) -> bool:
    """Parses "true" or "false", where a missing value is false. An error names `field`."""
    word = "false" if text is None else text.strip().lower()
    if word not in ("true", "false"):
        raise SpecError(field, f'{word[:40]!r} is neither "true" nor "false"')
    return word == "true"


def _is_switched_on(resource: Resource, key: str) -> bool:
    return flag(annotation_field(key), resource.annotations.get(key))


def _refuse_misplaced(resource: Resource) -> None:
    """Raises for a key that is misspelt or in the wrong place, which would otherwise be silently ignored."""
    places = (
        ("labels", resource.labels, _ANNOTATIONS, "must be an annotation, not a label"),
        ("annotations", resource.annotations, _LABELS, "must be a label, not an annotation"),
    )
    for place, given, misplaced, cure in places:
        for key in given:
            field = f"metadata.{place}[{key}]"
            if key in misplaced:
                raise SpecError(field, cure)
            if key.startswith(keys.KUEUE + "podset-"):
                raise SpecError(field, "belongs in a pod template's annotations")
            if key.startswith("spark.operator/kueue-") and key not in _OUR_ANNOTATIONS:
                nearest = get_close_matches(key, _OUR_ANNOTATIONS, cutoff=0)[0]
                raise SpecError(field, f"is not known; did you mean {nearest}?")
