"""Sizes, counts and placements: what Kueue is told must be what Spark does."""

import json

import pytest

from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.spark.driver import ExecutorDemand, dynamic_allocation
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from tests.spark.specs import (
    FEATURES,
    JAR,
    NO_TEMPLATE_STEP,
    PYTHON,
    K,
    application,
    build,
    driver_objects,
    mounted_template,
    properties,
    spark_container,
)

DYNAMIC, STREAMING = "spark.dynamicAllocation.", "spark.streaming.dynamicAllocation."
GATED = [{"name": keys.QUOTA_GATE}]
ADMITTED = {
    "driver": Placement(node_selector={"flavor": "steady"}),
    "executor": Placement(
        count=3, labels={keys.POD_SET: "executor"}, node_selector={"flavor": "spot"}, gates=(keys.QUOTA_GATE,)
    ),
}


@pytest.mark.parametrize(
    ("conf", "program", "driver", "executor"),
    [
        ({}, JAR, "1408Mi", "1408Mi"),
        ({}, PYTHON, "1433Mi", "1433Mi"),
        ({"driver.memory": "512m", "executor.memory": "1G"}, JAR, "896Mi", "1408Mi"),
        (
            {"executor.memory": "4g", "memory.offHeap.enabled": "true", "memory.offHeap.size": "4g"},
            JAR,
            "1408Mi",
            "8601Mi",
        ),
        ({"executor.memory": "4g", "memory.offHeap.size": "4g"}, PYTHON, "1433Mi", "5734Mi"),
        (
            {
                "executor.memory": "4096m",
                "executor.memoryOverhead": "1200m",
                "executor.pyspark.memory": "2000",
            },
            PYTHON,
            "1433Mi",
            "7296Mi",
        ),
        ({"executor.pyspark.memory": "512m"}, JAR, "1408Mi", "1408Mi"),
    ],
)
def test_memory(conf, program, driver, executor):
    built = build({f"spark.{key}": value for key, value in conf.items()}, **program)
    for pod, memory in ((built.pod, driver), (built.executor, executor)):
        resources = spark_container(pod)["resources"]
        assert resources == {"requests": {"cpu": "1", "memory": memory}, "limits": {"memory": memory}}


def test_the_prediction_has_sidecars_selectors_and_devices():
    sidecar = {"name": "logs", "resources": {"requests": {"cpu": "100m"}}}
    conf = {"spark.executor.cores": "3", f"{K}node.selector.pool": "a"}
    conf |= {"spark.executor.resource.gpu.amount": "2", "spark.executor.resource.gpu.vendor": "nvidia.com"}
    built = build(conf, executor={"spec": {"containers": [{"name": "main"}, sidecar]}})
    first, last = built.executor["spec"]["containers"]
    assert (first, last["name"]) == (sidecar, "main")
    assert last["resources"]["requests"] == {"cpu": "3", "memory": "1408Mi", "nvidia.com/gpu": "2"}
    assert built.executor["spec"]["nodeSelector"] == built.pod["spec"]["nodeSelector"] == {"pool": "a"}


@pytest.mark.parametrize(
    ("conf", "demand"),
    [
        ({}, (2, False, 2, 2)),
        ({"spark.executor.instances": "0", f"{DYNAMIC}maxExecutors": "9"}, (0, False, 0, 0)),
        ({f"{DYNAMIC}enabled": "TRUE"}, (0, True, 0, None)),
        (
            {f"{DYNAMIC}enabled": "true", f"{DYNAMIC}minExecutors": "1", f"{DYNAMIC}maxExecutors": "10"},
            (1, True, 1, 10),
        ),
        (
            {f"{DYNAMIC}enabled": "true", f"{DYNAMIC}initialExecutors": "3", "spark.executor.instances": "4"},
            (4, True, 0, None),
        ),
        ({f"{STREAMING}enabled": "true", f"{STREAMING}maxExecutors": "6"}, (2, True, 1, 6)),
    ],
)
def test_demand(conf, demand):
    assert build(conf).demand == ExecutorDemand(*demand)
    assert dynamic_allocation(application(conf)) == demand[1]


@pytest.mark.parametrize(
    "conf",
    [
        {f"{DYNAMIC}enabled": "maybe"},
        {f"{DYNAMIC}enabled": "true", f"{DYNAMIC}maxExecutors": "0"},
        {f"{DYNAMIC}enabled": "true", f"{DYNAMIC}minExecutors": "3", f"{DYNAMIC}maxExecutors": "2"},
        {f"{DYNAMIC}enabled": "true", f"{STREAMING}enabled": "true"},
    ],
)
def test_impossible_demand(conf):
    assert dynamic_allocation(application(conf)) == (conf[f"{DYNAMIC}enabled"] == "true")
    with pytest.raises(SpecError, match="dynamicAllocation"):
        build(conf)


@pytest.mark.parametrize(
    "conf",
    [{f"{K}driver.master": "local[1]"}, {"spark.master": "spark://shared:7077"}, {"spark.master": "local"}],
)
def test_executors_that_are_no_pods(conf):
    built = build(conf, placements=ADMITTED)
    assert (built.executor, built.demand) == (None, ExecutorDemand(0, False, 0, 0))
    assert mounted_template(built)["spec"]["schedulingGates"] == GATED


