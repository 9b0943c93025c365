"""Creates a server, or finds a named one and starts it afresh if it has ended."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from spark_kueue.client import conf_folders
from spark_kueue.client.conf_folders import ConfFolder
from spark_kueue.client.deletion import delete_job
from spark_kueue.client.errors import JobExistsError
from spark_kueue.client.forwarding import tunnel_to
from spark_kueue.client.jobs import JobView
from spark_kueue.client.restarting import request_restart
from spark_kueue.client.session import Session
from spark_kueue.client.spark_connect.belongings import create_service, create_token, read_token
from spark_kueue.client.spark_connect.manifest import (
    PORT,
    ServerRequest,
    comparable,
    is_named_server,
    server_manifest,
)
from spark_kueue.client.staging import Staged
from spark_kueue.client.submit import difference, submit_job, wait_until_gone
from spark_kueue.controller.kinds import type_of
from spark_kueue.kube.api import ApiError
from spark_kueue.models.base import Object

_MOST_CONFLICTS = 10


class Started(NamedTuple):
    job: JobView
    token: str


async def start_server(
    session: Session, request: ServerRequest, staged: Staged, deadline: float | None
) -> Started:
    """Returns a server that runs or waits for its turn. It changes no job that is not a named server."""
    body, conflicts = server_manifest(staged.bodies[0]), 0
    name = body["metadata"].get("name")
    await _require_forwarding(session)
    while True:
        raw = await session.find(type_of(body).kind, name) if name else None
        if raw and not is_named_server(raw):
            raise JobExistsError(f"app/{name} exists, and is not a named Spark Connect server")
        try:
            if raw is None:
                with suppress(JobExistsError):  # Another client has created it meanwhile.
                    return await _create(session, body, staged.folders, deadline)
                continue
            wanted = conf_folders.named_in(comparable(body, raw), staged.folders)
            if started := await _join(session, JobView(raw), wanted if request.has_options else None):
                return started
            await wait_until_gone(session, JobView(raw), deadline)
        except ApiError as error:
            conflicts += 1
            if error.code != 409 or conflicts == _MOST_CONFLICTS:
                raise


async def _create(
    session: Session, body: Object, folders: Sequence[ConfFolder], deadline: float | None
) -> Started:
    job = (await submit_job(session, body, None, deadline, lambda _: None, folders)).job
    try:
        token = await create_token(session, job)
    except BaseException:  # It would hold quota for a driver that cannot start.
        with suppress(ApiError):
            await delete_job(session, job)
        raise
    if is_named_server(job.raw):
        await create_service(session, job)
    return Started(job, token)


async def _join(session: Session, job: JobView, wanted: Object | None) -> Started | None:
    """Returns the server, or None if it is being deleted, perhaps to make room for the `wanted` one."""
    if "deletionTimestamp" in job.raw["metadata"]:
        return None
    if not (wanted and (field := difference(job, wanted))):
        token = await read_token(session, job)
        return Started(await request_restart(session, job, if_unchanged=True) if job.over else job, token)
    if not job.over:
        what = "its idle timeout" if field.startswith("spec.driverArgs") else field
        cure = "give only its name to join it, or delete it first"
        raise JobExistsError(f"{job.title} has not ended, and differs in {what}; {cure}")
    await session.delete(job.kind, job.raw)
    return None


async def _require_forwarding(session: Session) -> None:
    """Raises if the user may not forward ports, before the server has spent hours in its queue."""
    absent = {"metadata": {"namespace": session.namespace, "name": f"no-pod-{secrets.token_hex(8)}"}}
    try:
        async with tunnel_to(session, absent, PORT):
            pass
    except ApiError as error:
        if error.code != 404:
            raise
