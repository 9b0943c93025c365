"""Leads to Spark's UI: through a forwarded port while a job runs, and on the history server afterwards."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from spark_kueue.client.errors import ClientError
from spark_kueue.client.forwarding import dial, forward
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import Session
from spark_kueue.controller.lifecycle.history import states
from spark_kueue.kube.tunnel import TunnelError
from spark_kueue.models.links import is_web_link
from spark_kueue.models.status import ACTIVE, AttemptSummary, State, StateName

_STARTED = ACTIVE - {StateName.DRIVER_REQUESTED} | {StateName.SUCCEEDED}
_START_SECONDS = 30  # Spark opens its port some seconds after its pod has started.


def history_links(job: JobView) -> dict[int, str]:
    """Returns the pages of the previous and the current attempt on the history server, by attempt.

    An attempt whose driver never started has none. Users can write a status, so only web links count.
    """
    status, links = job.status, {}
    attempts: list[tuple[AttemptSummary, dict[str, State] | None]] = [
        (status.current_attempt_summary, status.state_transition_history)
    ]
    if previous := status.previous_attempt_summary:
        attempts.insert(0, (previous, previous.state_transition_history))
    for summary, history in attempts:
        entered = states(history or status.state_transition_history)
        started = any(each.current_state_summary in _STARTED for each in entered)
        if started and summary.history_url and is_web_link(summary.history_url):
            links[summary.attempt_info.id] = summary.history_url
    return links


def history_link(job: JobView) -> str | None:
    """Returns the page of the last attempt that has one on the history server."""
    return next(reversed(history_links(job).values()), None)


@asynccontextmanager
async def forwarded_ui(session: Session, job: JobView, local_port: int = 0) -> AsyncIterator[str]:
    """Yields the address on loopback of the driver's or the master's UI, once that answers.

    It raises `NotRunningError` if the job has no such pod. The address outlasts the job's attempts.
    """
    async with forward(session, job, _port(job), local_port) as listening:
        await wait_for_ui(session, job)
        yield f"http://localhost:{listening}/"


async def wait_for_ui(session: Session, job: JobView) -> None:
    """Returns once the UI answers. It raises if the job does not run, or if the UI stays silent."""
    try:
        async with asyncio.timeout(_START_SECONDS):
            if await _answers(session, job):
                return
            session.warn(f"the UI of {job.name} does not answer yet; waiting up to {_START_SECONDS} s")
            while not await _answers(session, job):
                await asyncio.sleep(0.5)
    except TimeoutError:
        raise ClientError(
            f"{job.name} runs, but its UI has not answered for {_START_SECONDS} s. "
            "Its code may have no SparkSession yet, or spark.ui.enabled is false."
        ) from None


async def _answers(session: Session, job: JobView) -> bool:
    with suppress(TunnelError):
        async with dial(session, job, _port(job)) as tunnel:
            await tunnel.send(b"HEAD / HTTP/1.0\r\n\r\n")
            return bool(await tunnel.receive())
    return False


def _port(job: JobView) -> str:
    return "web" if job.type.roles and job.type.roles.lead == "master" else "spark-ui"
