"""Describes a custom resource that the operator serves. The CRDs, the watches and the client all read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from spark_kueue.models.base import Model, Object
from spark_kueue.models.kinds import Kind
from spark_kueue.models.settings import Settings
from spark_kueue.models.status import Status


class Roles(NamedTuple):
    """The values of the `spark-role` label on a resource's pods."""

    lead: str  # The one pod that the others depend on, such as `driver`.
    scaled: str  # The pods whose number can change, such as `executor`.
    # The kind that creates the pods. If None, the operator creates the lead pod, which creates the others.
    created_by: Kind | None = None


class Column(NamedTuple):
    """A column of `kubectl get`."""

    name: str
    type: str
    path: str
    wide: bool = False  # It is shown only with `-o wide`.


# The API server prints it as JSON. `spark-kueue usage` reads it, since whole jobs take far longer to list.
USAGE_COLUMN = Column("Usage", "string", ".status.usage", wide=True)


def owner_uid(manifest: Object) -> str | None:
    owners = manifest["metadata"].get("ownerReferences")
    return str(owners[0]["uid"]) if owners else None


@dataclass(frozen=True, slots=True, eq=False)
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
    may_be_missing: bool = False  # The operator starts without its CRD, and serves it once that is installed.
    status: type[Status] = Status
    # Names the group of resources in `Snapshot.family`. By default they are those with the same owner.
    family: Callable[[Object], str | None] = owner_uid
    follows_family: bool = False  # Whether it is decided again when a member's state changes.
    workload_prefix: str = ""  # Keeps its Workloads' names apart from those of another API's kind.
    kubectl_name: str | None = None  # Its short name in kubectl, if that does not follow from `short_name`.
    columns: tuple[Column, ...] = ()  # The columns of `kubectl get`, if not those of Apache's kinds.
    crd_annotations: Mapping[str, str] = field(default_factory=dict)

    def kubectl_title(self, name: str) -> str:
        """Returns how kubectl finds the resource. Only the group tells two kinds of one name apart."""
        kind = self.kind
        return (
            f"{kind.name.lower()}.{kind.group}/{name}"
            if self.kubectl_name
            else f"spark{self.short_name}/{name}"
        )
