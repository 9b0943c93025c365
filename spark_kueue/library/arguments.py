"""Turns the arguments of `submit` into a `Submission`, and checks those that a type checker would."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import Any, Literal, TypeAlias, TypedDict

import orjson
from pydantic import BaseModel

from spark_kueue.client.errors import ClientError, InvalidJobError
from spark_kueue.client.manifest_documents import FROM_DATA
from spark_kueue.client.submission import (
    MANIFEST_ENDINGS,
    SHORT_FOR,
    IfExists,
    ManifestText,
    Submission,
)
from spark_kueue.controller.kinds import TYPES
from spark_kueue.models.base import Object

PathLike: TypeAlias = str | os.PathLike[str]
Submittable: TypeAlias = Mapping[str, Any] | BaseModel | PathLike
Duration: TypeAlias = float | timedelta  # A number is in seconds.


class JobOptions(TypedDict, total=False):
    """The keyword arguments that `submit` and `session` share."""

    namespace: str | None
    queue: str | None
    priority: str | None
    labels: Mapping[str, str] | None
    conf: Mapping[str, str | int | float | bool] | None
    properties_files: Sequence[PathLike] | None
    spark_version: str | None
    # Each of these is short for a Spark property, and wins over `conf`.
    image: str | None
    service_account: str | None
    executor_cores: int | None
    executor_memory: str | None
    driver_cores: int | None
    driver_memory: str | None
    py_files: Sequence[PathLike] | None
    files: Sequence[PathLike] | None
    jars: Sequence[PathLike] | None
    archives: Sequence[PathLike] | None
    packages: Sequence[str] | None


class SubmitOptions(JobOptions, total=False):
    """The keyword arguments of `submit`. Each does what the command line's flag of that name does."""

    name: str | None
    num_executors: int | None
    arguments: Sequence[object] | None  # With a manifest, they replace its own.
    if_exists: Literal["attach", "rerun-failed", "rerun", "replace"] | None
    timeout: Duration | None  # For the deletion of an earlier job of the same name.
    ttl: Duration | None
    keep_driver: bool  # Keeps a manifest's driver pod for ten minutes, for its log. The default is True.
    schedule: str | None
    time_zone: str | None
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] | None
    load_spark_defaults: bool
    # These describe a program, and do not go with a manifest.
    main_class: str | None
    proxy_user: str | None


_OF_A_PROGRAM = ("main_class", "proxy_user", "spark_version")
_TEXTS = ("name", "namespace", "queue", "priority", *_OF_A_PROGRAM)
_TIMING = {"schedule": "schedule", "time_zone": "timeZone", "concurrency_policy": "concurrencyPolicy"}


def require_known(method: str, options: Mapping[str, object], declared: type) -> None:
    known = list(declared.__annotations__)
    for name in options.keys() - known:
        hint = "".join(f"; did you mean {each}?" for each in get_close_matches(name, known, n=1))
        raise TypeError(f"{method}() got an unexpected keyword argument {name!r}{hint}")


def submission_of(job: Submittable, options: SubmitOptions) -> Submission:
    require_known("submit", options, SubmitOptions)
    given: Object = {name: value for name, value in options.items() if value is not None}
    fields: Object = {name: _word(name, given[name]) for name in _TEXTS if name in given}
    source = _source(job)
    if isinstance(source, str) and not source.lower().endswith(MANIFEST_ENDINGS):
        fields["resource"] = source
    elif misplaced := [name for name in _OF_A_PROGRAM if name in given]:
        raise InvalidJobError(f"{misplaced[0]} does not go with a manifest; write it in the manifest")
    else:
        fields["manifests"] = (source,)
    timing = {field: _word(name, given[name]) for name, field in _TIMING.items() if name in given}
    if timing and "schedule" not in timing:
        raise InvalidJobError("time_zone and concurrency_policy need schedule")
    conf = _pairs("conf", given)
    for flag, key in SHORT_FOR.items():
        if (value := given.get(name := flag.replace("-", "_"))) is not None:
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            conf[key] = ",".join(_list(name, given)) if is_list else _text(name, value)
    return Submission(
        **fields,
        arguments=_list("arguments", given),
        labels=_pairs("labels", given),
        conf=conf,
        properties_files=_list("properties_files", given),
        load_spark_defaults=bool(given.get("load_spark_defaults")),
        ttl=_ttl(given.get("ttl")),
        timing=timing,
        keep_driver=bool(given.get("keep_driver", True)),
    )


