"""Failures that people have reported against other Spark operators, each with the right result."""

import pytest

from e2e.sandbox.tenant import APPLICATION, history
from e2e.sandbox.waiting import stays, until
from spark_kueue.models import keys
from tests.integration.jobs import Job


def wait_reason(tenant, *reasons, name="pi"):
    return tenant.api.wait(APPLICATION, name, lambda app: app.get("status", {}).get("reason") in reasons)


def test_a_driver_that_ends_and_is_deleted_at_once_has_succeeded(tenant):
    tenant.submit(queue=None, executors=0, applicationTolerations={"resourceRetainPolicy": "Always"})
    tenant.wait_phase("pi", "Running")
    tenant.api.patch("Pod", "pi-0-driver", {"status": {"phase": "Succeeded"}}, "status")
    tenant.api.delete("Pod", "pi-0-driver")
    assert tenant.wait_state("pi", "TerminatedWithoutReleaseResources")["status"]["phase"] == "Succeeded"


def test_a_driver_that_vanishes_while_the_operator_is_down_has_an_unknown_outcome(own_tenant):
    operator = own_tenant.start_operator({"reconciler.missingDriverGracePeriodSeconds": 1})
    own_tenant.submit(queue=None, executors=0)
    own_tenant.wait_phase("pi", "Running")
    operator.kill()
    own_tenant.finish("pi")
    own_tenant.api.wait("Pod", "pi-0-driver", lambda pod: pod["status"]["phase"] == "Succeeded")
    own_tenant.api.delete("Pod", "pi-0-driver")
    operator.restart()
    assert own_tenant.wait_phase("pi", "Failed")["status"]["reason"] == "OutcomeUnknown"
    assert not own_tenant.api.list("Pod")


def test_a_deleted_driver_that_exits_0_is_followed_by_one_attempt_after_its_backoff(own_tenant):
    operator = own_tenant.start_operator()
    restart = {"restartConfig": {"restartPolicy": "Always", "restartBackoffMillis": 3000}}
    driver = {"stop_seconds": 2, "stop_exit_code": 0}
    own_tenant.submit(queue=None, executors=0, driver=driver, applicationTolerations=restart)
    own_tenant.wait_phase("pi", "Running")
    own_tenant.api.delete("Pod", "pi-0-driver")
    own_tenant.api.wait(APPLICATION, "pi", lambda app: "previousAttemptSummary" in app["status"])
    assert not own_tenant.running("pi", "driver")
    own_tenant.api.wait_gone("Pod", "pi-0-driver")
    operator.restart()
    status = own_tenant.wait_phase("pi", "Running")["status"]
    assert history({"status": status["previousAttemptSummary"]})[-1] == "Failed"
    assert [pod["metadata"]["name"] for pod in own_tenant.api.list("Pod")] == ["pi-1-driver"]


def test_an_empty_status_means_new(own_tenant):
    own_tenant.submit(queue=None, executors=0)
    own_tenant.api.patch(APPLICATION, "pi", {"status": {}}, "status")
    own_tenant.start_operator()
    assert history(own_tenant.wait_phase("pi", "Running"))[0] == "Submitted"


def test_an_evicted_driver_ends_the_attempt_with_no_timeout(tenant):
    no_timeout = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 0}}
    tenant.submit(queue=None, driver={"start_seconds": 600}, applicationTolerations=no_timeout)
    tenant.wait_state("pi", "DriverRequested")
    tenant.api.patch("Pod", "pi-0-driver", {"status": {"phase": "Failed", "reason": "Evicted"}}, "status")
    assert history(tenant.wait_state("pi", "ResourceReleased"))[-2] == "DriverEvicted"


ABSENT_CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]}


@pytest.mark.parametrize(
    ("job", "reasons"),
    [
        ({"driver": {"image_missing": True}}, ("ErrImagePull", "ImagePullBackOff")),
        ({"driverSpec": {"podTemplateSpec": {"spec": ABSENT_CLAIM}}}, ("Unschedulable",)),
    ],
)
def test_a_driver_that_cannot_start_says_why_times_out_and_frees_its_quota(tenant, job, reasons):
    tenant.queue(cpu=3)
    tenant.submit(**job)
    assert wait_reason(tenant, *reasons)["status"]["phase"] == "Admitted"
    shorter = {"applicationTolerations": {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 1}}}
    tenant.api.patch(APPLICATION, "pi", {"spec": shorter})
    app = tenant.wait_state("pi", "ResourceReleased")
    assert history(app) == ["Submitted", "DriverRequested", "DriverStartTimedOut", "ResourceReleased"]
    assert app["status"]["reason"] in reasons
    tenant.wait_usage(0)


