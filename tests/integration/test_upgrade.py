"""Jobs that release 0.1.0 has started go on undisturbed under today's CRDs and operator."""

from collections import Counter

from e2e.sandbox import release
from e2e.sandbox.operator_process import PROPERTIES, Operator
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant, history
from e2e.sandbox.waiting import until
from spark_kueue.controller.kinds import definitions
from spark_kueue.models import keys
from tests.integration.jobs import grown, submit, uids
from tests.integration.ledger import Ledger


def succeed(job):
    """Ends an application's driver, and returns the resource once its pods and its quota are gone."""
    job.wait(phase="Running")
    job.tenant.finish(job.name)
    resource = job.tenant.wait_state(job.name, "ResourceReleased")
    assert history(resource)[-2] == "Succeeded"
    job.wait_nothing_held()
    return resource


def job_name(owned):
    labels = owned["metadata"]["labels"]
    return labels.get(keys.APP_NAME) or labels[keys.CLUSTER_NAME]


def test_an_upgrade_replaces_no_pod_and_no_workload(new_plane):
    plane = new_plane(definitions=release.definitions())
    with Tenant(plane) as tenant, Ledger(tenant) as ledger:
        tenant.queue(cpu=20)
        tenant.queue("tight", cpu=3)
        tenant.queue("full", cpu=4)
        with Operator(plane, command=release.command("run", "--config", PROPERTIES)):
            running = submit(tenant, APPLICATION, "running", queue="tight")
            elastic = submit(tenant, APPLICATION, "elastic", size=1, up_to=5)
            cluster = submit(tenant, CLUSTER, "cluster", size=1, up_to=5)
            suspended, finished, unseen = (
                submit(tenant, APPLICATION, name, size=1) for name in ("suspended", "finished", "unseen")
            )
            cramped = grown(tenant, APPLICATION, 6, "cramped", queue="full", priority=100)
            cramped_pods = uids(cramped.wait_pods(3, gated=3))
            until(lambda: len(cramped.extras()) == 5, "two admitted and three waiting extras")
            running.wait_pods(2)
            waiting = submit(tenant, APPLICATION, "waiting", queue="tight")
            waiting.wait_message("quota for cpu")
            for job in (elastic, cluster):
                job.want(3)
            pods = {job.name: uids(job.wait_pods(3)) for job in (elastic, cluster)}
            extras = {job.name: uids(job.extras()) for job in (elastic, cluster)}
            assert all(extras.values())
            for job in (suspended, finished, unseen):
                job.wait_pods(1)
            suspended.patch(spec={"suspend": True})
            suspended.wait(phase="Suspended")
            suspended.wait_nothing_held()
            ending = history(succeed(finished))
            plane.install_definitions(definitions())
        tenant.finish("unseen")  # It ends while no operator runs.
        tenant.queue("full", cpu=5)  # Kueue admits one of the waiting extras meanwhile.
        tenant.wait_usage(5, "full")
        tenant.start_operator()

        assert cramped_pods < uids(cramped.wait_pods(4, gated=2))
        tenant.queue("full", cpu=20)
        cramped.want(12)
        assert cramped_pods < uids(cramped.wait_pods(12))
        cramped.want(2)
        cramped.wait_pods(2)
        tenant.wait_usage(3, "full")

        assert history(tenant.wait_state("unseen", "ResourceReleased"))[-2] == "Succeeded"
        for job in (elastic, cluster):
            job.want(4)
            assert pods[job.name] < uids(job.wait_pods(4))
            assert extras[job.name] < uids(job.extras())
            job.want(1)
        for job in (elastic, cluster):
            job.wait_pods(1)
            until(lambda job=job: not job.extras(), f"the extras of {job.name} to go")
        tenant.wait_usage(4)

        later = submit(tenant, APPLICATION, "later", queue="tight")
        later.workload()
        succeed(running)
        waiting.wait_pods(2)
        assert later.status()["phase"] == "Submitted"
        later.delete()

        assert suspended.status()["phase"] == "Suspended"
        suspended.patch(spec={"suspend": False})
        suspended.wait_pods(1)
        for job in (waiting, suspended, elastic, cramped):
            succeed(job)
        assert history(tenant.api.get(APPLICATION, "finished")) == ending
        assert "usage" not in finished.status()
        assert all(job.status()["usage"]["cpuSeconds"] > 0 for job in (running, unseen, cluster))
        assert history(tenant.api.get(CLUSTER, "cluster")) == ["Submitted", "RunningHealthy"]
        cluster.delete()
        cluster.wait_nothing_held()
        for queue in ("main", "tight", "full"):
            tenant.wait_usage(0, queue)

    # Each job had one lead pod and its executors or workers once. Only the suspended one ran twice.
    created_pods = Counter(map(job_name, ledger.created("Pod")))
    assert created_pods == Counter(
        cramped=13, running=3, waiting=3, elastic=5, cluster=5, finished=2, unseen=2, suspended=4
    )
    bases = (
        each
        for each in ledger.created("Workload")
        if keys.EXTRA_FOR_POD not in each["metadata"]["annotations"]
    )
    assert Counter(map(job_name, bases)) == dict.fromkeys([*created_pods, "later"], 1) | {"suspended": 2}
