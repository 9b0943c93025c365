"""Restarts jobs. The client only asks for it, with one write, and the operator does the rest."""

from contextlib import aclosing

from spark_kueue.client.errors import ClientError, JobDeletedError
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.session import Session
from spark_kueue.controller.lifecycle.restart_request import RESTART
from spark_kueue.models import keys, reasons
from spark_kueue.models.dicts import pick


def require_restartable(job: JobView) -> None:
    """Raises if the job could be stopped but not started again."""
    metadata = job.raw["metadata"]
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    if job.type.roles is None:
        raise ClientError(f"{job.title} has no pods to restart; restart one of its runs")
    if "deletionTimestamp" in metadata:
        raise ClientError(f"{job.title} is being deleted")
    if keys.MULTIKUEUE_ORIGIN in marks:
        raise ClientError(f"{job.title} was sent here by MultiKueue: restart it on the manager cluster")
    if keys.PREBUILT_WORKLOAD in marks and job.ended:
        raise ClientError(f"{job.title} has ended, and its prebuilt Workload cannot be used again")
    if job.type.runs_to_completion and job.status.reason == reasons.EDIT_REFUSED:
        raise ClientError(f"{job.title} could not start with its edited spec: {job.status.message}")


async def request_restart(session: Session, job: JobView, *, if_unchanged: bool = False) -> JobView:
    """Asks the operator to run the job from its beginning, and resumes it. Returns the changed job.

    With `if_unchanged`, the API server answers with a conflict if the job has changed since it was read.
    """
    require_restartable(job)
    resumed = {"spec": {"suspend": False}} if job.suspend else {}
    seen = pick(job.raw["metadata"], "resourceVersion") if if_unchanged else {}
    change = {"metadata": seen | {"annotations": {RESTART: "true"}}} | resumed
    return JobView(await session.patch(job.kind, job.raw, change))


async def wait_until_restarted(session: Session, job: JobView) -> JobView:
    """Waits until the earlier pods and quota are gone and the job is submitted again, and returns it then.

    `job` is what `request_restart` returned.
    """
    async with aclosing(watch_job(session, job)) as versions:
        async for later in versions:
            if not later.restarting:
                return later
    raise JobDeletedError(f"{job.title} was deleted before it was restarted")
