"""Formats durations and amounts of resources for people. Amounts are in thousandths, as in `quota`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal

_BYTES = ("memory", "ephemeral-storage")


def age(timestamp: str) -> str:
    return span((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds())


def span(seconds: float) -> str:
    """Formats a duration in the largest unit that fits into it twice, such as `90s` or `3h`."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def time_unit(seconds: float) -> tuple[str, int]:
    """Returns the unit in which to show a usage of about this many CPU-seconds, and its length in seconds."""
    return ("hours", 3600) if seconds >= 3600 else ("seconds", 1)


def amounts(by_resource: Mapping[str, int]) -> str:
    """Returns a text such as `2 cpu, 2.8Gi`."""
    return ", ".join(amount(*each) for each in sorted(by_resource.items()))


def amount(resource: str, thousandths: int) -> str:
    return number(resource, thousandths) + ("" if resource == "memory" else f" {resource}")


def number(resource: str, thousandths: int) -> str:
    """Returns a plain number, or for bytes a number with a unit from Mi to Pi."""
    value = Decimal(thousandths) / 1000
    if resource not in _BYTES or not value:
        return f"{value.normalize():f}"
    power = min(max((int(value).bit_length() - 1) // 10, 2), 5)
    return f"{round(value / 1024**power, 1).normalize():f}{'KMGTP'[power - 1]}i"
