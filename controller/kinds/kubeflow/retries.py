"""Applies Kubeflow's rules for when an application runs again, where they differ from the engine's."""

from dataclasses import replace
from datetime import timedelta

from spark_kueue.controller.decision.plan import Plan, Replace
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application, tolerations
from spark_kueue.controller.kinds.kubeflow.projection import stored_status
from spark_kueue.controller.kueue.release import release
from spark_kueue.controller.lifecycle.history import begin_attempt
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.models.kubeflow_spec import RestartPolicy
from spark_kueue.models.status import StateName

_NO_SPEC = "outdated"  # A value of `submittedSpecHash` that matches no spec.


def with_restart_config(app: Application, **changes: object) -> Application:
    config = tolerations(app)
    config = config.replace(restart_config=config.restart_config.replace(**changes))
    return replace(app, spec=app.spec.replace(application_tolerations=config))


def with_backoff(app: Application, policy: RestartPolicy, spec_hash: str) -> Application:
    """Sets the wait for a retry: the interval times the submissions so far, counted from the last of them."""
    stored = stored_status(app)
    if policy.type is None or stored.last_submission_attempt_time is None:
        return app
    waited = (app.state.last_transition_time - stored.last_submission_attempt_time) // timedelta(
        milliseconds=1
    )
    times = stored.submission_attempts or 1 if stored.submitted_spec_hash == spec_hash else 0
    return with_restart_config(
        app,
        restart_backoff_millis=0,
        restart_backoff_millis_for_failure=policy.on_failure_retry_interval * times * 1000 - waited,
        restart_backoff_millis_for_scheduling_failure=policy.on_submission_failure_retry_interval
        * times
        * 1000
        - waited,
    )


def run_again(app: Application) -> Plan:
    """Submits an ended application again, once its kept driver is gone."""
    stored = stored_status(app)
    if stopping := stop_pods(app):
        if stored.submitted_spec_hash == _NO_SPEC:
            return stopping
        # This is stored first, so that an edit that is undone at once cannot leave the job without a driver.
        outdated = {"status": stored.replace(submitted_spec_hash=_NO_SPEC).wire()}
        return replace(stopping, steps=(Replace(app.resource.ref, outdated, status=True), *stopping.steps))
    info = app.status.current_attempt_summary.attempt_info
    status = begin_attempt(
        app, StateName.SUBMITTED, "Submitted again after an edit.", info.replace(id=info.id + 1)
    )
    return publish(app, status, before=release(app))
