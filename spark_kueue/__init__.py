"""Runs Spark applications and clusters on Kubernetes within Kueue's quotas.

    import spark_kueue

    result = spark_kueue.Client().submit("job.yaml").wait(timeout=3600)
    result.raise_for_failure()

The names here are the public library. They are loaded when one is first used, since the operator and the
command line import this package too.
"""

from typing import TYPE_CHECKING

__all__ = [
    "AsyncClient",
    "AsyncJob",
    "Client",
    "ClientError",
    "ClusterError",
    "Explanation",
    "InvalidJobError",
    "Job",
    "JobDeletedError",
    "JobExistsError",
    "JobFailedError",
    "JobNotFoundError",
    "JobState",
    "LogLine",
    "Result",
    "SessionOptions",
    "SubmitOptions",
    "UploadError",
    "WaitTimeoutError",
]

if TYPE_CHECKING:
    from spark_kueue.client.errors import (
        ClientError,
        ClusterError,
        InvalidJobError,
        JobDeletedError,
        JobExistsError,
        JobNotFoundError,
        UploadError,
    )
    from spark_kueue.library.arguments import SubmitOptions
    from spark_kueue.library.async_client import AsyncClient
    from spark_kueue.library.async_job import AsyncJob
    from spark_kueue.library.blocking import Client, Job
    from spark_kueue.library.errors import JobFailedError, WaitTimeoutError
    from spark_kueue.library.log_lines import LogLine
    from spark_kueue.library.results import Explanation, JobState, Result
    from spark_kueue.library.spark_options import SessionOptions
else:
    # Between them, these modules define or import every public name.
    _MODULES = ("client.errors", "library.blocking", "library.errors")

    def __getattr__(name):
        from importlib import import_module

        for each in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{each}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
