"""`queue`, and the place in `status`, on the real Kueue. The sandbox serves no visibility API."""

import json
import re
from pathlib import Path

import pytest
import yaml

from e2e.sandbox.client import is_true
from e2e.sandbox.manifests import bare_workload, dynamic_allocation, kueue_object
from e2e.sandbox.tenant import Tenant
from e2e.sandbox.waiting import until
from spark_kueue.models import keys

NO_PREEMPTION = {"withinClusterQueue": "Never"}


def words(text):
    """Without ages."""
    return [re.sub(r" \d+[sm]\b", "", " ".join(line.split())) for line in text.splitlines()]


def view(cli, *flags):
    [queue] = json.loads(cli("queue", *flags, "-ojson").stdout)["queues"]
    return queue


def wait_counts(tenant, reserving, pending):
    counts = {"reservingWorkloads": reserving, "pendingWorkloads": pending}.items()
    tenant.api.wait("ClusterQueue", tenant.scoped("main"), lambda queue: counts <= queue["status"].items())


def admitted(tenant):
    names = (each["metadata"]["name"] for each in tenant.api.list("Workload") if is_true(each, "Admitted"))
    return {name.removeprefix("sparkapplication-") for name in names}


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_the_order_shown_is_the_order_of_admission(cli, tenant, strategy):
    tenant.queue(cpu=2, queueingStrategy=strategy)
    tenant.submit("preempted", executors=1)
    tenant.wait_usage(2)
    tenant.api.create(bare_workload("holder", "main", cpu=2, priority=100))
    tenant.api.wait("Workload", "holder", lambda workload: is_true(workload, "Admitted"))
    for name, priority in {"same-1": None, "same-2": None, "low": -5, "high": 9, "raised": -5}.items():
        tenant.submit(name, executors=1, priority=priority)
    tenant.api.create(bare_workload("foreign", "main", cpu=2, priority=4))
    tenant.api.create(bare_workload("off", "main", cpu=2, priority=50, active=False))
    wait_counts(tenant, 1, 7)
    label = {keys.PRIORITY_CLASS: tenant.priority_class(6)}
    tenant.api.patch("SparkApplication", "raised", {"metadata": {"labels": label}})
    tenant.api.wait("Workload", "sparkapplication-raised", lambda workload: workload["spec"]["priority"] == 6)

    def settled():
        waiting = view(cli)["waiting"]
        return waiting[1]["name"] == "raised" and waiting

    *line, last = until(settled, "the API server's cache to have the new priority")
    order = [each["name"] for each in line]
    assert [each["position"] for each in line] == [1, 2, 3, 4, 5, 6, 7]
    assert (last["name"], last["position"], last["reason"]) == ("off", None, "Deactivated")
    assert (line[-1]["reason"] == "BehindOtherJobs") == (strategy == "StrictFIFO")
    status = words(cli("status", "low").stdout)
    assert status[status.index("Place: 7 of 7") + 1 :][:4] == [
        "Ahead: app/high: priority 9, old, 2 pods, 2 cpu, 2.8Gi",
        "app/raised: priority 6, old, 2 pods, 2 cpu, 2.8Gi",
        "Workload/foreign: priority 4, old, 1 pod, 2 cpu",
        "3 more",
    ]

    for count, expected in enumerate(order, 1):
        if strategy == "BestEffortFIFO":
            # Quota that comes while Kueue goes down the line is for whoever is next, so let it finish.
            tenant.api.create(bare_workload(f"end-{count}", "main", cpu=100 + count, priority=-100))
            tenant.api.wait("Workload", f"end-{count}", lambda workload: "insufficient" in str(workload))
        before = admitted(tenant)
        tenant.queue(cpu=2 + 2 * count, queueingStrategy=strategy)
        assert until(lambda before=before: admitted(tenant) - before) == {expected}


