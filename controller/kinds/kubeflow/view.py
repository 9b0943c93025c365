"""Builds the engine's `Application` for a resource of Kubeflow's API."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.kinds.application import view as engine
from spark_kueue.controller.kinds.application.view import Application
from spark_kueue.controller.kinds.kubeflow.adapter import Adapted, adapt, in_own_words
from spark_kueue.controller.kinds.kubeflow.objects import attempt_of, build_objects
from spark_kueue.controller.kinds.kubeflow.projection import project
from spark_kueue.controller.kinds.kubeflow.spec_hash import spec_hash
from spark_kueue.controller.spark.driver import DriverObjects
from spark_kueue.models import keys
from spark_kueue.models.application import ApplicationSpec
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.kubeflow_spec import KubeflowSpec
from spark_kueue.models.status import Status

_ASSUMED_VERSION = "4.0"  # Kubeflow's operator builds every driver with that version.
_NO_TIMEOUTS = {"driverStartTimeoutMillis": 0, "driverReadyTimeoutMillis": 0, "executorStartTimeoutMillis": 0}


@dataclass(frozen=True, slots=True, eq=False)
class KubeflowDialect:
    written: Object  # The spec as the user wrote it.
    adapted: Adapted
    spec_hash: str

    def own_spec(self, app: Application) -> KubeflowSpec:
        """Parses the user's spec. The model is large, and few decisions need it, so it is not kept."""
        written = {} if self.adapted.error else self.written
        return app.snapshot.call_cache.call(KubeflowSpec.parse, written, "spec")

    def completed(self, raw_spec: Object) -> Object:
        if error := self.adapted.error:
            raise SpecError(error.field, error.problem)
        tolerations = raw_spec["applicationTolerations"]
        timeouts = _NO_TIMEOUTS | tolerations.get("applicationTimeoutConfig", {})
        return raw_spec | {
            "runtimeVersions": {"sparkVersion": _ASSUMED_VERSION} | raw_spec.get("runtimeVersions", {}),
            "applicationTolerations": tolerations | {"applicationTimeoutConfig": timeouts},
        }

    def project(self, app: Application, status: Status) -> Status:
        return project(app, self.own_spec, self.spec_hash, status)

    def build(
        self,
        app: Application,
        spec: ApplicationSpec,
        app_id: str | None,
        build: Callable[[ApplicationSpec], DriverObjects],
    ) -> DriverObjects:
        ref, own = app.resource.ref, self.own_spec(app)
        attempt = attempt_of(ref.namespace, ref.name, app_id or "spark-application")
        try:
            return app.snapshot.call_cache.call(
                build_objects, own, spec, attempt, app.resource.labels, app.snapshot.settings, build
            )
        except SpecError as error:
            raise in_own_words(own, error) from None


def view(snapshot: Snapshot, resource: Resource, now: datetime) -> Application:
    ref = resource.ref
    dialect = snapshot.spec_cache.call(_translate, resource.raw["spec"], ref.namespace, ref.name)
    # As in Kubeflow's operator, an edit restarts a running application, unless the user has said otherwise.
    metadata = resource.raw["metadata"] | {
        "annotations": {keys.RESTART_ON_EDIT: "true", **resource.annotations}
    }
    translated = replace(resource, raw={"metadata": metadata, "spec": dialect.adapted.raw})
    return engine.view(snapshot, translated, now, dialect=dialect)


def _translate(raw: Object, namespace: str, name: str) -> KubeflowDialect:
    return KubeflowDialect(raw, adapt(raw, namespace, name), spec_hash(raw))
