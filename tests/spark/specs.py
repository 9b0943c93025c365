"""Small specs to build from, and ways to look at what was built."""

import json

import javaproperties

from spark_kueue.controller.spark.cluster import build_cluster
from spark_kueue.controller.spark.driver import build_driver
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.cluster import ClusterSpec
from spark_kueue.models.settings import Settings

K = "spark.kubernetes."
FEATURES = "org.apache.spark.deploy.k8s.features."
NO_TEMPLATE_STEP = {f"{K}driver.pod.excludedFeatureSteps": f"{FEATURES}PodTemplateConfigMapStep"}
SETTINGS = Settings()
JAR = {"mainClass": "example.Report", "jars": "local:///app/report.jar"}
PYTHON = {"mainClass": None, "jars": None, "pyFiles": "local:///app/report.py"}


def application(conf=None, *, driver=None, executor=None, version="4.2.0", **fields):
    spec = JAR | {
        "runtimeVersions": {"sparkVersion": version},
        "sparkConf": {f"{K}container.image": "spark:{{SPARK_VERSION}}"} | (conf or {}),
        "driverSpec": {"podTemplateSpec": driver},
        "executorSpec": {"podTemplateSpec": executor},
    }
    return ApplicationSpec.parse(spec | fields, "spec")


def build(conf=None, *, name="report", placements=None, template_files=None, **fields):
    return build_driver(
        name, "team", 0, application(conf, **fields), SETTINGS, template_files or {}, placements
    )


def cluster(conf=None, *, name="shared", workers=(2, 2, 2), placements=None, settings=SETTINGS, **fields):
    counts = dict(zip(("initWorkers", "minWorkers", "maxWorkers"), workers, strict=True))
    spec = {
        "runtimeVersions": {"sparkVersion": "4.2.0"},
        "sparkConf": conf or {},
        "clusterTolerations": {"instanceConfig": counts},
    }
    return build_cluster(name, "team", ClusterSpec.parse(spec | fields, "spec"), settings, placements)


def driver_objects(built):
    return [built.pod, *built.dependents, built.conf]


def cluster_objects(built):
    return [built.master, built.worker, *built.lasting, *built.scaling]


def spark_container(pod):
    return pod["spec"]["containers"][-1]


def environment(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def properties(built):
    return javaproperties.loads(built.conf["data"]["spark.properties"])


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def mounted_template(built):
    for each in of_kind(built.dependents, "ConfigMap"):
        if "podspec-configmap-key" in each["data"]:
            return json.loads(each["data"]["podspec-configmap-key"])
    return None
