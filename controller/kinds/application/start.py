"""From `Submitted` or `ScheduledToRestart` to a driver that the status has recorded.

The order is the pod, its dependents, the status, and last the conf ConfigMap, without which the pod
cannot start. So Spark never runs in a pod that a crash could make us forget and create again.
"""

from datetime import datetime, timedelta

from spark_kueue.controller.decision.metadata import annotated, owned_by
from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import ConfirmNameFree, Create, Delete, Plan, Reuse, Step, Together
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.edits import driver_record, spec_hash
from spark_kueue.controller.kinds.application.ending import end, end_at_time_limit
from spark_kueue.controller.kinds.application.objects import driver_objects, quota_request, template_files
from spark_kueue.controller.kinds.application.restart import restart_time
from spark_kueue.controller.kinds.application.teardown import stop_pods
from spark_kueue.controller.kinds.application.view import Application
from spark_kueue.controller.kueue.assignments import FlavorMissing, template_placements
from spark_kueue.controller.kueue.real_size import note_oversized_lead
from spark_kueue.controller.kueue.release import requeue
from spark_kueue.controller.lifecycle.history import enter
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.lifecycle.waiting import (
    find_queue,
    wait_for_turn,
)
from spark_kueue.controller.spark.driver import validate
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kinds import CONFIG_MAP
from spark_kueue.models.status import StateName

_SLOW_START = timedelta(seconds=20)


def start(app: Application) -> Plan:
    if app.lead:
        if _was_admitted(app, app.lead) and (noting := note_oversized_lead(app, app.lead)):
            return Plan((*noting, Delete(app.lead.ref)))  # Spark has not started, since it has no conf yet.
        if app.lead.applied_hash not in (None, spec_hash(app)):  # An attempt is built from one spec.
            return Plan((Delete(app.lead.ref),))
        return _record(app, app.lead)
    try:
        validate(app.spec)
    except SpecError as error:
        return end(app, app.status, StateName.FAILED, reasons.INVALID_SPEC, str(error))
    # Only a driver that was deleted before we recorded it, or one that we have given up on, is left here.
    if any(pod.live and pod.deletion_grace for pod in app.pods) and (stopping := stop_pods(app)):
        notice = Notice(reasons.PODS_TERMINATING, "Waiting for an earlier driver pod to go.")
        return publish(app, app.status, notice, before=stopping.steps, wake_at=stopping.wake_at)
    if not app.spec.suspend:
        if (restart_at := restart_time(app)) and app.now < restart_at:
            return publish(app, app.status, before=requeue(app), wake_at=restart_at)
        if out_of_time := end_at_time_limit(app):
            return out_of_time
    if isinstance(queue := find_queue(app), Plan):
        return queue
    if isinstance(files := template_files(app), Plan):
        return files
    if isinstance(turn := wait_for_turn(app, queue, lambda: quota_request(app, files)), Plan):
        return turn
    objects = driver_objects(app, files, turn.placements)
    pod = annotated(objects.pod, {keys.APPLIED_HASH: spec_hash(app)})
    # A conf of this name that awaits the garbage collector would start the pod as another job.
    steps = ConfirmNameFree(Create(objects.conf)), Create(owned_by(app.resource.ref, pod))
    return Plan(steps, events=turn.events)


def _record(app: Application, driver: Pod) -> Plan:
    queue = app.workload.spec.queue_name if app.workload else app.status.queue or ""
    status = app.status.replace(driver=driver_record(app, driver))
    status = status.replace(queue=queue if _was_admitted(app, driver) else None)
    status = enter(app, status, StateName.DRIVER_REQUESTED, "The driver pod was created.")
    # It can only be suspended once it is recorded, which a refused create would hold up.
    if app.spec.suspend or isinstance(creates := creates_for(app, driver), Plan):
        return publish(app, status)
    return publish(app, status, before=creates[:-1], after=creates[-1:], remember=(driver.ref.uid,))


def _was_admitted(app: Application, driver: Pod) -> bool:
    """By the pod, since labels may have changed; but a user can write its annotation too."""
    known_to_kueue = app.workload or app.status.queue is not None or app.snapshot.kueue_problem
    return bool(driver.workload == app.workload_name and known_to_kueue)


def creates_for(app: Application, driver: Pod) -> tuple[Step, ...] | Plan:
    """The steps that make the driver's objects, with the conf last; or what they have to wait for."""
    if isinstance(files := template_files(app), Plan):
        return files
    placements = None
    if _was_admitted(app, driver):
        if app.workload is None or not app.workload.admitted:
            return Plan()
        try:
            placements = template_placements(app, app.workload)
        except FlavorMissing as missing:
            return publish(app, app.status, missing.notice)
    objects = driver_objects(app, files, placements)
    dependents = tuple((_create_dependent(app, driver, each),) for each in objects.dependents)
    return *((Together(dependents),) if dependents else ()), Create(owned_by(driver.ref, objects.conf))


def restore_config_maps(app: Application, driver: Pod) -> Plan:
    """Creates the spec's ConfigMaps again for a pod that is slow to start, once for each such pod.

    The job may have been using those of another run, which go when that run's driver goes.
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
        if isinstance(files := template_files(app), Plan):
            return Plan(lookups=files.lookups)
        built = driver_objects(app, files, None).dependents
    except SpecError:  # A template file has changed since the start.
        return Plan()
    names = {(CONFIG_MAP.name, each.name) for each in app.spec.config_map_specs}
    wanted = (each for each in built if (each["kind"], each["metadata"]["name"]) in names)
    remember = (driver.ref.uid, *(f"restored/{pod.ref.uid}" for pod in pending))
    return Plan(tuple(_create_dependent(app, driver, each) for each in wanted), remember=remember)


def _create_dependent(app: Application, driver: Pod, manifest: Object) -> Create:
    return Create(owned_by(driver.ref, manifest), reuse=Reuse(unless_labelled=app.name_label))
