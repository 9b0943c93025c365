"""Each test runs on the simulated API server and on the real one, so they cannot differ in what it shows."""

from urllib.parse import urlencode

import orjson
import pytest

from e2e.sandbox import client, manifests
from e2e.sandbox.tenant import Tenant
from e2e.sandbox.waiting import stays, until
from spark_kueue.kube.api import ApiError, path
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.kinds import CONFIG_MAP, POD, SERVICE, STATEFUL_SET
from spark_kueue.models.selectors import Selector
from tests.simulation.clock import Clock, seconds_of
from tests.simulation.collector import Collector
from tests.simulation.objects import NAMESPACE, is_deleting, name_of, uid_of
from tests.simulation.pace import Pace
from tests.simulation.server import KINDS, Server

HOLD = "example.com/hold"


class Verbs:
    def create(self, body):
        return self.send("POST", path(KINDS[body["kind"]], self.namespace), body=body)

    def list(self, kind, selector=""):
        return self.send("GET", path(kind, self.namespace), {"labelSelector": selector})

    def get(self, resource):
        return self.send("GET", self._path(resource))

    def exists(self, resource):
        return name_of(resource) in map(name_of, self.list(KINDS[resource["kind"]])["items"])

    def patch(self, resource, body, subresource=""):
        return self.send("PATCH", self._path(resource) + subresource, body=body)

    def put(self, resource, subresource=""):
        return self.send("PUT", self._path(resource) + subresource, body=resource)

    def delete(self, resource, **options):
        return self.send("DELETE", self._path(resource), body=options)

    def _path(self, resource):
        return path(KINDS[resource["kind"]], self.namespace, name_of(resource))


class Simulated(Verbs):
    namespace = NAMESPACE

    def __init__(self):
        self._clock = Clock()
        self._server = Server(self._clock)
        Collector(self._clock, self._server, Pace())

    def send(self, method, target, params=None, body=None):
        return self._server.handle(method, target, params, body)

    def watch(self, kind, since, selector=""):
        changes = (change for change in self._server.changes[int(since) :] if change.kind == kind.name)
        return [(event, each.new) for each in changes if (event := each.event(Selector.parse(selector)))]

    def eventually(self, probe):
        while self._clock.step(horizon=60):
            pass
        assert probe()

    keeps = eventually


class Real(Verbs):
    def __init__(self, tenant):
        self._api, self.namespace = tenant.api, tenant.name

    def send(self, method, target, params=None, body=None):
        headers = {"content_type": client.MERGE_PATCH} if method == "PATCH" else {}
        try:
            return orjson.loads(
                self._api.request(method, f"{target}?{urlencode(params or {})}", body, **headers)
            )
        except client.ApiError as error:
            status = orjson.loads(str(error)[str(error).index("{") :])
            raise ApiError(error.status, status["reason"], status["message"]) from None

    def watch(self, kind, since, selector=""):
        query = {"watch": 1, "resourceVersion": since, "labelSelector": selector, "timeoutSeconds": 3}
        lines = self._api.request("GET", f"{path(kind, self.namespace)}?{urlencode(query)}").splitlines()
        return [(event["type"], event["object"]) for event in map(orjson.loads, lines)]

    def eventually(self, probe):
        until(probe)

    def keeps(self, probe):
        stays(probe)


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.cluster)])
def api(request):
    if request.param == "simulated":
        yield Simulated()
    else:
        with Tenant(request.getfixturevalue("plane")) as tenant:
            yield Real(tenant)


def app(name="job", **metadata):
    return manifests.application(name, metadata=metadata)


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def pod(name="pod", metadata=None, **spec):
    """No scheduler and no kubelet touches it."""
    spec = {"containers": [{"name": "main", "image": "none"}], "schedulerName": "nobody", **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(metadata or {})}, "spec": spec}


def owned_by(owner, *, blocking=True):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
    return {"ownerReferences": [reference | {"uid": uid_of(owner), "blockOwnerDeletion": blocking}]}


def version(resource):
    return resource["metadata"]["resourceVersion"]


def refusal(action, *arguments, **options):
    with pytest.raises(ApiError) as caught:
        action(*arguments, **options)
    return caught.value.code, caught.value.reason


def test_a_name_is_taken_once_and_a_namesake_has_another_uid(api):
    first = api.create(app())
    assert refusal(api.create, app()) == (409, "AlreadyExists")
    api.delete(first)
    for action, *rest in ((api.get,), (api.delete,), (api.patch, {})):
        assert refusal(action, first, *rest) == (404, "NotFound")
    second = api.create(app())
    assert uid_of(second) != uid_of(first)
    assert int(version(second)) > int(version(first))
    assert refusal(api.put, first, "/status") == (409, "Conflict")


