"""The Warning events that `status` reads, for causes that no status records."""

from spark_kueue.cli.jobs import JobView
from spark_kueue.cli.session import Session, unless_hidden
from spark_kueue.controller.spark.names import stateful_set_name
from spark_kueue.kube.api import path
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import EVENT
from spark_kueue.models.reasons import DEFINED, OperatorWarning

_SHOWN_REASONS = {name for name, each in DEFINED.items() if isinstance(each, OperatorWarning)}


async def warnings_about(session: Session, namespace: str, **subject: str) -> list[Object]:
    """`subject` has fields of the events' `involvedObject`. Empty if the user may not read events."""
    terms = ["type=Warning", *(f"involvedObject.{key}={value}" for key, value in subject.items())]
    query = {"fieldSelector": ",".join(terms)}
    listed = await unless_hidden(session.api.request("GET", path(EVENT, namespace), params=query))
    return list(listed["items"]) if listed else []


async def last_warning(session: Session, job: JobView) -> Object | None:
    """The newest Warning about the job or its StatefulSets that the job's status cannot show."""
    events = await warnings_about(session, job.namespace, uid=job.uid)
    if job.kind != APPLICATION and not job.ready:
        for role in ("master", "worker"):
            name = stateful_set_name(job.name, role)
            events += await warnings_about(session, job.namespace, kind="StatefulSet", name=name)
    created = job.raw["metadata"]["creationTimestamp"]  # Older events are about an earlier job of this name.
    shown = (each for each in events if each.get("reason") in _SHOWN_REASONS and last_seen(each) >= created)
    return max(shown, key=last_seen, default=None)


def last_seen(event: Object) -> str:
    """Kubernetes has two APIs for events, and each keeps the time in other fields."""
    repeated = (event.get("series") or {}).get("lastObservedTime")
    return str(repeated or event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
