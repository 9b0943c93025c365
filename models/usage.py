"""`status.usage`: what a job has used. The docstrings of fields are what `kubectl explain` prints."""

from datetime import datetime
from typing import Final, Self

from pydantic.alias_generators import to_camel

from spark_kueue.models.base import Model

GIB: Final = 2**30
# The figures that grow with time, by their names in Python and as they are stored. Lists of figures and of
# their rates always have this order.
GROWING_FIELDS: Final = (
    "cpu_seconds",
    "memory_gib_seconds",
    "gpu_seconds",
    "idle_cpu_seconds",
    "idle_memory_gib_seconds",
    "idle_gpu_seconds",
    "wait_seconds",
)
GROWING: Final = tuple(map(to_camel, GROWING_FIELDS))


class Usage(Model):
    cpu_seconds: float = 0
    """The CPUs that its pods requested, times the seconds for which they had a node."""
    memory_gib_seconds: float = 0
    """The same for memory, in GiB."""
    gpu_seconds: float = 0
    """The same for GPUs, which are the resources named VENDOR/gpu."""
    idle_cpu_seconds: float = 0
    """The CPUs of quota that it held with no pod on them, times the seconds."""
    idle_memory_gib_seconds: float = 0
    """The same for memory, in GiB."""
    idle_gpu_seconds: float = 0
    """The same for GPUs."""
    wait_seconds: float = 0
    """How long it has waited to start, in the phase Submitted."""
    peak_executors: int = 0
    """The most executors or workers that had a node at once."""
    preemptions: int = 0
    """How often Kueue has preempted the whole job."""
    preempted_executors: int = 0
    """How many executors or workers Kueue has preempted while the job ran on."""
    time: datetime | None = None
    """The moment up to which these figures count."""
    per_second: dict[str, float] | None = None
    """By how much each of the figures has grown in each second since `time`."""

    def at(self, now: datetime) -> Self:
        """Returns the figures as of `now`. They are stored only when the status changes for other reasons."""
        if not (self.per_second and self.time and self.time < now):
            return self
        seconds, rates = (now - self.time).total_seconds(), self.per_second
        grown = {
            field: getattr(self, field) + rates.get(name, 0) * seconds
            for field, name in zip(GROWING_FIELDS, GROWING, strict=True)
        }
        return self.replace(time=now, **grown)
