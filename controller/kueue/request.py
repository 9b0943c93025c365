"""Builds what a job asks of Kueue. The pod sets come from the same templates as the pods that will run."""

from dataclasses import dataclass
from hashlib import sha256

import orjson

from spark_kueue.controller.decision.pod_parser import SCHEDULING_FIELDS
from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.controller.kueue.options import Options, annotation_field, read_options
from spark_kueue.controller.kueue.topology import check_group, passed_on, topology_request
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.dicts import pick, without_empty
from spark_kueue.models.footprint import fits, footprint, requests
from spark_kueue.models.kueue import Workload
from spark_kueue.models.workload_writes import PodSetFields


@dataclass(frozen=True, slots=True)
class Scale:
    """How many executors or workers a resource wants."""

    role: str
    template: Object
    count: int  # The number of pods, if it does not vary.
    varies: bool  # Whether dynamic allocation or an autoscaler changes the number.
    minimum: int  # The fewest pods that the job can work with, or 0 if it does not say.
    maximum: int | None
    needed_to_start: int = 0
    takes_partial_admission: bool = True  # Otherwise it starts at its minimum and grows through extras.


@dataclass(frozen=True, slots=True)
class Request:
    pod_sets: tuple[PodSetFields, ...]
    elastic_minimum: int | None  # How many pods make the job ready. None if their number is fixed.
    options: Options
    pods: tuple[Object, ...]  # The untrimmed template of each pod set, for dry runs.

    @property
    def digest(self) -> str:
        """The hash that detects edits. The stored pod sets cannot, since the API server adds defaults."""
        content = orjson.dumps([self.pod_sets, self.elastic_minimum], option=orjson.OPT_SORT_KEYS)
        return sha256(content).hexdigest()

    def is_source_of(self, workload: Workload) -> bool:
        """Whether the Workload was built from this request, so that no edit has changed the pods since."""
        return workload.metadata.annotations.get(keys.POD_SETS_HASH) == self.digest

    def pods_fit(self, workload: Workload) -> bool:
        """Whether each pod is small enough for a slot of the Workload. The number of pods is not compared."""
        if self.is_source_of(workload):
            return True  # Its pod sets may differ, but only by what admission does to these same pods.
        slots = {pod_set.name: pod_set.footprint for pod_set in workload.spec.pod_sets}
        return all(
            each["name"] in slots and fits(footprint(each["template"]["spec"]), slots[each["name"]])
            for each in self.pod_sets
        )


def build_request(resource: Resource, lead_role: str, lead: Object, scale: Scale | None) -> Request:
    """Returns a pod set for the lead pod and, with `scale`, one for the executors or workers."""
    options = read_options(resource)
    pod_sets = [_pod_set(lead_role, lead, 1, None)]
    elastic_minimum = None
    if scale:
        count, min_count, elastic_minimum = _size(scale, options)
        pod_sets.append(_pod_set(scale.role, scale.template, count, min_count))
    check_group(pod_sets)
    return Request(tuple(pod_sets), elastic_minimum, options, (lead, scale.template) if scale else (lead,))


def _size(scale: Scale, options: Options) -> tuple[int, int | None, int | None]:
    """Returns the pod set's `count`, its `minCount` for a partial admission, and the elastic minimum."""
    if options.reserve_max and scale.varies:
        if scale.maximum is None:
            field = annotation_field(keys.RESERVE_MAX_EXECUTORS)
            raise SpecError(field, "needs spark.dynamicAllocation.maxExecutors")
        return scale.maximum, None, scale.minimum
    minimum, partial = scale.minimum, options.min_executors
    if partial:
        field = annotation_field(keys.MIN_EXECUTORS)
        if scale.varies:
            raise SpecError(field, "is for a fixed size; a job whose size varies starts at its own minimum")
        if partial > scale.count:
            raise SpecError(field, f"is above the {scale.count} {scale.role}s that are asked for")
        if scale.takes_partial_admission:
            least = min(max(partial, minimum, scale.needed_to_start), scale.count)
            return scale.count, least if least < scale.count else None, None
        minimum = partial
    elif not (scale.varies or options.elastic):
        return scale.count, None, None
    most = scale.maximum if scale.varies else scale.count
    # The base has at least one executor. Otherwise drivers alone could fill a queue and wait for ever.
    count = max(minimum, 1) if most is None else min(max(minimum, 1), most)
    return count, None, min(minimum, count)


def _pod_set(role: str, pod: Object, count: int, min_count: int | None) -> PodSetFields:
    metadata = pod.get("metadata", {})
    pod_set: PodSetFields = {"name": role, "count": count, "template": scheduling_template(pod)}
    if min_count:
        pod_set["minCount"] = min_count
    if topology := topology_request(role, metadata, count, partial=min_count is not None):
        pod_set["topologyRequest"] = topology
    if annotations := passed_on(metadata):
        pod_set["template"]["metadata"] = {"annotations": annotations}
    return pod_set


def scheduling_template(pod: Object) -> Object:
    """Returns a pod template with only the fields that affect quota and placement.

    The other fields may hold secrets, and Kueue would validate them for nothing.
    """
    spec = without_empty(pick(pod["spec"], *SCHEDULING_FIELDS))
    for group in ("initContainers", "containers"):
        if containers := pod["spec"].get(group):
            spec[group] = [_container(each) for each in containers]
    return {"spec": spec}


def _container(container: Object) -> Object:
    kept = pick(container, "name", "image", "restartPolicy")
    if resources := container.get("resources"):
        # Requests are filled in from limits. Otherwise Kueue would charge a LimitRange's default request.
        kept["resources"] = resources | {"requests": requests(resources)}
    return kept
