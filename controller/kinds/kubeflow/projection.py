"""Adds the fields of Kubeflow's status to the engine's, in the form that Kubeflow's clients can follow."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from spark_kueue.controller.kinds.application.view import Application
from spark_kueue.controller.kinds.kubeflow import exposure
from spark_kueue.controller.kinds.kubeflow.objects import attempt_of, driver_name
from spark_kueue.controller.lifecycle.history import outcome
from spark_kueue.controller.spark.conf import Conf
from spark_kueue.controller.spark.names import run_id
from spark_kueue.models.base import SpecError
from spark_kueue.models.kubeflow import ApplicationState, DriverInfo, KubeflowState, KubeflowStatus
from spark_kueue.models.kubeflow_spec import KubeflowSpec
from spark_kueue.models.status import ACTIVE, FINAL, STOPPING, UNSTARTED, Phase, StateName, Status

_HIGHEST_EXECUTOR_ID = 1000
_OF_POD_PHASE = {"Pending": "PENDING", "Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}
_ENDED = ("COMPLETED", "FAILED")


def stored_status(app: Application) -> KubeflowStatus:
    return app.stored if isinstance(app.stored, KubeflowStatus) else KubeflowStatus()


def project(
    app: Application, spec_of: Callable[[Application], KubeflowSpec], spec_hash: str, engine: Status
) -> KubeflowStatus:
    """Returns the status to store. Fields that `engine` lacks are carried over from the stored one."""
    stored = stored_status(app)
    status = stored.replace(**vars(engine))
    state = (engine.current_state or app.state).current_state_summary
    # Kubeflow's operator has counted the submission of an application that is being taken over.
    taken_over = stored.application_state is not None and stored.current_state is None
    submitted = app.state_name in UNSTARTED and state not in UNSTARTED and not taken_over
    if submitted or state in UNSTARTED or not stored.submitted_spec_hash:
        status = _for_spec(status, spec_hash)
    if submitted:
        status = _after_submission(app, spec_of(app), status)
    elif status.driver and not status.driver_info.pod_name:  # Kubeflow's operator did not get to record it.
        status = status.replace(driver_info=DriverInfo(pod_name=status.driver.name))
    kubeflow_state, ended = _state(app, engine, state), outcome(engine) if engine.terminal else None
    failure = engine.message if kubeflow_state == KubeflowState.FAILED else None
    return status.replace(
        application_state=ApplicationState(state=kubeflow_state, error_message=failure),
        executor_state=None if state in UNSTARTED else _executors(app, status, state),
        termination_time=ended and _whole_seconds(ended.last_transition_time),
    )


def _state(app: Application, status: Status, state: StateName) -> KubeflowState:
    """Returns SUBMITTED until a driver runs, since Airflow takes any other state to mean that one exists."""
    if status.terminal:
        return KubeflowState.COMPLETED if status.phase == Phase.SUCCEEDED else KubeflowState.FAILED
    if app.spec.suspend and state not in ACTIVE:
        return KubeflowState.SUSPENDED
    started = state in ACTIVE and app.lead is not None and app.lead.phase != "Pending"
    was_running = (stored_status(app).application_state or ApplicationState()).state == KubeflowState.RUNNING
    return KubeflowState.RUNNING if started or (was_running and state in ACTIVE) else KubeflowState.SUBMITTED


def _for_spec(status: KubeflowStatus, spec_hash: str) -> KubeflowStatus:
    """Records which spec the attempt runs. After an edit, the attempts are counted from the start."""
    if status.submitted_spec_hash not in (None, spec_hash):
        summary = status.current_attempt_summary
        counters = {
            "restart_counter": 0,
            "failure_restart_counter": 0,
            "scheduling_failure_restart_counter": 0,
        }
        summary = summary.replace(attempt_info=summary.attempt_info.replace(**counters))
        status = status.replace(
            current_attempt_summary=summary, submission_attempts=None, execution_attempts=None
        )
    return status.replace(submitted_spec_hash=spec_hash)


def _after_submission(app: Application, spec: KubeflowSpec, status: KubeflowStatus) -> KubeflowStatus:
    """Counts a driver that was created or refused, and says where its UI is."""
    ref, settings, driver = app.resource.ref, app.snapshot.settings, status.driver
    app_id = run_id(ref.name, status.current_attempt_summary.attempt_info.id, ref.uid)
    attempt = attempt_of(ref.namespace, ref.name, app_id)
    info = DriverInfo(pod_name=driver.name if driver else driver_name(ref.name, app.spec.spark_conf))
    with suppress(SpecError):  # The attempt then fails, with the same error.
        if driver and (ui := exposure.ui_endpoint(spec, Conf(app.spec.spark_conf), attempt, settings)):
            address = f"{ui.service}.{ref.namespace}.svc:{ui.port}"
            info = info.replace(ui_service_name=ui.service, ui_port=ui.port, ui_address=address)
            if ui.url:
                info = info.replace(ui_ingress_name=ui.ingress, ui_ingress_address=ui.url.geturl())
    return status.replace(
        driver_info=info,
        spark_application_id=app_id if driver else None,
        submission_id=attempt.submission_id,
        submission_attempts=(status.submission_attempts or 0) + 1,
        execution_attempts=(status.execution_attempts or 0) + bool(driver) or None,
        last_submission_attempt_time=_whole_seconds(app.now),
    )


def _executors(app: Application, status: KubeflowStatus, state: StateName) -> dict[str, str] | None:
    """Returns each executor's state. One whose end was not seen takes the application's outcome."""
    seen = {pod.ref.name: _OF_POD_PHASE.get(pod.phase, "UNKNOWN") for pod in app.scaled_pods}
    earlier = status.executor_state or {}
    states = {name: each if each in _ENDED else "UNKNOWN" for name, each in earlier.items()}
    states |= {name: each for name, each in seen.items() if name in earlier or _is_listed(name)}
    if state in STOPPING | FINAL:
        # Spark stops its executors at its end, so one that exits with an error after that has not failed.
        last = "COMPLETED" if status.phase == Phase.SUCCEEDED else "FAILED"
        states = {name: earlier[name] if earlier.get(name) in _ENDED else last for name in states}
    return states or None


def _is_listed(pod_name: str) -> bool:
    number = pod_name.rpartition("-")[2]
    return number.isdecimal() and int(number) <= _HIGHEST_EXECUTOR_ID


def _whole_seconds(time: datetime) -> datetime:
    return time.replace(microsecond=0)
