"""Follows an attempt that has a driver pod, from `DriverRequested` until it ends or is suspended."""

from dataclasses import replace
from datetime import timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Event, Plan, Step, earliest, unchanged
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.edits import driver_record, pending_edit
from spark_kueue.controller.kinds.application.ending import end, end_at_time_limit, once_confirmed
from spark_kueue.controller.kinds.application.progress import with_progress, with_skipped_states
from spark_kueue.controller.kinds.application.start import creates_for, restore_config_maps
from spark_kueue.controller.kinds.application.teardown import remove_dead_executors, with_executor_failure
from spark_kueue.controller.kinds.application.timeouts import Timeout, leniency, start_timeout
from spark_kueue.controller.kinds.application.view import Application, force_delete_delay, tolerations
from spark_kueue.controller.kueue.writes import has_been_ready
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.lifecycle.job import no_other_pods
from spark_kueue.controller.lifecycle.outcome import Outcome, outcome_of
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.running import keep_up
from spark_kueue.controller.lifecycle.suspension import stop_demanded_by_kueue, suspend
from spark_kueue.models import keys
from spark_kueue.models.base import SpecError
from spark_kueue.models.reasons import EDITED, INVALID_SPEC, OUTCOME_UNKNOWN
from spark_kueue.models.status import RUNNING, StateName, Status


def observe(app: Application) -> Plan:
    """Records the end of the driver, stops the attempt if that is required, or else keeps it running."""
    driver, first_seen = app.lead, app.snapshot.remembered.driver_ending
    uid = app.status.driver.uid if app.status.driver else driver and driver.ref.uid
    ending = first_seen if first_seen and first_seen.ref.uid == uid else driver
    if ending and (ended := outcome_of(ending)):
        return once_confirmed(app, ending, _record_end(app, ending, ended))
    if driver is None:
        return _when_lost(app)
    # Before the attempt is stopped, this checks that the driver has not just finished.
    guard = (unchanged(driver.ref),)
    if out_of_time := end_at_time_limit(app, guard):
        return out_of_time
    if (stop := stop_demanded_by_kueue(app)) or app.spec.suspend:
        return suspend(app, stop, guard)
    if app.state_name == StateName.DRIVER_REQUESTED and (unfinished := _finish_submission(app, driver)):
        return unfinished
    return _follow(app, driver, guard)


def _record_end(app: Application, driver: Pod, ended: Outcome) -> Plan:
    status = with_skipped_states(app) if ended.ran else app.status
    evidence = None if ended.state == StateName.SUCCEEDED and driver.phase == "Succeeded" else driver
    return end(app, ended.state, ended.reason, ended.message, status=status, driver=evidence)


def _when_lost(app: Application) -> Plan:
    """Fails an attempt whose driver pod is missing, after giving the cache time to show the pod."""
    grace = timedelta(seconds=app.snapshot.settings.missing_driver_grace_seconds)
    if app.now < (lost_at := app.state.last_transition_time + grace):
        return Plan(wake_at=lost_at)
    message = "The driver pod is gone, and nobody saw it end: its outcome is unknown."
    return end(app, StateName.FAILED, OUTCOME_UNKNOWN, message, guard=(no_other_pods(app.snapshot),))


def _finish_submission(app: Application, driver: Pod) -> Plan | None:
    """Creates the driver's objects that a crash or a failed write left out. Returns None if all exist."""
    # Spark's ConfigMap is created last, and no pod gets past Pending without it.
    created = driver.phase != "Pending" or driver.ref.uid in app.snapshot.remembered.facts
    if created or app.status.driver is None:
        return None
    try:
        creates = creates_for(app, driver)
    except SpecError as error:  # The spec was edited meanwhile.
        return end(app, StateName.SCHEDULING_FAILURE, INVALID_SPEC, str(error))
    if isinstance(creates, Plan):
        timeout = start_timeout(app, driver, app.status)
        troubled = any(isinstance(answer, Notice) for answer in app.snapshot.remembered.answers.values())
        first_read = creates.lookups and not troubled
        if timeout and app.now >= timeout.at and not first_read:
            return None
        return replace(creates, wake_at=earliest(creates.wake_at, timeout and timeout.at))
    done = Plan(remember=(driver.ref.uid,))
    if driver.trouble:
        return replace(done, steps=creates)
    # The pod may have waited only for these objects, so its start timeout begins again.
    return publish(app, app.status.replace(ungated_time=app.now), before=creates, then=[done])


def _follow(app: Application, driver: Pod, guard: tuple[Step, ...]) -> Plan:
    """Keeps a running attempt up to date: its edits, quota, state, timeouts and dead executors."""
    record = driver_record(app, driver)
    edit = pending_edit(app, record)
    if edit and edit.restart:
        message = f"Stopped to apply an edit, as {keys.RESTART_ON_EDIT} asks."
        return publish(app, enter(app, StateName.SUSPENDED, message, EDITED), before=guard)
    thresholds = tolerations(app).instance_config
    started = has_been_ready(app.workload) if app.workload else app.state_name in RUNNING
    threshold = thresholds.min_executors if started else thresholds.init_executors
    threshold = threshold or max(thresholds.init_executors, thresholds.min_executors, 0)
    upkeep = keep_up(app, threshold, force_delete_delay(app), leniency(app))
    status = with_executor_failure(app, upkeep.status.replace(driver=record))
    status = with_progress(app, status, driver, upkeep.ready_count)
    timeout = start_timeout(app, driver, status)
    if timeout and app.now >= timeout.at:
        return _time_out(app, driver, status, timeout, upkeep.notice)
    notice, plans = upkeep.notice, [Plan(remove_dead_executors(app), timeout and timeout.at), upkeep.plan]
    if edit:
        message = f"{edit.notice.message} {notice.message if notice else ''}".strip()
        notice = replace(edit.notice, message=message)
        announce = not notice.warning and app.stored.observed_generation != app.resource.generation
        events = (Event(notice.reason, edit.notice.message),) if announce else ()
        plans.append(Plan(events=events, lookups=edit.lookups))
    else:
        plans.append(restore_config_maps(app, driver))
    return publish(app, status, notice, ready=upkeep.ready, then=plans)


def _time_out(app: Application, driver: Pod, status: Status, timeout: Timeout, cause: Notice | None) -> Plan:
    """Fails the attempt, with the reason that held its pods up if one is known."""
    _, failure, what = timeout
    reason, message = (cause.reason, f"{what} {cause.message}") if cause else (failure.value, what)
    # These checks keep a stale cache from failing a job that has in fact started.
    checked = [driver, *(pod for pod in app.scaled_pods if pod.live and not pod.ready)][:10]
    guard: tuple[Step, ...] = (*(unchanged(pod.ref) for pod in checked), no_other_pods(app.snapshot))
    return end(app, failure, reason, message, status=status, driver=driver, guard=guard)