def test_holders_are_jobs_of_any_kind_and_borrowing_shows(cli, tenant):
    cohort, flavor = tenant.scoped("cohort"), tenant.scoped("default")
    tenant.queue("lender", cpu=2, cohortName=cohort)
    tenant.queue(cpu=3, cohortName=cohort, preemption=NO_PREEMPTION)
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": 1}}}
    spec = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    metadata = {"name": "train", "labels": {keys.QUEUE_NAME: "main"}}
    tenant.api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    tenant.wait_usage(1)
    tenant.submit("etl", conf=dynamic_allocation(1), driver={"demand": 4}, priority=7)
    tenant.wait_usage(5)
    tenant.submit("huge", executors=40)

    def complete():
        shown = words(cli("queue", "main").stdout)
        return all(any(text in line for line in shown) for text in ("+1 pod", "ExceedsMaxQuota")) and shown

    shown = until(complete, "the job to ask for one more executor")
    assert f"ClusterQueue: {tenant.scoped('main')}, BestEffortFIFO, in cohort {cohort}" in shown
    assert f"{flavor} cpu 5 3 2" in shown
    assert shown[shown.index("Holding quota: 2") + 2 :][:2] == [
        f"{tenant.name} app/etl 7 4 pods, 4 cpu, 5.5Gi ({flavor})",
        f"{tenant.name} Job/train 0 1 pod, 1 cpu ({flavor})",
    ]
    assert "for more executors" in cli("status", "etl").stdout
    by_cluster_queue = yaml.safe_load(cli("queue", tenant.scoped("main"), "-oyaml").stdout)["queues"]
    assert by_cluster_queue[0]["holders"][0]["resources"] == {"cpu": 4, "memory": 4 * 1408 * 2**20}
    assert cli("queue").stdout.count("ClusterQueue:") == 2
    assert cli.refuses("queue", "mian").endswith("there is no ClusterQueue mian; did you mean main?")
    assert "is not NAME" in cli.refuses("queue", "../main")


def test_what_rights_hide_is_said(cli, tenant):
    cluster_queue = tenant.queue(cpu=2, preemption=NO_PREEMPTION)
    with Tenant(tenant.cluster) as other:
        other.api.create(kueue_object("LocalQueue", "main", clusterQueue=cluster_queue))
        other.api.create(bare_workload("secret-holder", "main", cpu=2))
        tenant.wait_usage(2)
        other.api.create(bare_workload("secret-waiter", "main", cpu=2, priority=5))
    tenant.submit("pi", executors=1)
    wait_counts(tenant, 1, 2)
    assert [each["name"] for each in view(cli)["waiting"]] == ["secret-waiter", "pi"]

    def grant(role):
        kind, account = role["kind"], f"--serviceaccount={tenant.name}:default"
        name = tenant.api.create(role)["metadata"]["name"]
        binding = f"{kind.lower()}binding", name, f"--{kind.lower()}={name}", account
        tenant.cluster.kubectl("create", *binding, "-n", tenant.name)

    cli.environment["KUBECONFIG"] = str(tenant.cluster.service_account_kubeconfig(tenant.name, "default"))
    assert "you may not list the LocalQueues" in cli.refuses("queue")
    assert "you may not read ClusterQueues" in cli.refuses("queue", cluster_queue)

    page = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    grant(yaml.safe_load(re.search(r"## Rights\n\n```yaml\n(.*?)```", page, re.DOTALL)[1]))
    shown = cli("queue").stdout
    assert f"ClusterQueue {cluster_queue} is hidden from you" in shown
    assert any(line.startswith(f"1+ {tenant.name} app/pi") for line in words(shown))
    assert "secret" not in shown
    assert "1 or later" in cli("status", "pi").stdout

    rule = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["clusterqueues"], "verbs": ["get"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [rule]}
    grant(role | {"metadata": {"name": tenant.scoped("reader")}})
    assert view(cli)["notes"] == [
        "Of the Workloads that you may not list, 1 hold quota and 1 wait.",
        "Hidden Workloads may be ahead, so each place is only the best case.",
    ]


def test_a_long_line_is_cut_and_its_text_stays_text(cli, tenant):
    tenant.queue(cpu=0, stopPolicy="Hold")
    for number in range(22):
        tenant.api.create(bare_workload(f"w{number}", "main", priority=-number))
    owner = {
        "apiVersion": "example.com/v1",
        "kind": "Odd\x1b[2J",
        "name": "a\x1b]0;title\x07\u202e",
        "uid": "1",
    }
    odd = bare_workload("odd", "main", priority=1)
    odd["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1e99"
    tenant.api.create(odd | {"metadata": {"name": "odd", "ownerReferences": [owner]}})
    wait_counts(tenant, 0, 23)
    shown = cli.in_terminal("queue", "-owide")
    assert "... and 3 more. --all shows them." in shown
    assert "It admits nothing" in shown
    assert "Odd" in shown and not set(shown) & set("\x1b\x07\u202e")
    assert "Workload/w21" in cli("queue", "--all").stdout
