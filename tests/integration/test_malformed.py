"""A malformed or contradictory label or annotation fails its resource before it is queued."""

from spark_kueue.models import keys
from tests.integration.jobs import annotated, both_kinds, submit

REQUIRED, PREFERRED = (f"kueue.x-k8s.io/podset-{mode}-topology" for mode in ("required", "preferred"))
GROUP = "kueue.x-k8s.io/podset-group-name"
CASES = [
    (keys.QUEUE_NAME, {"queue": "Main"}),
    (keys.QUEUE_NAME, {"queue": None, "annotations": {keys.QUEUE_NAME: "main"}}),
    (keys.MAX_EXEC_TIME, {"labels": {keys.MAX_EXEC_TIME: "1h"}}),
    (keys.PRIORITY_CLASS, {"annotations": {keys.PRIORITY_CLASS: "high"}}),
    (keys.MIN_EXECUTORS, {"annotations": {keys.MIN_EXECUTORS: "3"}}),
    (keys.MIN_EXECUTORS, {"up_to": 4, "annotations": {keys.MIN_EXECUTORS: "1"}}),
    (keys.ELASTIC_JOB, {"annotations": {keys.ELASTIC_JOB: "yes"}}),
    (keys.ELASTIC_JOB, {"annotations": {keys.ELASTIC_JOB: "true", keys.RESERVE_MAX_EXECUTORS: "true"}}),
    (keys.ADMISSION_GATED_BY, {"annotations": {keys.ADMISSION_GATED_BY: "budget"}}),
    (PREFERRED, {"scaled": annotated({REQUIRED: "rack", PREFERRED: "rack"})}),
    (GROUP, {"lead": annotated({REQUIRED: "rack", GROUP: "job"})}),
]


@both_kinds
def test_the_failure_names_the_key_and_harms_no_other_job(tenant, kind):
    tenant.queue(cpu=100)
    position = tenant.cluster.audit_position()
    jobs = [
        (key, submit(tenant, kind, f"bad-{number}", **fault)) for number, (key, fault) in enumerate(CASES)
    ]
    for key, job in jobs:
        assert key in job.wait(phase="Failed", reason="InvalidSpec")["message"]
    assert not tenant.cluster.requests(position, tenant.name)["create workloads"]

    submit(tenant, kind).wait(phase="Running")
    tenant.wait_usage(3)
