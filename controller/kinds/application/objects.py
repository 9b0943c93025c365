"""From an application's spec to its driver's objects and its request to Kueue."""

from collections.abc import Mapping
from datetime import timedelta

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.placement import Placement
from spark_kueue.controller.decision.plan import Plan, TemplateFile
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.kinds.application.view import Application, tolerations, view
from spark_kueue.controller.kueue.release import release
from spark_kueue.controller.kueue.request import Request, Scale, build_request
from spark_kueue.controller.lifecycle.preview import NO_TIME, preview_workloads
from spark_kueue.controller.lifecycle.publish import publish
from spark_kueue.controller.spark.driver import DriverObjects, build_driver, template_locations, validate
from spark_kueue.controller.spark.names import run_id
from spark_kueue.models.base import Object, SpecError

_OUTAGE_PATIENCE = timedelta(minutes=1)  # A hiccup of the template's server must not cost a job its turn.


def template_files(app: Application) -> dict[str, Object] | Plan:
    """The content of the files that the conf names, or a plan that has them read."""
    answers, files = app.snapshot.remembered.answers, {}
    for key, location in template_locations(app.spec).items():
        match answers.get(lookup := TemplateFile(location)):
            case SpecError() as error:
                raise SpecError(f"spec.sparkConf[{key}]", error.problem)
            case Notice() as trouble:
                steps = release(app) if _sits_on_quota(app, trouble) else ()
                return publish(app, app.status, trouble, before=steps, lookups=(lookup,))
            case None:
                return Plan(lookups=(lookup,))
            case content:
                files[location] = content
    return files


def _sits_on_quota(app: Application, trouble: Notice) -> bool:
    """Whether it has had quota, no pod and this trouble for too long."""
    reserved, since = app.workload and app.workload.holds("QuotaReserved"), app.stored.last_update_time
    if not (reserved and since) or app.stored.reason != trouble.reason or any(pod.live for pod in app.pods):
        return False
    return app.now >= max(reserved.last_transition_time, since) + _OUTAGE_PATIENCE


def driver_objects(
    app: Application, files: Mapping[str, Object], placements: Mapping[str, Placement] | None
) -> DriverObjects:
    snapshot, attempt = app.snapshot, app.status.current_attempt_summary.attempt_info.id
    key, settings, uid = snapshot.key, snapshot.settings, app.resource.ref.uid
    # A preview has no UID. A request for quota leaves the ID out, so that its hash follows only the spec.
    app_id = run_id(key.name, attempt, uid) if uid and placements != {} else None
    if app_id and app.lead and app.lead.driver:
        # The Service and the executors must match the driver, which an earlier operator may have created.
        app_id = app.lead.driver.app_id or app_id
    return snapshot.call_cache.call(
        build_driver, key.name, key.namespace, attempt, app.spec, settings, files, placements, app_id
    )


def quota_request(app: Application, files: Mapping[str, Object]) -> Request:
    objects, thresholds = driver_objects(app, files, {}), tolerations(app).instance_config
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


def preview(snapshot: Snapshot, resource: Resource, files: Mapping[str, Object]) -> list[Object]:
    app = view(snapshot, resource, NO_TIME)
    app.require_spec()
    validate(app.spec)
    workloads = preview_workloads(app, lambda: quota_request(app, files))
    driver = driver_objects(app, files, {} if workloads else None)
    return [*workloads, driver.pod, *driver.dependents, driver.conf]


def named_templates(snapshot: Snapshot, resource: Resource) -> Mapping[str, str]:
    return template_locations(view(snapshot, resource, NO_TIME).spec)