@pytest.mark.parametrize("conf", [{}, NO_TEMPLATE_STEP])
def test_each_role_gets_its_own_placement(conf):
    built = build(conf | {"spark.executor.instances": "10"}, placements=ADMITTED)
    assert built.pod["spec"]["nodeSelector"] == {"flavor": "steady"}
    assert "schedulingGates" not in built.pod["spec"]
    assert mounted_template(built)["spec"] == {"nodeSelector": {"flavor": "spot"}, "schedulingGates": GATED}
    assert built.executor["spec"]["nodeSelector"] == {"flavor": "spot"}
    assert (
        properties(built)[f"{K}executor.podTemplateFile"] == "/opt/spark/pod-template/pod-spec-template.yml"
    )
    assert (properties(built)["spark.executor.instances"], built.demand.instances) == ("3", 3)


@pytest.mark.parametrize(
    "options",
    [
        {"conf": {f"{K}executor.node.selector.flavor": "other"}},
        {"conf": {f"{K}driver.node.selector.flavor": "other"}},
        {"executor": {"spec": {"nodeSelector": {"flavor": "other"}}}},
    ],
)
def test_a_selector_that_contradicts_the_admission_is_refused(options):
    with pytest.raises(SpecError, match=r"nodeSelector\[flavor\]"):
        build(placements=ADMITTED, **options)


def test_a_template_value_that_the_conf_overrides_is_no_conflict():
    template = {"spec": {"nodeSelector": {"flavor": "other"}}}
    built = build({f"{K}executor.node.selector.flavor": "spot"}, executor=template, placements=ADMITTED)
    assert mounted_template(built)["spec"]["nodeSelector"] == {"flavor": "spot"}


def test_kueues_keys_reach_pods_only_when_unqueued():
    marks = dict.fromkeys(
        [keys.QUEUE_NAME, keys.MANAGED, keys.PREBUILT_WORKLOAD, keys.WORKLOAD, f"{keys.KUEUE}pod-group-name"],
        "mark",
    )
    topology = {f"{keys.KUEUE}podset-required-topology": "rack"}
    template = {"metadata": {"labels": marks, "annotations": marks | topology}}
    conf = {f"{K}{role}.label.{key}": "mark" for key in marks for role in ("driver", "executor")}
    queued = build(conf, driver=template, executor=template, placements={})
    assert "mark" not in json.dumps([*driver_objects(queued), queued.executor])
    assert queued.executor["metadata"]["annotations"] == topology
    assert marks.items() <= build(conf).pod["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (f"{K}allocation.pods.allocator", "statefulset"),
        (f"{K}allocation.pods.allocator", "deployment"),
        (f"{K}allocation.pods.allocator", "com.example.Allocator"),
        ("spark.plugins", "a.Plugin, org.apache.spark.scheduler.cluster.k8s.ExecutorResizePlugin"),
        ("spark.plugins", "${env:PLUGINS}"),
        (f"{K}executor.pod.featureSteps", "com.example.Step"),
        (f"{K}executor.pod.excludedFeatureSteps", f"{FEATURES}BasicExecutorFeatureStep"),
        ("spark.master.url.prefix", "custom://"),
        ("spark.driver.extraJavaOptions", f"-Xss4m -D{K}allocation.pods.allocator=deployment"),
    ],
)
def test_a_property_that_escapes_the_quota_is_refused_only_when_queued(key, value):
    assert properties(build({key: value}))[key] == value
    with pytest.raises(SpecError) as caught:
        build({key: value}, placements={})
    assert caught.value.field == f"spec.sparkConf[{key}]"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"driver": {"spec": {"nodeName": "a"}}}, "driverSpec.podTemplateSpec.spec.nodeName"),
        ({"executor": {"spec": {"nodeName": "a"}}}, "executorSpec.podTemplateSpec.spec.nodeName"),
        ({"conf": NO_TEMPLATE_STEP | {f"{K}executor.podTemplateFile": "/in/image"}}, "podTemplateFile"),
        (
            {"conf": {f"{K}driver.secrets.own": "/opt/spark//pod-template/pod-spec-template.yml"}},
            "own-volume",
        ),
    ],
)
def test_a_pod_that_escapes_the_gate_is_refused_only_when_queued(options, named):
    build(**options)
    with pytest.raises(SpecError) as caught:
        build(placements={}, **options)
    assert named in caught.value.field


def test_harmless_plugins_and_steps_are_queued():
    conf = {
        "spark.plugins": "org.apache.spark.scheduler.cluster.k8s.ExecutorPVCResizePlugin",
        f"{K}executor.pod.featureSteps": f"{FEATURES}VolcanoFeatureStep",
        f"{K}executor.pod.excludedFeatureSteps": f"{FEATURES}LocalDirsFeatureStep",
    }
    assert conf.items() <= properties(build(conf, placements=ADMITTED)).items()
