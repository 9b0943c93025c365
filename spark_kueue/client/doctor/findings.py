"""The results that a check can report."""

from enum import Enum
from functools import partial
from typing import NamedTuple


class Verdict(Enum):
    OK = "ok"
    SKIP = "skip"  # The user may not read what the check needs.
    WARN = "warn"  # Some jobs are affected, or the check cannot be sure.
    FAIL = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    text: str
    cure: str = ""


ok = partial(Finding, Verdict.OK)
warning = partial(Finding, Verdict.WARN)
failure = partial(Finding, Verdict.FAIL)
