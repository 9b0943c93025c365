import pytest

from spark_kueue.controller.kueue.request import Scale, build_request, scheduling_template
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from spark_kueue.models.footprint import fits, footprint
from tests.kueue.samples import pod_spec, resource

POD = {"spec": pod_spec()}
RESERVE, ELASTIC = {keys.RESERVE_MAX_EXECUTORS: "true"}, {keys.ELASTIC_JOB: "true"}


def at_least(count):
    return {keys.MIN_EXECUTORS: str(count)}


def fixed(count, minimum=0, start=0, role="executor"):
    return Scale(role, POD, count, False, minimum, None, start, takes_partial_admission=role == "executor")


def varying(minimum, maximum):
    return Scale("executor", POD, 0, True, minimum, maximum)


def request(scale, annotations=None):
    return build_request(resource(annotations=annotations), "driver", POD, scale)


@pytest.mark.parametrize(
    ("scale", "annotations", "count", "min_count", "elastic_minimum"),
    [
        (fixed(5, minimum=2), {}, 5, None, None),
        (fixed(5), RESERVE, 5, None, None),
        (fixed(5), at_least(2), 5, 2, None),
        (fixed(5, minimum=3), at_least(2), 5, 3, None),
        (fixed(5, start=4), at_least(2), 5, 4, None),
        (fixed(5, start=9), at_least(2), 5, None, None),
        (fixed(5, minimum=5, role="worker"), at_least(2), 2, None, 2),
        (fixed(5), ELASTIC, 1, None, 0),
        (fixed(5, minimum=2), ELASTIC, 2, None, 2),
        (fixed(5, minimum=9), ELASTIC, 5, None, 5),
        (varying(0, None), {}, 1, None, 0),
        (varying(3, 9), {}, 3, None, 3),
        (varying(3, 9), ELASTIC, 3, None, 3),
        (varying(3, 9), RESERVE, 9, None, 3),
    ],
)
def test_the_size_of_the_base(scale, annotations, count, min_count, elastic_minimum):
    made = request(scale, annotations)
    lead, scaled = made.pod_sets
    assert (lead["count"], scaled["count"], scaled.get("minCount")) == (1, count, min_count)
    assert made.elastic_minimum == elastic_minimum


@pytest.mark.parametrize(
    ("scale", "annotations", "problem"),
    [
        (varying(1, None), RESERVE, "needs spark.dynamicAllocation.maxExecutors"),
        (varying(1, 5), at_least(1), "fixed size"),
        (fixed(2), at_least(3), "above the 2 executors"),
    ],
)
def test_refused(scale, annotations, problem):
    with pytest.raises(SpecError, match=problem) as error:
        request(scale, annotations)
    assert next(iter(annotations)) in error.value.field


def test_the_digest_tells_requests_apart():
    cases = [
        (None, {}),
        (fixed(1), {}),
        (fixed(2), {}),
        (fixed(2), at_least(1)),
        (varying(0, 2), {}),
        (varying(1, 2), {}),
    ]
    assert len({request(*case).digest for case in cases * 2}) == len(cases)


def test_a_template_keeps_only_what_bears_on_scheduling():
    limits = {"limits": {"memory": "1Gi"}}
    container = {"name": "a", "env": [{"name": "TOKEN", "value": "secret"}], "resources": limits}
    spec = {"containers": [container], "volumes": [{"name": "v"}], "nodeSelector": {"a": "b"}}
    assert scheduling_template({"metadata": {"labels": {"a": "{{APP_ID}}"}}, "spec": spec}) == {
        "spec": {
            "containers": [{"name": "a", "resources": limits | {"requests": {"memory": "1Gi"}}}],
            "nodeSelector": {"a": "b"},
        }
    }


@pytest.mark.parametrize(
    ("asked", "covered"),
    [
        ({"cpu": "1000m", "memory": "1024Mi"}, True),
        ({"cpu": "500m"}, True),
        ({"cpu": "1001m"}, False),
        ({"cpu": "1", "ephemeral-storage": "1Gi"}, False),
        ({"cpu": "1", "nvidia.com/gpu": "1"}, False),
    ],
)
def test_what_fits_a_slot(asked, covered):
    pod, slot = (
        footprint({"containers": [{"name": "spark", "resources": {"requests": each}}]})
        for each in (asked, {"cpu": 1, "memory": "1Gi"})
    )
    assert fits(pod, slot) == covered


def asking(name, cpu, **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


SETUP, PROXY, MAIN = asking("setup", 8), asking("proxy", 2, restartPolicy="Always"), asking("main", 1)


@pytest.mark.parametrize(
    ("edit", "covered"),
    [
        ({}, True),
        ({"initContainers": [PROXY]}, True),
        ({"initContainers": [PROXY], "containers": [SETUP, MAIN]}, False),
        ({"initContainers": [SETUP | {"restartPolicy": "Always"}, PROXY]}, False),
        ({"initContainers": [PROXY, SETUP]}, False),
        ({"runtimeClassName": "heavy"}, False),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "eight"}]}, False),
    ],
)
def test_an_edit_fits_only_if_kueue_would_charge_no_more_for_it(edit, covered):
    admitted = {"initContainers": [SETUP, PROXY], "containers": [MAIN]}
    assert fits(footprint(admitted | edit), footprint(admitted)) == covered


@pytest.mark.parametrize(("count", "shared"), [(3, True), (300, False)])
def test_only_small_footprints_are_kept_for_sharing(count, shared):
    spec = {"containers": [asking(f"container-{number}", 1) for number in range(count)]}
    assert (footprint(spec) is footprint(spec)) == shared
