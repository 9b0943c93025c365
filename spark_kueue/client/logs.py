"""Finds the pod whose log a user asks for, and reads that log."""

from collections.abc import Callable

from spark_kueue.client.errors import ClientError, JobDeletedError
from spark_kueue.client.jobs import JobView
from spark_kueue.client.pod_log import KEEP_THE_POD, LogOptions, PodLog
from spark_kueue.client.session import Session
from spark_kueue.client.waiting import wait_for
from spark_kueue.controller.lifecycle.job import name_selector
from spark_kueue.models import keys
from spark_kueue.models.kinds import POD
from spark_kueue.models.resource_type import Roles
from spark_kueue.models.status import DriverRecord


async def read_log(
    session: Session, job: JobView, number: int | None, log: LogOptions, on_change: Callable[[JobView], None]
) -> bool:
    """Reads the log of the driver or master, or of the executor or worker `number`.

    When it follows a driver, it goes on through every attempt and calls `on_change` as `wait_for` does.
    Returns False if the last driver's log could not be read to its end, after a warning that says why.
    """
    if (roles := job.type.roles) is None:
        raise ClientError(f"{job.name} has no log: a {job.kind.name} has no pods")
    if roles.created_by or number is not None:
        pod = await numbered_pod(session, job, roles, number)
    elif log.follow and not job.ended:
        _, job, whole = await wait_for(session, job, None, on_change, log)
        if not (job.status.driver or job.over):
            raise JobDeletedError(f"{job.name} was deleted while it had no driver")
        if not whole:
            _driver(job)  # Raises if the job ended without a driver.
        return whole
    else:
        pod = _driver(job)
    if not await PodLog(session, job.namespace, pod.name, pod.uid, log).read():
        raise ClientError(f"pod {pod.name} is gone, and its log with it. {KEEP_THE_POD}")
    return True


async def numbered_pod(session: Session, job: JobView, roles: Roles, number: int | None) -> DriverRecord:
    """Finds an executor or a worker by its number, or without one a cluster's master."""
    role = roles.lead if number is None else roles.scaled
    labels = f"{name_selector(job.type, job.name)},{keys.ROLE}={role}"
    listed = await session.list(POD, job.namespace, labels=labels)
    index = "apps.kubernetes.io/pod-index" if roles.created_by else "spark-exec-id"
    pods = {pod["metadata"]["labels"].get(index, "0"): pod["metadata"] for pod in listed["items"]}
    if pod := pods.get(str(number or 0)):
        return DriverRecord(name=pod["name"], uid=pod["uid"])
    if not pods:
        raise ClientError(f"{job.name} has no {role} pod: it is {job.summary}")
    others = ", ".join(sorted(pods, key=lambda each: (len(each), each))[:20])
    raise ClientError(f"{job.name} has no {role} {number}, only {others}")


def _driver(job: JobView) -> DriverRecord:
    if job.status.driver:
        return job.status.driver
    cure = f"see spark-kueue status {job.name} -n {job.namespace}" if job.over else "-f waits for one"
    raise ClientError(f"{job.name} has no driver: it is {job.summary}; {cure}")
