"""Creates a job. If one of the same name exists, it attaches to that job, replaces it, or refuses."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from spark_kueue.client import conf_folders
from spark_kueue.client.conf_folders import ConfFolder
from spark_kueue.client.defaults import DEFAULT_SPARK_VERSION
from spark_kueue.client.errors import JobExistsError, SubmitTimeoutError
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.properties import without_client_properties
from spark_kueue.client.scheduling import is_schedule
from spark_kueue.client.schema import without_nulls
from spark_kueue.client.session import RETRY_SECONDS, Session
from spark_kueue.client.submission import SERVICE_ACCOUNT, IfExists
from spark_kueue.controller import kinds
from spark_kueue.controller.kinds import type_of
from spark_kueue.controller.spark import local_files
from spark_kueue.controller.spark.conf_secrets import VARIABLES
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.settings import Settings
from spark_kueue.models.status import Phase
from spark_kueue.models.validation import Fault, FieldPath

_MOST_CONFLICTS = 10
# Two specs count as the same even if these fields differ. They can be changed after the submission, or they
# do not affect what runs.
_NOT_COMPARED: Object = {
    "suspend": True,
    "managed_by": True,
    "application_tolerations": {"resource_retain_policy", "resource_retain_duration_millis"},
}


class Submitted(NamedTuple):
    job: JobView
    attached: bool = False  # The job existed with the same spec, so nothing was created.
    replaced: JobView | None = None  # The earlier job that was deleted to make room for this one.


async def submit_job(
    session: Session,
    body: Object,
    if_exists: IfExists | None,
    deadline: float | None,
    on_deleting: Callable[[JobView], None],
    folders: Sequence[ConfFolder] = (),
) -> Submitted:
    """Creates the job from a manifest that `prepare` made. Calls `on_deleting` if it waits for a deletion.

    It tries to create first, so no job is deleted for a manifest that the API server refuses. The deadline is
    on the event loop's clock. It interrupts only waits, because a request's outcome would be unknown.
    """
    body = body | {"metadata": {"namespace": session.namespace} | body["metadata"]}
    await conf_folders.check(session, body, folders)
    body = conf_folders.named_in(body, folders)
    kind, metadata, replaced, conflicts = type_of(body).kind, body["metadata"], None, 0
    while True:
        try:
            try:
                created = await session.create(kind._replace(api_version=body["apiVersion"]), body)
                await conf_folders.send_or_withdraw(session, created, folders)
                return Submitted(JobView(created), replaced=replaced)
            except ApiError as error:
                named = error.reason == "AlreadyExists" and "name" in metadata
                if not (named and (raw := await session.find(kind, metadata["name"], metadata["namespace"]))):
                    raise
            job = JobView(raw)
            if "deletionTimestamp" not in raw["metadata"]:
                if not _must_replace(job, body, if_exists):
                    if not job.over:  # The command that created it may have died before it sent them.
                        await conf_folders.send(session, raw, folders)
                    return Submitted(job, attached=True)
                await session.delete(kind, raw)
                replaced = job
            on_deleting(job)
            await wait_until_gone(session, job, deadline)
        except ApiError as error:
            conflicts += 1
            if error.code != 409 or conflicts == _MOST_CONFLICTS:
                raise
            async with _until(deadline, error.message):
                await asyncio.sleep(RETRY_SECONDS)


async def wait_until_gone(session: Session, job: JobView, deadline: float | None) -> None:
    """Waits until a job that is being deleted has made room for another of its name."""
    async with _until(deadline, f"the earlier {job.title} is still being deleted"):
        async for _ in watch_job(session, job):
            pass


def difference(job: JobView, body: Object) -> str | None:
    """Returns the first field in which the manifest asks for something other than the job has."""
    path = next(_differences(_compared(job.raw, body), _compared(body, body), ()), None)
    return Fault(path, "").field if path else None


def _must_replace(job: JobView, body: Object, if_exists: IfExists | None) -> bool:
    """Returns True to replace `job` with `body`, or False to attach to it. Raises if neither is allowed."""
    _require_same_name(job, body)
    succeeded = job.status.phase == Phase.SUCCEEDED
    if if_exists == IfExists.REPLACE:
        return True
    if job.over and if_exists is None:
        rerun = "--rerun" if succeeded else "--rerun-failed or --rerun"
        raise JobExistsError(
            f"{job.title} exists and {ending(job)}; give {rerun} to run it again, "
            "--attach to take its result, or another --name"
        )
    if job.over and (if_exists == IfExists.RERUN or (if_exists == IfExists.RERUN_FAILED and not succeeded)):
        return True
    if field := difference(job, body):
        cure = "--rerun to run it again" if job.over else "--replace to stop and replace it"
        raise JobExistsError(f"{job.title} exists and differs in {field}; give {cure}, or another --name")
    return False


def ending(job: JobView) -> str:
    """Says how a job that is over has ended, in words that can follow its name."""
    return "Kueue has given up on it" if job.given_up else f"has {job.standing[0].lower()}"


@asynccontextmanager
async def _until(deadline: float | None, obstacle: str) -> AsyncIterator[None]:
    """Interrupts a wait at the deadline, with an error that names what was in the way."""
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        raise SubmitTimeoutError(f"gave up waiting, and the job is not submitted: {obstacle}") from None


def _require_same_name(job: JobView, body: Object) -> None:
    """Raises if the two jobs were given different names that turn into the same valid name."""
    earlier, given = (
        each["metadata"].get("annotations", {}).get(keys.GIVEN_NAME) for each in (job.raw, body)
    )
    if earlier and given and earlier != given:
        raise JobExistsError(f"{job.title} exists, and was submitted as {earlier!r}; give another --name")


def _compared(job: Object, wanted: Object) -> Object:
    """Returns the fields that must be equal for an attach: the spec, and the queue and priority labels.

    A label counts only if `wanted` has it, because an admission webhook may have added it to the job.
    """
    if is_schedule(job):
        timing = {key: value for key, value in job["spec"].items() if key not in ("template", "suspend")}
        run = kinds.preview(job, Settings(), {})[0] | {"metadata": job["metadata"]}
        compared = _compared(run, wanted)
        return compared | {"spec": timing | {"template": compared["spec"]}}
    # A version or an account that is left to the defaults counts as the one that `submit` assumes.
    versions = {"sparkVersion": DEFAULT_SPARK_VERSION} | job["spec"].get("runtimeVersions", {})
    parsed = type_of(job).spec.parse(job["spec"] | {"runtimeVersions": versions}, "spec")
    spec = parsed.model_dump(by_alias=True, exclude=_NOT_COMPARED)
    # Local files and configuration folders count by their content, however that is stored.
    spec["localFiles"] = local_files.contents(getattr(parsed, "local_files", ()))
    secrets = job["spec"].get("confSecrets", {})
    spec["confSecrets"] = {VARIABLES[key]: conf_folders.identity(name) for key, name in secrets.items()}
    spec["sparkConf"] = {SERVICE_ACCOUNT: "spark"} | without_client_properties(spec.get("sparkConf", {}))
    labels = {
        key: job["metadata"].get("labels", {}).get(key)
        for key in (keys.QUEUE_NAME, keys.PRIORITY_CLASS)
        if key in wanted["metadata"].get("labels", {})
    }
    return {"spec": without_nulls(spec), "metadata": {"labels": labels}}


def _differences(one: object, other: object, path: FieldPath) -> Iterator[FieldPath]:
    """Yields the path of each field in which the two values differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _differences(one.get(key), other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif one != other and not (one and other and str(one) == str(other)):  # `cpu: 2` is `cpu: "2"`.
        yield path
