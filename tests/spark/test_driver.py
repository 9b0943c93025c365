import copy
import json

import orjson
import pytest

from spark_kueue.controller.spark.driver import build_driver, template_locations, validate
from spark_kueue.controller.spark.pod import DEFAULT_CONTAINER
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from tests.spark import generated
from tests.spark.specs import (
    FEATURES,
    NO_TEMPLATE_STEP,
    PYTHON,
    SETTINGS,
    K,
    application,
    build,
    driver_objects,
    mounted_template,
    properties,
    spark_container,
)

VOLCANO = {f"{K}driver.pod.featureSteps": f"{FEATURES}VolcanoFeatureStep"}
SERVICE = {"serviceMetadata": {"name": "ui"}, "serviceSpec": {"ports": [{"port": 80, "targetPort": 4040}]}}
GATEWAY = {"parentRefs": [{"name": "edge"}]}
BACKENDS = [{"group": "", "kind": "Service", "name": "ui", "port": 80}]


def refusal(*arguments, **options):
    with pytest.raises(SpecError) as caught:
        build(*arguments, **options)
    return caught.value


def test_a_plain_application():
    built = build()
    assert [(each["kind"], each["metadata"]["name"]) for each in driver_objects(built)] == [
        ("Pod", "report-0-driver"),
        ("Service", "report-0-driver-svc"),
        ("NetworkPolicy", "report-0-policy"),
        ("ConfigMap", "report-0-spark-drv-conf-map"),
    ]
    for each in driver_objects(built):
        assert each["metadata"]["namespace"] == "team"
        assert each["metadata"]["labels"] == {
            keys.OPERATOR_NAME: "spark-kubernetes-operator",
            keys.APP_NAME: "report",
            keys.APP_ID: "report-0",
            keys.ROLE: "driver",
            "spark-app-name": "spark",
            "spark-version": "4.2.0",
        }
    assert spark_container(built.pod)["image"] == "spark:4.2.0"
    assert built.pod["spec"]["volumes"][-1]["configMap"]["name"] == built.conf["metadata"]["name"]
    expected = {
        "spark.master": "k8s://https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT",
        "spark.authenticate": "true",
        "spark.io.encryption.enabled": "true",
        f"{K}executor.deleteOnTermination": "false",
        f"{K}executor.label.{keys.APP_NAME}": "report",
    }
    assert expected.items() <= properties(built).items()


@pytest.mark.parametrize(
    "options",
    [
        {"conf": {"spark.dynamicAllocation.enabled": "true"}},
        {"applicationTolerations": {"restartConfig": {"restartPolicy": "Always"}}},
    ],
)
def test_spark_deletes_executors_that_would_pile_up(options):
    assert f"{K}executor.deleteOnTermination" not in properties(build(**options))


def test_node_autoscalers_leave_the_driver_alone_unless_the_spec_allows_it():
    karpenter, autoscaler = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"
    built = build()
    assert {karpenter: "true", autoscaler: "false"}.items() <= built.pod["metadata"]["annotations"].items()
    assert "annotations" not in built.executor["metadata"]
    template = {"metadata": {"annotations": {karpenter: "30m"}}}
    built = build({f"{K}driver.annotation.{autoscaler}": "true"}, driver=template)
    assert {karpenter: "30m", autoscaler: "true"}.items() <= built.pod["metadata"]["annotations"].items()


def test_the_cluster_chooses_the_ip_family_unless_it_is_set():
    assert "ipFamilies" not in build().dependents[0]["spec"]
    assert build({f"{K}driver.service.ipFamilies": "IPv4"}).dependents[0]["spec"]["ipFamilies"] == ["IPv4"]


@pytest.mark.parametrize(
    ("conf", "expected"),
    [
        ({}, None),
        ({"spark.authenticate.secret": "made-up"}, "true"),
        ({"spark.driver.extraJavaOptions": "-Dspark.authenticate.secret=made-up"}, "true"),
        ({"spark.authenticate": "true"}, "true"),
        ({"spark.master": "local[2]"}, "true"),
    ],
)
def test_a_standalone_master_gets_authentication_only_with_a_secret(conf, expected):
    built = properties(build({"spark.master": "spark://shared:7077"} | conf))
    assert built.get("spark.authenticate") == built.get("spark.io.encryption.enabled") == expected


