"""What changes from one version of Spark to the next. `test_against_spark.py` runs only three of them."""

import pytest

from spark_kueue.models.base import SpecError
from tests.spark.specs import FEATURES, NO_TEMPLATE_STEP, K, build, mounted_template, of_kind, spark_container

CLAIM = {
    f"{K}driver.volumes.persistentVolumeClaim.data.{key}": value
    for key, value in {
        "mount.path": "/data",
        "mount.subPathExpr": "$(POD)",
        "options.claimName": "OnDemand",
        "options.storageClass": "fast",
        "options.sizeLimit": "5Gi",
    }.items()
}


@pytest.mark.parametrize(
    ("version", "memory", "access_mode", "sub_path"),
    [("3.5.6-vendor", "1408Mi", "ReadWriteOnce", None), ("4.0.1", "5120Mi", "ReadWriteOncePod", "$(POD)")],
)
def test_overhead_and_volumes(version, memory, access_mode, sub_path):
    built = build(CLAIM | {"spark.executor.minMemoryOverhead": "4g"}, version=version)
    assert spark_container(built.executor)["resources"]["requests"]["memory"] == memory
    assert of_kind(built.dependents, "PersistentVolumeClaim")[0]["spec"]["accessModes"] == [access_mode]
    assert spark_container(built.pod)["volumeMounts"][0].get("subPathExpr") == sub_path


@pytest.mark.parametrize(
    ("version", "last_port", "protocol", "policies"),
    [
        ("4.0.1", "spark-ui", None, 0),
        ("4.1.0", "spark-connect", None, 0),
        ("4.2.0-preview5", "spark-connect", "grpc", 1),
        ("latest", "spark-connect", "grpc", 1),
    ],
)
def test_network(version, last_port, protocol, policies):
    dependents = build(version=version).dependents
    port = of_kind(dependents, "Service")[0]["spec"]["ports"][-1]
    assert (port["name"], port.get("appProtocol")) == (last_port, protocol)
    assert len(of_kind(dependents, "NetworkPolicy")) == policies


@pytest.mark.parametrize(
    ("key", "value", "too_old", "new_enough"),
    [
        ("spark.executor.memory", "2Gi", "4.1.1", "4.2.0"),
        (f"{K}executor.label.run", "{{APP_ID}}", "3.5.6", "4.0.0"),
    ],
)
def test_a_value_that_needs_a_newer_spark_is_refused_by_name(key, value, too_old, new_enough):
    build({key: value}, version=new_enough)
    with pytest.raises(SpecError, match=f"from {new_enough[:3]} on") as caught:
        build({key: value}, version=too_old)
    assert caught.value.field == f"spec.sparkConf[{key}]"


def test_steps_are_excluded_only_from_4_1_on():
    template = {"spec": {"priorityClassName": "high"}}
    assert mounted_template(build(NO_TEMPLATE_STEP, executor=template, version="4.0.1"))
    assert not mounted_template(build(NO_TEMPLATE_STEP, executor=template, version="4.1.0"))


def test_a_custom_step_that_an_older_spark_would_still_run_is_refused_under_kueue():
    conf = {f"{K}executor.pod.{key}": f"{FEATURES}Mine" for key in ("featureSteps", "excludedFeatureSteps")}
    build(conf, version="4.1.0", placements={})
    with pytest.raises(SpecError, match="custom steps"):
        build(conf, version="4.0.1", placements={})
