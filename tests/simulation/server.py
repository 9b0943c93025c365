"""An API server with one namespace. test_conformance.py holds it to what the real one does.

Stored objects are never mutated, so versions share what did not change.
"""

from collections import defaultdict
from typing import NamedTuple

from spark_kueue.controller.kinds import TYPES
from spark_kueue.kube.api import ApiError
from spark_kueue.models import kinds
from spark_kueue.models.base import Object
from spark_kueue.models.selectors import Selector
from tests.simulation.clock import seconds_of, timestamp
from tests.simulation.objects import (
    JOBS,
    NAMESPACE,
    SCHEDULES,
    holds,
    is_deleting,
    is_live,
    kind_name,
    kind_of,
    labels_of,
)

FOREGROUND = "foregroundDeletion"
KINDS = {
    kind_name(kind.api_version, kind.name): kind
    for kind in (*kinds.BUILT_IN.values(), *(each.kind for each in TYPES))
}
_BY_PLURAL = {(kind.api_version, kind.plural): name for name, kind in KINDS.items()}
_WITH_GENERATION = {*JOBS, *SCHEDULES, "Workload", "StatefulSet", "Pod"}
_SERVERS_OWN = ("uid", "creationTimestamp", "generation", "deletionTimestamp", "deletionGracePeriodSeconds")


class Change(NamedTuple):
    seconds: float
    author: str
    kind: str
    old: Object | None
    new: Object  # If it is `gone`, its last form under the version of its removal.
    gone: bool

    def event(self, selector: Selector) -> str | None:
        """What a watch calls it. An object that stops matching is reported as deleted."""
        was = self.old is not None and selector.matches(labels_of(self.old))
        if not self.gone and selector.matches(labels_of(self.new)):
            return "MODIFIED" if was else "ADDED"
        return "DELETED" if was else None


