"""Moves a started application through its states as its driver and executors become ready."""

from collections.abc import Iterable, Iterator

from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.view import Application, tolerations
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.spark.driver import dynamic_allocation
from spark_kueue.models.status import RUNNING, StateName, Status

_MESSAGES = {
    StateName.DRIVER_STARTED: "The driver has started.",
    StateName.DRIVER_READY: "The driver is ready.",
    StateName.INITIALIZED_BELOW_THRESHOLD: "Fewer executors than initExecutors are ready.",
    StateName.RUNNING_HEALTHY: "The application is running.",
    StateName.RUNNING_PARTIAL: "Running with fewer executors than maxExecutors.",
    StateName.RUNNING_BELOW_THRESHOLD: "Running with fewer executors than minExecutors.",
}
_START_STATES = (StateName.DRIVER_REQUESTED, StateName.DRIVER_STARTED, StateName.DRIVER_READY)


def with_progress(app: Application, status: Status, driver: Pod, ready_executors: int) -> Status:
    """Returns the status with every state that the pods have reached since the last decision."""
    return _enter_each(app, status, _reached(app, driver, ready_executors))


def with_skipped_states(app: Application) -> Status:
    """Adds the states that the operator missed because the driver ended so quickly.

    This gives a short job the same history as a long one.
    """
    if app.state_name not in _START_STATES:
        return app.status
    skipped = _START_STATES[_START_STATES.index(app.state_name) + 1 :]
    ran_healthy = tolerations(app).instance_config.init_executors <= 0
    return _enter_each(app, app.status, (*skipped, StateName.RUNNING_HEALTHY) if ran_healthy else skipped)


def _enter_each(app: Application, status: Status, state_names: Iterable[StateName]) -> Status:
    for state_name in state_names:
        status = enter(app, state_name, _MESSAGES[state_name], status=status)
    return status


def _reached(app: Application, driver: Pod, ready_executors: int) -> Iterator[StateName]:
    state, thresholds = app.state_name, tolerations(app).instance_config
    spark_ready = driver.ready or (driver.driver and driver.driver.spark.get("ready"))
    if state == StateName.DRIVER_REQUESTED and spark_ready:
        yield (state := StateName.DRIVER_STARTED)
    if state == StateName.DRIVER_STARTED and driver.ready:
        yield (state := StateName.DRIVER_READY)
    partial = ready_executors < thresholds.max_executors and not dynamic_allocation(app.spec)
    has_thresholds = thresholds.init_executors > 0 or thresholds.min_executors > 0
    at_capacity = StateName.RUNNING_PARTIAL if partial and has_thresholds else StateName.RUNNING_HEALTHY
    if state in (StateName.DRIVER_READY, StateName.INITIALIZED_BELOW_THRESHOLD):
        if thresholds.init_executors <= 0:
            yield (state := StateName.RUNNING_HEALTHY)
        elif ready_executors >= thresholds.init_executors:
            yield (state := at_capacity)
        elif ready_executors > 0 and state == StateName.DRIVER_READY:
            yield StateName.INITIALIZED_BELOW_THRESHOLD
    if state in RUNNING:
        if thresholds.min_executors <= 0:
            due = state if state == at_capacity else StateName.RUNNING_HEALTHY
        else:
            enough = ready_executors >= thresholds.min_executors
            due = at_capacity if enough else StateName.RUNNING_BELOW_THRESHOLD
        if due != state:
            yield due
