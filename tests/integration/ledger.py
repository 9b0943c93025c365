"""Checks that pods never exceeded their quota in a namespace's history, and that no extra outlasts its pods.

Pods and Workloads live in one etcd, so their resource versions put all their changes in one order.
A pod counts with what it requests after admission, and a Workload with what Kueue has charged for it.
"""

import re
import secrets
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import orjson
import urllib3

from e2e.sandbox import manifests, untidy
from e2e.sandbox.client import condition, is_true
from e2e.sandbox.quota import reserved_pods
from e2e.sandbox.simulator.status import spark_container
from e2e.sandbox.tenant import is_gated
from e2e.sandbox.waiting import PATIENCE, until
from spark_kueue.models import keys
from spark_kueue.models.quantity import quantity
from tests.integration.jobs import is_block, is_wave, workload_of


class Ledger:
    """A context manager for an empty namespace. It judges at the end, unless the block has failed."""

    def __init__(self, tenant):
        self._api = tenant.api
        self._marker = f"end-of-ledger-{secrets.token_hex(3)}"
        self._threads = ThreadPoolExecutor(2)
        self.changes, self.peak_cpu = [], 0

    def __enter__(self):
        self._recordings = [self._threads.submit(self._record, self._watch(k)) for k in ("Pod", "Workload")]
        return self

    def __exit__(self, failure, *_):
        # The last entry of each watch, so that we know that we have read all before it.
        pod = {"containers": [untidy.container("main")], "schedulingGates": [{"name": "never"}]}
        markers = (
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": self._marker}, "spec": pod},
            manifests.bare_workload(self._marker, "none"),
        )
        for marker in markers:
            self._api.create(marker)
            self._api.delete(marker["kind"], self._marker)
        recordings = [each.result(PATIENCE) for each in self._recordings]
        self._threads.shutdown()
        if not failure:
            end = min(_version(recording[-1]) for recording in recordings)
            changes = [change for recording in recordings for change in recording if _version(change) < end]
            self.changes = sorted(changes, key=_version)
            self.peak_cpu = _replay(self.changes, self._covered_resources())
            _check_no_self_preemption(self.history("Workload"))
            until(lambda: not self._holds_idle_quota(), "the quota of extras without pods to be given back")

    def history(self, kind):
        """Every version of the objects of a kind, in order. It is known once the block has ended."""
        return [change["object"] for change in self.changes if change["object"]["kind"] == kind]

    def created(self, kind):
        """The first version of each object of a kind."""
        added = (change["object"] for change in self.changes if change["type"] == "ADDED")
        return [each for each in added if each["kind"] == kind]

    def taken(self, resource="cpu"):
        """The requests of the jobs' pods on nodes, and the quota of their Workloads, each times seconds."""
        totals, rates, end = Counter(), {}, time.time()
        for change in self.changes:
            changed, rate = change["object"], 0
            if change["type"] == "DELETED" or "ownerReferences" not in changed["metadata"]:
                pass
            elif changed["kind"] == "Workload":
                rate = sum(_reserved(changed, role)[resource] for role in reserved_pods(changed))
            elif "nodeName" in changed["spec"] and _can_occupy_a_node(changed):
                rate = _requests(changed)[resource]
            uid = changed["metadata"]["uid"]
            totals[changed["kind"]] += float(rate - rates.get(uid, 0)) * (end - change["seen"])
            rates[uid] = rate
        return totals["Pod"], totals["Workload"]

    def _holds_idle_quota(self):
        """Whether an admitted block or wave has more slots than pods."""
        pods = Counter(map(workload_of, filter(_can_occupy_a_node, self._api.list("Pod"))))
        return any(
            sum(reserved_pods(each).values()) > pods[each["metadata"]["name"]]
            for each in self._api.list("Workload")
            if (is_block(each) or is_wave(each)) and is_true(each, "Admitted")
        )

    def _covered_resources(self):
        """The resources for which each ClusterQueue has a quota."""
        return {
            queue["metadata"]["name"]: {
                name
                for group in queue["spec"].get("resourceGroups", ())
                for name in group["coveredResources"]
            }
            for queue in self._api.list("ClusterQueue")
        }

    def _watch(self, kind):
        path, login = self._api.path(kind), self._api.login
        version = orjson.loads(self._api.request("GET", path))["metadata"]["resourceVersion"]
        return urllib3.PoolManager(ca_certs=str(login.authority)).request(
            "GET",
            f"{login.server}{path}?watch=true&resourceVersion={version}",
            headers={"Authorization": f"Bearer {login.token}"},
            preload_content=False,
        )

    def _record(self, watch):
        changes, rest = [], b""
        for chunk in watch.stream(None):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                changes.append(change := orjson.loads(line) | {"seen": time.time()})
                if change["object"]["metadata"]["name"] == self._marker:
                    watch.close()
                    return changes
        raise AssertionError("The watch ended early")


