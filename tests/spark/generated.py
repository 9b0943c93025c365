"""Seeded applications for the comparison with Spark. About a third hold one mistake."""

import json
import random
import re

from tests.spark.specs import FEATURES, JAR, PYTHON, K, application

TEXTS = [
    *("plain", "", "two words", " edges ", "a=b:c", "#hash", "!bang", "back\\slash\\", "\\u0041", "$HOME"),
    *(
        "$(VAR)",
        "'single' \"double\"",
        "line\nbreak\r\n",
        "tab\there\f",
        "żółć 日本語",
        "😀",
        "\x01\x7f\x85\u2028",
    ),
]
SIZES = [
    *("512m", "1g", "1G", "1gb", "3GB", "2048", "7340033k", "1500000KB", "1t", "900MB", "4294967296b"),
    *(" 2g ", "0700m", "1Gi", "2gib", "1536Mi", "640MiB", "2097152Ki"),
]
BAD_SIZES = [
    "lots",
    "1.5g",
    "1 g",
    "",
    "g",
    "1e3",
    "2gg",
    "1ib",
    "+1g",
    "99999999999999999999",
    "99999999999999p",
    "\u0661g",
]
FACTORS = ["0.1", "0.187", ".5", "1", "2.", "1e-1", "0.3d", " 0.25 ", "0.0001"]
FLAGS = ["true", "false", "TRUE", "False"]
STEPS = ["NetworkPolicy", "LocalDirs", "MountVolumes", "MountSecrets", "EnvSecrets", "HadoopConfDriver"]
STEPS += ["KerberosConfDriver", "DriverKubernetesCredentials"]
POD_GROUP = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "spec": {"queue": "night"}}

