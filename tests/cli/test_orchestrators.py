"""The recipes, taken from the manual's own text."""

import re
from pathlib import Path

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from e2e.sandbox import tools
from e2e.sandbox.client import is_true
from e2e.sandbox.manifests import application
from e2e.sandbox.tenant import APPLICATION, CLUSTER
from e2e.sandbox.waiting import until

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "orchestrators.md").read_text()


def recipe(heading):
    return re.search(rf"^## {heading}$.*?^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


def health(resource):
    """Argo CD runs Lua 5.1, and by default opens no string library."""
    script = yaml.safe_load(recipe("Argo CD"))["data"][
        f"resource.customizations.health.spark.apache.org_{resource['kind']}"
    ]
    lua = LuaRuntime()
    lua.execute("string, math, os, io = nil; debug.setmetatable('', nil)")
    lua.globals().obj = lua.table_from(resource, recursive=True)
    return lua.execute(script).status


def test_argo_cd_sees_each_stage(tenant):
    assert health(tenant.submit("held", suspend=True)) == "Suspended"
    assert health(tenant.submit("pi", executors=1)) == "Progressing"
    tenant.submit_cluster("standalone")
    tenant.submit("broken", conf={"spark.driver.memory": "much"})
    assert health(tenant.wait_phase("pi", "Submitted")) == "Progressing"
    tenant.queue()
    assert health(tenant.wait_phase("pi", "Running")) == "Progressing"
    assert health(tenant.api.wait(CLUSTER, "standalone", lambda job: is_true(job, "Ready"))) == "Healthy"
    assert (
        health(tenant.api.patch(CLUSTER, "standalone", {"spec": {"sparkConf": {"spark.a": "b"}}}))
        == "Progressing"
    )
    tenant.api.patch("Workload", "sparkcluster-standalone", {"spec": {"active": False}})
    deactivated = tenant.wait_phase("standalone", "Suspended", CLUSTER)
    assert health(deactivated) == "Suspended"
    deactivated["status"]["reason"] = "DeactivatedDueToRequeuingLimitExceeded"
    assert health(deactivated) == "Degraded"
    tenant.finish("pi")
    assert health(tenant.wait_state("pi", "ResourceReleased")) == "Healthy"
    assert health(tenant.wait_phase("broken", "Failed")) == "Degraded"


@pytest.mark.parametrize(
    ("reason", "verdict"),
    [("Running", "Healthy"), ("EditPending", "Progressing"), ("EditRefused", "Degraded")],
)
def test_argo_cd_calls_a_stream_healthy_only_while_it_runs_its_spec(reason, verdict):
    stream = application("stream", applicationTolerations={"restartConfig": {"restartPolicy": "Always"}})
    status = {"phase": "Running", "reason": reason, "conditions": [{"type": "Ready", "status": "True"}]}
    assert health(stream | {"status": status}) == verdict


def test_the_account_of_an_argo_step_may_submit_and_report_its_result(tenant):
    pages = PAGE + (DOCS / "cli.md").read_text()
    for block in re.findall(r"^```yaml\n(.*?)^```", pages, re.MULTILINE | re.DOTALL):
        if "kind: Role" in block:
            tenant.cluster.kubectl("apply", "-n", tenant.name, "-f", "-", stdin=block)
    account = yaml.safe_load(recipe("Argo Workflows"))["spec"]["serviceAccountName"]

    def allowed(verb, group, resource):
        asked = {"verb": verb, "group": group, "resource": resource, "namespace": tenant.name}
        spec = {"user": f"system:serviceaccount:{tenant.name}:{account}", "resourceAttributes": asked}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
        return tenant.api.create(review | {"spec": spec})["status"]["allowed"]

    until(lambda: allowed("delete", "spark.apache.org", "sparkapplications"))
    until(lambda: all(allowed(verb, "argoproj.io", "workflowtaskresults") for verb in ("create", "patch")))


def test_the_kubectl_script_ends_with_either_outcome(cli, tenant):
    cli.environment["PATH"] += f":{tools.binary('kubectl').parent}"
    waits = {}
    for name in ("good", "bad"):
        tenant.submit(name, queue=None, executors=1)
        waits[name] = cli.start("-c", recipe("kubectl wait").replace("report", name), program="sh")
    tenant.finish("good")
    tenant.finish("bad", 1)
    assert (waits["good"].code(), waits["bad"].code()) == (0, 1)
    assert waits["bad"].stderr == "sparkapplications.spark.apache.org/bad: Failed/Error\n"


def test_an_argo_step_that_is_killed_in_the_queue_and_retried_runs_its_job_once(cli, tenant):
    container = yaml.safe_load(recipe("Argo Workflows"))["spec"]["templates"][0]["container"]
    program, *words = (
        word.replace("{{workflow.name}}", "report-x7k2p") for word in container["command"] + container["args"]
    )
    first = cli.start(*words, program=program)
    first.expect("Submitted")
    first.process.kill()
    [job] = tenant.api.list(APPLICATION)
    retry = cli.start(*words, program=program)
    retry.expect("attached")
    tenant.queue("spark")
    tenant.finish(job["metadata"]["name"])
    assert retry.code() == 0
    assert [each["metadata"]["uid"] for each in tenant.api.list(APPLICATION)] == [job["metadata"]["uid"]]
