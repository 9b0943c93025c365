"""`spark.app.id` names event logs and shuffle data, which outlive a run, so no two runs share one."""

import javaproperties
import pytest

from e2e.sandbox import manifests
from spark_kueue.controller.decision.plan import Create
from spark_kueue.controller.kinds import preview
from spark_kueue.controller.spark import names
from spark_kueue.models import keys
from spark_kueue.models.names import is_label_value
from spark_kueue.models.settings import Settings
from tests.kinds.scene import FAILED, PENDING, Scene, flat
from tests.spark.specs import FEATURES, K, environment, spark_container

VOLCANO = {f"{K}{role}.pod.featureSteps": f"{FEATURES}VolcanoFeatureStep" for role in ("driver", "executor")}


def application(uid, conf=None, **tolerations):
    scene = Scene(conf, **tolerations)
    scene.raw["metadata"]["uid"] = uid
    return scene


def start(scene):
    """Returns the attempt's objects by kind, and its `spark.app.id`."""
    steps = list(scene.step().steps)
    pod = next(step.body for step in steps if isinstance(step, Create))
    owner, labels = scene.raw["metadata"]["uid"], pod["metadata"]["labels"]
    scene.put(pod["metadata"]["name"], "driver", owner, PENDING, metadata={"labels": labels})
    steps += flat(scene.step().steps)
    created = {step.body["kind"]: step.body for step in steps if isinstance(step, Create)}
    return created, javaproperties.loads(created["ConfigMap"]["data"]["spark.properties"])["spark.app.id"]


def test_a_recreated_application_has_a_new_id_and_the_same_object_names():
    (first, first_id), (second, second_id) = start(application("one")), start(application("two"))
    assert first_id != second_id
    for created in (first, second):
        assert {each["metadata"]["name"] for each in created.values()} == {
            "pi-0-driver",
            "pi-0-driver-svc",
            "pi-0-policy",
            "pi-0-spark-drv-conf-map",
        }


def test_all_that_selects_or_names_the_run_uses_its_id():
    created, app_id = start(application("one", VOLCANO | {f"{K}driver.annotation.run": "{{APP_ID}}"}))
    assert app_id.startswith("pi-0-")
    assert {each["metadata"]["labels"][keys.APP_ID] for each in created.values()} == {app_id}
    assert created["Service"]["spec"]["selector"][keys.APP_ID] == app_id
    assert created["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"][keys.APP_ID] == app_id
    assert created["PodGroup"]["metadata"]["name"] == f"{app_id}-podgroup"
    assert created["Pod"]["metadata"]["annotations"]["run"] == app_id
    assert environment(spark_container(created["Pod"]))["SPARK_APPLICATION_ID"] == app_id


def test_a_restart_has_a_new_id():
    scene = application("app", restartConfig={"restartPolicy": "Always", "restartBackoffMillis": 0})
    _, first_id = start(scene)
    scene.driver(FAILED)
    scene.remove_pods()
    assert start(scene)[1] not in (first_id, "pi-1")


def test_a_driver_that_an_earlier_operator_created_keeps_its_id():
    labels = {keys.APP_NAME: "pi", keys.ROLE: "driver", keys.APP_ID: "pi-0"}
    plan = application("app").driver(PENDING, metadata={"labels": labels})
    created = {step.body["kind"]: step.body for step in flat(plan.steps) if isinstance(step, Create)}
    assert created["Service"]["spec"]["selector"][keys.APP_ID] == "pi-0"
    assert javaproperties.loads(created["ConfigMap"]["data"]["spark.properties"])["spark.app.id"] == "pi-0"


def test_the_users_own_id_is_kept():
    created, app_id = start(application("one", {"spark.app.id": "mine"}))
    assert (app_id, created["Pod"]["metadata"]["name"]) == ("mine", "mine-driver")


def test_the_request_for_quota_does_not_depend_on_the_run():
    grouped = {
        f"{K}{role}.annotation.kueue.x-k8s.io/{key}": value
        for role in ("driver", "executor")
        for key, value in (("podset-group-name", "{{APP_ID}}"), ("podset-required-topology", "rack"))
    }
    workload = application("one", grouped).admit().workloads[0]
    assert {each["topologyRequest"]["podSetGroupName"] for each in workload["spec"]["podSets"]} == {"pi-0"}


@pytest.mark.parametrize("name", ["a", "a" * 253, "a" * 32 + ".b", "a" * 32 + "-b"])
def test_an_id_is_a_label_value_and_no_longer_than_apaches(name):
    ids = {names.run_id(name, attempt, "uid") for attempt in range(20)}
    assert len(ids) == 20
    assert all(is_label_value(each) and len(each) <= 46 for each in ids)


def test_no_object_whose_name_the_next_run_takes_is_one_that_a_kubelet_stops_watching():
    conf = {"spark.kubernetes.authenticate.driver.oauthToken": "made-up"}
    template = {"podTemplateSpec": {"spec": {}}}
    made = preview(manifests.application("pi", None, conf, executorSpec=template), Settings(), {})
    mounted = [each for each in made if each["kind"] in ("ConfigMap", "Secret")]
    assert [each.get("immutable") for each in mounted] == [None] * 3
