"""`suspend` and `resume`."""

import asyncio
from contextlib import suppress

from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.jobs import SHORT_NAMES, JobView, changes, find_job, workloads_of
from spark_kueue.cli.session import Session, each_allowed, unless_hidden
from spark_kueue.cli.terminal import say
from spark_kueue.models import reasons
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.status import SuspendReason

_SETTLING_SECONDS = 10


async def set_suspended(session: Session, names: tuple[str, ...], selector: str, *, suspended: bool) -> None:
    if bool(names) == bool(selector):
        raise CommandError("give either names or -l", code=Exit.USAGE)
    # All are looked up first, so that a misspelt name changes nothing.
    jobs = [await find_job(session, name) for name in names] or await _selected(session, selector)
    if ended := [f"{job.title} has ended: it is {job.summary}" for job in jobs if job.ended]:
        raise CommandError(*ended)
    for job in jobs:
        changed = job.suspend != suspended
        if changed:
            await session.patch(job.kind, job.raw, {"spec": {"suspend": suspended}})
        if suspended:
            say(f"{job.title} {'suspended' if changed else 'is suspended already'}")
        else:
            reactivated = await _reactivate(session, job)
            say(f"{job.title} {'resumed' if changed or reactivated else 'is not suspended'}")


async def _selected(session: Session, selector: str) -> list[JobView]:
    lists = await each_allowed(
        list(SHORT_NAMES), lambda kind: session.list(kind, session.namespace, labels=selector)
    )
    if jobs := [job for listed in lists for raw in listed["items"] if not (job := JobView(raw)).ended]:
        return jobs
    raise CommandError(f"no unfinished job in namespace {session.namespace} matches {selector}")


async def _reactivate(session: Session, job: JobView) -> bool:
    """Kueue's own way to stop a job is on its Workload."""
    deactivated = job.standing[0] == "Suspended" and job.standing[1] not in (
        reasons.SUSPEND_HELD,
        SuspendReason.SPEC,
    )
    workloads = await (
        workloads_of(session, job) if deactivated else unless_hidden(workloads_of(session, job))
    )
    inactive = [workload for workload in workloads or () if workload["spec"].get("active") is False]
    for workload in inactive:
        await session.patch(WORKLOAD, workload, {"spec": {"active": True}})
    if inactive and job.given_up:  # Or a `wait` that follows at once would still read that Kueue gave up.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_SECONDS):
                async for later in changes(session, job):
                    if not later.given_up:
                        break
    return bool(inactive)
