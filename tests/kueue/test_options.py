import pytest

from spark_kueue.controller.kueue.options import Options, read_options
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from tests.kueue.samples import resource


def test_nothing_is_implied():
    assert read_options(resource()) == Options(None, None, False, False, ())


@pytest.mark.parametrize(
    ("labels", "annotations", "field", "value"),
    [
        ({keys.MAX_EXEC_TIME: "2147483647"}, {}, "time_limit_seconds", 2**31 - 1),
        ({}, {keys.MIN_EXECUTORS: " 3 "}, "min_executors", 3),
        ({}, {keys.RESERVE_MAX_EXECUTORS: "True"}, "reserve_max", True),
        ({}, {keys.ELASTIC_JOB: "true", keys.RESERVE_MAX_EXECUTORS: "false"}, "elastic", True),
        ({}, {keys.ADMISSION_GATED_BY: "a.io/x, b.io/y,a.io/x,"}, "admission_gates", ("a.io/x", "b.io/y")),
    ],
)
def test_accepted(labels, annotations, field, value):
    assert getattr(read_options(resource(labels, annotations)), field) == value


@pytest.mark.parametrize("text", ["", "0", "-1", "1.5", "1h", "1_0", "٣", "2147483648", "9" * 5000])
def test_a_number_must_be_a_positive_int32(text):
    with pytest.raises(SpecError, match="whole number") as error:
        read_options(resource({keys.MAX_EXEC_TIME: text}))
    assert error.value.field == f"metadata.labels[{keys.MAX_EXEC_TIME}]"
    assert len(str(error.value)) < 200


@pytest.mark.parametrize(
    ("place", "key", "value", "problem"),
    [
        ("annotations", keys.ELASTIC_JOB, "yes", "neither"),
        ("annotations", keys.ADMISSION_GATED_BY, "budget", "of the form"),
        ("annotations", keys.ADMISSION_GATED_BY, "example.com/" + "x" * 52, "of the form"),
        ("annotations", keys.MAX_EXEC_TIME, "60", "must be a label"),
        ("annotations", keys.PRIORITY_CLASS, "high", "must be a label"),
        ("annotations", "kueue.x-k8s.io/podset-required-topology", "rack", "pod template"),
        ("annotations", "spark.operator/kueue-min-executor", "1", f"did you mean {keys.MIN_EXECUTORS}"),
        ("labels", keys.ELASTIC_JOB, "true", "must be an annotation"),
        ("labels", "kueue.x-k8s.io/podset-required-topology", "rack", "pod template"),
    ],
)
def test_refused_by_key(place, key, value, problem):
    with pytest.raises(SpecError, match=problem) as error:
        read_options(resource(**{place: {key: value}}))
    assert error.value.field == f"metadata.{place}[{key}]"


def test_a_contradiction_names_both_keys():
    with pytest.raises(SpecError, match=f"{keys.MIN_EXECUTORS}.*contradicts {keys.ELASTIC_JOB}"):
        read_options(resource(annotations={keys.MIN_EXECUTORS: "1", keys.ELASTIC_JOB: "true"}))
