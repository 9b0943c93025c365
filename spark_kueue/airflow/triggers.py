"""What runs in the triggerer while a task is deferred. Airflow stores the arguments, so none is a secret."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.triggers.base import BaseTrigger, TriggerEvent

import spark_kueue
from spark_kueue.airflow.connection import shared_client
from spark_kueue.airflow.following import Bookmark, follow, log, stop, through_outages

_POSITION_KEY = "spark_kueue_log_position"


class _JobTrigger(BaseTrigger):
    def __init__(self, connection_id: str, job: str, namespace: str | None, **more: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._connection_id, self._job, self._namespace = connection_id, job, namespace
        self._arguments = {"connection_id": connection_id, "job": job, "namespace": namespace, **more}
        self._client: spark_kueue.AsyncClient | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", self._arguments

    async def _find(self, uid: str | None = None) -> "spark_kueue.AsyncJob | None":
        client = self._client = await shared_client(self._connection_id)
        with suppress(spark_kueue.JobNotFoundError):
            return await through_outages(lambda: client.get(self._job, namespace=self._namespace, uid=uid))
        return None

    async def _follow(self, uid: str) -> str | None:
        """Returns why the job did not succeed. A long wait may outlast the connection's credentials."""
        while job := await self._find(uid):
            try:
                return await follow(job, await self._bookmark())
            except spark_kueue.ClusterError as error:
                if error.code != 401 or await shared_client(self._connection_id) is self._client:
                    raise
        return f"{self._job} was deleted before Airflow saw its end"

    async def _bookmark(self) -> Bookmark:
        """Keeps the log's position in an XCom, the only state of its task that a trigger may write."""
        if (ti := self.task_instance) is None:  # As in `airflow dags test`.
            return Bookmark()
        task = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id, "map_index": ti.map_index}

        async def save(position: str) -> None:
            with suppress(AirflowRuntimeError):  # It is refused once the trigger is no longer ours.
                await BaseXCom.aset(_POSITION_KEY, position, **task)

        return Bookmark(await BaseXCom.aget_one(key=_POSITION_KEY, **task), save)

    async def cleanup(self) -> None:
        self._client = None


class OperatorTrigger(_JobTrigger):
    """Follows the job that a task has submitted, and deletes it at a kill or at the `deadline`."""

    def __init__(
        self, connection_id: str, job: str, namespace: str, uid: str, deadline: float | None
    ) -> None:
        super().__init__(connection_id, job, namespace, uid=uid, deadline=deadline)
        self._uid, self._deadline = uid, deadline

    async def run(self) -> AsyncIterator[TriggerEvent]:
        event: dict[str, Any] = {"name": self._job.rpartition("/")[2]}
        try:
            async with asyncio.timeout(self._deadline and self._deadline - time.time()) as limit:
                event["cause"] = await self._follow(self._uid)
        except TimeoutError:
            if not limit.expired():
                raise
            await self.on_kill()  # The task would too, but may have to wait for a worker.
            event["timed_out"] = True
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    async def on_kill(self) -> None:
        """Airflow calls this when the task is cleared or marked, and not when a triggerer stops."""
        await stop(await shared_client(self._connection_id), self._job, self._namespace, self._uid)


class SensorTrigger(_JobTrigger):
    """Waits until a job exists, and follows it."""

    def __init__(self, connection_id: str, job: str, namespace: str | None, poke_interval: float) -> None:
        super().__init__(connection_id, job, namespace, poke_interval=poke_interval)
        self._poke_interval = poke_interval

    async def run(self) -> AsyncIterator[TriggerEvent]:
        if (job := await self._find()) is None:
            log.info("%s does not exist yet.", self._job)
        while job is None:
            await asyncio.sleep(self._poke_interval)
            job = await self._find()
        yield TriggerEvent({"cause": await self._follow(job.uid)})  # type: ignore[no-untyped-call]