def if_exists_of(options: SubmitOptions) -> IfExists | None:
    if (choice := options.get("if_exists")) is None:
        return None
    if choice not in list(IfExists):
        raise InvalidJobError(f"if_exists: must be one of {', '.join(IfExists)}, and not {choice!r}")
    return IfExists(choice)


def seconds(name: str, duration: Duration | None) -> float | None:
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if duration is not None and not (isinstance(duration, int | float) and duration == duration):  # Or NaN.
        raise ClientError(f"{name}: must be a number of seconds or a timedelta, and not {duration!r}")
    return duration


def as_json(data: object) -> bytes:
    """Returns JSON for dicts and lists that may also hold models, paths and other mappings."""

    def plain(value: object) -> object:
        if isinstance(value, BaseModel):  # A field that was not set is left to the defaults.
            return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError  # orjson names the type.

    return orjson.dumps(data, default=plain)


def _source(job: Submittable) -> str | ManifestText:
    """Returns the path of a manifest or a program, or else the manifest's text."""
    if isinstance(job, str) and ("\n" in job or job.lstrip().startswith("{")):
        return ManifestText("<text>", job.encode(errors="surrogatepass"))
    if isinstance(job, str | os.PathLike):
        return _word("the job's path", job)
    if not isinstance(job, Mapping | BaseModel):
        raise InvalidJobError(f"a job is a dict, a model, a path or YAML text, and not {type(job).__name__}")
    for each in TYPES:
        if type(job) is each.spec:
            kind = {"apiVersion": each.kind.api_version, "kind": each.kind.name}
            job = kind | {"metadata": {"generateName": "spark-"}, "spec": job}
    try:
        return ManifestText(FROM_DATA, as_json(job))
    except TypeError as error:
        raise InvalidJobError(f"{FROM_DATA}: {error}") from None


def _ttl(duration: Duration | None) -> float | None:
    if (ttl := seconds("ttl", duration)) is not None and not 0 <= ttl < 2**40:
        raise InvalidJobError("ttl: must not be negative or endless")
    return ttl


def _text(name: str, value: object) -> str:
    """Returns a value as Spark reads it. Dates, numbers and paths are written as `str` writes them."""
    if value is None or isinstance(value, bytes | Mapping | list | tuple | set):
        raise InvalidJobError(f"{name}: must be text or a number, and not {type(value).__name__}")
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if "\0" in text or not (text.isascii() or text.encode(errors="replace").decode() == text):
        raise InvalidJobError(f"{name}: holds a null character, or is not valid Unicode")
    return text.lower() if isinstance(value, bool) else text


def _word(name: str, value: object) -> str:
    if not (text := _text(name, value)):
        raise InvalidJobError(f"{name}: must not be empty")
    return text


def _list(name: str, given: Object) -> tuple[str, ...]:
    values = given.get(name, ())
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidJobError(f"{name}: must be a list, and not {type(values).__name__}")
    return tuple(_text(f"{name}[{index}]", each) for index, each in enumerate(values))


def _pairs(name: str, given: Object) -> dict[str, str]:
    if not isinstance(pairs := given.get(name, {}), Mapping):
        raise InvalidJobError(f"{name}: must be a dict, and not {type(pairs).__name__}")
    return {_word(f"a key of {name}", key): _text(f"{name}[{key}]", value) for key, value in pairs.items()}
