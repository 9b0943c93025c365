"""Reduces a Workload to what decides its place in a queue. The rules are those of Kueue 0.19."""

import re
from typing import NamedTuple

from spark_kueue.controller.kinds import KINDS
from spark_kueue.controller.kueue.explanations import PREEMPTING
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kueue import Workload

# After these evictions a Workload goes to the back of its priority. After a preemption it keeps its place.
_EVICTIONS_THAT_REQUEUE = ("PodsReadyTimeout", "AdmissionCheck")
# How `managedFields` names the conditions of a Workload that has done nothing but wait.
_ONLY_WAITED = {".", *(f'k:{{"type":"{each}"}}' for each in ("QuotaReserved", "Admitted", "PodsReady"))}
_PRIORITY = re.compile(r"p(-?\d+)")


class Owner(NamedTuple):
    """The job that a Workload is for, or else the Workload itself."""

    namespace: str
    name: str
    kind: str  # For one of our kinds its short name, such as `app`. Otherwise the kind, such as `Job`.
    uid: str
    is_spark: bool

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


def owner_of(metadata: Object) -> Owner:
    namespace, owners = metadata["namespace"], metadata.get("ownerReferences", ())
    if len(owners) != 1:  # The pods of a group own their Workload together, and it has the group's name.
        return Owner(namespace, metadata["name"], "Workload", metadata.get("uid", ""), is_spark=False)
    owner = owners[0]
    ours = KINDS.get((owner["apiVersion"].rpartition("/")[0], owner["kind"]))
    kind = ours.type.short_name if ours else owner["kind"]
    return Owner(namespace, owner["name"], kind, owner["uid"], is_spark=ours is not None)


class Claim:
    """A Workload's claim to quota. It is cheap to make, since a queue may have thousands and show twenty.

    Times are the API server's texts, which sort as the times do.
    """

    def __init__(self, raw: Object, *, is_whole: bool = True) -> None:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        true = {name: each for name, each in conditions.items() if each["status"] == "True"}
        reservation, evicted = conditions.get("QuotaReserved", {}), true.get("Evicted", {})
        annotations = metadata.get("annotations", {})
        self.namespace: str = metadata["namespace"]
        self.name: str = metadata["name"]
        self.uid: str = metadata["uid"]
        self.owner = owner_of(metadata)
        self.local_queue: str = spec.get("queueName", "")
        self.priority: int = spec.get("priority") or 0
        self.is_extra = self.owner.is_spark and keys.EXTRA_FOR_POD in annotations
        self.digest: str | None = annotations.get(keys.POD_SETS_HASH)
        self.is_whole = is_whole  # If not, it is a `sketch`, and has no `workload`.
        self.finished = "Finished" in true
        # The ClusterQueue whose quota it holds, and since when it has held it or has waited.
        self.holds: str | None = None
        self.since: str = metadata["creationTimestamp"]
        if "QuotaReserved" in true and "admission" in status and not self.finished:
            self.holds, self.since = status["admission"]["clusterQueue"], reservation["lastTransitionTime"]
        elif evicted.get("reason") in _EVICTIONS_THAT_REQUEUE:
            self.since = evicted["lastTransitionTime"]
        # Kueue gives it no place until someone acts. One that only backs off has a place, and is skipped.
        self.set_aside = bool(
            not spec.get("active", True)
            or annotations.get(keys.ADMISSION_GATED_BY)
            or reservation.get("reason") == "OnHold"
            or "WaitingForReplacementPods" in true
        )
        self.is_preempting = PREEMPTING in reservation.get("message", "")
        self._source: Object | Workload = raw

    @property
    def workload(self) -> Workload:
        """The parsed Workload. After its first use, the claim no longer keeps the much larger JSON."""
        if not isinstance(self._source, Workload):
            self._source = Workload.parse(self._source, "workload")
        return self._source


def sketch(metadata: Object) -> Claim | None:
    """Returns the claim of a Workload without quota from its metadata alone, or None if that is not enough.

    The operator's labels give the queue and the priority until the spec is edited, which raises the
    generation. `managedFields` lists the conditions, and so shows whether the Workload was ever evicted.
    """
    labels, managers = metadata["labels"], metadata.get("managedFields")
    priority = _PRIORITY.fullmatch(labels[keys.FIRST_PRIORITY])
    is_copy = keys.MULTIKUEUE_ORIGIN in labels  # Its original may have been edited.
    if not (priority and managers) or metadata["generation"] != 1 or is_copy:
        return None
    for each in managers:
        if not _ONLY_WAITED.issuperset(each.get("fieldsV1", {}).get("f:status", {}).get("f:conditions", ())):
            return None
    spec = {"queueName": labels.get(keys.QUEUE_NAME, ""), "priority": int(priority[1])}
    return Claim({"metadata": metadata, "spec": spec}, is_whole=False)
