"""Builds the driver's objects and the request to Kueue from an application's spec and pod template files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.decision.plan import Plan, TemplateFile
from spark_kueue.controller.decision.snapshot import Key, Remembered, Resource, Snapshot
from spark_kueue.controller.defaults.applying import template_files, with_defaults
from spark_kueue.controller.defaults.layers import Defaults
from spark_kueue.controller.kinds.application.view import Application, tolerations, view
from spark_kueue.controller.kueue.assignments import preview_placements
from spark_kueue.controller.kueue.release import release
from spark_kueue.controller.kueue.request import Request, Scale, build_request
from spark_kueue.controller.lifecycle.preview import NO_TIME, preview_workloads
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.spark.driver import DriverObjects, build_driver, template_locations, validate
from spark_kueue.controller.spark.names import run_id
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.settings import Settings

# An admitted job keeps its quota for this long while the server of a template file does not answer.
_TOLERATED_OUTAGE = timedelta(minutes=1)


def wait_for_templates(app: Application) -> Plan | None:
    """Returns a plan that fetches a missing pod template file, or None once all have been fetched."""
    for key, location in _template_files(app):
        match app.snapshot.remembered.answers.get(lookup := TemplateFile(location)):
            case SpecError() as error:
                raise SpecError(f"spec.sparkConf[{key}]", error.problem)
            case Notice() as outage:
                steps = release(app) if _wastes_quota(app, outage) else ()
                return publish(app, app.status, outage, before=steps, then=[Plan(lookups=(lookup,))])
            case None:
                return Plan(lookups=(lookup,))
    return None


def _template_files(app: Application) -> list[tuple[str, str]]:
    """Returns the property and the location of each template file of the job and of its defaults."""
    files, layers = [*template_locations(app.spec).items()], app.defaults.layers
    return files + template_files(app.resource.raw.get("spec", {}), layers) if layers else files


def _with_files_merged(own: Object, defaults: Defaults, files: Mapping[str, Object]) -> ApplicationSpec:
    """Returns the spec in which template files are merged with the defaults as inline templates are."""
    return ApplicationSpec.parse(with_defaults(own, defaults.layers, files), "spec")


def _wastes_quota(app: Application, outage: Notice) -> bool:
    """Whether the application has held quota without a pod for too long because of this outage."""
    reserved, since = app.workload and app.workload.holds("QuotaReserved"), app.stored.last_update_time
    if not (reserved and since) or app.stored.reason != outage.reason or any(pod.live for pod in app.pods):
        return False
    return app.now >= max(reserved.last_transition_time, since) + _TOLERATED_OUTAGE


def driver_objects(app: Application, placements: Mapping[str, Placement] | None) -> DriverObjects:
    """Builds the driver pod and the objects that it needs. Call `wait_for_templates` first.

    `placements` is None for a job without a queue, and empty when the pods are built only to ask for quota.
    """
    fetched = ((key, body) for key, body in app.snapshot.remembered.answers.items() if isinstance(body, dict))
    files = {key.location: body for key, body in fetched if isinstance(key, TemplateFile)}
    snapshot, attempt = app.snapshot, app.status.current_attempt_summary.attempt_info.id
    key, settings, uid = snapshot.key, snapshot.settings, app.resource.ref.uid
    # A preview has no UID. A request for quota leaves the ID out, so that its hash follows only the spec.
    app_id = run_id(key.name, attempt, uid) if uid and placements != {} else None
    if app_id and app.lead and app.lead.driver:
        # The Service and the executors must match the driver, which an earlier operator may have created.
        app_id = app.lead.driver.app_id or app_id
    spec = app.spec
    if files and app.defaults.layers:
        spec = snapshot.call_cache.call(
            _with_files_merged, app.resource.raw.get("spec", {}), app.defaults, files
        )
    build = _Builder(key, attempt, settings, files, placements, app_id, as_apache=app.dialect is None)
    if app.dialect:
        return app.dialect.build(app, spec, app_id, build)
    return snapshot.call_cache.call(_Builder.__call__, build, spec)


@dataclass(slots=True)
class _Builder:
    """Spark's builder with every argument but the spec. Unlike a closure, the call cache can compare it."""

    key: Key
    attempt: int
    settings: Settings
    files: Mapping[str, Object]
    placements: Mapping[str, Placement] | None
    app_id: str | None
    as_apache: bool

    def __call__(self, spec: ApplicationSpec) -> DriverObjects:
        return build_driver(
            self.key.name,
            self.key.namespace,
            self.attempt,
            spec,
            self.settings,
            self.files,
            self.placements,
            self.app_id,
            self.as_apache,
        )


def quota_request(app: Application) -> Request:
    """Returns what the application asks of Kueue: quota for its driver and its executors."""
    objects, thresholds = driver_objects(app, {}), tolerations(app).instance_config
    demand, scale = objects.demand, None
    if objects.executor is not None:
        scale = Scale(
            role=app.scaled_role,
            template=objects.executor,
            count=demand.instances,
            varies=demand.dynamic,
            minimum=max(demand.minimum if demand.dynamic else 0, thresholds.min_executors, 0),
            maximum=demand.maximum,
            needed_to_start=thresholds.init_executors,
        )
    return build_request(app.resource, "driver", objects.pod, scale)


def with_files(app: Application, files: Mapping[str, Object]) -> Application:
    """Returns the application as it is once these pod template files, given by location, have been read."""
    fetched = Remembered(answers={TemplateFile(location): body for location, body in files.items()})
    return replace(app, snapshot=replace(app.snapshot, remembered=fetched))


def preview(app: Application) -> list[Object]:
    """Returns the objects that a new application would get."""
    app.require_spec()
    validate(app.spec)
    workloads = preview_workloads(app, lambda: quota_request(app))
    driver = driver_objects(app, preview_placements(app, quota_request(app)) if workloads else None)
    return [*workloads, driver.pod, *driver.dependents, driver.conf]


def named_templates(snapshot: Snapshot, resource: Resource) -> Mapping[str, str]:
    """Returns the locations of the application's pod template files, by the property that names each."""
    return templates_of(view(snapshot, resource, NO_TIME))


def templates_of(app: Application) -> Mapping[str, str]:
    return dict(reversed(_template_files(app)))
