"""An application or cluster, as a user names it and as the commands see it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.session import Session, each_allowed
from spark_kueue.client.advice import KUEUE_GAVE_UP, Advice, advise, precise_reason
from spark_kueue.controller.kinds import type_of
from spark_kueue.controller.lifecycle.job import name_selector
from spark_kueue.models import keys, reasons
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import Object
from spark_kueue.models.cluster import CLUSTER
from spark_kueue.models.kinds import WORKLOAD, Kind
from spark_kueue.models.names import is_subdomain
from spark_kueue.models.status import Phase, Status

SHORT_NAMES = {APPLICATION: "app", CLUSTER: "cluster"}
_SPELLINGS = {
    spelling: kind
    for kind, short in SHORT_NAMES.items()
    for spelling in (short, f"spark{short}", kind.name.lower(), kind.plural)
}


def standing(phase: str | None, reason: str | None, message: str | None, suspend: bool) -> tuple[str, str]:
    """The phase and the reason to show, also where there is no status."""
    if phase:
        return phase, precise_reason(reason or "", message or "")
    return (Phase.SUSPENDED, reasons.SUSPEND_HELD) if suspend else ("New", reasons.NO_STATUS)


@dataclass(frozen=True)
class JobView:
    raw: Object

    @property
    def kind(self) -> Kind:
        return type_of(self.raw).kind

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.raw["metadata"]["uid"])

    @property
    def title(self) -> str:
        """As NAME arguments take it."""
        return f"{SHORT_NAMES[self.kind]}/{self.name}"

    @property
    def suspend(self) -> bool:
        return bool(self.raw.get("spec", {}).get("suspend"))

    @property
    def selector(self) -> str:
        """Of its pods."""
        return name_selector(type_of(self.raw), self.name)

    @cached_property
    def status(self) -> Status:
        return Status.parse(self.raw.get("status") or {}, "status")

    @cached_property
    def standing(self) -> tuple[str, str]:
        status = self.status
        return standing(status.phase, status.reason_detail or status.reason, status.message, self.suspend)

    @property
    def summary(self) -> str:
        phase, reason = self.standing
        return f"{phase} ({reason})" if reason and reason != phase else phase

    @property
    def ended(self) -> bool:
        return self.status.phase in (Phase.SUCCEEDED, Phase.FAILED)

    @property
    def given_up(self) -> bool:
        return self.status.phase == Phase.SUSPENDED and self.status.reason in KUEUE_GAVE_UP

    @property
    def over(self) -> bool:
        """Nothing more will run unless someone acts."""
        return self.ended or self.given_up

    @property
    def ready(self) -> bool:
        return self.status.holds("Ready")

    def advice(self, reason: str | None = None) -> Advice | None:
        return advise(
            reason or self.standing[1], self.name if self.kind == APPLICATION else self.title, self.namespace
        )


async def find_job(session: Session, argument: str) -> JobView:
    spelling, _, name = argument.rpartition("/")
    kind = _SPELLINGS.get(spelling.lower().partition(".")[0])
    if not name or (spelling and kind is None):
        raise CommandError(f"{argument!r} is not NAME, app/NAME or cluster/NAME", code=Exit.USAGE)
    kinds = [kind] if kind else list(SHORT_NAMES)
    readable = await each_allowed(kinds, lambda each: session.find(each, name)) if is_subdomain(name) else []
    found = [JobView(raw) for raw in readable if raw]
    if len(found) > 1:
        raise CommandError(f"both kinds have this name: say app/{name} or cluster/{name}")
    if found:
        return found[0]
    tables = await each_allowed(
        kinds, lambda each: session.list(each, session.namespace, table=True, cached=True)
    )
    similar = get_close_matches(name, [row["cells"][0] for table in tables for row in table["rows"]], n=1)
    hint = "".join(f"; did you mean {each}?" for each in similar)
    raise CommandError(f"there is no job {argument} in namespace {session.namespace}{hint}")


async def changes(session: Session, job: JobView) -> AsyncIterator[JobView]:
    """This version and each later one, until the job is deleted."""
    yield job
    version = job.raw["metadata"]["resourceVersion"]
    async for raw in session.versions(job.kind, job.namespace, job.name, job.uid, after=version):
        yield JobView(raw)


async def workloads_of(session: Session, job: JobView, *, cached: bool = False) -> list[Object]:
    listed = await session.list(WORKLOAD, job.namespace, labels=f"{keys.JOB_UID}={job.uid}", cached=cached)
    return list(listed["items"])