class Server:
    def __init__(self, clock):
        self.objects = defaultdict(dict)  # By kind, then by name.
        self.listeners = defaultdict(list)  # By kind; those of None hear of all kinds, and first.
        self.changes = []
        self.author = "user"  # Whoever acts names itself here.
        self.admit_pod = lambda pod: pod  # The mutating webhooks.
        self._clock = clock

    @property
    def version(self):
        return len(self.changes)

    def handle(self, method, path, params=None, body=None):
        kind, name, status = locate(path)
        match method:
            case "GET" if name is None:
                items = self.list(kind, (params or {}).get("labelSelector", ""))
                return {"metadata": {"resourceVersion": str(self.version)}, "items": items}
            case "GET":
                return self.get(kind, name)
            case "POST" if params == {"dryRun": "All"}:
                return self.admit_pod(body)
            case "POST":
                return self.create(body)
            case "PUT":
                return self.replace(kind, name, body, status=status)
            case "PATCH":
                return self.patch(kind, name, body, status=status)
        return self.delete(kind, name, **(body or {}))

    def find(self, kind, name):
        return self.objects[kind].get(name)

    def get(self, kind, name):
        if (found := self.objects[kind].get(name)) is None:
            raise ApiError(404, "NotFound", f"{kind} {name} not found")
        return found

    def list(self, kind, selector=""):
        if not (objects := self.objects.get(kind)):
            return []
        matches = Selector.parse(selector).matches
        return [each for _, each in sorted(objects.items()) if matches(labels_of(each))]

    def create(self, body):
        kind, metadata = kind_of(body), _without_empty(body["metadata"])
        if metadata["name"] in self.objects[kind]:
            raise ApiError(409, "AlreadyExists", f"{kind} {metadata['name']} already exists")
        metadata |= {"uid": f"uid-{self.version + 1}", "creationTimestamp": self._clock.stamp()}
        if KINDS[kind].namespaced:
            metadata["namespace"] = NAMESPACE
        if kind in _WITH_GENERATION:
            metadata["generation"] = 1
        new = {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}
        if kind == "Pod":
            new |= {"spec": _without_empty(self.admit_pod(new)["spec"]), "status": {"phase": "Pending"}}
        return self._store(kind, None, new)

    def patch(self, kind, name, body, *, status=False):
        return self.replace(kind, name, _merged(self.get(kind, name), body), status=status)

    def replace(self, kind, name, body, *, status=False):
        old = self.get(kind, name)
        for key in ("uid", "resourceVersion"):
            if body["metadata"].get(key, old["metadata"][key]) != old["metadata"][key]:
                raise ApiError(409, "Conflict", f"{kind} {name} has been modified")
        new = old | {"status": body.get("status", {})} if status else _updated(kind, old, body)
        if kind == "Workload":
            _check_workload_edit(old, new)
        if is_deleting(new) and _nothing_holds(new["metadata"]):
            self._store(kind, old, old, gone=True)
            return new
        return old if new == old else self._store(kind, old, new)

    def bind(self, pod):
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": self._clock.stamp()}
        status = pod["status"] | {"conditions": [*pod["status"].get("conditions", ()), scheduled]}
        return self._store("Pod", pod, pod | {"spec": pod["spec"] | {"nodeName": "node"}, "status": status})

    def delete(self, kind, name, **options):
        current = self.get(kind, name)
        uid = current["metadata"]["uid"]
        if options.get("preconditions", {}).get("uid", uid) != uid:
            raise ApiError(409, "Conflict", "the UID in the precondition does not match the UID in record")
        metadata = self._marked(kind, current, options)
        if metadata != current["metadata"] and (kind == "Pod" or "finalizers" in metadata):
            current = self._store(kind, current, current | {"metadata": metadata})
        if not _nothing_holds(metadata):
            return current
        last = self._store(kind, current, current, gone=True)
        return last if kind in ("Pod", "Service") else {"kind": "Status", "status": "Success"}

    def _marked(self, kind, current, options):
        metadata = dict(current["metadata"])
        grace, earlier = options.get("gracePeriodSeconds"), metadata.get("deletionGracePeriodSeconds")
        if earlier is None:
            if kind != "Pod" or "nodeName" not in current["spec"] or not is_live(current):
                grace = 0
            elif grace is None:
                grace = current["spec"].get("terminationGracePeriodSeconds", 30)
            metadata |= {"deletionTimestamp": self._clock.stamp(grace), "deletionGracePeriodSeconds": grace}
            if "generation" in metadata:
                metadata["generation"] += 1
        elif grace is not None and grace < earlier:
            deadline = timestamp(int(seconds_of(metadata["deletionTimestamp"])) - earlier + grace)
            metadata |= {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
        elif earlier:
            return metadata
        if policy := options.get("propagationPolicy"):
            others = [name for name in metadata.get("finalizers", ()) if name != FOREGROUND]
            metadata["finalizers"] = others + [FOREGROUND] * (policy == "Foreground")
        return _without_empty(metadata)

    def _store(self, kind, old, new, *, gone=False):
        new = new | {"metadata": new["metadata"] | {"resourceVersion": str(self.version + 1)}}
        if gone:
            del self.objects[kind][new["metadata"]["name"]]
        else:
            self.objects[kind][new["metadata"]["name"]] = new
        self.changes.append(change := Change(self._clock.seconds, self.author, kind, old, new, gone))
        for listener in (*self.listeners[None], *self.listeners[kind]):
            listener(change)
        return new


def locate(path):
    """The kind, the name if there is one, and whether the status is meant."""
    root, _, tail = path.partition("/namespaces/")
    plural, *rest = tail.split("/")[1:]
    return _BY_PLURAL[root.split("/", 2)[2], plural], rest[0] if rest else None, rest[1:] == ["status"]


def _updated(kind, old, body):
    was = old["metadata"]
    metadata = _without_empty(body["metadata"]) | {key: was[key] for key in _SERVERS_OWN if key in was}
    metadata["resourceVersion"] = was["resourceVersion"]
    if is_deleting(old) and not set(metadata.get("finalizers", ())) <= set(was.get("finalizers", ())):
        raise ApiError(422, "Invalid", "no new finalizers can be added if the object is being deleted")
    new = {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}
    if "status" in old:
        new["status"] = old["status"]
    if kind == "Pod":
        new["spec"] = _without_empty(new["spec"])
        _check_pod_edit(old["spec"], new["spec"])
    if kind in _WITH_GENERATION and new["spec"] != old["spec"]:
        metadata["generation"] += 1
    return new


def _check_pod_edit(old, new):
    gates, selector = old.get("schedulingGates", ()), old.get("nodeSelector", {})
    free = {"activeDeadlineSeconds", "tolerations", "schedulingGates", *(["nodeSelector"] if gates else [])}
    if (
        any(old.get(key) != new.get(key) for key in (old.keys() | new.keys()) - free)
        or any(gate not in gates for gate in new.get("schedulingGates", ()))
        or not selector.items() <= new.get("nodeSelector", {}).items()
    ):
        raise ApiError(422, "Invalid", "pod updates may not change these fields")


def _check_workload_edit(old, new):
    """Refuses what Kueue's webhook and schema refuse while a Workload has quota."""
    if not holds(old, "QuotaReserved"):
        return
    before, after = (
        {each["name"]: each["count"] for each in workload["status"].get("reclaimablePods", ())}
        for workload in (old, new)
    )
    for was, now in zip(old["spec"]["podSets"], new["spec"]["podSets"], strict=True):
        if now | {"count": max(now["count"], was["count"])} != was:  # Only the count may fall.
            raise ApiError(403, "Forbidden", "spec.podSets: field is immutable")
    if holds(new, "QuotaReserved") and any(after.get(name, 0) < count for name, count in before.items()):
        raise ApiError(403, "Forbidden", "status.reclaimablePods: cannot be less than before")
    if ("priorityClassRef" in old["spec"]) != ("priorityClassRef" in new["spec"]):
        raise ApiError(422, "Invalid", "priorityClassRef is immutable while workload quota reserved")


def _nothing_holds(metadata):
    return not (metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds"))


def _without_empty(fields):
    return {key: value for key, value in fields.items() if value or value == 0}


def _merged(target, patch):
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged
