"""Which step of its life an application is at."""

from datetime import datetime

from controller.kinds.application import ending, start
from controller.kinds.application.edits import with_kept_policies
from controller.kinds.application.observe import observe
from controller.kinds.application.rejections import after_rejection
from controller.kinds.application.view import view
from controller.kinds.delegated import follow_worker
from controller.kinds.job import read_spec, stored_status
from controller.plan import Plan
from controller.snapshot import Resource, Snapshot
from models.application import ApplicationSpec
from models.base import SpecError
from models.spec import RuntimeVersions
from models.status import ACTIVE, INVALID_SPEC, STOPPING, UNSTARTED, Summary

_EMPTY_SPEC = ApplicationSpec(runtime_versions=RuntimeVersions(spark_version=""))


def decide_application(snapshot: Snapshot, resource: Resource, now: datetime) -> Plan:
    spec, unreadable = read_spec(snapshot, resource, _EMPTY_SPEC)
    if unreadable:
        spec = with_kept_policies(spec, resource, stored_status(snapshot, resource))
    app = view(snapshot, resource, spec, now)
    if snapshot.rejection:
        return after_rejection(app, snapshot.rejection)
    if resource.deleting:
        return ending.clean_up_for_deletion(app)
    if app.delegated and (plan := follow_worker(app)):
        return plan
    if app.summary in UNSTARTED:
        try:
            if unreadable:
                raise unreadable
            return start.start(app)
        except SpecError as error:
            return ending.end(app, app.status, Summary.SCHEDULING_FAILURE, INVALID_SPEC, str(error))
    if app.summary in ACTIVE:
        return observe(app, unreadable)
    if app.summary == Summary.SUSPENDED:
        return ending.while_suspended(app)
    return ending.clean_up(app) if app.summary in STOPPING else ending.after_the_end(app)
