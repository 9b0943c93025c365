"""Seeded properties of the names, the parsers and the limits."""

import contextlib
import json
import random
import re

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from spark_kueue.controller.spark import names, units
from spark_kueue.controller.spark.conf import Conf
from spark_kueue.controller.spark.limits import check_size
from spark_kueue.models.base import SpecError
from tests.spark import generated
from tests.spark.specs import K, build, cluster, cluster_objects, driver_objects

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = (rf"{LABEL}(\.{LABEL})*", 253)
NAME_RULES = {"Service": (rf"(?=[a-z]){LABEL}", 63), "StatefulSet": (LABEL, 52)}
AWKWARD_NAMES = ["7", "etl.orders.v2", "etl-orders-v2", "abcdefgh." + "x" * 60, "0." * 126 + "0"]
AWKWARD_NAMES += ["a" * length for length in (44, 45, 46, 52, 53, 63, 64, 252, 253)]
CLAIM = {
    f"{K}driver.volumes.persistentVolumeClaim.work.{key}": value
    for key, value in {
        "mount.path": "/work",
        "options.claimName": "OnDemand",
        "options.storageClass": "fast",
        "options.sizeLimit": "1Gi",
    }.items()
}


def every_object(name, conf=None):
    built = build(CLAIM | {"spark.app.name": "x"} | (conf or {}), name=name, executor={})
    return driver_objects(built) + cluster_objects(cluster({"spark.note": "é"}, name=name, workers=(1, 1, 2)))


def resource_names():
    """Runs of one letter give names that differ only at the far end, or only in a dot."""
    generator = random.Random(0)
    found = set(AWKWARD_NAMES)
    while len(found) < 400:
        name = "".join(generator.choices(["a", "1", ".", "-", "a" * 7, "a" * 40], k=generator.randint(1, 12)))
        if re.fullmatch(SUBDOMAIN[0], name) and len(name) <= SUBDOMAIN[1]:
            found.add(name)
    return sorted(found)


def test_every_name_gives_valid_and_distinct_names_and_labels():
    taken = set()
    for name in resource_names():
        for each in every_object(name):
            kind, metadata = each["kind"], each["metadata"]
            pattern, limit = NAME_RULES.get(kind, SUBDOMAIN)
            assert re.fullmatch(pattern, metadata["name"]) and len(metadata["name"]) <= limit, metadata
            assert (kind, metadata["name"]) not in taken
            taken.add((kind, metadata["name"]))
            for value in metadata["labels"].values():
                assert re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", value)
    assert len({names.label_value(name) for name in resource_names()}) == len(resource_names())


def test_the_api_server_accepts_what_awkward_names_give(own_tenant):
    built = [each for name in AWKWARD_NAMES for each in every_object(name)]
    built += every_object("plain", {"spark.app.id": "My_App." + "X" * 56, f"{K}driver.secrets.a.b": "/keys"})
    for each in built:
        each["metadata"]["namespace"] = own_tenant.name
        assert own_tenant.api.create(each, dry_run=True)["metadata"]["name"] == each["metadata"]["name"]


def test_names_are_stable():
    long = "nightly-revenue-aggregation-for-all-european-regions"
    assert names.application_id(long, "default", 0) == "nightly-r-eca5qcgi417etdmvd3sffao8dhjzlcxlqirr"
    assert names.application_id("a" * 44, "default", 9) == "a" * 44 + "-9"
    assert names.service_name("etl.orders.v2-0", "-driver-svc") == "etl-orders-v2-0-5f3bbba5443d-driver-svc"
    assert names.stateful_set_name("7" * 45, "worker") == "7" * 45 + "-worker"
    assert names.label_value("a.b" * 21) == "a.b" * 21
    assert len({names.application_id(long, "default", attempt) for attempt in range(200)}) == 200


@seeded
@given(st.integers(0, 8000), st.integers(0, 5), st.sampled_from(["", "b", "i", "ib"]), st.booleans())
def test_a_size_means_its_power_of_1024(number, power, ending, upper):
    text = f"{number}{'bkmgtp'[power]}{ending if power else ''}"
    assert units.spark_size(text.upper() if upper else text, unit=1) == number * 1024**power
    assert units.spark_size(str(number), units.MIB) == number


