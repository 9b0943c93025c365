"""What the control loop keeps in memory for each resource, apart from the cached objects."""

from dataclasses import dataclass, field

from spark_kueue.controller.decision.call_cache import CallCache
from spark_kueue.controller.decision.plan import Ref
from spark_kueue.controller.decision.snapshot import Remembered


@dataclass(slots=True)
class KeyState:
    """The state of one key. It is dropped whenever a reconcile leaves every field at its default."""

    remembered: Remembered = field(default_factory=Remembered)
    in_progress: bool = False  # A worker is reconciling the key.
    changed: bool = False  # Something changed after that worker took its last snapshot.
    # The objects that a failed plan wrote to, or None if no plan has failed. The cache may lack our write, or
    # the write that ours conflicted with, so their versions are checked before the next decision.
    unconfirmed_writes: list[Ref] | None = None
    spec_cache: CallCache | None = None  # See `Snapshot.spec_cache`.