def test_building_is_repeatable_and_leaves_the_spec_alone():
    for spec in generated.applications("purity", 40, "4.2.0"):
        before = copy.deepcopy(spec.wire())
        results = []
        for _ in range(2):
            try:
                results.append(copy.deepcopy(build_driver("report", "team", 3, spec, SETTINGS, {}, {})))
            except SpecError as error:
                results.append(str(error))
        assert results[0] == results[1]
        assert spec.wire() == before


@pytest.mark.parametrize(
    ("options", "main", "expected"),
    [
        (
            {"jars": "s3a://b/a.jar, local:///b.jar"},
            "s3a://b/a.jar",
            {"spark.jars": "s3a://b/a.jar,local:///b.jar"},
        ),
        (
            {"jars": "s3a://b/a.jar,s3a://b/b.jar", "conf": {"spark.jars": "s3a://b/c.jar"}},
            "s3a://b/a.jar",
            {"spark.jars": "s3a://b/c.jar,s3a://b/b.jar"},
        ),
        (
            PYTHON | {"pyFiles": "local:///a.py,local:///b.zip"},
            "local:///a.py",
            {"spark.submit.pyFiles": "local:///b.zip", f"{K}resource.type": "python"},
        ),
        (
            PYTHON
            | {
                "pyFiles": "local:///a.py,local:///b.zip",
                "mainClass": "org.apache.spark.deploy.PythonRunner",
            },
            "local:///a.py",
            {"spark.submit.pyFiles": "local:///b.zip"},
        ),
        ({"jars": None, "sparkRFiles": "/app/a.R"}, "/app/a.R", {f"{K}resource.type": "r"}),
        ({"jars": None, "files": "https://h/a.csv"}, "spark-internal", {"spark.files": "https://h/a.csv"}),
    ],
)
def test_the_first_file_is_the_program_and_the_rest_reach_spark(options, main, expected):
    built = build(**options)
    assert spark_container(built.pod)["args"][-1] == main
    assert expected.items() <= properties(built).items()


def test_any_value_reaches_the_properties_file():
    conf = {f"spark.{index}{text}": text for index, text in enumerate([*generated.TEXTS, "x\n" * 100_000])}
    assert conf.items() <= properties(build(conf)).items()


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("spark.driver.memory", "lots", "512m"),
        ("spark.executor.memory", "-1g", "512m"),
        ("spark.executor.memory", "${env:MEMORY}", "512m"),
        ("spark.executor.instances", "-1", "whole number"),
        ("spark.ui.port", "0", "from 1"),
        ("spark.app.id", "not a label", "label value"),
        ("spark.jars", "/etc/operator.jar", "local:///"),
        ("spark.files", "local:///a,file:///etc/passwd", "local:///"),
        (f"{K}container.image", "", "required"),
        (f"{K}driver.request.cores", "half", "quantity"),
        (f"{K}driver.limit.cores", "100m", "below its request"),
        (f"{K}driver.pod.name", "../other", "lower-case"),
        (f"{K}executor.label.team", "two words", "label value"),
        (f"{K}node.selector.bad key", "a", "label key"),
        (f"{K}driver.pod.featureSteps", "com.example.Step", "podTemplateSpec"),
        (f"{K}driver.pod.excludedFeatureSteps", f"{FEATURES}BasicDriverFeatureStep", "names and sizes"),
        (f"{K}authenticate.driver.caCertFile", "/var/run/ca.crt", "mounted.caCertFile"),
        (f"{K}kerberos.krb5.path", "/etc/krb5.conf", "configMapName"),
        (f"{K}driver.secretKeyRef.PASSWORD", "hunter2", "name:key"),
        (f"{K}driver.podTemplateFile", "/unread.yaml", "not read"),
        pytest.param(f"{K}driverEnv.BIG", "x" * 200_000, "128 KiB", id="long variable"),
    ],
)
def test_a_bad_property_is_named_and_not_quoted(key, value, advice):
    error = refusal({key: value})
    assert error.field == f"spec.sparkConf[{key}]"
    assert advice in error.problem
    assert len(value) < 3 or value not in str(error)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"jars": "app.jar"}, "spec.jars"),
        (PYTHON | {"pyFiles": "file:///app.py"}, "spec.pyFiles"),
        ({"jars": None, "mainClass": "org.apache.spark.deploy.PythonRunner"}, "spec.pyFiles"),
        ({"jars": None, "sparkRFiles": "--conf=a=b"}, "spec.sparkRFiles"),
        ({"driverArgs": ["a", "x" * 200_000]}, "spec.driverArgs[1]"),
        ({"version": "4.2.0 beta"}, "spec.runtimeVersions.sparkVersion"),
        ({"configMapSpecs": [{"name": "../x"}]}, "spec.configMapSpecs[0].name"),
        ({"configMapSpecs": [{"name": "report-0-spark-drv-conf-map"}]}, "spec"),
        ({"configMapSpecs": [{"name": f"map-{index}"} for index in range(200)]}, "spec"),
        ({"conf": {"a": "/a," * 40, "spark.local.dir": "${a}" * 40}}, "spec.sparkConf[spark.local.dir]"),
        ({"conf": {"spark.long": "=" * 600_000}}, "spec.sparkConf"),
        (
            {"conf": {"spark.kerberos.principal": "etl", "spark.kerberos.keytab": "/etc/etl.keytab"}},
            "spec.sparkConf[spark.kerberos.keytab]",
        ),
        (
            {"conf": VOLCANO | {f"{K}scheduler.volcano.podGroupTemplateJson": "[" * 100_000}},
            f"spec.sparkConf[{K}scheduler.volcano.podGroupTemplateJson]",
        ),
    ],
)
def test_a_bad_field_is_named(options, field):
    assert refusal(**options).field == field


