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
    # The kind that creates the pods. If None, the operator creates the lead pod, which creates the others.
    created_by: Kind | None = None


@dataclass(frozen=True, slots=True)
class ResourceType:
    kind: Kind
    short_name: str  # Such as `app`, for `app/NAME` on our command line and `sparkapp` in kubectl.
    description: str
    spec: type[Model]
    name_label: str  # Holds the resource's name on its pods, Workloads and owned objects.
    roles: Roles | None  # None for a kind that has no pods and no Workloads.
    runs_to_completion: bool = True  # Otherwise it serves until it is stopped.
    owns: tuple[Kind, ...] = ()  # Objects of these kinds with its name label are in its snapshot.
    is_served: Callable[[Settings], bool] = lambda _: True  # If not, nothing is watched or required for it.
