"""The data that the library returns. None of it holds a connection, so it can be kept and pickled."""

from dataclasses import dataclass, field
from typing import Any, Self

from spark_kueue.client.description import causes, job_facts, schedule_facts
from spark_kueue.client.explain import explain
from spark_kueue.client.jobs import JobView
from spark_kueue.client.outcomes import progress
from spark_kueue.client.scheduling import is_schedule, schedule_standing
from spark_kueue.client.session import Session
from spark_kueue.library.errors import JobFailedError
from spark_kueue.models.status import Status


@dataclass(frozen=True)
class JobState:
    """A job at one moment."""

    name: str
    phase: str
    """New, Submitted, Admitted, Running, Suspended, ScheduledToRestart, Succeeded or Failed."""
    reason: str
    """Why it waits, was stopped or failed, in one word such as WaitingForQuota. It may be empty."""
    summary: str = field(repr=False)
    """The phase, the reason and the details in one line."""
    over: bool = field(repr=False)
    """Whether it has ended, or Kueue has given up on it."""
    status: Status = field(repr=False)
    """The whole status, such as `status.failure` and `status.executors`."""
    manifest: dict[str, Any] = field(repr=False)
    """The object as the API server returned it."""

    @classmethod
    def of(cls, job: JobView, **more: Any) -> Self:
        (phase, reason), summary = job.standing, progress(job)
        if is_schedule(job.raw):
            status = job.raw.get("status", {})
            phase, reason = schedule_standing(
                status.get("scheduleState"), None, status.get("reason"), job.suspend
            )
            summary = f"{phase}: {reason}" if reason else phase
        return cls(job.name, str(phase), str(reason), summary, job.over, job.status, job.raw, **more)

    def __str__(self) -> str:
        return f"{self.name}: {self.summary}"


@dataclass(frozen=True)
class Result(JobState):
    """How a job ended. If Kueue has given up on it, its phase is Suspended."""

    cause: str | None = None
    """Why it did not succeed and what to do about it, or None if it succeeded."""

    @property
    def succeeded(self) -> bool:
        """Whether an application has succeeded, or a cluster is ready."""
        return self.cause is None

    def raise_for_failure(self) -> Self:
        """Raises `JobFailedError` with the cause, unless the job succeeded."""
        if self.cause is not None:
            raise JobFailedError(self.cause)
        return self

    def __str__(self) -> str:
        return self.cause or super().__str__()


@dataclass(frozen=True)
class Explanation:
    """Why a job waits or failed. Printed, it reads like `spark-kueue status`."""

    reason: str
    """The job's reason, or a more exact one that its queue or an event shows. It may be empty."""
    meaning: str
    """What that reason means."""
    details: tuple[str, ...]
    """What Kueue, Kubernetes or the driver said."""
    advice: str
    """What to do about it."""
    text: str = field(repr=False)
    """All of that, with the job's queue and earlier attempts."""

    def __str__(self) -> str:
        return self.text


async def explanation_of(session: Session, job: JobView) -> Explanation:
    if is_schedule(job.raw):
        return Explanation(JobState.of(job).reason, "", (), "", _columns(schedule_facts(job)))
    found = await explain(session, job)
    meaning, advice = job.advice(found.reason) or ("", "")
    text = _columns([*job_facts(job, found.quota), *causes(found)])
    return Explanation(str(found.reason), meaning, tuple(found.messages), advice, text)


def _columns(facts: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in facts)
    return "\n".join(f"{label:{width}}  {' '.join(text.split())}" for label, text in facts)
