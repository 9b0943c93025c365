"""What a check reports."""

from enum import Enum
from typing import NamedTuple


class Verdict(Enum):
    OK = "ok"
    SKIP = "skip"  # The user may not look.
    WARN = "warn"  # Some jobs are affected, or it cannot be told.
    FAIL = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    text: str
    cure: str = ""
