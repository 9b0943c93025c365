"""The driver's part: asking for executors, replacing them and letting them go, as Spark 4.2 does."""

import asyncio
import itertools
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

import javaproperties
import yaml

from e2e.sandbox.async_client import AsyncClient
from e2e.sandbox.client import ApiError, Object
from e2e.sandbox.simulator.alarm import Alarm
from e2e.sandbox.simulator.executor_pod import (
    CONTAINER_NAME,
    DEFAULT_CONTAINER,
    DEFAULT_PROFILE,
    Conf,
    executor_pod,
)
from e2e.sandbox.simulator.job import Job
from e2e.sandbox.simulator.kubelet import PodWorker
from e2e.sandbox.simulator.status import KILLED, has_ended
from e2e.sandbox.steering import Behaviour

PROPERTIES = "/opt/spark/conf/spark.properties"
TOO_MANY_EXECUTOR_FAILURES = 11
DYNAMIC = "spark.dynamicAllocation."


@dataclass
class Executor:
    profile: str
    worker: PodWorker | None = None  # None until the watch has shown its pod.
    created_at: float = field(default_factory=time.time)
    idle_since: float | None = None
    released: bool = False

    @property
    def runs(self) -> bool:
        return bool(self.worker and self.worker.spark_runs)


class Driver:
    def __init__(self, api: AsyncClient, worker: PodWorker) -> None:
        self.alarm = Alarm()
        self._api, self._worker = api, worker
        self._conf = conf = Conf(javaproperties.loads(worker.files[PROPERTIES]))
        template_file = conf.get("spark.kubernetes.executor.podTemplateFile")
        self._template: Object = yaml.safe_load(worker.files[template_file]) if template_file else {}
        self._pods = worker.path.rpartition("/")[0]
        self._executors: dict[int, Executor] = {}
        self._ids = itertools.count(1)
        self._failures = 0
        self._job: Job | None = None
        self._next_batch_at = 0.0
        self._dynamic = conf.flag(DYNAMIC + "enabled")
        self._deletes_executors = conf.flag("spark.kubernetes.executor.deleteOnTermination", True)
        spark_3 = worker.pod["metadata"]["labels"].get("spark-version", "").startswith("3.")
        self._checks_all_containers = conf.flag("spark.kubernetes.executor.checkAllContainers", not spark_3)
        self._idle_timeout = conf.seconds(DYNAMIC + "executorIdleTimeout", "60s")
        if not conf.get("spark.kubernetes.driver.master", conf["spark.master"]).startswith("k8s://"):
            self._minimum = self._maximum = self._target = 0
        elif self._dynamic:
            self._minimum = conf.number(DYNAMIC + "minExecutors", 0)
            self._maximum = conf.number(DYNAMIC + "maxExecutors", sys.maxsize)
            initial = conf.number(DYNAMIC + "initialExecutors", 0), conf.number("spark.executor.instances", 0)
            self._target = max(self._minimum, *initial)
        else:
            self._minimum = self._maximum = self._target = conf.number("spark.executor.instances", 2)
        self._step = 1
        self._next_step_at: float | None = None

    def observe_executor(self, worker: PodWorker) -> None:
        labels = worker.pod["metadata"]["labels"]
        if executor := self._executors.get(int(labels.get("spark-exec-id", 0))):
            executor.worker = worker
            self.alarm.ring()

    async def run(self) -> None:
        while self._worker.spark_runs and not self._worker.stopping:
            await self._forget_ended_executors()
            behaviour = Behaviour.of(self._worker.pod)
            for profile, target in self._targets(behaviour).items():
                await self._allocate(profile, target, behaviour)
            if self._failures > self._conf.number("spark.executor.maxNumFailures", max(3, 2 * self._maximum)):
                self._worker.exit(TOO_MANY_EXECUTOR_FAILURES)
            elif self._job and self._job.finished:
                self._worker.say(f"Job finished; {self._job.tasks_lost} tasks were run again")
                self._worker.exit(behaviour.exit_code)
            else:
                await self.alarm.sleep()
                await asyncio.sleep(
                    len(self._executors) / 5000
                )  # A pass visits every executor: batch events.
        await self._shut_down()

    def _targets(self, behaviour: Behaviour) -> dict[str, int]:
        if behaviour.stages is not None:
            self._job = self._job or Job(behaviour.stages, self._conf.number("spark.executor.cores", 1))
            self._job.advance(dict.fromkeys(i for i, e in self._executors.items() if e.runs), self.alarm)
            self._follow_backlog(self._job)
        demand = self._target if behaviour.demand is None else behaviour.demand
        wanted = demand if isinstance(demand, Mapping) and self._dynamic else {DEFAULT_PROFILE: demand}
        profiles = {DEFAULT_PROFILE, *wanted, *(executor.profile for executor in self._executors.values())}
        counts = {profile: count for profile, count in wanted.items() if isinstance(count, int)}
        return {p: min(max(counts.get(p, 0), self._minimum), self._maximum) for p in profiles}

    def _follow_backlog(self, job: Job) -> None:
        """The target falls at once, but grows by 1, 2, 4 ... for each period in which tasks have waited."""
        period = self._conf.seconds(DYNAMIC + "schedulerBacklogTimeout", "1s")
        needed = max(job.executors_needed, self._minimum)
        if not job.has_backlog or self._target >= needed:
            self._target, self._step, self._next_step_at = min(self._target, needed), 1, None
            return
        self._next_step_at = self._next_step_at or time.time() + period
        if self.alarm.reached(self._next_step_at):
            self._target = min(max(self._target, len(self._executors)) + self._step, needed)
            self._step, self._next_step_at = self._step * 2, None
            self.alarm.ring()

    async def _allocate(self, profile: str, target: int, behaviour: Behaviour) -> None:
        executors = {i: executor for i, executor in self._executors.items() if executor.profile == profile}
        running = [i for i, executor in executors.items() if executor.runs]
        pending = [i for i, executor in executors.items() if not executor.runs]
        if self._dynamic:
            self._release_idle(running, target)
        # Spark keeps a pending pod until it is as old as the idle timeout, whatever the demand.
        old = [i for i in pending if self.alarm.reached(executors[i].created_at + self._idle_timeout)]
        for surplus in old[: max(0, len(executors) - target)]:
            if worker := executors[surplus].worker:
                del self._executors[surplus]
                await self._api.send_unless_gone("DELETE", worker.path)
        missing = min(
            target - len(executors),
            self._conf.number("spark.kubernetes.allocation.batch.size", 20),
            self._conf.number("spark.kubernetes.allocation.maxPendingPods", sys.maxsize) - len(pending),
        )
        if missing > 0 and self.alarm.reached(self._next_batch_at):
            self._next_batch_at = time.time() + self._conf.seconds(
                "spark.kubernetes.allocation.batch.delay", "1s"
            )
            for _ in range(missing):
                if not self._worker.spark_runs or not await self._create_executor(profile, behaviour):
                    break
            self.alarm.ring()

    def _release_idle(self, running: list[int], target: int) -> None:
        busy = self._job.busy_executors if self._job else set(running[:target])
        spare = len(running) - target
        for executor_id in running:
            executor = self._executors[executor_id]
            executor.idle_since = None if executor_id in busy else executor.idle_since or time.time()
            if not (executor.idle_since and executor.worker and spare > 0):
                continue
            if self.alarm.reached(executor.idle_since + self._idle_timeout):
                self._worker.say(f"Releasing idle executor {executor_id}")
                executor.released = True
                executor.worker.exit(0)
                spare -= 1

    async def _create_executor(self, profile: str, behaviour: Behaviour) -> bool:
        executor_id = next(self._ids)
        pod = executor_pod(
            self._conf, self._template, self._worker.pod, executor_id, profile, behaviour.profiles
        )
        self._executors[executor_id] = Executor(profile)
        try:
            await self._api.send("POST", self._pods, pod)
        except ApiError as error:
            if "AlreadyExists" not in str(error):  # That is our own request, sent again after a lost reply.
                del self._executors[executor_id]
                self._count_failure(executor_id, f"its pod was refused: {error}")
                return False
        self._worker.say(f"Requested executor {executor_id}")
        return True

    async def _forget_ended_executors(self) -> None:
        for executor_id, executor in list(self._executors.items()):
            if not (worker := executor.worker):
                continue
            outcome = "Succeeded" if executor.released else self._outcome(worker.pod)
            deleted = worker.gone or "deletionTimestamp" in worker.pod["metadata"]
            if not (outcome or worker.gone or (deleted and not executor.runs)):
                continue
            del self._executors[executor_id]
            if deleted:
                continue
            if outcome == "Failed":
                self._count_failure(executor_id, "it ended with an error")
            if self._deletes_executors:
                await self._api.send_unless_gone("DELETE", worker.path)
            else:
                inactive = {"metadata": {"labels": {"spark-exec-inactive": "true"}}}
                await self._api.send_unless_gone("PATCH", worker.path, inactive)

    def _outcome(self, pod: Object) -> str | None:
        """The phase that Spark gives an executor that it takes for ended, though a sidecar may still run.

        Spark finds its container by name. If the template has renamed it, Spark may miss its end.
        """
        if has_ended(pod):
            return str(pod["status"]["phase"])
        exit_codes = {
            status["name"]: status["state"]["terminated"]["exitCode"]
            for status in pod["status"].get("containerStatuses", ())
            if "terminated" in status["state"]
        }
        own = exit_codes.get(self._conf.get(CONTAINER_NAME, DEFAULT_CONTAINER))
        if own or (self._checks_all_containers and any(exit_codes.values())):
            return "Failed"
        return None if own is None else "Succeeded"

    def _count_failure(self, executor_id: int, why: str) -> None:
        self._failures += 1
        self._worker.say(f"Executor {executor_id} failed: {why}")

    async def _shut_down(self) -> None:
        """Executors that run exit when they lose their driver. Pending ones stay unless it deletes them."""
        for executor in self._executors.values():
            if executor.worker:
                executor.worker.exit(0)
        ended = self._worker.containers and self._worker.containers.spark_exit
        orderly = ended.code != KILLED if ended else self._worker.stopping
        if orderly and self._deletes_executors and self._executors:
            own = f"spark-app-selector={self._conf['spark.app.id']},spark-role=executor"
            await self._api.send_unless_gone("DELETE", f"{self._pods}?{urlencode({'labelSelector': own})}")