def test_a_driver_that_never_finishes_terminating_is_forced_and_restarted_once(tenant):
    node = tenant.add_node("doomed")
    tenant.queue(cpu=1)
    on_that_node = {"nodeSelector": {"kubernetes.io/hostname": node}, "tolerations": [tenant.toleration]}
    tolerations = {
        "restartConfig": {"restartPolicy": "Always", "restartBackoffMillis": 600_000},
        "applicationTimeoutConfig": {"forceTerminationGracePeriodMillis": 2000},
    }
    tenant.submit(
        executors=0,
        driverSpec={"podTemplateSpec": {"spec": on_that_node}},
        applicationTolerations=tolerations,
    )
    driver = tenant.driver("pi")
    tenant.lose_node(node)
    tenant.api.wait("Pod", "pi-0-driver", lambda pod: pod["status"] != driver["status"])
    tenant.api.delete("Pod", "pi-0-driver")
    app = tenant.wait_state("pi", "ScheduledToRestart")
    assert app["status"]["currentAttemptSummary"]["attemptInfo"]["id"] == 1
    assert not tenant.api.list("Pod")
    tenant.wait_usage(0)


def test_executors_that_keep_failing_show_on_the_application(tenant):
    tenant.queue(cpu=2)
    conf = {"spark.executor.maxNumFailures": 10_000}
    tenant.submit(executors=1, conf=conf, executor={"run_seconds": 0, "exit_code": 1, "ready": False})
    assert "exited 1" in wait_reason(tenant, "Error")["status"]["message"]


def test_the_pod_sets_equal_the_real_pods(tenant):
    def requests(spec):
        return [(each["name"], each.get("resources", {}).get("requests")) for each in spec["containers"]]

    tenant.queue(cpu=9)
    sidecar = {"name": "logs", "image": "logs", "resources": {"limits": {"cpu": "100m", "memory": "100Mi"}}}
    template = {"podTemplateSpec": {"spec": {"containers": [{"name": "spark"}, sidecar]}}}
    conf = {"spark.executor.memory": "4g", "spark.executor.cores": 2, "spark.driver.memory": "512m"}
    conf |= {"spark.memory.offHeap.enabled": True, "spark.memory.offHeap.size": "4g"}
    tenant.submit(executors=1, conf=conf, driverSpec=template, executorSpec=template)
    tenant.wait_running("pi", 1)
    (workload,) = tenant.api.list("Workload")
    for pod_set, memory in zip(workload["spec"]["podSets"], ("896Mi", "8601Mi"), strict=True):
        assert requests(pod_set["template"]["spec"]) == requests(
            tenant.pods("pi", pod_set["name"])[0]["spec"]
        )
        assert requests(pod_set["template"]["spec"])[-1][1]["memory"] == memory
    tenant.wait_usage("3200m")


def test_pod_sets_follow_the_master_and_the_selectors(tenant):
    tenant.queue(cpu=0)
    tenant.submit("local", conf={"spark.kubernetes.driver.master": "local[1]"})
    tenant.submit("pooled", conf={"spark.kubernetes.node.selector.pool": "a"})
    local, pooled = (tenant.api.wait("Workload", f"sparkapplication-{name}") for name in ("local", "pooled"))
    assert [pod_set["name"] for pod_set in local["spec"]["podSets"]] == ["driver"]
    assert [each["template"]["spec"]["nodeSelector"] for each in pooled["spec"]["podSets"]] == [
        {"pool": "a"}
    ] * 2


def test_a_job_above_the_whole_quota_says_so_and_blocks_no_small_one(tenant):
    tenant.queue(cpu=2)
    short = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 1}}
    tenant.submit("large", executors=10, applicationTolerations=short)
    tenant.submit("small", executors=1)
    tenant.wait_phase("small", "Running")
    large = tenant.api.wait(APPLICATION, "large", lambda app: "maximum capacity" in app["status"]["message"])
    assert (history(large), large["status"]["queue"]) == (["Submitted"], "main")


