"""What an application does when the API server refuses one of its writes."""

from controller.kinds import setbacks
from controller.kinds.application.ending import end
from controller.kinds.application.outcome import outcome_of
from controller.kinds.application.teardown import stop_pods
from controller.kinds.application.view import Application, duration, tolerations
from controller.kinds.suspension import stop_demanded_by_kueue
from controller.plan import Plan, Rejection
from models.status import ACTIVE, UNSTARTED, Summary


def after_rejection(app: Application, rejection: Rejection) -> Plan:
    if setbacks.has_no_room_for_status(rejection):
        ended = app.lead is None or outcome_of(app.lead) is not None
        working = app.summary in ACTIVE and not (ended or app.spec.suspend or stop_demanded_by_kueue(app))
        # A driver that has ended is kept, since its pod is now the only record of the outcome.
        return setbacks.without_status(app, stop_pods(app, keep_driver=ended), working=working)
    timeout = duration(tolerations(app).application_timeout_config.driver_start_timeout_millis)
    deadline = setbacks.start_deadline(app, rejection, timeout)
    # Trouble that passes fails no job that can simply queue again, which one with a driver pod cannot.
    overdue = deadline and app.now >= deadline and not (rejection.passing and app.lead is None)
    starting = app.summary in UNSTARTED or setbacks.refuses_the_start(app, rejection)
    if overdue or (starting and setbacks.is_fatal(app, rejection)):
        return end(app, app.status, Summary.SCHEDULING_FAILURE, "CreateRefused", setbacks.describe(rejection))
    return setbacks.report(app, rejection, deadline)
