"""Notices that the spec of a running application was edited, and decides when the edit applies."""

from dataclasses import dataclass
from hashlib import sha256

import orjson

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Lookup
from spark_kueue.controller.decision.pods import Pod
from spark_kueue.controller.kinds.application.objects import driver_objects, quota_request, wait_for_templates
from spark_kueue.controller.kinds.application.view import Application, tolerations
from spark_kueue.controller.kueue.options import annotation_field, flag
from spark_kueue.controller.spark.driver import validate
from spark_kueue.models import keys, reasons
from spark_kueue.models.application import ApplicationTolerations
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.status import DriverRecord

# An edit of these fields needs no new driver.
_APPLIED_AT_ONCE = ("suspend", "applicationTolerations", "managedBy")
_PENDING = Notice(
    reasons.EDIT_PENDING,
    "The spec was edited, and the edit waits for the next attempt. To start that now, run spark-kueue "
    f'restart, or set the annotation {keys.RESTART_ON_EDIT} to "true".',
)


@dataclass(frozen=True, slots=True)
class Edit:
    """An edit of the spec that was made after the running attempt had started."""

    notice: Notice
    restart: bool = False  # The user wants a new attempt, and the new spec can run.
    lookups: tuple[Lookup, ...] = ()


def spec_hash(app: Application) -> str:
    """Returns a hash of the fields that a driver is built from."""
    own = {"hash": app.dialect.spec_hash} if app.dialect else app.resource.raw.get("spec", {})
    return app.snapshot.spec_cache.call(_hash, own, app.defaults.record)


def _hash(own: Object, defaults: str | None) -> str:
    built_from = {key: value for key, value in own.items() if key not in _APPLIED_AT_ONCE}
    if defaults:  # It stays the same for an attempt, even if a secret in the defaults changes.
        built_from["defaults"] = defaults
    return sha256(orjson.dumps(built_from, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def driver_record(app: Application, driver: Pod) -> DriverRecord:
    """Returns the value of `status.driver`. A driver that another operator created counts as up to date."""
    stored = app.status.driver
    return DriverRecord(
        name=driver.ref.name,
        uid=driver.ref.uid,
        spec_hash=driver.applied_hash or (stored and stored.spec_hash) or spec_hash(app),
        application_tolerations=app.snapshot.spec_cache.call(_policies, tolerations(app)),
    )


def _policies(config: ApplicationTolerations) -> Object:
    return config.model_dump(by_alias=True, exclude_defaults=True)


def pending_edit(app: Application, record: DriverRecord) -> Edit | None:
    """Returns the edit that waits or is invalid, or None if the attempt runs the current spec."""
    if app.spec_error is None and record.spec_hash == spec_hash(app):
        return None
    try:
        app.require_spec()
        validate(app.spec)
        if waiting := wait_for_templates(app):
            return Edit(_PENDING, lookups=waiting.lookups)
        if app.workload:  # Building the objects raises SpecError if the new spec cannot run.
            quota_request(app)
        else:
            driver_objects(app, None)
        wish = app.resource.annotations.get(keys.RESTART_ON_EDIT)
        return Edit(_PENDING, restart=flag(annotation_field(keys.RESTART_ON_EDIT), wish))
    except SpecError as error:
        return Edit(Notice(reasons.EDIT_REFUSED, f"The attempt runs on as it started. {error}"))