@seeded
@given(st.text() | st.text("0123456789+-.eEkmgibd${}xy ", max_size=12))
@example("9" * 500_000 + "x")
@example("${" * 500_000)
@example("${y}" * 1000)
@example("1e999")
def test_a_reader_gives_a_value_or_names_the_key(text):
    conf = Conf({"x": text, "y": "${x}${x}"})
    for read in (conf.integer, conf.factor, conf.size, conf.flag, lambda key, _: conf.quantity(key)):
        try:
            assert not str(read("x", 0)).startswith(("-", "inf"))
        except SpecError as error:
            assert error.field == "spec.sparkConf[x]"


def mutants(value):
    """The value with each part in turn replaced by every other type."""
    yield from (None, 7, "text", True, [], [None, 7], {}, {"key": [{}]})
    if isinstance(value, dict):
        yield from (value | {key: other} for key, each in value.items() for other in mutants(each))
    elif isinstance(value, list):
        yield from ([other, *value[1:]] for other in mutants(value[0]))


def test_a_template_of_any_shape_is_built_or_refused():
    container = {
        "name": "worker",
        "args": ["a"],
        "env": [{"name": "SPARK_WORKER_CORES", "value": "1"}],
        "ports": [{"name": "web"}],
        "resources": {"requests": {"memory": "2Gi"}, "limits": {"cpu": "1"}},
        "volumeMounts": [{"name": "spark-local-dir-1", "mountPath": "/a"}],
        "securityContext": {"capabilities": {"add": ["NET_RAW"]}},
    }
    spec = {"containers": [container], "initContainers": [{"name": "warm"}], "volumes": [{"name": "a"}]}
    spec |= {
        "nodeSelector": {"a": "b"},
        "dnsConfig": {"searches": ["a"]},
        "imagePullSecrets": [{"name": "a"}],
    }
    outcomes = []
    for template in mutants({"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}, "spec": spec}):
        with contextlib.suppress(SpecError):
            outcomes.append(driver_objects(build(driver=template, executor=template, placements={})))
        with contextlib.suppress(SpecError):
            worker = {"statefulSetSpec": {"template": template}}
            outcomes.append(cluster_objects(cluster(workerSpec=worker, placements={})))
    assert len(outcomes) > 100
    assert "null" not in json.dumps(outcomes).replace("/dev/null", "")


def test_a_template_keeps_its_order_and_its_first_mistake_is_named():
    sidecar = {"tty": True, "resources": {"limits": {"cpu": 2, "memory": None}}, "name": "logs"}
    built = build(driver={"spec": {"containers": [{"name": "spark"}, None, sidecar]}}).pod["spec"][
        "containers"
    ][0]
    assert list(built.items())[:3] == [
        ("tty", True),
        ("resources", {"limits": {"cpu": "2"}}),
        ("name", "logs"),
    ]
    with pytest.raises(SpecError, match=r"podTemplateSpec\.spec\.containers\[1\]\.args: must be a list"):
        build(driver={"spec": {"containers": [None, {"args": "a", "name": 7}]}})


def nested(depth, width=1):
    value = "leaf"
    for _ in range(depth):
        value = [value] * width
    return {"value": value}


def test_real_use_is_within_the_limits():
    conf = {f"spark.key.{index}": "value" for index in range(500)} | {"spark.large": "é" * 200_000}
    check_size({"sparkConf": conf} | nested(31))
    for spec in generated.applications("limits", 10, "4.2.0"):
        check_size(spec.wire())


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"value": "x" * 2_000_000}, "bytes"),
        ({"x" * 2_000_000: ""}, "bytes"),
        ({"value": "語" * 350_000}, "bytes"),
        ({"value": "<" * 175_000}, "bytes"),
        ({"value": '"' * 525_000}, "bytes"),
        ({"value": [0] * 60_000}, "values"),
        (nested(20, width=10), "values"),
        (nested(32), "levels"),
    ],
    ids=["value", "key", "multi-byte", "escaped", "quotes", "list", "aliases", "depth"],
)
def test_a_spec_past_a_limit_is_refused(spec, problem):
    with pytest.raises(SpecError, match=problem):
        check_size(spec)
