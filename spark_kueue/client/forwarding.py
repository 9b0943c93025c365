"""Forwards a local port to a job's driver or master, whichever pod that is when a connection arrives."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from spark_kueue.client.errors import ClientError, JobDeletedError
from spark_kueue.client.jobs import JobView
from spark_kueue.client.logs import numbered_pod
from spark_kueue.client.relay import relay
from spark_kueue.client.session import Session
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.tunnel import Tunnel, open_tunnel
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import POD


class NotRunningError(ClientError):
    """The job has no driver or master that runs."""


@asynccontextmanager
async def forward(session: Session, job: JobView, port: int | str, local_port: int = 0) -> AsyncIterator[int]:
    """Yields a port on loopback that leads to the job's `port`, through all of the job's attempts.

    `port` is a number, or the name of a container's port. It raises at once if the job does not run or the
    user may not forward to it. Later trouble closes only the connection that it hits, with a warning.
    """
    async with dial(session, job, port):
        pass
    async with relay(lambda: dial(session, job, port), local_port, session.warn) as listening:
        yield listening


@asynccontextmanager
async def dial(session: Session, job: JobView, port: int | str) -> AsyncIterator[Tunnel]:
    """Opens a tunnel to the pod that leads the job now, which may be a later one than `job` knows."""
    raw = await session.find(job.kind, job.name, job.namespace)
    if raw is None or raw["metadata"]["uid"] != job.uid:
        raise JobDeletedError(f"{job.name} was deleted")
    async with tunnel_to(session, await running_lead(session, JobView(raw)), port) as tunnel:
        yield tunnel


async def running_lead(session: Session, job: JobView) -> Object:
    """Returns the driver or master pod of this version of the job, or raises if it does not run."""
    if (roles := job.type.roles) is None:
        raise ClientError(f"{job.name} has no ports: a {job.kind.name} has no pods")
    record = await numbered_pod(session, job, roles, None) if roles.created_by else job.status.driver
    pod = await session.find(POD, record.name, job.namespace) if record else None
    if not (record and pod and pod["metadata"]["uid"] == record.uid and pod["status"]["phase"] == "Running"):
        raise NotRunningError(f"{job.name} has no running {roles.lead}: it is {job.summary}")
    return pod


@asynccontextmanager
async def tunnel_to(session: Session, pod: Object, port: int | str) -> AsyncIterator[Tunnel]:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    try:
        async with open_tunnel(session.api, namespace, name, _number(pod, port)) as tunnel:
            yield tunnel
    except ApiError as error:
        if error.code != 403:
            raise
        raise ApiError(403, error.reason, f"{error.message}; it needs both get and create") from None


def _number(pod: Object, port: int | str) -> int:
    if isinstance(port, int):
        return port
    for container in pod["spec"]["containers"]:
        for declared in container.get("ports", ()):
            if declared.get("name") == port:
                return int(declared["containerPort"])
    raise ClientError(f"pod {pod['metadata']['name']} has no port named {port}")
