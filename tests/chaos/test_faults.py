"""The real operator, API server and Kueue, through each fault. `make soak` runs them for longer."""

import contextlib
import signal

import pytest

from e2e.chaos.batch import Batch
from e2e.chaos.proxy import LOST_REPLY, FaultProxy
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.tenant import Tenant, history
from e2e.sandbox.waiting import stays, until
from tests.integration.ledger import Ledger
from tests.process.probes import probe, total, wait_health, wait_log, wait_metric

SHORT_WATCHES = {"informer.watchTimeoutSeconds": 1}


@pytest.fixture
def proxied(own_tenant):
    """Starts an operator for the tenant, behind a proxy of its own."""
    with contextlib.ExitStack() as running:

        def start(settings=None):
            cluster = own_tenant.cluster
            proxy = running.enter_context(FaultProxy(cluster.operator_kubeconfig))
            own = {"watchedNamespaces": own_tenant.name, "namespace": own_tenant.name}
            return running.enter_context(Operator(cluster, own | (settings or {}), proxy.kubeconfig)), proxy

        yield start


def assert_sound(batch, operator):
    assert batch.violations() == []
    assert batch.drivers()
    assert "Traceback" not in operator.output()
    wait_metric(operator, "workqueue_timers", 0)


def test_the_operator_is_killed_again_and_again_under_load(own_tenant, proxied):
    own_tenant.queue(cpu=16)
    batch, (operator, proxy) = Batch(own_tenant), proxied()
    with Ledger(own_tenant):
        for writes in (5, 12, 20):
            goal = proxy.writes + writes
            batch.submit(4)
            until(lambda: proxy.writes >= goal)  # noqa: B023
            operator.restart()
        assert_sound(batch, operator)


def test_refusals_lost_replies_broken_watches_and_a_new_token(own_tenant, proxied):
    own_tenant.queue(cpu=12)
    batch, (operator, proxy) = Batch(own_tenant), proxied()
    proxy.fail_next("POST", "pods", 503, 429, LOST_REPLY)
    proxy.fail_next("POST", "configmaps", 500, LOST_REPLY)
    proxy.fail_next("POST", "workloads", LOST_REPLY)
    proxy.fail_next("PUT", "status", LOST_REPLY, 503, LOST_REPLY)
    proxy.fail_next("PATCH", "workloads", LOST_REPLY, 500)
    proxy.fail_next("DELETE", "pods", LOST_REPLY, 503)
    with Ledger(own_tenant):
        for fault in (proxy.cut_watches, proxy.rotate_token, proxy.expire_watches):
            goal = proxy.writes + 20
            batch.submit(4)
            until(lambda: proxy.writes >= goal)  # noqa: B023
            fault()
        assert_sound(batch, operator)
    for code in (0, 401, 429, 500, 503):
        assert total(operator.metrics(), "api_requests_total", code=str(code))


def test_silent_watches_fail_the_health_check_and_a_deletion_in_the_gap_is_found(own_tenant, proxied):
    own_tenant.queue(cpu=2)
    operator, proxy = proxied(SHORT_WATCHES | {"reconciler.missingDriverGracePeriodSeconds": 0})
    own_tenant.submit(executors=1)
    own_tenant.wait_phase("pi", "Running")
    with proxy.silence("pods"):
        own_tenant.api.delete("Pod", own_tenant.driver("pi")["metadata"]["name"], gracePeriodSeconds=0)
        until(lambda: "cannot see pods" in wait_health(operator, 500))
        assert total(operator.metrics(), "watch_healthy", kind="Pod") == 0
        proxy.expire_watches()
    own_tenant.wait_phase("pi", "Failed")
    own_tenant.wait_usage(0)
    wait_health(operator, 200)


def test_a_driver_whose_events_are_held_back_is_not_taken_for_lost(own_tenant, proxied):
    _, proxy = proxied({"reconciler.missingDriverGracePeriodSeconds": 0})
    with proxy.silence("pods"):
        own_tenant.submit(queue=None, executors=1)
        own_tenant.driver("pi")
        stays(lambda: own_tenant.api.get("SparkApplication", "pi")["status"]["phase"] == "Admitted")
    proxy.cut_watches()
    own_tenant.wait_phase("pi", "Running")


def test_a_paused_leader_wakes_after_losing_its_lease_and_writes_nothing(own_tenant, proxied):
    own_tenant.queue(cpu=12)
    election = {
        "leaderElection.enabled": True,
        "leaderElection.leaseDurationSeconds": 11,
        "leaderElection.renewDeadlineSeconds": 10,
        "events.enabled": False,
    }
    batch, (first, its_proxy), (second, _) = Batch(own_tenant), proxied(election), proxied(election)
    batch.submit(3)
    # At rest, since a lease is not a fence: writes that had passed its check would still be sent.
    assert batch.violations() == []
    first.process.send_signal(signal.SIGSTOP)
    batch.submit(3)
    wait_log(second, "Working")
    writes = its_proxy.writes
    first.process.send_signal(signal.SIGCONT)
    assert first.process.wait(60) == 1
    assert "not renewed in time" in first.output()
    assert its_proxy.writes <= writes + 1  # A renewal may have been on its way.
    assert_sound(batch, second)


def test_rights_are_withdrawn_and_restored(own_tenant):
    api, name = own_tenant.api, own_tenant.scoped("operator")
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": own_tenant.name}],
    }
    api.create(binding)
    own_tenant.queue(cpu=2)
    kubeconfig = own_tenant.cluster.service_account_kubeconfig(own_tenant.name, "default")
    with Operator(
        own_tenant.cluster, SHORT_WATCHES | {"watchedNamespaces": own_tenant.name}, kubeconfig
    ) as operator:
        own_tenant.submit("first", executors=1)
        own_tenant.wait_phase("first", "Running")
        api.delete("ClusterRoleBinding", name)
        wait_log(operator, "forbidden")
        own_tenant.finish("first")
        own_tenant.submit("second", executors=1)
        wait_health(operator, 500)
        api.create(binding)
        assert history(own_tenant.wait_state("first", "ResourceReleased"))[-2] == "Succeeded"
        own_tenant.wait_phase("second", "Running")
        wait_health(operator, 200)


def test_kueue_comes_late_and_goes_down_and_the_api_server_restarts(new_plane):
    plane = new_plane(kueue=None)
    with Tenant(plane) as tenant:
        operator = tenant.start_operator(SHORT_WATCHES)

        def waits_and_says(name, words):
            tenant.api.wait(
                "SparkApplication", name, lambda app: words in app.get("status", {}).get("message", "")
            )
            assert not tenant.pods(name, "driver")

        tenant.submit("early", executors=1)
        waits_and_says("early", "not installed")
        assert probe(operator, "/readyz")[0] == 200
        plane.kueue.start()
        tenant.queue(cpu=8)
        tenant.wait_phase("early", "Running")

        plane.kueue.stop()
        tenant.finish("early")
        tenant.submit("during", executors=1, driver={"run_seconds": 1})
        waits_and_says("during", "webhook")
        tenant.wait_phase("early", "Succeeded")
        plane.kueue.start()
        for name in ("early", "during"):
            tenant.wait_state(name, "ResourceReleased")

        batch = Batch(tenant)
        batch.submit(6)
        until(lambda: len(batch.drivers()) > 1)
        plane.stop_api_server()
        wait_health(operator, 500)
        plane.start_api_server()
        assert batch.violations(timeout=240) == []  # Kueue's watches back off for up to a minute, twice.
        wait_health(operator, 200)
        assert "Traceback" not in operator.output()
