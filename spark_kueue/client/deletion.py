"""Deletes jobs: on request, or when the task that follows them is cancelled."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from spark_kueue.client.errors import ClientError
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.session import LISTED, RETRY_SECONDS, Session, unless_hidden
from spark_kueue.controller.kinds import TYPES
from spark_kueue.controller.lifecycle.job import name_selector
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import POD, Kind

_TRIES = 5


async def delete_job(session: Session, job: JobView) -> None:
    """Starts the deletion, which Kubernetes finishes by itself. A later job of the same name is spared."""
    await session.delete(job.kind, job.raw, even_if_changed=True)


async def wait_until_deleted(session: Session, job: JobView) -> None:
    """Waits until the job, its Workloads and its pods are gone.

    The job outlasts its Workloads and its driver, but not the executors that hold no quota.
    """
    async for _ in watch_job(session, job):
        pass
    await unless_hidden(_wait_for_pods(session, job))


async def _wait_for_pods(session: Session, job: JobView) -> None:
    labels = f"{name_selector(job.type, job.name)},{keys.ROLE}"
    left: set[str] | None = None
    async with aclosing(session.watch(POD, job.namespace, "", labels=labels)) as changes:
        async for change, body in changes:
            if change == LISTED:  # A pod without an owner is not ours, and nothing would delete it.
                pods = (pod["metadata"] for pod in body["items"])
                listed = {pod["uid"] for pod in pods if pod.get("ownerReferences")}
                if left is None and listed and await session.find(job.kind, job.name, job.namespace):
                    return  # A new job has the name, and perhaps these pods.
                left = listed if left is None else left & listed
            elif change == "DELETED" and left:
                left.discard(body["metadata"]["uid"])
            if not left:
                return


class OwningSession(Session):
    """A session that remembers the jobs that it creates, and those that it is told to `own`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.api, session.namespace, session.warn)
        self._creations: list[asyncio.Task[Object]] = []
        self._owned: list[JobView] = []

    def own(self, job: JobView) -> None:
        self._owned.append(job)

    async def create(self, kind: Kind, body: Object) -> Object:
        """Lets the request for a job finish even if the caller is cancelled, to learn the job's UID."""
        if not any(each.kind.name == kind.name for each in TYPES):
            return await super().create(kind, body)
        self._creations.append(asyncio.create_task(super().create(kind, body)))
        return await asyncio.shield(self._creations[-1])

    async def jobs(self) -> list[JobView]:
        answers = await asyncio.gather(*self._creations, return_exceptions=True)
        created = (JobView(each) for each in answers if isinstance(each, dict))
        return list({job.uid: job for job in (*created, *self._owned)}.values())


@asynccontextmanager
async def deleting_if_cancelled(
    session: Session, on_deleted: Callable[[JobView], None]
) -> AsyncIterator[OwningSession]:
    """Yields a session whose jobs are deleted if the task is cancelled in the block.

    A job that has ended is kept, so that a retry finds its result and does not run it again.
    """
    owner = OwningSession(session)
    try:
        yield owner
    except asyncio.CancelledError:
        deleted = [job for job in await owner.jobs() if await delete_unless_ended(session, job)]
        for job in deleted:
            on_deleted(job)
        raise


async def delete_unless_ended(session: Session, job: JobView, tries: int = _TRIES) -> bool:
    """Returns whether it deleted the job. It tries again through a short outage, since nobody else will."""
    try:
        raw = await session.find(job.kind, job.name, job.namespace)
        if raw is None or (current := JobView(raw)).uid != job.uid or current.ended:
            return False
        await delete_job(session, job)
        return True
    except ApiError as error:
        if not error.transient or tries == 1:
            raise ClientError(f"{job.title} could not be deleted, and goes on: {error.message}") from None
    await asyncio.sleep(RETRY_SECONDS)
    return await delete_unless_ended(session, job, tries - 1)
