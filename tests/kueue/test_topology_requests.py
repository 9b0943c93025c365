import contextlib
import json

import pytest

from spark_kueue.controller.kueue.request import Scale, build_request
from spark_kueue.controller.kueue.topology import (
    check_group,
    check_slices_placed,
    domains,
    first_domain,
    has_grouped_slices,
    topology_request,
)
from spark_kueue.models.base import SpecError
from tests.kueue.samples import pod_spec, resource, workload

PREFIX = "kueue.x-k8s.io/podset-"
LAYERS = "slice-required-topology-constraints"
SLICES = {"slice-required-topology": "host", "slice-size": "2"}


def request(given, count=4, partial=False, place="annotations"):
    metadata = {place: {PREFIX + key: value for key, value in given.items()} | {"other": "x"}}
    return topology_request("executor", metadata, count, partial=partial)


def layers(**sizes):
    return [{"topology": level, "size": size} for level, size in sizes.items()]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {}),
        ({"required-topology": "example.com/rack"}, {"required": "example.com/rack"}),
        ({"preferred-topology": "rack", "group-name": "g"}, {"preferred": "rack", "podSetGroupName": "g"}),
        ({"unconstrained-topology": "true"}, {"unconstrained": True}),
        (SLICES, {"podSetSliceRequiredTopology": "host", "podSetSliceSize": 2}),
        (SLICES | {"slice-size": "3"}, {"podSetSliceRequiredTopology": "host", "podSetSliceSize": 3}),
        (
            {LAYERS: json.dumps(layers(rack=4, host=2))},
            {"podsetSliceRequiredTopologyConstraints": layers(rack=4, host=2)},
        ),
    ],
)
def test_accepted(given, expected):
    assert request(given) == expected


@pytest.mark.parametrize(
    ("given", "key", "problem"),
    [
        ({"require-topology": "rack"}, "require-topology", "did you mean .*required-topology"),
        ({"required-topology": "a", "preferred-topology": "b"}, "required-topology", "contradicts"),
        ({"required-topology": "two words"}, "required-topology", "node label"),
        ({"unconstrained-topology": "yes"}, "unconstrained-topology", "neither"),
        ({"group-name": "g"}, "group-name", "needs a required or preferred"),
        ({"required-topology": "a", "group-name": "7"}, "group-name", "not a number"),
        ({"slice-size": "2"}, "slice-size", "together"),
        (SLICES | {"slice-size": "0"}, "slice-size", "above 0"),
        (SLICES | {"slice-size": "8"}, "slice-size", "more than the 4 pods"),
        ({"topology-spread": "{}"}, "topology-spread", "did you mean .*topology-spreading"),
        (SLICES | {LAYERS: "[]"}, LAYERS, "contradicts"),
        ({LAYERS: "{"}, LAYERS, "must be JSON"),
        ({LAYERS: json.dumps(layers(a=10**20))}, LAYERS, "must be JSON"),
        ({LAYERS: "[]"}, LAYERS, "1 to 3"),
        ({LAYERS: json.dumps(layers(a=2) * 2)}, LAYERS, "1 to 3"),
        ({LAYERS: json.dumps(layers(a=4, b=2, c=2, d=1))}, LAYERS, "1 to 3"),
        ({LAYERS: json.dumps(layers(a=4, b=3))}, LAYERS, "divide the one before"),
    ],
)
def test_refused(given, key, problem):
    with pytest.raises(SpecError, match=problem) as error:
        request(given)
    assert error.value.field == f"executor annotations[{PREFIX}{key}]"


def whole_request(given):
    annotations = {PREFIX + key: value for key, value in given.items()} | {"example.com/token": "secret"}
    template = {"metadata": {"annotations": annotations}, "spec": pod_spec()}
    scale = Scale("executor", template, count=4, varies=False, minimum=0, maximum=None)
    return build_request(resource(), "driver", {"spec": pod_spec()}, scale)


@pytest.mark.parametrize("name", ["topology-spreading", "from-a-later-kueue"])
def test_other_podset_annotations_are_passed_on_unread(name):
    _, executors = whole_request({"required-topology": "rack", name: "{any text"}).pod_sets
    assert executors["template"]["metadata"] == {"annotations": {PREFIX + name: "{any text"}}
    assert executors["topologyRequest"] == {"required": "rack"}


def test_the_hash_is_still_that_of_release_0_1():
    """With another hash, an upgrade would take the quota from a job that is admitted."""
    stored = "50804d3816253910c0e74911f8f1984d7914b8e0ea1a0cbe22f4db9de632e3b1"
    assert whole_request({"required-topology": "rack"} | SLICES).digest == stored


@pytest.mark.parametrize(
    ("counts", "placed"),
    [({"individual": [2, 2, 1]}, 5), ({"universal": 2}, 4), ({"individual": [2, 2]}, 4)],
)
def test_every_pod_of_a_sliced_set_needs_a_place(counts, placed):
    part = {"domainCount": len(counts.get("individual", "ab")), "podCounts": counts}
    assignment = {"name": "executor", "count": 5, "topologyAssignment": {"slices": [part]}}
    admission = {"clusterQueue": "q", "podSetAssignments": [assignment]}
    admitted = workload(count=5, asks=request(SLICES, count=5), status={"admission": admission})
    refused = pytest.raises(SpecError, match=r"slice-size.*placed only 4 of the 5 pods")
    with refused if placed < 5 else contextlib.nullcontext():
        check_slices_placed(admitted)


def test_slices_cannot_be_granted_in_part():
    with pytest.raises(SpecError, match="kueue-min-executors"):
        request(SLICES, partial=True)


def test_a_label_is_not_ignored():
    with pytest.raises(SpecError, match="must be an annotation"):
        request({"required-topology": "rack"}, place="labels")


@pytest.mark.parametrize("other", [{}, {"required": "rack"}, {"required": "zone", "podSetGroupName": "g"}])
def test_a_group_needs_both_roles_alike(other):
    grouped = {"name": "driver", "topologyRequest": {"required": "rack", "podSetGroupName": "g"}}
    check_group([grouped, grouped | {"name": "executor"}])
    with pytest.raises(SpecError, match="both pod templates"):
        check_group([grouped, {"name": "executor", "topologyRequest": other}])


def test_one_role_of_a_group_may_have_slices():
    group = {"required-topology": "rack", "group-name": "g"}
    driver = {"name": "driver", "topologyRequest": request(group, count=1)}
    executors = {"name": "executor", "topologyRequest": request(group | SLICES)}
    check_group([driver, executors])
    assert [has_grouped_slices(each) for each in (driver, executors)] == [False, True]


def test_a_compressed_assignment_is_read():
    values = [{"universal": "z1"}, {"individual": {"prefix": "rack-", "roots": ["7", "8"], "suffix": ".a"}}]
    packed = {"levels": ["zone", "rack"], "slices": [{"domainCount": 2, "valuesPerLevel": values}]}
    admission = {
        "clusterQueue": "q",
        "podSetAssignments": [{"name": "executor", "topologyAssignment": packed}],
    }
    assert list(domains(workload(status={"admission": admission}), "executor")) == [
        {"zone": "z1", "rack": "rack-7.a"},
        {"zone": "z1", "rack": "rack-8.a"},
    ]
    assert first_domain(workload(), "executor") == {}
