"""What a decision tells the user about a resource that is not running in full."""

from dataclasses import dataclass

from spark_kueue.models.status import Phase


@dataclass(frozen=True, slots=True)
class Notice:
    """Why a resource is not running, or not in full."""

    reason: str
    message: str
    phase: Phase | None = None  # Where the state alone would suggest another.
    warning: bool = False  # Someone has to act, so an event of this reason is sent.
