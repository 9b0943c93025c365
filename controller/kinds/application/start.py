"""Starts an attempt: takes an application from `Submitted` or `ScheduledToRestart` to `DriverRequested`.

The writes come in this order: the driver pod, the objects that it owns, the status, and the ConfigMap with
Spark's configuration. The pod cannot start without that ConfigMap. So Spark runs only in a pod that the
status has recorded, and a crash of the operator cannot make a job run twice.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from spark_kueue.controller.decision.metadata import annotated, owned_by
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.decision.plan import Create, Delete, Plan, Reuse, Step, Together
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.connect_server import refuse_under_multikueue
from spark_kueue.controller.kinds.application.edits import driver_record, spec_hash
from spark_kueue.controller.kinds.application.ending import end, end_at_time_limit
from spark_kueue.controller.kinds.application.objects import driver_objects, quota_request, wait_for_templates
from spark_kueue.controller.kinds.application.restart import restart_time
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application
from spark_kueue.controller.kueue.assignments import FlavorMissing, template_placements
from spark_kueue.controller.kueue.real_size import note_oversized_lead
from spark_kueue.controller.kueue.release import requeue
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.lifecycle.publish import publish, publish_while
from spark_kueue.controller.lifecycle.waiting import wait_for_turn
from spark_kueue.controller.spark.conf_map import tied_to_run, with_template_inside
from spark_kueue.controller.spark.driver import DriverObjects, validate
from spark_kueue.controller.spark.history_server import history_url
from spark_kueue.controller.spark.names import run_id
from spark_kueue.controller.spark.steps import EXECUTOR_TEMPLATE_FILE, TEMPLATE_KEY
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kinds import CONFIG_MAP
from spark_kueue.models.status import StateName

_EARLIER_DRIVER = Notice(reasons.PODS_TERMINATING, "Waiting for an earlier driver pod to go.")
_SLOW_START = timedelta(seconds=20)


def start(app: Application) -> Plan:
    """Waits for the backoff and for Kueue, and creates the driver pod. Once that exists, records it."""
    if app.lead:
        if _was_admitted(app, app.lead) and (noting := note_oversized_lead(app, app.lead)):
            return Plan((*noting, Delete(app.lead.ref)))  # Without its ConfigMap, Spark has not started.
        if app.lead.applied_hash not in (None, spec_hash(app)):  # The spec was edited meanwhile.
            return Plan((Delete(app.lead.ref),))
        return _record(app, app.lead)
    try:
        validate(app.spec)
        refuse_under_multikueue(app)
    except SpecError as error:
        return end(app, StateName.FAILED, reasons.INVALID_SPEC, str(error))
    # A pod is left here only if it was deleted before it was recorded, or did not stop in time.
    if any(pod.live and pod.deletion_grace for pod in app.pods) and (stopping := stop_pods(app)):
        return publish_while(app, stopping, _EARLIER_DRIVER)
    if not app.spec.suspend:
        if (restart_at := restart_time(app)) and app.now < restart_at:
            return publish(app, app.status, before=requeue(app), wake_at=restart_at)
        if out_of_time := end_at_time_limit(app):
            return out_of_time
    turn = wait_for_turn(app, lambda: quota_request(app), prepare=lambda: wait_for_templates(app))
    if isinstance(turn, Plan):
        return turn
    objects = _objects_of_run(app, turn.placements)
    # An executor template that the user wrote gets the ConfigMap that Spark would give it.
    if not _has_executor_template(app):
        objects = with_template_inside(objects)
    pod = annotated(objects.pod, {keys.APPLIED_HASH: spec_hash(app)})
    return Plan((Create(owned_by(app.resource.ref, pod)),), events=turn.events)


def _objects_of_run(app: Application, placements: Mapping[str, Placement] | None) -> DriverObjects:
    ref, attempt = app.resource.ref, app.status.current_attempt_summary.attempt_info.id
    return tied_to_run(driver_objects(app, placements), run_id(ref.name, attempt, ref.uid))


def _has_executor_template(app: Application) -> bool:
    """Whether the user wrote one. A translated spec always has one, which is made from its fields."""
    inline = app.spec.executor_spec and app.spec.executor_spec.pod_template_spec
    return (inline is not None and app.dialect is None) or EXECUTOR_TEMPLATE_FILE in app.spec.spark_conf


def _record(app: Application, driver: Pod) -> Plan:
    """Records the driver pod in the status, and creates the objects that it owns."""
    queue = app.workload.spec.queue_name if app.workload else app.status.queue or ""
    status = enter(app, StateName.DRIVER_REQUESTED, "The driver pod was created.")
    status = status.replace(driver=driver_record(app, driver))
    app_id = driver.driver.app_id if driver.driver else None
    link = history_url(app.snapshot.settings, driver.ref.namespace, app.spec.spark_conf, app_id)
    status = status.replace(current_attempt_summary=status.current_attempt_summary.replace(history_url=link))
    status = status.replace(queue=queue if _was_admitted(app, driver) else None)
    # To be suspended, the driver must be recorded first. A refused create must not delay that.
    if app.spec.suspend or isinstance(creates := creates_for(app, driver), Plan):
        return publish(app, status)
    return publish(app, status, before=creates[:-1], then=[Plan(creates[-1:], remember=(driver.ref.uid,))])


def _was_admitted(app: Application, driver: Pod) -> bool:
    """Whether the driver was started under Kueue.

    The pod's annotation says so, since the application's labels may have changed. A user can write that
    annotation too, so the Workload or the status must confirm it, unless Workloads cannot be listed.
    """
    known_to_kueue = app.workload or app.status.queue is not None or app.snapshot.kueue_problem
    return bool(driver.workload == app.workload_name and known_to_kueue)


def creates_for(app: Application, driver: Pod) -> tuple[Step, ...] | Plan:
    """Returns the steps that create the driver's objects, Spark's ConfigMap last, or a plan that waits."""
    if waiting := wait_for_templates(app):
        return waiting
    placements = None
    if _was_admitted(app, driver):
        if app.workload is None or not app.workload.admitted:
            return Plan()
        try:
            placements = template_placements(app, app.workload)
        except FlavorMissing as missing:
            return publish(app, app.status, missing.notice)
    objects = _objects_of_run(app, placements)
    # A pod that still waits says where it expects the template, since an earlier operator may have made it.
    awaited = driver.driver.awaited_keys if driver.driver else ()
    expected_inside = (objects.conf["metadata"]["name"], TEMPLATE_KEY) in awaited
    if expected_inside or not (awaited or _has_executor_template(app)):
        objects = with_template_inside(objects)
    dependents = tuple((_create_dependent(app, driver, each),) for each in objects.dependents)
    return *((Together(dependents),) if dependents else ()), Create(owned_by(driver.ref, objects.conf))


def restore_config_maps(app: Application, driver: Pod) -> Plan:
    """Creates the spec's ConfigMaps again for a pod that is slow to start, once for each such pod.

    Runs may share a ConfigMap that has the same name and content. It is deleted with the driver that owns it.
    """
    pending = [pod for pod in app.pods if pod.phase == "Pending" and pod.node and not pod.deleting]
    facts = app.snapshot.remembered.facts
    untried = [pod for pod in pending if f"restored/{pod.ref.uid}" not in facts]
    if not (app.spec.config_map_specs and untried):
        return Plan()
    due = datetime.fromisoformat(min(pod.created for pod in untried)) + _SLOW_START
    if app.now < due:
        return Plan(wake_at=due)
    try:
        if waiting := wait_for_templates(app):
            return Plan(lookups=waiting.lookups)
        built = driver_objects(app, None).dependents
    except SpecError:  # A template file has changed since the start.
        return Plan()
    names = {(CONFIG_MAP.name, each.name) for each in app.spec.config_map_specs}
    wanted = (each for each in built if (each["kind"], each["metadata"]["name"]) in names)
    remember = (driver.ref.uid, *(f"restored/{pod.ref.uid}" for pod in pending))
    return Plan(tuple(_create_dependent(app, driver, each) for each in wanted), remember=remember)


def _create_dependent(app: Application, driver: Pod, manifest: Object) -> Create:
    return Create(owned_by(driver.ref, manifest), reuse=Reuse(unless_labelled=app.name_label))
