"""The Kueue labels and annotations of a resource, checked before it is queued."""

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
    min_executors: int | None
    reserve_max: bool
    elastic: bool
    admission_gates: tuple[str, ...]


def annotation_field(key: str) -> str:
    return f"metadata.annotations[{key}]"


def read_options(resource: Resource) -> Options:
    _refuse_misplaced(resource)
    annotations = resource.annotations
    limit, least = resource.labels.get(keys.MAX_EXEC_TIME), annotations.get(keys.MIN_EXECUTORS)
    options = Options(
        time_limit_seconds=None
        if limit is None
        else positive(f"metadata.labels[{keys.MAX_EXEC_TIME}]", limit),
        min_executors=None if least is None else positive(annotation_field(keys.MIN_EXECUTORS), least),
        reserve_max=flag(
            annotation_field(keys.RESERVE_MAX_EXECUTORS), annotations.get(keys.RESERVE_MAX_EXECUTORS)
        ),
        elastic=flag(annotation_field(keys.ELASTIC_JOB), annotations.get(keys.ELASTIC_JOB)),
        admission_gates=split_gates(annotations.get(keys.ADMISSION_GATED_BY, "")),
    )
    if bad := [gate for gate in options.admission_gates if not _GATE.fullmatch(gate)]:
        raise SpecError(
            annotation_field(keys.ADMISSION_GATED_BY), f"{bad[0]!r} is not of the form example.com/name"
        )
    ways_to_size = {
        keys.MIN_EXECUTORS: options.min_executors,
        keys.RESERVE_MAX_EXECUTORS: options.reserve_max,
        keys.ELASTIC_JOB: options.elastic,
    }
    if len(chosen := [key for key, value in ways_to_size.items() if value]) > 1:
        raise SpecError(annotation_field(chosen[0]), f"contradicts {chosen[1]}; keep one of them")
    return options


def split_gates(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(gate for part in text.split(",") if (gate := part.strip())))


def positive(field: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text.strip()) or not 0 < int(text) < 2**31:
        raise SpecError(field, f"{text[:40]!r} is not a whole number above 0")
    return int(text)


def flag(field: str, text: str | None) -> bool:
    word = "false" if text is None else text.strip().lower()
    if word not in ("true", "false"):
        raise SpecError(field, f'{word[:40]!r} is neither "true" nor "false"')
    return word == "true"


def _refuse_misplaced(resource: Resource) -> None:
    """A key in the wrong place would be ignored in silence, and the job would run without its limit."""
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
