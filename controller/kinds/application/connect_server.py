"""The two rules for a Spark Connect server that neither its client nor its driver can enforce."""

from dataclasses import replace
from datetime import datetime, timedelta

from spark_kueue.controller.decision.plan import Delete, Plan, earliest, unchanged
from spark_kueue.controller.kinds.application.view import Application
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError

_MOST_DIGITS = 9


def refuse_under_multikueue(app: Application) -> None:
    """Raises if the server would run on a worker cluster, which has neither its token nor its clients."""
    if app.spec.managed_by and keys.CONNECT_SERVER in app.resource.labels:
        raise SpecError("spec.managedBy", "a Spark Connect server cannot run in a MultiKueue queue")


def unless_abandoned(app: Application, waiting: Plan) -> Plan:
    """Returns the plan `waiting`, or deletes an application without a driver that nobody wants any more.

    The client of an unnamed server raises the annotation while it waits. The seconds count from the
    resource's creation, so the client's clock need not be right.
    """
    seconds = app.resource.annotations.get(keys.WANTED_SECONDS, "")
    if app.lead or not seconds.isdecimal() or len(seconds) > _MOST_DIGITS:
        return waiting
    created = datetime.fromisoformat(app.resource.raw["metadata"]["creationTimestamp"])
    wanted_until = created + timedelta(seconds=int(seconds))
    if app.now < wanted_until:
        return replace(waiting, wake_at=earliest(waiting.wake_at, wanted_until))
    return Plan((unchanged(app.resource.ref), Delete(app.resource.ref, foreground=True)))
