"""Runs the operator for `spark-kueue run`: loads the settings, handles signals and returns the exit code."""

import asyncio
import gc
import resource
import signal
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import prometheus_client
import structlog
import uvloop

from spark_kueue.controller.config.configuration import ConfigurationError, as_properties, load_settings
from spark_kueue.controller.process import logs
from spark_kueue.controller.process.installed_crds import UnsuitableCrds
from spark_kueue.controller.process.leader import NotSynced
from spark_kueue.controller.process.replica import serve
from spark_kueue.controller.runtime.lease import LeaseLost
from spark_kueue.kube.credentials import CredentialsError
from spark_kueue.models.settings import Settings

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# The messages of these errors say all that a user needs, so they are logged without a traceback.
_EXPLAINED = (ConfigurationError, CredentialsError, UnsuitableCrds, NotSynced, LeaseLost)

log = structlog.get_logger()


def run(config: Path | None, overrides: Mapping[str, str]) -> int:
    """Runs the operator until a signal or a fatal error, and returns the exit code."""
    complaints: list[str] = []  # Logged later, because the settings choose the log's format.
    try:
        settings = load_settings(config, overrides, complaints.append)
    except ConfigurationError as error:
        logs.configure(Settings())
        log.error(str(error))
        return 1
    logs.configure(settings)
    log.info("Starting", version=version("spark-kueue"))
    for complaint in complaints:
        log.warning(complaint)
    if settings.log_conf:
        for key, value in as_properties(settings).items():
            log.info("Setting", key=key, value=value)
    _raise_open_file_limit()
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Collect garbage less often than every 700 allocations. Most of ours are decoded JSON, without cycles.
    gc.set_threshold(50_000, 5, 10)
    code = 0
    try:
        uvloop.run(_until_signalled(settings))
    except* _EXPLAINED as failures:
        log.error(str(failures.exceptions[0]))
        code = 1
    except* Exception:
        log.exception("Stopping after an unexpected error")
        code = 1
    return code


def _raise_open_file_limit() -> None:
    """Raises the soft limit to the hard one, as Go programs do.

    Each watch holds a connection, and each listed namespace has a dozen watches. The usual 1,024 files would
    run out at about 85 namespaces.
    """
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # Some versions of macOS refuse their own hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


async def _until_signalled(settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def begin_to_stop() -> None:
        stop.set()
        for number in _SIGNALS:  # A second signal ends the process at once.
            signal.signal(number, signal.SIG_DFL)

    for number in _SIGNALS:
        loop.add_signal_handler(number, begin_to_stop)
    await serve(settings, stop)
