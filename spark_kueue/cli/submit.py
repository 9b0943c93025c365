"""`submit`: checks and creates jobs through the client, prints the result, and waits if asked to."""

import asyncio
from functools import partial
from typing import NamedTuple

from spark_kueue.cli.documents import as_list, print_object
from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.interruption import deleting_on_interrupt
from spark_kueue.cli.progress import UploadProgress
from spark_kueue.cli.session import in_session
from spark_kueue.cli.terminal import note, say, warn, write_log
from spark_kueue.cli.waiting import wait_for_end
from spark_kueue.client.conf_folders import ConfFolder
from spark_kueue.client.deletion import OwningSession
from spark_kueue.client.jobs import JobView
from spark_kueue.client.pod_log import LogOptions
from spark_kueue.client.properties import resolve
from spark_kueue.client.scheduling import application_spec
from spark_kueue.client.session import Session
from spark_kueue.client.staging import stage
from spark_kueue.client.submission import NAMESPACE, IfExists, Submission
from spark_kueue.client.submit import Submitted, ending, submit_job
from spark_kueue.models.base import Object
from spark_kueue.models.settings import REDACTED, Settings


class Flags(NamedTuple):
    """The flags of `submit` that are not part of the `Submission`."""

    kubeconfig: str | None
    if_exists: IfExists | None
    timeout: float | None
    dry_run: bool
    output: str | None
    verbose: bool
    delete_on_interrupt: bool


def submit(submission: Submission, flags: Flags) -> None:
    submission = resolve(submission, warn)
    if flags.timeout is not None and not submission.wait and flags.if_exists in (None, IfExists.ATTACH):
        raise CommandError("--timeout needs --wait, --rerun-failed, --rerun or --replace", code=Exit.USAGE)
    defaults = partial(read_defaults, submission, flags.kubeconfig)
    on_checked = _show_properties if flags.verbose else lambda _: None
    bodies, folders = stage(submission, warn, defaults, UploadProgress(), on_checked, dry_run=flags.dry_run)
    if flags.dry_run:
        output = "json" if flags.output == "json" else "yaml"
        print_object(bodies[0] if len(bodies) == 1 else as_list(bodies), output)
        return
    connection = flags.kubeconfig, submission.context, submission.namespace
    work = partial(_submit_each, bodies=bodies, folders=folders, flags=flags, wait=submission.wait)
    if flags.delete_on_interrupt:
        work = partial(deleting_on_interrupt, work=work)
    in_session(*connection, work)


def read_defaults(submission: Submission, kubeconfig: str | None) -> dict[str, str]:
    from spark_kueue.client.default_properties import default_properties  # It is slow to load.

    found: dict[str, str] = {}

    async def read(session: Session) -> None:
        found.update(await default_properties(session))

    in_session(kubeconfig, submission.context, submission.namespace or submission.conf.get(NAMESPACE), read)
    return found


async def _submit_each(
    session: Session, bodies: list[Object], folders: list[ConfFolder], flags: Flags, wait: bool
) -> None:
    clock = asyncio.get_running_loop().time
    deadline = None if flags.timeout is None else clock() + flags.timeout
    for body in bodies:
        result = await submit_job(session, body, flags.if_exists, deadline, _note_deletion, folders)
        job = result.job
        if isinstance(session, OwningSession):
            session.own(job)
        if flags.output in ("json", "yaml"):
            print_object(job.raw, flags.output)
        elif flags.output:
            say(job.type.kubectl_title(job.name))
        # Even with -o, say if a job of this name existed already.
        if result.attached or result.replaced or not flags.output:
            (note if wait or flags.output else say)(f"{job.title} {_what_was_done(result)}")
        if wait:
            left = None if deadline is None else deadline - clock()
            await wait_for_end(session, job, left, LogOptions(write_log))


def _note_deletion(job: JobView) -> None:
    note(f"Waiting until the earlier {job.title} and its pods are deleted.")


def _what_was_done(result: Submitted) -> str:
    if result.attached and result.job.over:
        return f"exists with the same spec and {ending(result.job)}; attached to it, so nothing runs again"
    if result.attached:
        return "exists with the same spec; attached to it"
    if result.replaced:
        return f"submitted again, in place of its earlier run ({result.replaced.summary})"
    return "submitted"


def _show_properties(bodies: list[Object]) -> None:
    secret = Settings().redaction_regex
    for body in bodies:
        for key, value in application_spec(body).get("sparkConf", {}).items():
            note(f"{key}={REDACTED if secret.search(f'{key}={value}') else value}")
