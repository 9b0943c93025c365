"""Describes a custom resource that the operator serves. The CRDs, the watches and the client all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from spark_kueue.models.base import Model
from spark_kueue.models.kinds import Kind
from spark_kueue.models.settings import Settings


class Roles(NamedTuple):
    """The values of the `spark-role` label on a resource's pods."""

    lead: str  # The one pod that the others depend on, such as `driver`.
    scaled: str  # The pods whose number can change, such as `executor`.
    # The kind that creates the pods. If None, the operator creates the lead pod, which creates the others.
    created_by: Kind | None = None


@dataclass(frozen=True, slots=True)
class ResourceType:
    kind: Kind
    short_name: str  # Such as `app`, for `app/NAME` on our command line and `sparkapp` in kubectl.
    description: str
    spec: type[Model]
    name_label: str  # The key of the label that has the resource's name on its pods, Workloads and objects.
    roles: Roles | None  # None for a kind that has no pods and no Workloads.
    runs_to_completion: bool = True  # False if it runs until it is stopped, as a cluster does.
    owns: tuple[Kind, ...] = ()  # The kinds of the objects to watch, by `name_label`, for `Snapshot.owned`.
    # Whether the settings switch the kind on. If they do not, it is not watched and its CRD may be missing.
    is_served: Callable[[Settings], bool] = lambda _: True
