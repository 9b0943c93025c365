"""What an edit of the spec means for an attempt that is running."""

from dataclasses import dataclass
from hashlib import sha256

import orjson

from controller.kinds.application.objects import driver_objects, quota_request, template_files
from controller.kinds.application.view import Application, tolerations
from controller.kueue.options import annotation_field, flag
from controller.plan import Lookup, Plan
from controller.pods import Pod
from controller.snapshot import Notice, Resource
from controller.spark.driver import validate
from models import keys
from models.application import ApplicationSpec, ApplicationTolerations
from models.base import SpecError
from models.status import EDIT_REFUSED, DriverRecord, Status

EDIT_PENDING = "EditPending"
# An edit of these needs no new driver.
_APPLIED_AT_ONCE = ("suspend", "applicationTolerations", "managedBy")
_PENDING = Notice(
    EDIT_PENDING,
    "The spec was edited, and the edit waits for the next attempt. To start that now, suspend and resume "
    f'the application, or set the annotation {keys.RESTART_ON_EDIT} to "true".',
)


@dataclass(frozen=True, slots=True)
class Edit:
    notice: Notice
    restart: bool = False  # The user wants a new attempt, and the new spec can run.
    lookups: tuple[Lookup, ...] = ()


def spec_hash(resource: Resource) -> str:
    built_from = {key: value for key, value in resource.raw["spec"].items() if key not in _APPLIED_AT_ONCE}
    return sha256(orjson.dumps(built_from, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def driver_record(app: Application, driver: Pod) -> DriverRecord:
    """Returns what the status keeps of the attempt. A driver that we took over counts as up to date."""
    stored = app.status.driver
    return DriverRecord(
        name=driver.ref.name,
        uid=driver.ref.uid,
        spec_hash=driver.applied_hash or (stored and stored.spec_hash) or spec_hash(app.resource),
        application_tolerations=tolerations(app).model_dump(by_alias=True, exclude_defaults=True),
    )


def with_kept_policies(stand_in: ApplicationSpec, resource: Resource, stored: Status) -> ApplicationSpec:
    """Gives the stand-in for an unreadable spec the policies that the attempt has had so far."""
    kept = stored.driver and stored.driver.application_tolerations
    if kept is None:
        kept = resource.raw["spec"].get("applicationTolerations", {})
    try:
        return stand_in.but(application_tolerations=ApplicationTolerations.parse(kept, "spec"))
    except SpecError:
        return stand_in


def pending_edit(app: Application, record: DriverRecord, unreadable: SpecError | None) -> Edit | None:
    """Returns None if the attempt runs the spec as it is now."""
    if unreadable is None and record.spec_hash == spec_hash(app.resource):
        return None
    try:
        if unreadable:
            raise unreadable
        validate(app.spec)
        if isinstance(files := template_files(app), Plan):
            return Edit(_PENDING, lookups=files.lookups)
        if app.workload:
            quota_request(app, files)
        else:
            driver_objects(app, files, None)
        wish = app.resource.annotations.get(keys.RESTART_ON_EDIT)
        return Edit(_PENDING, restart=flag(annotation_field(keys.RESTART_ON_EDIT), wish))
    except SpecError as error:
        return Edit(Notice(EDIT_REFUSED, f"The attempt runs on as it started. {error}", warning=True))
