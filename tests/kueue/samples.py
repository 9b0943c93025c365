"""Small jobs, pods and Workloads for table tests."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from spark_kueue.controller.decision.plan import Ref
from spark_kueue.controller.decision.pod_parser import parse_pod
from spark_kueue.controller.decision.snapshot import Key, Remembered, Resource, Snapshot
from spark_kueue.controller.kueue.blocks import gated_pods
from spark_kueue.controller.kueue.queued import Queued
from spark_kueue.controller.lifecycle.preview import EMPTY_CATALOG
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION, APPLICATION_TYPE
from spark_kueue.models.kueue import ResourceFlavor, Workload
from spark_kueue.models.settings import Settings

NOW = datetime(2030, 1, 1, 0, 0, 30, tzinfo=UTC)
ADMITTED = {"QuotaReserved": True, "Admitted": True}


@dataclass
class Lister:
    by_name: dict = field(default_factory=dict)
    trouble: str | None = None

    def get(self, _, name):
        return self.by_name.get(name)

    def values(self):
        return self.by_name.values()

    def problem(self, _):
        return self.trouble


def stamp(seconds=0):
    return f"{NOW + timedelta(seconds=seconds):%FT%TZ}"


def identity(name):
    return {
        "namespace": "ns",
        "name": name,
        "uid": name,
        "resourceVersion": "1",
        "creationTimestamp": stamp(),
    }


def resource(labels=None, annotations=None):
    metadata = {"labels": labels or {}, "annotations": annotations or {}}
    return Resource(Ref(APPLICATION, "ns", "pi", "pi", "1"), {"metadata": metadata, "spec": {}})


def job(
    base=None,
    extras=(),
    labels=None,
    now=NOW,
    settings=None,
    answers=None,
    notes=(),
    others=(),
    status=None,
    **shelves,
):
    flavors = Lister({name: ResourceFlavor(node_labels={"pool": name}) for name in ("usual", "spot")})
    catalog = replace(EMPTY_CATALOG, **({"flavors": flavors} | shelves))
    own, memory = (
        resource(labels),
        Remembered(answers=answers or {}, notes={note.name: note for note in notes}),
    )
    own = replace(own, status=status or own.status)
    snapshot = Snapshot(
        APPLICATION_TYPE,
        Key(APPLICATION, "ns", "pi"),
        own,
        (),
        (),
        (),
        None,
        catalog,
        Settings(**(settings or {})),
        memory,
        active_workloads={("ns", "main"): {each.name: each for each in (base, *extras, *others) if each}},
    )
    return Queued(snapshot, own, now, {}, {keys.APP_NAME: "pi"}, "base", base, tuple(extras), "executor", ())


def pod_spec(cpu="1", **more):
    return {"containers": [{"name": "spark", "resources": {"requests": {"cpu": cpu}}}], **more}


def pod(
    name,
    on=None,
    *,
    cpu="1",
    gates=(),
    ready=True,
    deadline=None,
    node="node",
    age=0,
    profile="0",
    spec=None,
    **more,
):
    """An executor. It is behind our gate unless it is `on` a Workload."""
    gates = [{"name": gate} for gate in (*(() if on else (keys.QUOTA_GATE,)), *gates)]
    metadata = identity(name) | {
        "creationTimestamp": stamp(-age),
        "ownerReferences": [{"kind": "Pod", "name": "driver", "uid": "driver"}],
        "labels": {keys.APP_NAME: "pi", keys.ROLE: "executor", "spark-exec-resourceprofile-id": profile},
        "annotations": {keys.WORKLOAD: on} if on else {},
        **({} if deadline is None else {"deletionTimestamp": stamp(deadline)}),
    }
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    spec = pod_spec(cpu, schedulingGates=gates, nodeName=node if on else None) | (spec or {})
    metadata |= more
    return parse_pod({"metadata": metadata, "spec": spec, "status": running if on else {}}, keys.APP_NAME)


def workload(
    conditions=None,
    *,
    name="base",
    count=2,
    granted=None,
    flavor="usual",
    host=None,
    asks=None,
    annotations=None,
    status=None,
    message="why",
    usage=None,
    cpu="1",
    **spec,
):
    """A condition is a bool, or a bool and a reason. All changed a minute ago."""
    conditions = ADMITTED if conditions is None else conditions
    listed = [
        {
            "type": kind,
            "status": str(holds),
            "reason": reason,
            "message": message,
            "lastTransitionTime": stamp(-60),
        }
        for kind, value in conditions.items()
        for holds, reason in [value if isinstance(value, tuple) else (value, kind)]
    ]
    assignment = {"name": "executor", "count": granted or count, "flavors": {"cpu": flavor}}
    assignment["resourceUsage"] = usage or {}
    if host:
        hosts = [{"domainCount": 1, "valuesPerLevel": [{"universal": host}]}]
        assignment["topologyAssignment"] = {"levels": ["kubernetes.io/hostname"], "slices": hosts}
    admission = {"clusterQueue": "all", "podSetAssignments": [assignment]}
    pod_set = {
        "name": "executor",
        "count": count,
        "template": {"spec": pod_spec(cpu)},
        "topologyRequest": asks,
    }
    metadata = {
        "annotations": annotations or {},
        "finalizers": [keys.RESOURCE_IN_USE],
        "ownerReferences": [{"kind": "SparkApplication", "name": "pi", "uid": "pi"}],
    }
    return Workload.model_validate(
        {
            "metadata": identity(name) | metadata,
            "spec": {"queueName": "main", "priority": 0, "podSets": [pod_set], **spec},
            "status": {
                "conditions": listed,
                "admission": admission if conditions.get("QuotaReserved") is True else None,
                **(status or {}),
            },
        }
    )


def elastic(count=1, **more):
    return workload(count=count, annotations={keys.ELASTIC_MINIMUM: "1"}, **more)


def extra(pod_name, conditions=None, like=None, wave=False, **more):
    """A block for pods `like` a gated one. By default it is admitted and ready, and has the first rank."""
    conditions = ADMITTED | {"PodsReady": True} if conditions is None else conditions
    (gated,) = gated_pods([like or pod("any")])
    annotations = {keys.EXTRA_FOR_POD: pod_name, keys.EXTRA_SHAPE: gated.shape}
    usual = {"count": 1, "annotations": annotations | ({keys.WAVE: "true"} if wave else {}), "priority": -4}
    return workload(conditions, name=f"extra-{pod_name}", **(usual | more))
