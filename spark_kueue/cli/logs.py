"""`logs`: which pod's log a user means, and what to say when there is none."""

import asyncio
from dataclasses import replace

from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.jobs import JobView, changes, find_job
from spark_kueue.cli.pod_log import LogOptions, PodLog
from spark_kueue.cli.session import Session
from spark_kueue.cli.terminal import note
from spark_kueue.controller.lifecycle.history import outcome
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.kinds import POD
from spark_kueue.models.status import INFRASTRUCTURE_FAILURES, DriverRecord, StateName

_KEEP_IT = (
    "To keep the pod next time, set spec.applicationTolerations.resourceRetainPolicy to OnFailure or Always; "
    "for this run, look in your log collector"
)
# After these a retained driver may never start, or never end.
_DRIVER_MAY_LINGER = INFRASTRUCTURE_FAILURES | {StateName.DRIVER_READY_TIMED_OUT}
_LINGER_SECONDS = 3


class DriverLogs:
    """Prints the log of each attempt's driver in turn, beside whoever follows the job."""

    def __init__(self, session: Session, options: LogOptions) -> None:
        self._session, self._options = session, options
        self._driver: DriverRecord | None = None
        self._printing: asyncio.Task[bool] | None = None

    def see(self, job: JobView) -> None:
        if (driver := job.status.driver) and driver != self._driver:
            options = replace(self._options, tail=-1, since=None) if self._driver else self._options
            log = PodLog(self._session, job.namespace, driver.name, driver.uid, options)
            self._driver = driver
            self._printing = asyncio.create_task(self._print(log, driver.name, self._printing))

    async def drain(self, job: JobView) -> bool:
        """The outcome arrives before the last lines do. Returns whether the last log was whole."""
        if self._printing is None:
            return False
        ended = outcome(job.status)
        lingers = ended and ended.current_state_summary in _DRIVER_MAY_LINGER
        done, _ = await asyncio.wait([self._printing], timeout=_LINGER_SECONDS if lingers else None)
        return not done or self._printing.result()

    async def _print(self, log: PodLog, pod: str, earlier: asyncio.Task[bool] | None) -> bool:
        if earlier:
            await earlier
        try:
            if await log.print():
                return True
            note(f"driver pod {pod} went before its log could be read to the end. {_KEEP_IT}", "warn")
        except (ApiError, CommandError) as error:
            note(f"cannot read the driver's log: {error}", "warn")
        return False


async def show_logs(session: Session, name: str, number: int | None, options: LogOptions) -> None:
    job = await find_job(session, name)
    if job.kind != APPLICATION or number is not None:
        pod = await _numbered_pod(session, job, number)
    elif options.follow and not job.ended:
        return await _follow_attempts(session, job, options)
    elif job.status.driver:
        pod = job.status.driver
    else:
        raise CommandError(_no_driver(job))
    if not await PodLog(session, job.namespace, pod.name, pod.uid, options).print():
        raise CommandError(f"pod {pod.name} is gone, and its log with it. {_KEEP_IT}")
    return None


async def _follow_attempts(session: Session, job: JobView, options: LogOptions) -> None:
    logs, told = DriverLogs(session, options), None
    async for job in changes(session, job):  # noqa: B020
        logs.see(job)
        if job.over:
            break
        if job.status.driver is None and told != job.standing:
            told = job.standing
            note(f"Waiting for a driver: {job.name} is {job.summary}.")
    whole = await logs.drain(job)
    if not (job.status.driver or job.over):
        raise CommandError(f"{job.name} was deleted while it had no driver", code=Exit.JOB_DELETED)
    if not whole:
        raise CommandError(*([] if job.status.driver else [_no_driver(job)]))


async def _numbered_pod(session: Session, job: JobView, number: int | None) -> DriverRecord:
    role = "executor" if job.kind == APPLICATION else "master" if number is None else "worker"
    listed = await session.list(POD, job.namespace, labels=f"{job.selector},{keys.ROLE}={role}")
    index = "spark-exec-id" if job.kind == APPLICATION else "apps.kubernetes.io/pod-index"
    pods = {pod["metadata"]["labels"].get(index, "0"): pod["metadata"] for pod in listed["items"]}
    if pod := pods.get(str(number or 0)):
        return DriverRecord(name=pod["name"], uid=pod["uid"])
    if not pods:
        raise CommandError(f"{job.name} has no {role} pod: it is {job.summary}")
    others = ", ".join(sorted(pods, key=lambda each: (len(each), each))[:20])
    raise CommandError(f"{job.name} has no {role} {number}, only {others}")


def _no_driver(job: JobView) -> str:
    cure = f"see spark-kueue status {job.name} -n {job.namespace}" if job.over else "-f waits for one"
    return f"{job.name} has no driver: it is {job.summary}; {cure}"
