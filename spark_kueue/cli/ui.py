"""`ui`: opens a job's Spark UI, or its page on the history server."""

import asyncio
from contextlib import aclosing

import click

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import note, say
from spark_kueue.client.forwarding import NotRunningError
from spark_kueue.client.jobs import JobView, find_job, watch_job
from spark_kueue.client.session import Session
from spark_kueue.client.ui import forwarded_ui, history_link

_NO_HISTORY = (
    "has no page on a history server. A job gets one if its driver starts with spark.eventLog.enabled=true "
    "while the operator has the setting historyServer.url."
)


async def open_ui(session: Session, name: str, port: int, no_browser: bool) -> None:
    job = await find_job(session, name)
    if job.over and job.type.runs_to_completion:
        if not (link := history_link(job)):
            raise CommandError(f"{job.name} is {job.summary}, and {_NO_HISTORY}")
        await _show(link, no_browser)
        return
    try:
        async with forwarded_ui(session, job, port) as address:
            await _show(address, no_browser)
            note(f"Forwarding to {job.title} until it ends. Ctrl-C stops only the forwarding.")
            await _until_over(session, job)
    except NotRunningError as error:
        link = history_link(job)
        raise CommandError(f"{error}{f'. Its last attempt is at {link}' if link else ''}") from None


async def open_in_browser(address: str) -> None:
    """Starts the browser from a thread, since one that runs in the terminal blocks until it ends."""
    await asyncio.to_thread(click.launch, address)


async def _show(address: str, no_browser: bool) -> None:
    say(address)
    if not no_browser:
        await open_in_browser(address)


async def _until_over(session: Session, job: JobView) -> None:
    async with aclosing(watch_job(session, job)) as versions:
        async for job in versions:
            if job.over:
                link = history_link(job)
                note(f"{job.name} is {job.summary}.{f' Its history is at {link}' if link else ''}")
                return
    note(f"{job.name} was deleted.")
