"""The state machine of a SparkApplication: calls the function for the state that it is in."""

from datetime import datetime

from spark_kueue.controller.decision.plan import Plan
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.kinds.application import ending, start
from spark_kueue.controller.kinds.application.connect_server import unless_abandoned
from spark_kueue.controller.kinds.application.defaults import hold_if_defaults_refused, start_with_defaults
from spark_kueue.controller.kinds.application.observe import observe
from spark_kueue.controller.kinds.application.rejections import after_rejection
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application, view
from spark_kueue.controller.lifecycle.delegated import follow_worker
from spark_kueue.controller.lifecycle.restart_request import restart, restart_is_requested
from spark_kueue.models.base import SpecError
from spark_kueue.models.reasons import INVALID_SPEC
from spark_kueue.models.status import ACTIVE, STOPPING, UNSTARTED, StateName


def decide_application(snapshot: Snapshot, resource: Resource, now: datetime) -> Plan:
    return advance(view(snapshot, resource, now))


def advance(app: Application) -> Plan:
    if rejection := app.snapshot.rejection:
        return hold_if_defaults_refused(app, rejection) or after_rejection(app, rejection)
    if app.resource.deleting:
        return ending.clean_up_for_deletion(app)
    if restart_is_requested(app):
        return restart(app, stop_pods(app))
    if app.delegated and (plan := follow_worker(app)):
        return plan
    if app.state_name in UNSTARTED:
        try:
            return unless_abandoned(app, start_with_defaults(app, start.start))
        except SpecError as error:
            return ending.end(app, StateName.SCHEDULING_FAILURE, INVALID_SPEC, str(error))
    if app.state_name in ACTIVE:
        return observe(app)
    if app.state_name == StateName.SUSPENDED:
        return unless_abandoned(app, ending.while_suspended(app))
    return ending.clean_up(app) if app.state_name in STOPPING else ending.after_the_end(app)
