"""Turns the arguments of `session` into a request for a server."""

from collections.abc import Callable
from typing import Any

from spark_kueue.client.properties import resolve
from spark_kueue.client.spark_connect.manifest import ServerRequest
from spark_kueue.client.submission import MAX_EXECUTORS
from spark_kueue.library.arguments import Duration, JobOptions, require_known, seconds, submission_of
from spark_kueue.library.errors import warn


class SessionOptions(JobOptions, total=False):
    """The keyword arguments of `session`."""

    idle_timeout: Duration | None  # The server ends after being idle for this long. Default: 30 minutes.
    timeout: Duration | None  # For the wait until the server listens. By default there is no limit.
    on_progress: Callable[[str], object] | None  # Gets the lines that would go to standard error.
    max_executors: int | None


_OWN = ("idle_timeout", "timeout", "on_progress", "max_executors")


def request_of(name: str | None, options: SessionOptions) -> ServerRequest:
    require_known("session", options, SessionOptions)
    shared: Any = {key: value for key, value in options.items() if key not in _OWN}
    submission = submission_of("any.py", shared | {"name": name})._replace(resource=None)
    if (most := options.get("max_executors")) is not None:
        submission = submission._replace(conf={**submission.conf, MAX_EXECUTORS: str(most)})
    return ServerRequest(resolve(submission, warn), seconds("idle_timeout", options.get("idle_timeout")))