def _replay(changes, covered):
    """Returns the most CPUs that pods could occupy at once."""
    objects, peak = {"Pod": {}, "Workload": {}}, 0
    discarded = _discarded_lead_pods(changes)
    for change in changes:
        changed = change["object"]
        kind, name = changed["kind"], changed["metadata"]["name"]
        objects[kind][name] = changed
        if change["type"] == "DELETED":
            del objects[kind][name]
        used = defaultdict(Counter)
        for pod in filter(_can_occupy_a_node, objects["Pod"].values()):
            metadata = pod["metadata"]
            used[workload_of(pod), metadata["labels"][keys.ROLE]].update(
                Counter(pods=1) if metadata["uid"] in discarded else _requests(pod)
            )
        for (workload, role), requests in used.items():
            reserved = _reserved(objects["Workload"].get(workload), role)
            # A ClusterQueue cannot be charged for a resource that it does not cover.
            queue = reserved and objects["Workload"][workload]["status"]["admission"]["clusterQueue"]
            counted = {"pods", *covered.get(queue or None, requests)}
            assert all(requests[resource] <= reserved[resource] for resource in counted), (
                f"At version {_version(change)}, when {kind} {name} was {change['type'].lower()}, "
                f"{role} pods used {dict(requests)} of Workload {workload}, which had {dict(reserved)}"
            )
        peak = max(peak, sum(requests["cpu"] for requests in used.values()))
    return peak


def _check_no_self_preemption(workloads):
    """Fails if Kueue has preempted a base, or a block whose pods work, for an extra of the same job.

    A block that is not ready yet may have been admitted after the operator's last look at the job.
    """
    asking = {
        each["metadata"]["uid"]: each["metadata"] for each in workloads if is_block(each) or is_wave(each)
    }
    in_use = (
        each for each in workloads if each["metadata"]["uid"] not in asking or is_true(each, "PodsReady")
    )
    for victim in (each for each in in_use if is_true(each, "Preempted")):
        preemptor = asking.get(re.search(r"UID: ([\w-]+)", condition(victim, "Preempted")["message"])[1])
        assert not preemptor or preemptor["ownerReferences"] != victim["metadata"].get("ownerReferences"), (
            f"Workload {preemptor['name']} preempted {victim['metadata']['name']}, of the same job"
        )


def _version(change):
    return int(change["object"]["metadata"]["resourceVersion"])


def _can_occupy_a_node(pod):
    """Whether it is a pod of Spark's that is not gated and has not ended."""
    is_sparks = keys.ROLE in pod["metadata"].get("labels", {})
    return is_sparks and pod["status"]["phase"] not in ("Succeeded", "Failed") and not is_gated(pod)


def _discarded_lead_pods(changes):
    """The UIDs of the drivers and masters that were deleted before Spark started in them.

    Such a pod needs a slot but may be larger than it, since creating it is how the operator learns its size.
    """
    deleted, started = set(), set()
    for change in changes:
        pod, metadata = change["object"], change["object"]["metadata"]
        if pod["kind"] == "Pod" and metadata.get("labels", {}).get(keys.ROLE) in ("driver", "master"):
            if change["type"] == "DELETED" or "deletionTimestamp" in metadata:
                deleted.add(metadata["uid"])
            if _spark_has_started(pod):
                started.add(metadata["uid"])
    return deleted - started


def _spark_has_started(pod):
    name = spark_container(pod)["name"]
    states = [each["state"] for each in pod["status"].get("containerStatuses", ()) if each["name"] == name]
    return any(details.get("startedAt") for state in states for details in state.values())


def _requests(pod):
    """What the scheduler counts: an init container runs alone, but for the native sidecars before it."""

    def amounts(resources):
        return Counter({name: quantity(text) for name, text in resources.items()})

    def own(holder):
        return amounts(holder.get("resources", {}).get("requests", {}))

    spec, lasting, peak = pod["spec"], Counter(pods=1), Counter()
    for container in spec.get("initContainers", ()):
        peak |= lasting + own(container)
        if container.get("restartPolicy") == "Always":
            lasting += own(container)
    lasting = sum(map(own, spec["containers"]), lasting)
    return Counter({**(lasting | peak), **own(spec)}) + amounts(spec.get("overhead", {}))


def _reserved(workload, role):
    """What the Workload holds for pods of a role. No pod may use what a wave holds."""
    count = reserved_pods(workload).get(role) if workload and not is_wave(workload) else None
    if not count:
        return Counter()
    assigned = next(
        each for each in workload["status"]["admission"]["podSetAssignments"] if each["name"] == role
    )
    shares = {name: quantity(text) / assigned["count"] for name, text in assigned["resourceUsage"].items()}
    return Counter({name: share * count for name, share in shares.items()}, pods=count)