def test_a_write_with_an_old_version_conflicts_even_if_it_changes_nothing(api):
    old = api.create(app())
    new = api.patch(old, {"spec": {"suspend": True}})
    assert int(version(new)) > int(version(old))
    assert refusal(api.patch, old, {"metadata": {"resourceVersion": version(old)}}) == (409, "Conflict")
    assert refusal(api.put, old | {"status": {"phase": "Failed"}}, "/status") == (409, "Conflict")


@pytest.mark.parametrize("manifest", [app(), pod()], ids=["application", "pod"])
def test_a_write_that_changes_nothing_keeps_the_version(api, manifest):
    created = api.create(manifest)
    assert version(api.patch(created, {"metadata": {"resourceVersion": version(created)}})) == version(
        created
    )
    assert api.watch(KINDS[manifest["kind"]], version(created)) == []


def test_a_merge_patch_merges_maps_replaces_lists_and_removes_nulls(api):
    created = api.create(app(labels={"a": "1", "b": "2"}, finalizers=[HOLD, "example.com/other"]))
    patched = api.patch(created, {"metadata": {"labels": {"a": None, "c": "3"}, "finalizers": [HOLD]}})
    assert (patched["metadata"]["labels"], patched["metadata"]["finalizers"]) == (
        {"b": "2", "c": "3"},
        [HOLD],
    )
    emptied = api.patch(created, {"metadata": {"labels": {"b": None, "c": None}, "finalizers": []}})
    assert not {"labels", "finalizers"} & emptied["metadata"].keys()


def test_status_and_spec_are_written_apart_and_only_the_spec_has_generations(api):
    created = api.create(app() | {"status": {"phase": "Failed"}})
    assert "status" not in created
    identity = {key: created[key] for key in ("apiVersion", "kind", "metadata")}
    written = api.put(identity | {"status": {"phase": "Running", "queue": "main"}}, "/status")
    assert written["spec"] == created["spec"]
    patched = api.patch(created, {"spec": {"suspend": True}, "status": {"queue": None}}, "/status")
    assert (patched["spec"], patched["status"]) == (created["spec"], {"phase": "Running"})
    labelled = api.patch(created, {"metadata": {"labels": {"a": "1"}}, "status": {"phase": "Failed"}})
    assert (labelled["status"], labelled["metadata"]["generation"]) == ({"phase": "Running"}, 1)
    assert api.patch(created, {"spec": {"suspend": True}})["metadata"]["generation"] == 2


def test_a_deletion_with_another_uid_conflicts(api):
    for created in api.create(app()), api.create(pod()):
        with pytest.raises(ApiError, match="UID") as caught:
            api.delete(created, preconditions={"uid": "another"})
        assert caught.value.code == 409
        assert api.exists(created)


def test_some_kinds_answer_a_deletion_with_the_object(api):
    service = {
        "apiVersion": "v1",
        "kind": SERVICE.name,
        "metadata": {"name": "a"},
        "spec": {"clusterIP": "None"},
    }
    replies = [api.delete(api.create(each))["kind"] for each in (app(), config_map("a"), pod(), service)]
    assert replies == ["Status", "Status", "Pod", "Service"]


def test_a_finalizer_holds_an_object_until_it_is_taken_off(api):
    created = api.create(app(finalizers=[HOLD]))
    marked = api.delete(created, propagationPolicy="Background")
    assert is_deleting(marked)
    assert (marked["metadata"]["deletionGracePeriodSeconds"], marked["metadata"]["generation"]) == (0, 2)
    assert version(api.delete(created, propagationPolicy="Background")) == version(marked)
    more = {"metadata": {"finalizers": [HOLD, "example.com/late"]}}
    assert refusal(api.patch, created, more) == (422, "Invalid")
    released = api.patch(created, {"metadata": {"finalizers": []}})
    assert (version(released), released["metadata"].get("finalizers")) == (version(marked), None)
    assert not api.exists(created)
    ((event, last),) = api.watch(APPLICATION, version(marked))
    assert (event, last["metadata"]["finalizers"]) == ("DELETED", [HOLD])
    assert int(version(last)) > int(version(marked))


def test_a_pod_on_a_node_goes_gracefully_and_forcing_moves_its_deadline(api):
    created = api.create(pod(nodeName="absent", terminationGracePeriodSeconds=600))
    marked = api.delete(created)
    assert marked["metadata"]["deletionGracePeriodSeconds"] == 600
    assert version(api.delete(created)) == version(marked)
    forced = api.delete(created, gracePeriodSeconds=0)
    assert not api.exists(created)
    first, second = (seconds_of(each["metadata"]["deletionTimestamp"]) for each in (marked, forced))
    assert first - second > 500
    assert forced["metadata"]["deletionGracePeriodSeconds"] == 0