@pytest.mark.parametrize(
    ("template", "field"),
    [
        ({"spec": []}, "spec"),
        ({"metadata": {"labels": {"version": 1}}}, "metadata.labels.version"),
        ({"spec": {"containers": {"name": "a"}}}, "spec.containers"),
        ({"spec": {"containers": [{"env": ["A=b"]}]}}, "spec.containers[0].env[0]"),
        ({"spec": {"overhead": {"cpu": "some"}}}, "spec.overhead.cpu"),
        ({"spec": {"priority": True}}, "spec.priority"),
        ({"spec": {"tolerations": "all"}}, "spec.tolerations"),
    ],
)
@pytest.mark.parametrize("role", ["driver", "executor"])
def test_a_wrong_type_in_a_template_is_named(role, template, field):
    assert refusal(**{role: template}).field == f"spec.{role}Spec.podTemplateSpec.{field}"


def test_nulls_are_dropped_and_unknown_fields_kept():
    spec = {
        "containers": [None, {"name": "main", "env": None}],
        "volumes": None,
        "future": {"a": [1], "b": None},
    }
    built = build(driver={"metadata": None, "spec": spec | {"enableServiceLinks": False}})
    assert "null" not in json.dumps(built.pod)
    assert built.pod["spec"]["future"] == {"a": [1]}
    assert built.pod["spec"]["enableServiceLinks"] is False


def test_spark_comes_last_and_no_container_escalates_unasked():
    containers = [
        {"name": "proxy"},
        {"name": "spark"},
        {"name": "debug", "securityContext": {"allowPrivilegeEscalation": True}},
        {"name": "fuse", "securityContext": {"privileged": True}},
    ]
    built = build(
        {f"{K}driver.podTemplateContainerName": "spark"},
        driver={"spec": {"containers": containers, "initContainers": [{"name": "warm"}]}},
    )
    every = built.pod["spec"]["initContainers"] + built.pod["spec"]["containers"]
    assert [(each["name"], each["securityContext"].get("allowPrivilegeEscalation")) for each in every] == [
        ("warm", False),
        ("proxy", False),
        ("debug", True),
        ("fuse", None),
        ("spark", False),
    ]
    assert built.pod["metadata"]["annotations"][DEFAULT_CONTAINER] == "spark"


def test_metadata_chooses_no_owner_and_no_namespace():
    metadata = {"name": "ui", "namespace": "other", "generateName": "x", "finalizers": ["example.com/hold"]}
    metadata |= {"ownerReferences": [{"name": "other"}], "annotations": {"kept": "yes"}}
    built = build(
        VOLCANO | {f"{K}namespace": "other", f"{K}scheduler.volcano.podGroupTemplateFile": "/group.yaml"},
        driver={"metadata": metadata},
        executor={"metadata": metadata},
        template_files={"/group.yaml": {"metadata": metadata, "spec": {"queue": "night"}}},
        driverServiceIngressList=[SERVICE | {"serviceMetadata": metadata, "ingressMetadata": metadata}],
    )
    for each in driver_objects(built):
        assert each["metadata"].keys() <= {"name", "namespace", "labels", "annotations"}
        assert each["metadata"]["namespace"] == "team"
    assert mounted_template(built)["metadata"] == {"annotations": {"kept": "yes"}}
    assert properties(built)[f"{K}namespace"] == "team"
    assert built.dependents[0]["spec"] == {"queue": "night"}


