"""The operators in a race, and what each can be asked to do."""

import enum
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from e2e.sandbox.client import Object
from e2e.sandbox.operator_process import PROPERTIES, RUN
from spark_kueue.controller.kinds import definitions


class Ability(enum.Flag):
    NONE = 0
    KUEUE = enum.auto()
    WHOLE_API = enum.auto()  # Clusters, templates, executors and leases, not just a driver's life.
    COMMAND_LINE = enum.auto()
    ALL = KUEUE | WHOLE_API | COMMAND_LINE


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[str]
    abilities: Ability
    settings: Mapping[str, object] = field(default_factory=dict)
    crd_folder: Path | None = None
    # Applications run and deleted before any timing. A JIT compiler needs about a thousand.
    warm_up: int = 20

    def definitions(self) -> Sequence[Object]:
        """Returns the operator's own CRDs, since the schema affects what each write costs."""
        if not self.crd_folder:
            return definitions()
        return [
            yaml.load(file.read_text(), yaml.CSafeLoader) for file in sorted(self.crd_folder.glob("*.yaml"))
        ]


BUILT_IN = {
    contender.name: contender
    for contender in (
        Contender("spark-kueue", RUN, Ability.ALL, {"events.enabled": False}),
        Contender("with-events", RUN, Ability.KUEUE | Ability.WHOLE_API),
        Contender("baseline", (sys.executable, "-m", "e2e.bench.baseline", PROPERTIES), Ability.KUEUE),
    )
}
