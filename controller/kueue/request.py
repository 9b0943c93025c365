"""What a resource asks of Kueue: pod sets taken from the very pods that will run."""

from dataclasses import dataclass
from hashlib import sha256

import orjson

from spark_kueue.controller.decision.pod_parser import SCHEDULING_FIELDS
from spark_kueue.controller.decision.snapshot import Resource
from spark_kueue.controller.kueue.options import Options, annotation_field, read_options
from spark_kueue.controller.kueue.topology import check_group, passed_on, topology_request
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.footprint import fits, footprint, requests
from spark_kueue.models.kueue import Workload


@dataclass(frozen=True, slots=True)
class Scale:
    """How many executors or workers a resource wants."""

    role: str
    template: Object
    count: int  # When it does not vary.
    varies: bool
    minimum: int  # What it cannot work with less than. 0 if it does not say.
    maximum: int | None
    needed_to_start: int = 0
    takes_partial_admission: bool = True  # Otherwise it starts at its minimum and grows through extras.


@dataclass(frozen=True, slots=True)
class Request:
    pod_sets: tuple[Object, ...]
    elastic_minimum: int | None  # Set when the number of pods varies: how many make the job ready.
    options: Options
    pods: tuple[Object, ...]  # The whole template of each pod set.

    @property
    def digest(self) -> str:
        # The API server adds defaults to pod sets, so only a hash can tell whether they changed.
        return sha256(
            orjson.dumps([self.pod_sets, self.elastic_minimum], option=orjson.OPT_SORT_KEYS)
        ).hexdigest()

    def pods_fit(self, workload: Workload) -> bool:
        """Whether each pod fits a slot of the Workload, however many there are."""
        if workload.metadata.annotations.get(keys.POD_SETS_HASH) == self.digest:
            return True  # Its pod sets may differ, but only by what admission does to these very pods.
        slots = {pod_set.name: pod_set.footprint for pod_set in workload.spec.pod_sets}
        return all(
            each["name"] in slots and fits(footprint(each["template"]["spec"]), slots[each["name"]])
            for each in self.pod_sets
        )


def build_request(resource: Resource, lead_role: str, lead: Object, scale: Scale | None) -> Request:
    options = read_options(resource)
    pod_sets = [_pod_set(lead_role, lead, 1, None)]
    elastic_minimum = None
    if scale:
        count, min_count, elastic_minimum = _size(scale, options)
        pod_sets.append(_pod_set(scale.role, scale.template, count, min_count))
    check_group(pod_sets)
    return Request(tuple(pod_sets), elastic_minimum, options, (lead, scale.template) if scale else (lead,))


def _size(scale: Scale, options: Options) -> tuple[int, int | None, int | None]:
    """The base's count, the least that a partial admission may grant, and the elastic minimum."""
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
    # At least one, or drivers alone could fill a queue and wait for ever.
    count = max(minimum, 1) if most is None else min(max(minimum, 1), most)
    return count, None, min(minimum, count)


def _pod_set(role: str, pod: Object, count: int, min_count: int | None) -> Object:
    topology = topology_request(role, pod.get("metadata", {}), count, partial=min_count is not None)
    optional = {"minCount": min_count, "topologyRequest": topology}
    template = scheduling_template(pod)
    if annotations := passed_on(pod.get("metadata", {})):
        template["metadata"] = {"annotations": annotations}
    required = {"name": role, "count": count, "template": template}
    return required | {key: value for key, value in optional.items() if value}


def scheduling_template(pod: Object) -> Object:
    """Only what bears on quota and placement: Kueue validates the rest, and it may hold secrets."""
    spec = {key: pod["spec"][key] for key in SCHEDULING_FIELDS if pod["spec"].get(key)}
    for group in ("initContainers", "containers"):
        if containers := pod["spec"].get(group):
            spec[group] = [_container(each) for each in containers]
    return {"spec": spec}


def _container(container: Object) -> Object:
    kept: Object = {key: container[key] for key in ("name", "image", "restartPolicy") if key in container}
    if resources := container.get("resources"):
        # With only a limit, Kueue would charge a LimitRange's default request.
        kept["resources"] = resources | {"requests": requests(resources)}
    return kept