def test_only_the_template_files_that_count_are_read():
    driver, executor = f"{K}driver.podTemplateFile", f"{K}executor.podTemplateFile"
    group = f"{K}scheduler.volcano.podGroupTemplateFile"
    conf = {driver: "/d", executor: "/e", group: "/g"}
    assert template_locations(application(conf | VOLCANO)) == conf
    assert template_locations(application(conf, driver={})) == {executor: "/e"}
    assert template_locations(application(conf | NO_TEMPLATE_STEP)) == {driver: "/d"}
    files = {name: {"kind": "Pod", "spec": {"priorityClassName": name}} for name in ("/d", "/e")}
    built = build(conf, template_files=files)
    assert built.pod["spec"]["priorityClassName"] == "/d"
    assert mounted_template(built)["spec"] == {"priorityClassName": "/e"}
    assert properties(build(conf | NO_TEMPLATE_STEP, template_files=files))[executor] == "/e"


def test_config_maps_carry_their_own_and_the_drivers_labels():
    built = build(configMapSpecs=[{"name": "logging", "labels": {"use": "log"}, "data": {"a": "b"}}])
    assert built.dependents[0]["data"] == {"a": "b"}
    assert built.dependents[0]["metadata"]["labels"] == {"use": "log"} | built.pod["metadata"]["labels"]


def test_the_default_ingress_rule_keeps_the_rest():
    given = {"ingressClassName": "nginx", "tls": [{"secretName": "tls"}]}
    built = build(
        driverServiceIngressList=[SERVICE | {"ingressMetadata": {"name": "in"}, "ingressSpec": given}]
    )
    service, ingress = built.dependents[-2:]
    assert service["spec"]["selector"] == built.pod["metadata"]["labels"]
    backend = {"service": {"name": "ui", "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "ImplementationSpecific", "backend": backend}]}}
    assert ingress["spec"] == given | {"rules": [rule]}


@pytest.mark.parametrize(
    ("protocol", "rule"),
    [
        ("http", {"backendRefs": BACKENDS, "matches": [{"path": {"type": "PathPrefix", "value": "/"}}]}),
        ("grpc", {"backendRefs": BACKENDS}),
    ],
)
def test_routes(protocol, rule):
    field, metadata, spec = (
        f"driver{protocol.title()}RouteList",
        f"{protocol}RouteMetadata",
        f"{protocol}RouteSpec",
    )
    entry = SERVICE | {metadata: {"name": "route"}, spec: GATEWAY}
    route = build(**{field: [entry]}).dependents[-1]
    assert (route["kind"], route["spec"]) == (f"{protocol.upper()}Route", GATEWAY | {"rules": [rule]})
    own_rules = GATEWAY | {"rules": [{"name": "mine"}]}
    assert build(**{field: [entry | {spec: own_rules}]}).dependents[-1]["spec"] == own_rules
    validate(application(**{field: [entry]}))
    for missing in ("serviceMetadata", metadata, spec):
        with pytest.raises(SpecError, match=rf"{field}\[0\]\.{missing}"):
            validate(application(**{field: [entry | {missing: {}}]}))


def test_client_mode_is_invalid():
    with pytest.raises(SpecError, match="deploymentMode"):
        validate(application(deploymentMode="ClientMode"))


def test_packages_and_remote_jars_are_left_for_the_driver_to_fetch():
    built = build({"spark.jars.packages": "org.example:lib_2.13:1.0"}, jars="s3a://b/app.jar")
    wanted = {"spark.jars.packages": "org.example:lib_2.13:1.0", "spark.jars": "s3a://b/app.jar"}
    assert wanted.items() <= properties(built).items()


def test_a_pod_group_with_a_huge_number_can_still_be_sent_for_the_api_server_to_refuse():
    text = '{"spec": {"minMember": 99999999999999999999}}'
    built = build(VOLCANO | {f"{K}scheduler.volcano.podGroupTemplateJson": text})
    assert b"minMember" in orjson.dumps(built.dependents[0])
