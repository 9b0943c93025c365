"""Jobs that release 0.1.0 has started go on undisturbed under today's CRDs and operator."""

import subprocess
from collections import Counter

import yaml

from e2e.sandbox import tools
from e2e.sandbox.operator_process import PROPERTIES, Operator
from e2e.sandbox.tenant import APPLICATION, CLUSTER, Tenant, history
from e2e.sandbox.waiting import until
from spark_kueue.controller.kinds import definitions
from spark_kueue.models import keys
from tests.integration.jobs import submit, uids
from tests.integration.ledger import Ledger


def succeed(job):
    """Ends an application's driver, and returns the resource once its pods and its quota are gone."""
    job.wait(phase="Running")
    job.tenant.finish(job.name)
    resource = job.tenant.wait_state(job.name, "ResourceReleased")
    assert history(resource)[-2] == "Succeeded"
    job.wait_nothing_held()
    return resource


def ever_created(ledger, kind):
    """The metadata of every object of a kind that the ledger has seen."""
    added = (change["object"] for change in ledger.changes if change["type"] == "ADDED")
    return [each["metadata"] for each in added if each["kind"] == kind]


def job_name(metadata):
    return metadata["labels"].get(keys.APP_NAME) or metadata["labels"][keys.CLUSTER_NAME]


def test_an_upgrade_replaces_no_pod_and_no_workload(new_plane):
    programs = tools.folder("release-0.1.0") / "bin"
    # With -I, Python ignores the PYTHONPATH of a sandbox's daemons, which leads to today's code.
    release = [str(programs / "python"), "-I", str(programs / "spark-kueue")]
    old_definitions = list(yaml.load_all(subprocess.check_output([*release, "crds"]), yaml.CSafeLoader))
    plane = new_plane(definitions=old_definitions)
    with Tenant(plane) as tenant, Ledger(tenant) as ledger:
        tenant.queue(cpu=20)
        tenant.queue("tight", cpu=3)
        with Operator(plane, command=[*release, "run", "--config", PROPERTIES]):
            running = submit(tenant, APPLICATION, "running", queue="tight")
            elastic = submit(tenant, APPLICATION, "elastic", size=1, up_to=5)
            cluster = submit(tenant, CLUSTER, "cluster", size=1, up_to=5)
            suspended, finished, unseen = (
                submit(tenant, APPLICATION, name, size=1) for name in ("suspended", "finished", "unseen")
            )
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
        tenant.start_operator()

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
        for job in (waiting, suspended, elastic):
            succeed(job)
        assert history(tenant.api.get(APPLICATION, "finished")) == ending
        assert history(tenant.api.get(CLUSTER, "cluster")) == ["Submitted", "RunningHealthy"]
        cluster.delete()
        cluster.wait_nothing_held()
        for queue in ("main", "tight"):
            tenant.wait_usage(0, queue)

    # Each job had one lead pod and its executors or workers once. Only the suspended one ran twice.
    created_pods = Counter(map(job_name, ever_created(ledger, "Pod")))
    assert created_pods == Counter(
        running=3, waiting=3, elastic=5, cluster=5, finished=2, unseen=2, suspended=4
    )
    bases = (
        each for each in ever_created(ledger, "Workload") if keys.EXTRA_FOR_POD not in each["annotations"]
    )
    assert Counter(map(job_name, bases)) == dict.fromkeys([*created_pods, "later"], 1) | {"suspended": 2}
