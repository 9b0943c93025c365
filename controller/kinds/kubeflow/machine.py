"""Runs a Kubeflow application on the state machine of Apache's, with the few rules that differ."""

from collections.abc import Mapping
from datetime import datetime

from spark_kueue.controller.decision.plan import Plan
from spark_kueue.controller.decision.snapshot import Resource, Snapshot
from spark_kueue.controller.kinds.application.defaults import preview_of
from spark_kueue.controller.kinds.application.machine import advance
from spark_kueue.controller.kinds.application.objects import templates_of, with_files
from spark_kueue.controller.kinds.kubeflow import takeover
from spark_kueue.controller.kinds.kubeflow.adapter import adapt
from spark_kueue.controller.kinds.kubeflow.final_stops import stop_for_good
from spark_kueue.controller.kinds.kubeflow.projection import stored_status
from spark_kueue.controller.kinds.kubeflow.retries import run_again, with_backoff
from spark_kueue.controller.kinds.kubeflow.view import KubeflowDialect, view
from spark_kueue.controller.lifecycle.preview import NO_TIME
from spark_kueue.models.base import Object
from spark_kueue.models.status import FINAL, STOPPING, StateName


def decide_kubeflow(snapshot: Snapshot, resource: Resource, now: datetime) -> Plan:
    app = view(snapshot, resource, now)
    dialect = app.dialect
    assert isinstance(dialect, KubeflowDialect)
    if snapshot.rejection:
        return takeover.remove_leftover(app, snapshot.rejection) or advance(app)
    if resource.deleting:
        return advance(app)
    if takeover.is_foreign(app):
        return takeover.take_over(app)
    if app.state_name in FINAL and stored_status(app).submitted_spec_hash not in (None, dialect.spec_hash):
        return run_again(app)
    if app.state_name not in STOPPING | FINAL and (stopping := stop_for_good(app, resource)):
        return stopping
    if app.state_name == StateName.SCHEDULED_TO_RESTART:
        app = with_backoff(app, dialect.own_spec(app).restart_policy, dialect.spec_hash)
    return advance(app)


def preview(snapshot: Snapshot, resource: Resource, files: Mapping[str, Object]) -> list[Object]:
    return preview_of(with_files(view(snapshot, resource, NO_TIME), files))


def named_templates(snapshot: Snapshot, resource: Resource) -> Mapping[str, str]:
    return templates_of(view(snapshot, resource, NO_TIME))


def adapted_spec(resource: Resource) -> Object:
    return adapt(resource.raw["spec"], resource.ref.namespace, resource.ref.name).raw
