"""The explanation that a decision puts into the status of a resource that is not fully running."""

from dataclasses import dataclass

from spark_kueue.models.reason import Reason
from spark_kueue.models.status import Phase


@dataclass(frozen=True, slots=True)
class Notice:
    """Says why a resource is not running, or why some of its pods are not."""

    reason: Reason
    message: str
    phase: Phase | None = None  # Replaces the phase that would follow from the state.
    detail: Reason | None = None  # A more precise reason, which the command line shows instead.
    quiet: bool = False  # Sends no Warning event, even if the reason is a warning.

    @property
    def warning(self) -> bool:
        """Whether the notice is also sent as a Warning event."""
        return self.reason.warning and not self.quiet
