"""What `submit` does when a job of the same name exists: attach to it, replace it, or refuse."""

import asyncio
from collections.abc import Iterator

from spark_kueue.cli.client_properties import for_the_job
from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.jobs import JobView, changes
from spark_kueue.cli.session import RETRY_SECONDS, Session
from spark_kueue.cli.submit_options import IfExists
from spark_kueue.cli.terminal import note
from spark_kueue.client.schema import without_nulls
from spark_kueue.controller.kinds import type_of
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION, ApplicationSpec
from spark_kueue.models.base import Object
from spark_kueue.models.cluster import ClusterSpec
from spark_kueue.models.status import Phase
from spark_kueue.models.validation import Fault, FieldPath

SUBMITTED = "submitted"
_MOST_CONFLICTS = 10
# Others write these on a job that exists, or they do not bear on what runs.
_NOT_COMPARED: Object = {
    "suspend": True,
    "managed_by": True,
    "application_tolerations": {"resource_retain_policy", "resource_retain_duration_millis"},
}


async def create_or_attach(
    session: Session, body: Object, if_exists: IfExists | None, deadline: float | None
) -> tuple[JobView, str]:
    """Returns the job and the words that say what was done.

    The create comes first, so no job is deleted for a manifest that the API server refuses. The deadline, on
    the event loop's clock, ends waits and never a request, whose outcome would then be unknown.
    """
    kind, metadata, done, conflicts = type_of(body).kind, body["metadata"], SUBMITTED, 0
    while True:
        try:
            try:
                created = await session.create(kind._replace(api_version=body["apiVersion"]), body)
                return JobView(created), done
            except ApiError as error:
                named = error.reason == "AlreadyExists" and "name" in metadata
                if not (named and (raw := await session.find(kind, metadata["name"], metadata["namespace"]))):
                    raise
            job = JobView(raw)
            if "deletionTimestamp" not in raw["metadata"]:
                if not must_replace(job, body, if_exists):
                    return job, _attached(job)
                await session.delete(kind, raw)
                done = f"submitted again, in place of its earlier run ({job.summary})"
            await _until_gone(session, job, deadline)
        except ApiError as error:
            conflicts += 1
            if error.code != 409 or conflicts == _MOST_CONFLICTS:
                raise
            await _pause_after(error, deadline)


def must_replace(job: JobView, body: Object, if_exists: IfExists | None) -> bool:
    """Whether `body` takes the place of `job`, or else attaches to it. Raises if it may do neither."""
    _require_same_name(job, body)
    succeeded = job.status.phase == Phase.SUCCEEDED
    if if_exists == IfExists.REPLACE:
        return True
    if job.over and if_exists is None:
        rerun = "--rerun" if succeeded else "--rerun-failed or --rerun"
        raise CommandError(
            f"{job.title} exists and {_ending(job)}; give {rerun} to run it again, "
            "--attach to take its result, or another --name"
        )
    if job.over and (if_exists == IfExists.RERUN or (if_exists == IfExists.RERUN_FAILED and not succeeded)):
        return True
    if path := next(_differences(_compared(job.raw, body), _compared(body, body), ()), None):
        cure = "--rerun to run it again" if job.over else "--replace to stop and replace it"
        raise CommandError(
            f"{job.title} exists and differs in {Fault(path, '').field}; give {cure}, or another --name"
        )
    return False


def _ending(job: JobView) -> str:
    return "Kueue has given up on it" if job.given_up else f"has {job.standing[0].lower()}"


def _attached(job: JobView) -> str:
    if job.over:
        return f"exists with the same spec and {_ending(job)}; attached to it, so nothing runs again"
    return "exists with the same spec; attached to it"


async def _until_gone(session: Session, job: JobView, deadline: float | None) -> None:
    note(f"Waiting until the earlier {job.title} and its pods are deleted.")
    try:
        async with asyncio.timeout_at(deadline):
            async for _ in changes(session, job):
                pass
    except TimeoutError:
        raise _timed_out(f"the earlier {job.title} is still being deleted") from None


async def _pause_after(conflict: ApiError, deadline: float | None) -> None:
    try:
        async with asyncio.timeout_at(deadline):
            await asyncio.sleep(RETRY_SECONDS)
    except TimeoutError:
        raise _timed_out(conflict.message) from None


def _timed_out(cause: str) -> CommandError:
    return CommandError(f"gave up waiting, and the job is not submitted: {cause}", code=Exit.TIMED_OUT)


def _require_same_name(job: JobView, body: Object) -> None:
    earlier, given = (
        each["metadata"].get("annotations", {}).get(keys.GIVEN_NAME) for each in (job.raw, body)
    )
    if earlier and given and earlier != given:
        raise CommandError(f"{job.title} exists, and was submitted as {earlier!r}; give another --name")


def _compared(job: Object, wanted: Object) -> Object:
    """The job's spec, with its queue and priority if `wanted` names them. Admission may add either."""
    model = ApplicationSpec if type_of(job).kind == APPLICATION else ClusterSpec
    spec = model.parse(job["spec"], "spec").model_dump(by_alias=True, exclude=_NOT_COMPARED)
    spec["sparkConf"] = for_the_job(spec["sparkConf"])
    labels = {
        key: job["metadata"].get("labels", {}).get(key)
        for key in (keys.QUEUE_NAME, keys.PRIORITY_CLASS)
        if key in wanted["metadata"].get("labels", {})
    }
    return {"spec": without_nulls(spec), "metadata": {"labels": labels}}


def _differences(one: object, other: object, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _differences(one.get(key), other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif one != other and not (one and other and str(one) == str(other)):  # `cpu: 2` is `cpu: "2"`.
        yield path
