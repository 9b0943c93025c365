"""Parses Kubernetes' resource quantities. Their text cannot be compared, since 1024Mi is stored as 1Gi."""

import re
from decimal import Decimal
from functools import lru_cache

_MULTIPLIERS = (
    {"": Decimal(1)}
    | {suffix: Decimal(1000) ** -power for power, suffix in enumerate("mun", 1)}
    | {suffix: Decimal(1000) ** power for power, suffix in enumerate("kMGTPE", 1)}
    | {suffix + "i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)}
)
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]?))", re.ASCII)
_LONGEST = 64  # Longer text is refused, which keeps matching fast and the cache small.


def quantity(text: str) -> Decimal | None:
    """Returns the number that the text stands for, or None if it is not a quantity."""
    return _parsed(text) if len(text) <= _LONGEST else None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Decimal | None:
    found = _QUANTITY.fullmatch(text)
    return Decimal(found[1] + (found[2] or "")) * _MULTIPLIERS[found[3] or ""] if found else None
