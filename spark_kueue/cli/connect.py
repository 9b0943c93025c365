"""`connect`: starts or joins a named Spark Connect server, prints its address, and relays to it."""

from functools import partial

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.progress import UploadProgress
from spark_kueue.cli.session import in_session
from spark_kueue.cli.submit import read_defaults
from spark_kueue.cli.terminal import note, say, warn
from spark_kueue.cli.waiting import EXITS, progress_notes
from spark_kueue.client.outcomes import why_not_succeeded
from spark_kueue.client.properties import resolve
from spark_kueue.client.relay import is_free
from spark_kueue.client.session import Session
from spark_kueue.client.spark_connect.manifest import PORT, ServerRequest, server_submission
from spark_kueue.client.spark_connect.server import NotStartedError, open_server
from spark_kueue.client.staging import stage
from spark_kueue.client.submission import Submission
from spark_kueue.client.waiting import Outcome, wait_for


def connect(
    given: Submission,
    kubeconfig: str | None,
    idle_timeout: float | None,
    timeout: float | None,
    port: int | None,
) -> None:
    request = ServerRequest(resolve(given, warn), idle_timeout)
    submission = server_submission(request)
    staged = stage(
        submission, warn, partial(read_defaults, submission, kubeconfig), UploadProgress(), lambda _: None
    )

    async def serve(session: Session) -> None:
        show, local_port = progress_notes(), (PORT if is_free(PORT) else 0) if port is None else port
        try:
            async with open_server(session, request, staged, timeout, show, local_port) as server:
                say(server.url)
                note("Give that address to a Spark Connect client. Ctrl-C closes it, and leaves the server.")
                result = await wait_for(session, server.job, None, show)
        except NotStartedError as error:
            raise CommandError(*error.problems, code=EXITS[error.outcome]) from None
        if result.outcome != Outcome.SUCCEEDED:
            raise CommandError(await why_not_succeeded(session, result), code=EXITS[result.outcome])
        note(f"{result.job.name} has ended, because it was idle. Connect again to start it afresh.")

    in_session(kubeconfig, submission.context, submission.namespace, serve)
