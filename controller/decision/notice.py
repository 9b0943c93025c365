"""What a decision tells the user about a resource that is not running in full."""

from dataclasses import dataclass

from spark_kueue.models.reason import Reason
from spark_kueue.models.status import Phase


@dataclass(frozen=True, slots=True)
class Notice:
    """Why a resource is not running, or not in full."""

    reason: Reason
    message: str
    phase: Phase | None = None  # Where the state alone would suggest another.
    quiet: bool = False  # Sends no Warning event, even if the reason is a warning.

    @property
    def warning(self) -> bool:
        return self.reason.warning and not self.quiet
