"""Describes a custom resource that the operator serves. The CRDs, the watches and the client all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from spark_kueue.models.base import Model
from spark_kueue.models.kinds import Kind
from spark_kueue.models.settings import Settings


class Roles(NamedTuple):
    """The values of the `spark-role` label on a resource's pods."""

    lead: str  # The one pod that the others depend on.
    scaled: str  # The pods whose number can change.
    # What creates both. Without it, the operator creates the lead pod, and that pod creates the others.
    created_by: Kind | None = None


@dataclass(frozen=True, slots=True)
class ResourceType:
    kind: Kind
    short_name: str  # As in `app/NAME` on the command line. For kubectl, it follows `spark`.
    description: str
    spec: type[Model]
    name_label: str  # Holds the resource's name on its pods, Workloads and owned objects.
    roles: Roles | None  # None for a kind that has no pods and no Workloads.
    runs_to_completion: bool = True  # Otherwise it serves until it is stopped.
    owns: tuple[Kind, ...] = ()  # These are watched, and those with its name label are in its snapshot.
    is_served: Callable[[Settings], bool] = lambda _: True  # If not, nothing is watched or required for it.
