import json

import pytest

from spark_kueue.controller.decision.placement import Placement
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from spark_kueue.models.settings import Settings
from tests.spark.specs import K, cluster, cluster_objects, environment, of_kind, spark_container


def pod(stateful_set):
    return stateful_set["spec"]["template"]


def with_container(role, **container):
    return {"statefulSetSpec": {"template": {"spec": {"containers": [{"name": role, **container}]}}}}


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_a_plain_cluster():
    built = cluster(
        runtimeVersions={"sparkVersion": "4.1.1"}, settings=Settings(cluster_domain="corp.example")
    )
    assert [(each["kind"], each["metadata"]["name"]) for each in cluster_objects(built)] == [
        ("StatefulSet", "shared-master"),
        ("StatefulSet", "shared-worker"),
        ("Service", "shared-master-svc"),
        ("Service", "shared-worker-svc"),
        ("NetworkPolicy", "shared-worker"),
        ("PodDisruptionBudget", "shared-worker-pdb"),
    ]
    for each in cluster_objects(built):
        assert (each["metadata"]["namespace"], each["metadata"]["labels"][keys.CLUSTER_NAME]) == (
            "team",
            "shared",
        )
    assert (built.master["spec"]["replicas"], built.worker["spec"]["replicas"]) == (1, 2)
    worker = spark_container(pod(built.worker))
    assert worker["image"] == "apache/spark:4.1.1"
    assert "/opt/spark/sbin/start-worker.sh spark://shared-master-svc:7077" in worker["args"][1]
    assert "resources" not in worker
    assert pod(built.worker)["spec"]["dnsConfig"] == {"searches": ["shared-worker-svc.team.svc.corp.example"]}


def test_selectors_keep_clusters_apart_and_let_drivers_in():
    built = cluster()
    master_service, worker_service, policy = built.lasting
    for role, stateful_set, service in (
        ("master", built.master, master_service),
        ("worker", built.worker, worker_service),
    ):
        selector = {keys.CLUSTER_NAME: "shared", keys.ROLE: role}
        assert stateful_set["spec"]["selector"]["matchLabels"] == service["spec"]["selector"] == selector
        assert selector.items() <= pod(stateful_set)["metadata"]["labels"].items()
    peers = [each["podSelector"]["matchLabels"] for each in policy["spec"]["ingress"][0]["from"]]
    assert peers == [{keys.CLUSTER_NAME: "shared"}, {keys.ROLE: "driver"}]


def test_the_users_parts_are_the_base():
    container = {"name": "worker", "ports": [{"name": "web", "containerPort": 9000}]}
    container["env"] = variables(SPARK_WORKER_OPTS="-Dmine=$(POD)", SPARK_LOG_DIR="/logs")
    spec = {"containers": [container, {"name": "logs"}], "terminationGracePeriodSeconds": 60}
    spec["dnsConfig"] = {"searches": ["corp.example"], "options": [{"name": "ndots", "value": "2"}]}
    worker_spec = {
        "statefulSetSpec": {"replicas": 9, "template": {"spec": spec}},
        "statefulSetMetadata": {"name": "mine", "namespace": "other", "annotations": {"a": "b"}},
    }
    before = json.dumps(worker_spec)
    built = cluster(workerSpec=worker_spec)
    assert json.dumps(worker_spec) == before
    metadata, result = built.worker["metadata"], pod(built.worker)["spec"]
    assert (metadata["name"], metadata["namespace"], metadata["annotations"]) == (
        "shared-worker",
        "team",
        {"a": "b"},
    )
    assert (built.worker["spec"]["replicas"], result["terminationGracePeriodSeconds"]) == (2, 60)
    assert result["dnsConfig"] == spec["dnsConfig"] | {
        "searches": ["corp.example", "shared-worker-svc.team.svc.cluster.local"]
    }
    worker = result["containers"][0]
    assert worker["ports"] == container["ports"]
    ours = f'-D{K}namespace="team" -Dspark.shuffle.service.enabled="true"'
    assert worker["env"] == variables(
        SPARK_WORKER_OPTS=f"-Dmine=$(POD) {ours}", SPARK_LOG_DIR="/logs", SPARK_NO_DAEMONIZE="true"
    )


def test_node_autoscalers_leave_the_master_alone_unless_the_spec_allows_it():
    karpenter, autoscaler = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"
    built = cluster()
    assert pod(built.master)["metadata"]["annotations"] == {karpenter: "true", autoscaler: "false"}
    assert "annotations" not in pod(built.worker)["metadata"]
    template = {"metadata": {"annotations": {karpenter: "30m"}}}
    built = cluster(masterSpec={"statefulSetSpec": {"template": template}})
    assert pod(built.master)["metadata"]["annotations"] == {karpenter: "30m", autoscaler: "false"}


