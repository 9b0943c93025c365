"""What an application does when the API server refuses one of its writes."""

from spark_kueue.controller.decision.plan import Plan, Rejection
from spark_kueue.controller.kinds.application.ending import end
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application, duration, tolerations
from spark_kueue.controller.lifecycle import rejections
from spark_kueue.controller.lifecycle.outcome import outcome_of
from spark_kueue.controller.lifecycle.suspension import stop_demanded_by_kueue
from spark_kueue.models import reasons
from spark_kueue.models.status import ACTIVE, UNSTARTED, StateName


def after_rejection(app: Application, rejection: Rejection) -> Plan:
    if rejections.has_no_room_for_status(rejection):
        ended = app.lead is None or outcome_of(app.lead) is not None
        working = app.state_name in ACTIVE and not (ended or app.spec.suspend or stop_demanded_by_kueue(app))
        # A driver that has ended is kept, since its pod is now the only record of the outcome.
        return rejections.without_status(app, stop_pods(app, keep_driver=ended), working=working)
    timeout = duration(tolerations(app).application_timeout_config.driver_start_timeout_millis)
    deadline = rejections.start_deadline(app, rejection, timeout)
    # Trouble that passes fails no job that can simply queue again, which one with a driver pod cannot.
    overdue = deadline and app.now >= deadline and not (rejection.transient and app.lead is None)
    starting = app.state_name in UNSTARTED or rejections.refuses_the_start(app, rejection)
    if overdue or (starting and rejections.is_fatal(app, rejection)):
        return end(
            app,
            app.status,
            StateName.SCHEDULING_FAILURE,
            reasons.CREATE_REFUSED,
            rejections.describe(rejection),
        )
    reason = reasons.DRIVER_REQUEST_FAILED if app.state_name in UNSTARTED else reasons.RECONCILE_ERROR
    return rejections.report(app, rejection, reason, deadline)
