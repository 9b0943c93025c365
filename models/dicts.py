"""Copies parts of Kubernetes objects that are held as plain dictionaries."""

from collections.abc import Mapping
from typing import Any

from spark_kueue.models.base import Object


def pick(source: Mapping[str, Any], *keys: str) -> Object:
    """Returns the entries with these keys. A key that is missing is skipped."""
    return {key: source[key] for key in keys if key in source}


def without_empty(source: Mapping[str, Any]) -> Object:
    """Returns the entries whose value is not None, empty or zero."""
    return {key: value for key, value in source.items() if value}
