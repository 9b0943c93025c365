"""The chart's admission policies, enforced by the real API server."""

import pytest

from e2e.sandbox.client import ApiError
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant
from e2e.sandbox.waiting import until
from spark_kueue.models import keys
from spark_kueue.models.status import StateName
from tests.deploy.test_rights import NAME, installed_operator

UNSTARTED = {"Submitted", "ScheduledToRestart", "Suspended"}


def queue(name):
    return {"metadata": {"labels": {keys.QUEUE_NAME: name}}}


def manager(name):
    return {"spec": {"managedBy": name}}


def enter(tenant, name, state, kind=APPLICATION):
    tenant.api.patch(kind, name, {"status": {"currentState": {"currentStateSummary": state}}}, "status")


def refusal(tenant, name, change, kind=APPLICATION, version="v1"):
    """The policy's answer to a change that is only tried, or nothing if it is allowed."""
    path = f"{tenant.api.path(kind, f'spark.apache.org/{version}')}/{name}?dryRun=All"
    try:
        tenant.api.request("PATCH", path, change, content_type="application/merge-patch+json")
    except ApiError as error:
        assert "ValidatingAdmissionPolicy" in str(error)
        return str(error)
    return ""


@pytest.fixture
def guarded(own_tenant, install):
    install()
    own_tenant.submit("running")
    enter(own_tenant, "running", "RunningHealthy")
    until(lambda: refusal(own_tenant, "running", queue("other")), "the policy to take effect")
    return own_tenant


def test_the_queue_changes_only_before_a_start(guarded):
    for kind, submit in ((APPLICATION, guarded.submit), (CLUSTER, guarded.submit_cluster)):
        submit("queued")
        submit("unqueued", None)
        changes = [("queued", queue("other")), ("queued", queue(None)), ("unqueued", queue("default"))]
        assert not any(refusal(guarded, name, change, kind) for name, change in changes)
        for state in StateName:
            for name, change in changes:
                enter(guarded, name, state, kind)
                assert (keys.QUEUE_NAME in refusal(guarded, name, change, kind)) == (state not in UNSTARTED)

    assert refusal(guarded, "running", queue("other"), version="v1beta1")
    assert not refusal(guarded, "running", {"metadata": {"labels": {"a": "b"}}, "spec": {"suspend": True}})
    with Tenant(guarded.cluster) as unwatched:
        unwatched.submit("running")
        enter(unwatched, "running", "RunningHealthy")
        assert not refusal(unwatched, "running", queue("other"))


def test_the_manager_is_set_once_and_before_a_start(guarded):
    guarded.submit("waiting")
    guarded.api.patch(APPLICATION, "waiting", manager(keys.MULTIKUEUE))
    assert "spec.managedBy" in refusal(guarded, "waiting", manager(None))
    assert "spec.managedBy" in refusal(guarded, "running", manager(keys.MULTIKUEUE))


def test_a_job_beside_the_operator_cannot_borrow_its_rights(own_tenant, install):
    install()
    cluster, name = own_tenant.cluster, own_tenant.name
    old = {"serviceAccountName": "spark-operator", "containers": [{"name": "x", "image": "x"}]}
    own_tenant.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "old"}, "spec": old})

    def kubectl_as(account, words):
        user = f"system:serviceaccount:{name}:{account}"
        return cluster.kubectl(*words.split(), f"--as={user}", f"--namespace={name}")

    def driver_may(words):
        try:
            kubectl_as("spark", f"{words} --dry-run=server")
        except RuntimeError as error:
            assert "a Spark job may not" in str(error) or "forbidden" in str(error)
            return False
        return True

    until(lambda: driver_may("run plain --image=x"), "the drivers' rights")
    as_operator = 'run borrowed --image=x --overrides={"spec":{"serviceAccount":"spark-operator"}}'
    until(lambda: not driver_may(as_operator), "the policy to take effect")
    assert driver_may("create configmap plain")
    assert not driver_may(f"create configmap {NAME}-dynamic-configuration")
    assert not driver_may(f"label configmap {NAME}-configuration app.kubernetes.io/component-")
    assert not driver_may(f"delete deployment {NAME}")
    assert not driver_may("set image pod/old x=y")

    account = {"spark.kubernetes.authenticate.driver.serviceAccountName": "spark-operator"}
    overrides = {
        "name": "mine",
        "labels": {"app.kubernetes.io/component": "operator-dynamic-config-overrides"},
    }
    with installed_operator(cluster, name):
        own_tenant.submit("account", None, conf=account)
        own_tenant.submit("settings", None, configMapSpecs=[overrides])
        for job in ("account", "settings"):
            assert "a Spark job may not" in own_tenant.wait_phase(job, "Failed")["status"]["message"]

    assert "labeled" in kubectl_as("spark-operator", "label pod old a=b")
    assert "deleted" in kubectl_as("spark-operator", "delete pod old --wait=false")
