"""Runs the client's staging of a submission without holding up the caller's event loop."""

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache, partial

from spark_kueue.client.errors import UploadError
from spark_kueue.client.staging import Staged, names_files, stage
from spark_kueue.client.submission import NAMESPACE, Submission
from spark_kueue.library.connection import Connection
from spark_kueue.library.errors import log, warn
from spark_kueue.models.base import Object


async def staged(
    connection: Connection,
    submission: Submission,
    on_checked: Callable[[list[Object]], None],
    *,
    dry_run: bool,
) -> Staged:
    """Stages the submission. Files are read and uploaded in a thread, which stops if this is cancelled."""
    loop, cancelled = asyncio.get_running_loop(), threading.Event()

    async def read_defaults() -> dict[str, str]:
        from spark_kueue.client.default_properties import default_properties  # It is slow to load.

        async with connection.use(submission.namespace or submission.conf.get(NAMESPACE)) as session:
            return await default_properties(session)

    def defaults() -> dict[str, str]:
        return asyncio.run_coroutine_threadsafe(read_defaults(), loop).result()

    def on_progress(name: str, sent: int, size: int) -> None:
        if cancelled.is_set():
            raise UploadError(f"the upload of {name} was interrupted")
        if not sent:
            log.info("Uploading %s (%.1f MiB)", name, size / 2**20)

    work = partial(stage, submission, warn, defaults, on_progress, on_checked, dry_run=dry_run)
    if not names_files(submission):
        await asyncio.sleep(0)  # The loop serves its sockets between the jobs of a large batch.
        return work()
    try:
        async with _threads(loop):
            return await asyncio.to_thread(work)
    finally:
        cancelled.set()


@lru_cache(8)
def _threads(_loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Leaves some of a loop's threads free. It has at least five, and needs one to look up a host's name."""
    return asyncio.Semaphore(4)