CHOICES = {
    f"{K}memoryOverheadFactor": [*FACTORS, "0"],
    "spark.memory.offHeap.size": [size for size in SIZES if size != "2048"] + ["1048576"],
    "spark.executor.pyspark.memory": SIZES,
    "spark.executor.instances": ["0", "1", "7", "+3"],
    "spark.dynamicAllocation.enabled": FLAGS,
    "spark.dynamicAllocation.minExecutors": ["0", "2", "4"],
    "spark.dynamicAllocation.initialExecutors": ["1", "5"],
    "spark.dynamicAllocation.maxExecutors": ["7", "50"],
    "spark.app.name": ["Any name"],
    "spark.app.id": ["chosen-id"],
    "spark.driver.port": ["7000"],
    "spark.blockManager.port": ["7100"],
    "spark.driver.blockManager.port": ["7200"],
    "spark.ui.port": ["8080"],
    "spark.connect.grpc.binding.port": ["15010"],
    "spark.local.dir": ["/scratch", "/a,/b,/c"],
    "spark.files": ["local:///etc/a.conf,https://files.example/b.conf#c"],
    "spark.pyspark.python": ["/venv/bin/python"],
    "spark.pyspark.driver.python": ["python3.12"],
    f"{K}local.dirs.tmpfs": FLAGS,
    f"{K}legacy.useReadWriteOnceAccessMode": FLAGS,
    f"{K}container.image.pullPolicy": ["Always", "Never"],
    f"{K}container.image.pullSecrets": ["one", "one, two,,three "],
    f"{K}scheduler.name": ["yunikorn"],
    f"{K}node.selector.pool": ["batch"],
    f"{K}driver.pod.name": ["named.driver"],
    f"{K}driver.secrets.keys": ["/mnt/keys"],
    f"{K}driver.secretKeyRef.DB_URL": ["db:url"],
    f"{K}driver.service.label.tier": ["web"],
    f"{K}driver.service.annotation.example.com/note": TEXTS,
    f"{K}driver.service.ipFamilyPolicy": ["PreferDualStack", "RequireDualStack"],
    f"{K}driver.service.ipFamilies": ["IPv6", "IPv4,IPv6"],
    f"{K}driver.service.publishNotReadyAddresses": FLAGS,
    f"{K}driver.pod.featureSteps": [f"{FEATURES}VolcanoFeatureStep"],
    f"{K}executor.pod.featureSteps": [f"{FEATURES}VolcanoFeatureStep"],
    f"{K}driver.pod.excludedFeatureSteps": [f"{FEATURES}{step}FeatureStep" for step in STEPS],
    f"{K}scheduler.volcano.podGroupTemplateJson": [json.dumps(POD_GROUP)],
    f"{K}securityContext.allowPrivilegeEscalation": FLAGS,
    f"{K}driver.securityContext.allowPrivilegeEscalation": FLAGS,
    f"{K}authenticate.driver.serviceAccountName": ["runner"],
    f"{K}authenticate.driver.oauthToken": ["tökén"],
    f"{K}authenticate.driver.mounted.caCertFile": ["/mnt/keys/ca.crt"],
    f"{K}hadoop.configMapName": ["hadoop-site"],
    f"{K}kerberos.krb5.configMapName": ["krb5"],
    f"{K}driverEnv.GREETING": TEXTS,
    **{f"spark.text.{text}": TEXTS for text in TEXTS},
}
ROLE_CHOICES = {
    "spark.{}.memory": [*SIZES, "${spark.my.size}"],
    "spark.{}.memoryOverhead": SIZES,
    "spark.{}.minMemoryOverhead": SIZES,
    "spark.{}.memoryOverheadFactor": FACTORS,
    "spark.{}.cores": ["1", "3", " 2 "],
    K + "{}.request.cores": ["0.5", "500m", "2"],
    K + "{}.limit.cores": ["4", "3500m"],
    K + "{}.container.image": ["other:{{SPARK_VERSION}}", "other:${spark.my.size}"],
    K + "{}.scheduler.name": ["volcano"],
    K + "{}.node.selector.pool": ["own"],
    K + "{}.label.example.com/team": ["data", "{{APP_ID}}", "e{{EXECUTOR_ID}}"],
    K + "{}.annotation.note": [*TEXTS, "{{APP_ID}}/{{EXECUTOR_ID}}"],
    K + "{}.podTemplateContainerName": ["spark", "absent"],
}
TOGETHER = [
    {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "3g"},
    {"spark.driver.resource.gpu.amount": "2", "spark.driver.resource.gpu.vendor": "nvidia.com"},
    {"spark.executor.resource.fpga.amount": "1", "spark.executor.resource.fpga.vendor": "example.com"},
    {"spark.executor.resource.gpu.amount": "0"},
    {f"{K}kerberos.tokenSecret.name": "tokens", f"{K}kerberos.tokenSecret.itemKey": "hdfs"},
    {"spark.kerberos.principal": "etl@EXAMPLE", "spark.kerberos.keytab": "local:///mnt/etl.keytab"},
]
VOLUME_OPTIONS = {
    "hostPath": [{"path": "/mnt"}, {"path": "/mnt", "type": "Directory"}],
    "emptyDir": [{}, {"medium": "Memory"}, {"sizeLimit": "1Gi"}, {"sizeLimit": "2048"}],
    "nfs": [{"path": "/export", "server": "nfs.example"}],
    "persistentVolumeClaim": [
        {"claimName": "existing"},
        {"claimName": "OnDemand", "sizeLimit": "5Gi"},
        {"claimName": "OnDemand", "storageClass": "fast", "sizeLimit": "5Gi"},
        {"claimName": "my-OnDemand", "storageClass": "", "sizeLimit": "1e9"},
    ],
}
VOLUME_EXTRAS = [{}, {"mount.subPath": "part"}, {"mount.subPathExpr": "$(POD)"}, {"mount.readOnly": "True"}]
VOLUME_EXTRAS += [
    {"mount.readOnly": "false", "label.example.com/team": "data", "annotation.backup": "no thanks"}
]
MISTAKES = [
    *({"spark.ROLE.memory": size} for size in BAD_SIZES),
    *({"spark.ROLE.memoryOverhead": size} for size in BAD_SIZES[:3]),
    *({"spark.ROLE.memoryOverheadFactor": factor} for factor in ("0", "-0.1", "tenth", "NaN", "1_0")),
    *({"spark.ROLE.cores": cores} for cores in ("0.5", "500m", "1_0", "3000000000")),
    {"spark.ROLE.memory": "${spark.ROLE.memory}"},
    {"spark.ROLE.resource.tpu.amount": "1"},
    {"spark.ROLE.resource.tpu.vendor": "example.com"},
    {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "2048"},
    {"spark.memory.offHeap.enabled": "yes"},
    {f"{K}executor.request.cores": "2", f"{K}executor.limit.cores": "1500m"},
    {f"{K}memoryOverheadFactor": "-1"},
    {f"{K}ROLE.label.spark-role": "mine"},
    {f"{K}ROLE.label.spark-app-name": "mine"},
    {f"{K}container.image.pullPolicy": "always"},
    {f"{K}driver.service.ipFamilies": "IPv5"},
    {f"{K}driver.secretKeyRef.KEY": "only-a-name"},
    {"spark.driver.host": "elsewhere"},
    {"spark.driver.bindAddress": "0.0.0.0"},
    {"spark.ui.port": "web"},
    {f"{K}ROLE.volumes.tape.old.mount.path": "/tape"},
    {f"{K}ROLE.volumes.hostPath.bare.mount.path": "/bare"},
    {f"{K}ROLE.volumes.emptyDir.lost.options.medium": "Memory"},
    {
        f"{K}ROLE.volumes.emptyDir.tiny.mount.path": "/tiny",
        f"{K}ROLE.volumes.emptyDir.tiny.options.sizeLimit": "10",
    },
    {f"{K}ROLE.volumes.emptyDir.{name}.mount.path": "/same" for name in ("one", "two")},
    {f"{K}ROLE.volumes.emptyDir.both.mount.{key}": "/x" for key in ("path", "subPath", "subPathExpr")},
    {"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.initialExecutors": "60"}
    | {"spark.dynamicAllocation.maxExecutors": "9"},
]


