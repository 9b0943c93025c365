"""The fields of a Workload that the operator writes, as Kueue spells them. `kueue.py` has those it reads.

These are plain dictionaries at run time, and mypy checks their keys. In a patch, None removes a field.
"""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from spark_kueue.models.base import Object


class TopologyRequest(TypedDict, total=False):
    required: str
    preferred: str
    unconstrained: bool
    podSetGroupName: str
    podSetSliceRequiredTopology: str
    podSetSliceSize: int
    podsetSliceRequiredTopologyConstraints: list[Object]  # Kueue spells this one "podset".


class PodSetFields(TypedDict):
    name: str
    count: int
    template: Object
    minCount: NotRequired[int]
    topologyRequest: NotRequired[TopologyRequest]


class ClassReference(TypedDict):
    group: str
    kind: str
    name: str


class SpecFields(TypedDict, total=False):
    active: bool
    queueName: str | None
    podSets: list[PodSetFields]
    priority: int
    priorityClassRef: ClassReference | None
    maximumExecutionTimeSeconds: int | None


class MetadataFields(TypedDict, total=False):
    name: str
    namespace: str
    labels: Mapping[str, str | None]
    annotations: Mapping[str, str | None]
    finalizers: list[str]
    ownerReferences: list[Object]


class ReclaimablePods(TypedDict):
    name: str
    count: int


class StatusFields(TypedDict, total=False):
    conditions: list[Object]
    reclaimablePods: list[ReclaimablePods] | None
    accumulatedPastExecutionTimeSeconds: int | None
    admissionChecks: list[Object]
    # Only Kueue sets these three. The operator removes them.
    admission: None
    clusterName: None
    nominatedClusterNames: None


class WorkloadPatch(TypedDict, total=False):
    metadata: MetadataFields
    spec: SpecFields
    status: StatusFields