@pytest.mark.parametrize(
    ("workers", "bounds", "budget"),
    [
        ((0, 0, 0), None, None),
        ((1, 1, 1), None, "maxUnavailable"),
        ((3, 3, 3), None, "minAvailable"),
        ((2, 1, 5), (1, 5), "maxUnavailable"),
        ((1, 0, 4), (1, 4), None),
    ],
)
def test_scaling(workers, bounds, budget):
    scaling = cluster(workers=workers).scaling
    autoscalers = [each["spec"] for each in of_kind(scaling, "HorizontalPodAutoscaler")]
    assert [(each["minReplicas"], each["maxReplicas"]) for each in autoscalers] == (
        [bounds] if bounds else []
    )
    budgets = [each["spec"].get(budget) for each in of_kind(scaling, "PodDisruptionBudget")]
    assert budgets == ([1] if budget else [])


def test_an_autoscaler_of_the_users_scales_only_this_cluster():
    given = {
        "maxReplicas": 50,
        "scaleTargetRef": {"kind": "Deployment", "name": "other"},
        "metrics": [{"type": "Pods"}],
    }
    assert cluster(workers=(1, 1, 3), workerSpec={"horizontalPodAutoscalerSpec": given}).scaling[0][
        "spec"
    ] == {
        "minReplicas": 1,
        "maxReplicas": 3,
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "shared-worker"},
        "metrics": [{"type": "Pods"}],
    }


@pytest.mark.parametrize(
    ("container", "requests", "offer"),
    [
        ({}, ("1", "2432Mi"), ("1", "1024m")),
        ({"env": variables(SPARK_WORKER_CORES="4", SPARK_WORKER_MEMORY="8g")}, ("4", "10137Mi"), ("4", "8g")),
        ({"env": variables(SPARK_DAEMON_MEMORY="512m")}, ("1", "1920Mi"), ("1", "1024m")),
        ({"resources": {"limits": {"cpu": 3, "memory": "3Gi"}}}, ("3", "3Gi"), ("3", "2048m")),
        (
            {"resources": {"requests": {"cpu": "2500m", "memory": "8Gi"}, "limits": {"cpu": 8}}},
            ("2500m", "8Gi"),
            ("2", "7168m"),
        ),
        ({"resources": {"requests": {"cpu": 0.1, "memory": "600Mi"}}}, ("0.1", "600Mi"), ("1", "600m")),
    ],
)
def test_a_queued_worker_offers_what_it_requests(container, requests, offer):
    built = cluster(workerSpec=with_container("worker", **container), placements={})
    worker = spark_container(pod(built.worker))
    assert worker["resources"]["requests"] == {"cpu": requests[0], "memory": requests[1]}
    assert (environment(worker)["SPARK_WORKER_CORES"], environment(worker)["SPARK_WORKER_MEMORY"]) == offer
    assert spark_container(pod(built.master))["resources"] == {"requests": {"cpu": "1", "memory": "1408Mi"}}


def test_placements_arrive_and_kueues_labels_do_not():
    metadata = {"labels": {keys.QUEUE_NAME: "mark"}}
    given = {"statefulSetMetadata": metadata, "statefulSetSpec": {"template": {"metadata": metadata}}}
    placements = {
        "master": Placement(node_selector={"flavor": "a"}),
        "worker": Placement(gates=(keys.QUOTA_GATE,)),
    }
    built = cluster(masterSpec=given, workerSpec=given, placements=placements)
    assert "mark" not in json.dumps(cluster_objects(built))
    assert pod(built.master)["spec"]["nodeSelector"] == {"flavor": "a"}
    assert pod(built.worker)["spec"]["schedulingGates"] == [{"name": keys.QUOTA_GATE}]


def test_editing_a_conf_that_lives_in_a_file_restarts_the_pods():
    first, second = (cluster({"spark.note": text * 200_000}) for text in "ab")
    assert first.lasting[-1]["metadata"] == second.lasting[-1]["metadata"]
    assert pod(first.worker) != pod(second.worker)
    assert (
        pod(first.worker)["spec"]["volumes"][0]["configMap"]["name"] == first.lasting[-1]["metadata"]["name"]
    )


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"workers": (-1, 0, 0)}, "initWorkers"),
        ({"conf": {"a=b": "c"}}, "sparkConf[a=b]"),
        ({"conf": {"spark.note": "\0"}}, "sparkConf[spark.note]"),
        ({"masterSpec": {"serviceSpec": {"ports": 80}}}, "masterSpec.serviceSpec.ports"),
        ({"workerSpec": {"statefulSetSpec": {"template": {"spec": {"nodeName": "a"}}}}}, "nodeName"),
        (
            {"workerSpec": with_container("worker", env=variables(SPARK_WORKER_CORES="two"))},
            "SPARK_WORKER_CORES",
        ),
        (
            {"masterSpec": with_container("master", env=variables(SPARK_DAEMON_MEMORY="1.5g"))},
            "SPARK_DAEMON_MEMORY",
        ),
    ],
)
def test_a_mistake_is_named(options, named):
    with pytest.raises(SpecError) as caught:
        cluster(placements={}, **options)
    assert named in caught.value.field
