"""After an attempt: record the outcome, stop the pods, give the quota back, then restart or rest."""

from dataclasses import replace
from datetime import datetime

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Delete, Plan, Step, Together, unchanged
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.restart import attempt_after_suspension, next_attempt
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application, duration, tolerations
from spark_kueue.controller.kueue.explanations import interruption
from spark_kueue.controller.kueue.release import finish, release, remove_all
from spark_kueue.controller.kueue.writes import reclaim
from spark_kueue.controller.lifecycle.history import begin_attempt, enter, outcome, states
from spark_kueue.controller.lifecycle.outcome import outcome_of, phase_expected_by
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.suspension import resume_when_allowed
from spark_kueue.models import reasons
from spark_kueue.models.reason import Reason
from spark_kueue.models.status import FAILURES, Phase, StateName, Status


def end(
    app: Application,
    status: Status,
    summary: StateName,
    reason: str | None,
    message: str,
    *,
    driver: Pod | None = None,
    guard: tuple[Step, ...] = (),
) -> Plan:
    """Only records. The outcome must be stored before its evidence is let go."""
    evidence = driver.driver.evidence if driver and driver.driver else None
    status = enter(
        app,
        status,
        summary,
        message,
        reason=reason or (summary.value if evidence else None),
        driver_status=evidence,
    )
    return publish(app, status, _restart_notice(app, status), before=guard)


def once_confirmed(app: Application, witness: Pod, recording: Plan) -> Plan:
    """Holds back the record of a driver's exit while the kubelet may still say that it caused the exit."""
    expected_by = phase_expected_by(witness)
    if not (expected_by and app.lead and app.lead.live):
        return recording
    if app.now < expected_by:
        return Plan(wake_at=expected_by)
    return replace(recording, steps=(unchanged(app.lead.ref), *recording.steps))  # The cache may be behind.


def end_at_time_limit(app: Application, guard: tuple[Step, ...] = ()) -> Plan | None:
    stop = interruption(app) if app.workload else None
    if stop is None or stop.reason != reasons.TIME_LIMIT_EXCEEDED:
        return None
    return end(app, app.status, StateName.FAILED, stop.reason, stop.message, guard=guard)


def clean_up(app: Application) -> Plan:
    status, retained = app.status, _is_retained(app)
    following = next_attempt(app, status, app.state)
    if stopping := stop_pods(app, keep_driver=retained):
        # A prebuilt Workload serves the next attempt too, and reclaimed quota cannot be taken again.
        steps = stopping.steps or (() if following and app.prebuilt else _return_executor_quota(app))
        if len(steps) == 1 and isinstance(steps[0], Delete):  # Usually gone at once, so the status can wait.
            # An ended pod needs no quota, so that need not wait for the delete either.
            freeing = () if retained or any(pod.live for pod in app.pods) else release(app)
            return Plan((Together((freeing, steps)),) if freeing else steps)
        return publish(app, status, _restart_notice(app, status), before=steps, wake_at=stopping.wake_at)
    if retained:
        status = enter(
            app, status, StateName.TERMINATED_WITHOUT_RELEASE, "The driver pod and its objects are kept."
        )
        return publish(app, status, before=_finish_workload(app))
    if following:
        message = f"Attempt {following.id} follows {app.state_name}: {app.state.message}"
        status = begin_attempt(app, status, StateName.SCHEDULED_TO_RESTART, message, following)
    else:
        status = enter(
            app, status, StateName.RESOURCE_RELEASED, "The driver pod and its objects were released."
        )
    return publish(app, status, before=release(app))


def after_the_end(app: Application) -> Plan:
    retained = app.state_name == StateName.TERMINATED_WITHOUT_RELEASE
    release_at = _retention_end(app) if retained else None
    expired = release_at is not None and app.now >= release_at
    if stopping := stop_pods(app, keep_driver=retained and not expired):
        return Plan(stopping.steps, stopping.wake_at)
    if expired:
        status = enter(app, app.status, StateName.RESOURCE_RELEASED, "The retained objects were released.")
        return publish(app, status, before=release(app))
    # A prebuilt Workload is finished only now: a MultiKueue manager then copies the status for the last time.
    steps = _finish_workload(app) if retained or app.prebuilt else release(app)
    delete_at = None if retained else _expiry(app)
    if delete_at and app.now >= delete_at:
        return Plan((*steps, Delete(app.resource.ref)))
    return publish(app, app.status, before=steps, wake_at=release_at or delete_at)


def while_suspended(app: Application) -> Plan:
    # It may have finished between our record of the suspension and our deleting it.
    if app.lead and (ended := outcome_of(app.lead)) and ended.summary == StateName.SUCCEEDED:
        return once_confirmed(app, app.lead, end(app, app.status, ended.summary, ended.reason, ended.message))
    if out_of_time := end_at_time_limit(app):
        return out_of_time
    if stopping := stop_pods(app):
        return publish(app, app.status, before=stopping.steps, wake_at=stopping.wake_at)
    return resume_when_allowed(app, attempt_after_suspension(app))


def clean_up_for_deletion(app: Application) -> Plan:
    """Someone else's finalizer holds the resource, and with it the garbage collector."""
    return stop_pods(app) or Plan(_finish_workload(app) if app.prebuilt else release(app))


def _restart_notice(app: Application, status: Status) -> Notice | None:
    """`Succeeded` and `Failed` are lasting phases, so an end that a restart follows shows neither."""
    state = status.current_state or app.state
    if next_attempt(app, status, state) is None:
        return None
    return Notice(
        Reason(state.reason or state.current_state_summary), state.message or "", Phase.SCHEDULED_TO_RESTART
    )


def _is_retained(app: Application) -> bool:
    config = tolerations(app)
    policy = config.resource_retain_policy
    matches = policy == "Always" or (policy == "OnFailure" and app.state_name in FAILURES)
    nothing_to_keep = app.state.reason == reasons.INVALID_SPEC or app.delegated or app.on_worker_cluster
    return matches and config.restart_config.restart_policy == "Never" and not nothing_to_keep


def _return_executor_quota(app: Application) -> tuple[Step, ...]:
    """While only the driver's pod lingers. We lift no more gates, so no executor can come."""
    if app.workload is None or any(pod.live and not pod.gated_manifest for pod in app.scaled_pods):
        return ()
    return *remove_all(app.extras), *reclaim(app.workload, app.scaled_role, keep=0)


def _finish_workload(app: Application) -> tuple[Step, ...]:
    ended = outcome(app.status)
    return finish(app, succeeded=ended is not None and ended.current_state_summary == StateName.SUCCEEDED)


def _retention_end(app: Application) -> datetime | None:
    config = tolerations(app)
    limits = [
        each for each in (config.resource_retain_duration_millis, config.ttl_after_stop_millis) if each >= 0
    ]
    return app.state.last_transition_time + duration(min(limits)) if limits else None


def _expiry(app: Application) -> datetime | None:
    ttl = tolerations(app).ttl_after_stop_millis
    # On a worker the manager deletes it. Gone any sooner, it would be dispatched and run again.
    if ttl < 0 or app.on_worker_cluster:
        return None
    history = states(app.status.state_transition_history)
    previous = history[-2] if len(history) > 1 else app.state
    return previous.last_transition_time + duration(ttl)