def applications(seed, count, version):
    generator = random.Random(seed)
    return [_application(generator, version) for _ in range(count)]


def _application(generator, version):
    pick, share = generator.choice, generator.choice([0.1, 0.3, 0.5])
    choices = CHOICES | {
        key.format(role): v for key, v in ROLE_CHOICES.items() for role in ("driver", "executor")
    }
    conf = {"spark.my.size": "5g"}
    for group in TOGETHER:
        conf |= group if generator.random() < share else {}
    conf |= {key: pick(values) for key, values in choices.items() if generator.random() < share}
    if version < "4.2":
        conf = _for_older_spark(conf, generator)
    for role in ("driver", "executor"):
        for name in generator.sample(
            ["data", "cache", "spark-local-dir-x", "spark-local-dir-y"], pick([0, 1, 3])
        ):
            kind = pick(list(VOLUME_OPTIONS))
            options = {f"options.{key}": value for key, value in pick(VOLUME_OPTIONS[kind]).items()}
            settings = {"mount.path": f"/{name}"} | options | pick(VOLUME_EXTRAS)
            conf |= {f"{K}{role}.volumes.{kind}.{name}.{key}": value for key, value in settings.items()}
    if generator.random() < 0.33:
        role = pick(["driver", "executor"])
        conf |= {k.replace("ROLE", role): v.replace("ROLE", role) for k, v in pick(MISTAKES).items()}
        conf.pop(f"{K}driver.pod.excludedFeatureSteps", None)
    program = pick([JAR, PYTHON, {"jars": None}, {"jars": None, "sparkRFiles": "local:///app/report.R"}])
    return application(
        conf,
        version=version,
        driver=_template(generator),
        executor=_template(generator),
        driverArgs=generator.sample(TEXTS, pick([0, 3])),
        proxyUser=pick([None, "alice"]),
        **program,
    )


def _for_older_spark(conf, generator):
    """Drops Volcano, which these PySpark packages lack, and most values that need a newer Spark."""
    conf = {key: value for key, value in conf.items() if "Volcano" not in value}
    if generator.random() < 0.1:
        return conf
    return {
        key: "other"
        if ".label." in key and "{{" in value
        else re.sub("(?i)i", "", value)
        if value in SIZES
        else value
        for key, value in conf.items()
    }


def _template(generator):
    if generator.random() < 0.5:
        return None
    resources = {
        "requests": {"cpu": "8", "ephemeral-storage": "1Gi"},
        "limits": {"cpu": "8", "memory": "1Mi"},
    }
    containers = [
        {"name": "proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "100m"}}},
        {"name": "spark", "args": ["first"], "env": [{"name": "A", "value": "b"}], "resources": resources},
        {
            "name": "logs",
            "image": "logs:1",
            "volumeMounts": [{"name": "spark-local-dir-t", "mountPath": "/t"}],
        },
    ]
    spec = {
        "containers": generator.sample(containers, generator.randint(1, 3)),
        "initContainers": [{"name": "warm", "image": "warm:1"}],
        "nodeSelector": {"pool": "general", "zone": "a"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "schedulingGates": [{"name": "example.com/hold"}],
        "schedulerName": "custom",
        "priorityClassName": "high",
        "restartPolicy": "Always",
        "imagePullSecrets": [{"name": "mine"}],
        "serviceAccountName": "from-template",
        "enableServiceLinks": False,
    }
    return {
        "metadata": {"labels": {"spark-role": "mine", "tier": "batch"}, "annotations": {"note": "template"}},
        "spec": {key: value for key, value in spec.items() if generator.random() < 0.6},
    }
