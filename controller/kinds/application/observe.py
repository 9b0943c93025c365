"""An attempt with a driver: following it from `DriverRequested` to its end."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Event, Plan, Step, earliest, unchanged
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.edits import driver_record, pending_edit
from spark_kueue.controller.kinds.application.ending import end, end_at_time_limit, once_confirmed
from spark_kueue.controller.kinds.application.start import creates_for, restore_config_maps
from spark_kueue.controller.kinds.application.teardown import remove_dead_executors, with_executor_failure
from spark_kueue.controller.kinds.application.view import Application, duration, patience, tolerations
from spark_kueue.controller.kueue.writes import has_been_ready
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.lifecycle.job import no_other_pods
from spark_kueue.controller.lifecycle.outcome import Outcome, outcome_of
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.readiness import Leniency
from spark_kueue.controller.lifecycle.running import Upkeep, keep_up
from spark_kueue.controller.lifecycle.suspension import stop_demanded_by_kueue, suspend
from spark_kueue.controller.spark.conf import Conf
from spark_kueue.controller.spark.driver import dynamic_allocation
from spark_kueue.models import keys, reasons
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.base import SpecError
from spark_kueue.models.status import RUNNING, State, StateName, Status

_MESSAGES = {
    StateName.DRIVER_STARTED: "The driver has started.",
    StateName.DRIVER_READY: "The driver is ready.",
    StateName.INITIALIZED_BELOW_THRESHOLD: "Fewer executors than initExecutors are ready.",
    StateName.RUNNING_HEALTHY: "The application is running.",
    StateName.RUNNING_PARTIAL: "Running with fewer executors than maxExecutors.",
    StateName.RUNNING_BELOW_THRESHOLD: "Running with fewer executors than minExecutors.",
}
# A driver that has been ready for this long has asked for the executors that it wants at its start.
_TIME_TO_ASK_FOR_EXECUTORS = timedelta(seconds=45)
_WAY_UP = (
    StateName.DRIVER_REQUESTED,
    StateName.DRIVER_STARTED,
    StateName.DRIVER_READY,
    StateName.RUNNING_HEALTHY,
)


def observe(app: Application) -> Plan:
    driver, first_sign = app.lead, app.snapshot.remembered.driver_ending
    uid = app.status.driver.uid if app.status.driver else driver and driver.ref.uid
    witness = first_sign if first_sign and first_sign.ref.uid == uid else driver
    if witness and (ended := outcome_of(witness)):
        return once_confirmed(app, witness, _record_end(app, witness, ended))
    if driver is None:
        return _when_lost(app)
    # Pods are about to be stopped on what the cache says, and the driver may just have finished.
    guard = (unchanged(driver.ref),)
    if out_of_time := end_at_time_limit(app, guard):
        return out_of_time
    if (stop := stop_demanded_by_kueue(app)) or app.spec.suspend:
        return suspend(app, stop, guard)
    if app.state_name == StateName.DRIVER_REQUESTED and (unfinished := _finish_submission(app, driver)):
        return unfinished
    return _follow(app, driver, guard)


def _record_end(app: Application, driver: Pod, ended: Outcome) -> Plan:
    status = app.status
    if ended.ran and app.state_name in _WAY_UP:  # A short job has the same history as a long one.
        last = None if tolerations(app).instance_config.init_executors <= 0 else -1
        for summary in _WAY_UP[_WAY_UP.index(app.state_name) + 1 : last]:
            status = enter(app, status, summary, _MESSAGES[summary])
    plain_success = ended.summary == StateName.SUCCEEDED and driver.phase == "Succeeded"
    return end(
        app, status, ended.summary, ended.reason, ended.message, driver=None if plain_success else driver
    )


def _when_lost(app: Application) -> Plan:
    grace = timedelta(seconds=app.snapshot.settings.missing_driver_grace_seconds)
    if app.now < (lost_at := app.state.last_transition_time + grace):
        return Plan(wake_at=lost_at)
    message = "The driver pod is gone, and nobody saw it end: its outcome is unknown."
    return end(
        app,
        app.status,
        StateName.FAILED,
        reasons.OUTCOME_UNKNOWN,
        message,
        guard=(no_other_pods(app.snapshot),),
    )


def _finish_submission(app: Application, driver: Pod) -> Plan | None:
    """After a crash or a failed write, the driver may still lack its conf."""
    # The conf is created last, and no pod gets past Pending without it.
    if (
        driver.phase != "Pending"
        or driver.ref.uid in app.snapshot.remembered.facts
        or app.status.driver is None
    ):
        return None
    try:
        creates = creates_for(app, driver)
    except SpecError as error:  # The spec was edited meanwhile.
        return end(app, app.status, StateName.SCHEDULING_FAILURE, reasons.INVALID_SPEC, str(error))
    if isinstance(creates, Plan):
        timeout = _timeout(app, driver, app.status)
        troubled = any(isinstance(answer, Notice) for answer in app.snapshot.remembered.answers.values())
        first_read = creates.lookups and not troubled
        if timeout and app.now >= timeout[0] and not first_read:
            return None
        return replace(creates, wake_at=earliest(creates.wake_at, timeout and timeout[0]))
    if driver.trouble is None:
        # It may have waited for us alone, so its time to start begins now.
        return publish(
            app, app.status.replace(ungated_time=app.now), before=creates, remember=(driver.ref.uid,)
        )
    return Plan(creates, remember=(driver.ref.uid,))


def _follow(app: Application, driver: Pod, guard: tuple[Step, ...]) -> Plan:
    record = driver_record(app, driver)
    edit = pending_edit(app, record)
    if edit and edit.restart:
        message = f"Stopped to apply an edit, as {keys.RESTART_ON_EDIT} asks."
        return publish(
            app, enter(app, app.status, StateName.SUSPENDED, message, reason=reasons.EDITED), before=guard
        )
    thresholds = tolerations(app).instance_config
    started = has_been_ready(app.workload) if app.workload else app.state_name in RUNNING
    threshold = thresholds.min_executors if started else thresholds.init_executors
    threshold = threshold or max(thresholds.init_executors, thresholds.min_executors, 0)
    upkeep = keep_up(app, threshold, patience(app), _leniency(app))
    status = with_executor_failure(app, upkeep.status.replace(driver=record))
    for summary in _progress(app, driver, upkeep.ready_count):
        status = enter(app, status, summary, _MESSAGES[summary])
    timeout = _timeout(app, driver, status)
    if timeout and app.now >= timeout[0]:
        return _time_out(app, driver, replace(upkeep, status=status), timeout[1])
    notice = upkeep.notice
    events: tuple[Event, ...] = ()
    if edit:
        notice = replace(
            edit.notice, message=f"{edit.notice.message} {notice.message if notice else ''}".strip()
        )
        if not notice.warning and app.stored.observed_generation != app.resource.generation:
            events = (Event(notice.reason, edit.notice.message),)
    restoring = Plan() if edit else restore_config_maps(app, driver)
    return publish(
        app,
        status,
        notice,
        ready=upkeep.ready,
        after=(*remove_dead_executors(app), *upkeep.steps, *restoring.steps),
        wake_at=earliest(upkeep.wake_at, timeout and timeout[0], restoring.wake_at),
        events=events,
        lookups=(*upkeep.lookups, *(edit.lookups if edit else ()), *restoring.lookups),
        remember=restoring.remember,
    )


def _leniency(app: Application) -> Leniency:
    was_ready = has_been_ready(app.workload) if app.workload else app.stored.holds("Ready")
    starting = app.state_name in (StateName.DRIVER_REQUESTED, StateName.DRIVER_STARTED)
    ready_since = app.now if starting else _driver_ready_time(app.status, app.state)
    since = app.now if was_ready else ready_since + _TIME_TO_ASK_FOR_EXECUTORS
    return Leniency(since, _share_for_readiness(app.spec))


def _share_for_readiness(spec: ApplicationSpec) -> Fraction:
    """Returns half, unless the job tells Spark which share of its executors to wait for."""
    share = 0.5
    with suppress(SpecError):  # Spark will report a bad value itself.
        share = Conf(spec.spark_conf).factor("spark.scheduler.minRegisteredResourcesRatio", share)
    return Fraction(str(min(share, 1)))


def _driver_ready_time(status: Status, current: State) -> datetime:
    history = status.state_transition_history.values()
    times = (
        each.last_transition_time for each in history if each.current_state_summary == StateName.DRIVER_READY
    )
    return max(times, default=current.last_transition_time)


def _progress(app: Application, driver: Pod, ready_executors: int) -> Iterator[StateName]:
    """Every state that what we see leads through."""
    summary, thresholds = app.state_name, tolerations(app).instance_config
    if summary == StateName.DRIVER_REQUESTED and (
        driver.ready or (driver.driver and driver.driver.spark.get("ready"))
    ):
        yield (summary := StateName.DRIVER_STARTED)
    if summary == StateName.DRIVER_STARTED and driver.ready:
        yield (summary := StateName.DRIVER_READY)
    partial = ready_executors < thresholds.max_executors and not dynamic_allocation(app.spec)
    has_thresholds = thresholds.init_executors > 0 or thresholds.min_executors > 0
    at_capacity = StateName.RUNNING_PARTIAL if partial and has_thresholds else StateName.RUNNING_HEALTHY
    if summary in (StateName.DRIVER_READY, StateName.INITIALIZED_BELOW_THRESHOLD):
        if thresholds.init_executors <= 0:
            yield (summary := StateName.RUNNING_HEALTHY)
        elif ready_executors >= thresholds.init_executors:
            yield (summary := at_capacity)
        elif ready_executors > 0 and summary == StateName.DRIVER_READY:
            yield StateName.INITIALIZED_BELOW_THRESHOLD
    if summary in RUNNING:
        if thresholds.min_executors <= 0:
            due = summary if summary == at_capacity else StateName.RUNNING_HEALTHY
        else:
            due = (
                at_capacity
                if ready_executors >= thresholds.min_executors
                else StateName.RUNNING_BELOW_THRESHOLD
            )
        if due != summary:
            yield due


def _timeout(app: Application, driver: Pod, status: Status) -> tuple[datetime, StateName] | None:
    config, state = tolerations(app).application_timeout_config, status.current_state or app.state
    since, gated = state.last_transition_time, bool(driver.gates)
    match state.current_state_summary:
        case StateName.DRIVER_REQUESTED:
            millis, failure = config.driver_start_timeout_millis, StateName.DRIVER_START_TIMED_OUT
        case StateName.DRIVER_STARTED:
            millis, failure = config.driver_ready_timeout_millis, StateName.DRIVER_READY_TIMED_OUT
        case StateName.DRIVER_READY | StateName.INITIALIZED_BELOW_THRESHOLD:
            millis, failure = config.executor_start_timeout_millis, StateName.EXECUTORS_START_TIMED_OUT
            gated = bool(status.scheduling_gates)
            # One clock for both states: the first executor does not restart it.
            since = _driver_ready_time(status, state)
        case _:
            return None
    return (
        None
        if gated or millis <= 0
        else (max(since, status.ungated_time or since) + duration(millis), failure)
    )


def _time_out(app: Application, driver: Pod, upkeep: Upkeep, failure: StateName) -> Plan:
    what = {
        StateName.DRIVER_START_TIMED_OUT: "The driver did not start within driverStartTimeoutMillis.",
        StateName.DRIVER_READY_TIMED_OUT: "The driver was not ready within driverReadyTimeoutMillis.",
        StateName.EXECUTORS_START_TIMED_OUT: (
            "Too few executors were ready within executorStartTimeoutMillis."
        ),
    }[failure]
    cause = upkeep.notice
    reason, message = (cause.reason, f"{what} {cause.message}") if cause else (failure.value, what)
    # A stale cache must not fail a job that has in fact started.
    witnesses = [driver, *(pod for pod in app.scaled_pods if pod.live and not pod.ready)][:10]
    guard: tuple[Step, ...] = (*(unchanged(pod.ref) for pod in witnesses), no_other_pods(app.snapshot))
    return end(app, upkeep.status, failure, reason, message, driver=driver, guard=guard)