def test_a_full_resource_quota_is_a_wait_with_a_reason(tenant):
    def allow_pods(count):
        quota = {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": str(count)}}}
        tenant.api.apply({"apiVersion": "v1", "kind": "ResourceQuota"} | quota)

    allow_pods(0)
    tenant.api.wait("ResourceQuota", "pods", lambda quota: quota.get("status", {}).get("used"))
    tenant.queue(cpu=1)
    tenant.submit(executors=0)
    app = tenant.api.wait(
        APPLICATION, "pi", lambda app: "exceeded quota" in app.get("status", {}).get("message", "")
    )
    assert (app["status"]["queue"], history(app)) == ("main", ["Submitted"])
    allow_pods(1)
    tenant.wait_phase("pi", "Running")


def test_a_job_that_the_api_server_refuses_holds_no_quota(tenant):
    tenant.queue(cpu=3)
    tenant.submit(conf={"spark.kubernetes.authenticate.driver.serviceAccountName": "nobody"})
    app = tenant.wait_state("pi", "ResourceReleased")
    assert history(app) == ["Submitted", "SchedulingFailure", "ResourceReleased"]
    assert "nobody" in app["status"]["message"] and not tenant.api.list("Workload")


def test_templates_reach_both_pods_whole_and_a_retained_job_holds_no_cluster_ip(tenant):
    spec = {
        "enableServiceLinks": False,
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    template = {"podTemplateSpec": {"metadata": {"labels": {"team": "a"}}, "spec": spec}}
    tenant.queue(cpu=2)
    keep = {"resourceRetainPolicy": "Always"}
    tenant.submit(executors=1, driverSpec=template, executorSpec=template, applicationTolerations=keep)
    tenant.wait_running("pi", 1)
    for pod in tenant.api.list("Pod", f"{keys.APP_NAME}=pi"):
        assert (pod["metadata"]["labels"]["team"], pod["spec"]["enableServiceLinks"]) == ("a", False)
        assert (
            spec["tolerations"][0] in pod["spec"]["tolerations"]
            and spec["volumes"][0] in pod["spec"]["volumes"]
        )
    tenant.finish("pi")
    tenant.wait_state("pi", "TerminatedWithoutReleaseResources")
    assert [service["spec"]["clusterIP"] for service in tenant.api.list("Service")] == ["None"]


def test_two_clusters_of_one_namespace_select_only_their_own_pods(tenant):
    for name in ("blue", "green"):
        tenant.submit_cluster(name, queue=None)
    until(lambda: len(tenant.api.list("Pod")) == 4, "both clusters' pods")
    selectors = [each["spec"]["selector"] for each in tenant.api.list("Service")]
    selectors += [each["spec"]["selector"]["matchLabels"] for each in tenant.api.list("StatefulSet")]
    assert sorted(each[keys.CLUSTER_NAME] for each in selectors) == ["blue"] * 4 + ["green"] * 4
    stays(lambda: len(tenant.api.list("Pod")) == 4, "no pod is taken over", seconds=1)


def test_a_wait_in_the_queue_is_explained_and_not_on_the_clock(tenant):
    timeouts = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": 1}}
    tenant.queue(cpu=1)
    tenant.submit(executors=1, driver={"image_missing": True}, applicationTolerations=timeouts)
    assert Job(tenant, APPLICATION, "pi").wait_message("quota for cpu")["queue"] == "main"
    stays(lambda: history(tenant.api.get(APPLICATION, "pi")) == ["Submitted"], "it waits", seconds=2)
    tenant.queue(cpu=2)
    assert history(tenant.wait_state("pi", "ResourceReleased"))[1:3] == [
        "DriverRequested",
        "DriverStartTimedOut",
    ]


def test_a_finish_overtakes_a_backlog_of_submissions(own_tenant):
    # With one worker, the order of the writes is the order of the queue, however fast each of them is.
    operator, backlog = own_tenant.start_operator({"reconciler.parallelism": 1}), 60
    own_tenant.queue(cpu=2)
    own_tenant.submit("zeta", executors=1)  # Last in any list.
    own_tenant.wait_running("zeta", 1)
    operator.kill()
    for number in range(backlog):
        own_tenant.submit(f"job{number}", queue=None, jars="/refused.jar")
    own_tenant.finish("zeta")
    until(lambda: all(pod["status"]["phase"] == "Succeeded" for pod in own_tenant.api.list("Pod")), "its end")
    operator.restart()

    def all_released():
        applications = own_tenant.api.list(APPLICATION)
        return all(history(each)[-1:] == ["ResourceReleased"] for each in applications) and applications

    in_order = sorted(until(all_released), key=lambda each: int(each["metadata"]["resourceVersion"]))
    assert [each["metadata"]["name"] for each in in_order].index("zeta") < backlog / 2