@pytest.mark.parametrize(
    ("spec", "phase"),
    [
        ({}, "Pending"),
        ({"nodeName": "absent"}, "Succeeded"),
        ({"nodeName": "absent", "terminationGracePeriodSeconds": 0}, "Running"),
    ],
    ids=["unscheduled", "ended", "without grace"],
)
def test_other_pods_go_at_once_after_being_marked(api, spec, phase):
    created = api.patch(api.create(pod(**spec)), {"status": {"phase": phase}}, "/status")
    api.delete(created)
    assert not api.exists(created)
    events = [(event, is_deleting(each)) for event, each in api.watch(POD, version(created))]
    assert events == [("MODIFIED", True), ("DELETED", True)]


def test_only_a_gated_pod_may_gain_a_selector_and_no_pod_a_gate(api):
    gates = [{"name": "example.com/gate"}]
    created = api.create(pod(schedulingGates=gates, nodeSelector={"a": "1"}))
    assert created["status"]["phase"] == "Pending"
    assert refusal(api.patch, created, {"spec": {"nodeSelector": {"a": "2"}}}) == (422, "Invalid")
    lifted = api.patch(created, {"spec": {"schedulingGates": [], "nodeSelector": {"b": "2"}}})
    assert "schedulingGates" not in lifted["spec"]
    for change in ({"schedulingGates": gates}, {"nodeSelector": {"c": "3"}}, {"schedulerName": "other"}):
        assert refusal(api.patch, created, {"spec": change}) == (422, "Invalid")
    assert api.patch(created, {"spec": {"activeDeadlineSeconds": 1}})["spec"]["activeDeadlineSeconds"] == 1


def test_lists_and_watches_follow_labels(api):
    api.create(config_map("b", labels={"job": "x"}))
    api.create(config_map("a", labels={"job": "x"}))
    other = api.create(config_map("c"))
    listed = api.list(CONFIG_MAP, "job=x")
    assert list(map(name_of, listed["items"])) == ["a", "b"]
    assert int(version(listed)) >= int(version(other))
    for labels in ({"unrelated": "1"}, {"job": "x"}, {"job": "y"}, {"job": None}):
        api.patch(other, {"metadata": {"labels": labels}})
    api.delete(other)
    events = api.watch(CONFIG_MAP, version(listed), "job")
    assert [event for event, _ in events] == ["ADDED", "MODIFIED", "DELETED"]
    versions = [int(version(each)) for _, each in events]
    assert versions == sorted(set(versions))


def test_dependents_are_collected_even_if_they_come_after_their_owner_went(api):
    owner = api.create(app())
    child = api.create(pod(metadata=owned_by(owner)))
    grandchild = api.create(config_map("grandchild", **owned_by(child)))
    api.delete(owner, propagationPolicy="Background")
    namesake = api.create(app())
    late = api.create(config_map("late", **owned_by(owner)))
    api.eventually(lambda: not any(map(api.exists, (child, grandchild, late))))
    assert api.exists(namesake)


def test_a_foreground_deletion_waits_for_blocking_dependents_only(api):
    template = {"metadata": {"labels": {"a": "1"}}, "spec": pod()["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": {"a": "1"}}, "template": template}
    owner = api.create(
        {"apiVersion": "apps/v1", "kind": STATEFUL_SET.name, "metadata": {"name": "a"}, "spec": spec}
    )
    blocking = api.create(config_map("blocking", finalizers=[HOLD], **owned_by(owner)))
    other = api.create(config_map("other", finalizers=[HOLD], **owned_by(owner, blocking=False)))
    # The collector must have seen both before the deletion, and it sees ConfigMaps in order.
    marker = api.create(
        config_map("marker", **owned_by(owner | {"metadata": {"name": "gone", "uid": "gone"}}))
    )
    api.eventually(lambda: not api.exists(marker))
    assert api.delete(owner, propagationPolicy="Foreground")["metadata"]["finalizers"] == [
        "foregroundDeletion"
    ]
    api.eventually(lambda: is_deleting(api.get(blocking)) and is_deleting(api.get(other)))
    api.keeps(lambda: api.exists(owner))
    api.patch(blocking, {"metadata": {"finalizers": []}})
    api.eventually(lambda: not api.exists(owner))
    assert api.exists(other)
