"""What can be done with one job."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import TypedDict, Unpack

from spark_kueue.client.deletion import delete_job, delete_unless_ended, wait_until_deleted
from spark_kueue.client.errors import ClientError, JobDeletedError
from spark_kueue.client.jobs import JobView, watch_job
from spark_kueue.client.logs import read_log
from spark_kueue.client.outcomes import milestone, on_news, progress, why_not_succeeded
from spark_kueue.client.pod_log import LogOptions
from spark_kueue.client.restarting import request_restart, wait_until_restarted
from spark_kueue.client.session import Session
from spark_kueue.client.suspension import set_suspended
from spark_kueue.client.waiting import Outcome, outcome_of, wait_for
from spark_kueue.kube.api import ApiError
from spark_kueue.library.arguments import Duration, seconds
from spark_kueue.library.connection import Connection
from spark_kueue.library.errors import WaitTimeoutError, log, public_errors
from spark_kueue.library.log_lines import LogBuffer, LogLine, parse_position
from spark_kueue.library.results import Explanation, JobState, Result, explanation_of

_FIRST_READ_SECONDS = 5  # Even a wait with a shorter timeout has this long to see that the job has ended.


class LogSelection(TypedDict, total=False):
    """The keyword arguments of `logs`."""

    follow: bool  # Waits for the driver, and goes on through every attempt until the job ends.
    tail: int | None  # Starts with this many of the last lines.
    since: Duration | datetime | None  # Starts this long ago, or at about this time.
    after: str | None  # Starts after the line that has this `position`.
    executor: int | None  # Reads this executor or worker, and not the driver or master.
    container: str | None  # Reads this container, and not Spark's.


class JobIdentity:
    """What a job's blocking and async forms both know without a request."""

    def __init__(self, view: JobView, attached: bool) -> None:
        self.name, self.namespace, self.uid = view.name, view.namespace, view.uid
        self.kind = view.type.short_name
        """`app`, `cluster`, `schedule`, `kubeflow` or `kubeflow-schedule`."""
        self.title = view.title
        """`KIND/NAME`, which `get` takes."""
        self.attached = attached
        """Whether `submit` found this job, and so created none."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.title} in {self.namespace}>"


class AsyncJob(JobIdentity):
    """One job, as `AsyncClient` returns it. It never acts on a later job of the same name."""

    def __init__(self, connection: Connection, view: JobView, attached: bool = False) -> None:
        super().__init__(view, attached)
        self._connection, self._view = connection, view
        self._deletion_seen = False  # Whether a wait has found that it was deleted before it ended.

    @property
    def state(self) -> JobState:
        """The job as it was last seen. `refresh` reads it again."""
        with public_errors():
            return JobState.of(self._view)

    async def refresh(self) -> JobState:
        """Reads the job, and returns its state."""
        async with self._current() as (_, view):
            return JobState.of(view)

    async def wait(self, timeout: Duration | None = None) -> Result:
        """Waits until an application has ended, a cluster is ready, or Kueue has given up on the job.

        A failure is a result. It raises `WaitTimeoutError` at the timeout, and `JobDeletedError` if the job
        is deleted before it ends.
        """
        limit, clock = seconds("timeout", timeout), asyncio.get_running_loop().time
        began = clock()
        async with self._connection.use(self.namespace) as session:
            first_limit = None if limit is None else max(limit, _FIRST_READ_SECONDS)
            may_exist = await self._read_if_possible(session, first_limit)
            report = on_news(milestone, lambda job: log.info("%s: %s", job.name, progress(job)))
            left = limit - (clock() - began) if may_exist and limit is not None else None
            result = await wait_for(session, self._view, left, report)
            self._saw(result.job)
            cause = None if result.outcome == Outcome.SUCCEEDED else await why_not_succeeded(session, result)
        if result.outcome == Outcome.TIMED_OUT:
            raise WaitTimeoutError(str(cause))
        if result.outcome == Outcome.DELETED:
            self._deletion_seen = True
            raise JobDeletedError(str(cause))
        return Result.of(result.job, cause=cause)

    async def watch(self) -> AsyncGenerator[JobState, None]:
        """Yields the job's state, and again whenever its summary changes, until the job is over.

        It raises `JobDeletedError` if the job is deleted before that.
        """
        async with self._connection.use(self.namespace) as session:
            await self._read_if_possible(session, None)
            last = None
            async with aclosing(watch_job(session, self._view)) as versions:
                async for view in versions:
                    state = JobState.of(self._saw(view))
                    if (news := (state.summary, state.over)) != last:
                        last = news
                        yield state
                    if view.over:
                        return
        raise JobDeletedError(f"{self.name} was deleted before it ended")

    async def logs(self, **selection: Unpack[LogSelection]) -> AsyncGenerator[LogLine, None]:
        """Yields the lines of the driver's log, or of a cluster's master."""
        async with aclosing(self._log_batches(**selection)) as batches:
            async for batch in batches:
                for line in batch:
                    yield line

    async def explain(self) -> Explanation:
        """Says why the job waits or failed, and what to do about it."""
        async with self._current() as (session, view):
            return await explanation_of(session, view)

    async def suspend(self) -> None:
        """Asks the operator to stop the job's pods and release its quota."""
        await self._set_suspended(True)

    async def resume(self) -> None:
        """Queues a suspended job again, or one that Kueue has given up on."""
        await self._set_suspended(False)

    async def restart(self, *, wait: bool = True, timeout: Duration | None = None) -> None:
        """Runs the job again from its beginning. With `wait`, it returns once the job is submitted again."""
        limit = seconds("timeout", timeout)
        async with self._current() as (session, view):
            view = self._saw(await request_restart(session, view))
            if wait:
                async with self._within(limit, "restarted"):
                    self._saw(await wait_until_restarted(session, view))

    async def delete(
        self, *, wait: bool = True, timeout: Duration | None = None, unless_ended: bool = False
    ) -> None:
        """Deletes the job, if it still exists. With `wait`, it returns once its pods and quota are gone.

        `unless_ended` is for code that cleans up after a cancellation. It keeps a job that has ended, so that
        a retry finds the result, and it tries again through a short outage.
        """
        limit = seconds("timeout", timeout)
        with suppress(JobDeletedError):
            async with self._connection.use(self.namespace) as session:
                if not unless_ended:
                    await delete_job(session, await self._read(session))
                elif not await delete_unless_ended(session, self._view):
                    return
                if wait:
                    async with self._within(limit, "deleted"):
                        await wait_until_deleted(session, self._view)

    async def _log_batches(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        since: Duration | datetime | None = None,
        after: str | None = None,
        executor: int | None = None,
        container: str | None = None,
    ) -> AsyncGenerator[list[LogLine], None]:
        if isinstance(since, datetime):
            since = datetime.now(UTC) - since.astimezone(UTC)
        ago, position = seconds("since", since), parse_position(after)
        buffer = LogBuffer(position)
        async with self._current() as (session, view):
            options = LogOptions(
                buffer.write,
                follow=follow and not view.ended,
                container=container,
                tail=-1 if tail is None else tail,
                since=None if ago is None else max(ago, 1),
                timestamps=True,
                after=position,
                drain=buffer.drain,
            )
            async with aclosing(
                buffer.batches(read_log(session, view, executor, options, lambda _: None))
            ) as batches:
                async for batch in batches:
                    yield batch

    async def _set_suspended(self, suspended: bool) -> None:
        async with self._current() as (session, view):
            if view.ended:
                raise ClientError(f"{view.title} has ended: it is {view.summary}")
            await set_suspended(session, view, suspended)

    @asynccontextmanager
    async def _current(self) -> AsyncIterator[tuple[Session, JobView]]:
        async with self._connection.use(self.namespace) as session:
            yield session, await self._read(session)

    async def _read(self, session: Session) -> JobView:
        raw = await session.find(self._view.kind, self.name)
        if raw is None or raw["metadata"]["uid"] != self.uid:
            raise JobDeletedError(f"{self.title} has been deleted")
        return self._saw(JobView(raw))

    async def _read_if_possible(self, session: Session, limit: float | None) -> bool:
        """Reads the job before it is followed, and returns False if it is gone.

        The watch that follows gets through an outage, and finds out how a deleted job ended.
        """
        try:
            async with asyncio.timeout(limit):
                await self._read(session)
        except JobDeletedError:
            if self._deletion_seen:
                raise
            return False
        except ApiError as error:
            if not error.transient or outcome_of(self._view):  # It may have been restarted since.
                raise
        except TimeoutError:
            raise WaitTimeoutError(
                f"gave up waiting for {self.name}: the API server has not answered"
            ) from None
        return True

    def _saw(self, view: JobView) -> JobView:
        """Remembers this version, unless another call has seen a later one."""
        self._view = max(view, self._view, key=lambda each: int(each.raw["metadata"]["resourceVersion"]))
        return view

    @asynccontextmanager
    async def _within(self, limit: float | None, done: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(limit):
                yield
        except TimeoutError:
            raise WaitTimeoutError(f"gave up waiting; {self.title} is still being {done}") from None
