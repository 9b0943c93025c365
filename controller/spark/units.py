"""Parses Spark's sizes and Kubernetes' quantities."""

import re

from spark_kueue.models.quantity import quantity

MIB = 1 << 20
_LARGEST_LONG = (1 << 63) - 1

_SIZE = re.compile(r"([0-9]{1,40})(?:(b)|([kmgtp])i?b?)?")


def spark_size(text: str, unit: int) -> int | None:
    """Returns a size such as `512m` in whole units of `unit` bytes, or None if it is invalid.

    A number without a suffix is already in that unit.
    """
    match = _SIZE.fullmatch(text.lower()) if text.isascii() else None
    if not match:
        return None
    scale = 1 if match[2] else 1024 ** ("kmgtp".index(match[3]) + 1) if match[3] else unit
    size = int(match[1]) * scale
    return size // unit if size <= _LARGEST_LONG else None


def is_amount(text: str) -> bool:
    """Returns whether the text is a Kubernetes quantity, such as `500m` or `1Gi`, and not negative."""
    return not text.startswith("-") and quantity(text) is not None
