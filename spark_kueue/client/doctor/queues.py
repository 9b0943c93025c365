"""Checks that a namespace's LocalQueues can admit a Spark job."""

from collections.abc import AsyncIterator

from spark_kueue.client.doctor.findings import Finding, Verdict, failure, ok, warning
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE, NAMESPACE
from spark_kueue.models.selectors import Selector

_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


async def check_queues(session: Session) -> AsyncIterator[Finding]:
    """Yields a finding for each LocalQueue. A broken one is only a warning while another works."""
    queues = (await session.list(LOCAL_QUEUE, session.namespace))["items"]
    if not queues:
        cure = "Create one that points to a ClusterQueue, as examples/queues/single.yaml does."
        yield warning("The namespace has no LocalQueue, so only unqueued jobs can run.", cure)
    namespace = await unless_hidden(session.find(NAMESPACE, session.namespace))
    findings = [await _check(session, queue, namespace) for queue in queues]
    usable = any(finding.verdict == Verdict.OK for finding in findings)
    for finding in findings:
        yield warning(finding.text, finding.cure) if usable and finding.verdict == Verdict.FAIL else finding


def selects(selector: Object, labels: Object) -> bool:
    """Returns whether a LabelSelector, with `matchLabels` and `matchExpressions`, matches the labels."""
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        values = ",".join(each.get("values", ()))
        terms.append(_OPERATORS[each["operator"]].format(key=each["key"], values=values))
    return Selector.parse(",".join(terms)).matches(labels)


async def _check(session: Session, queue: Object, namespace: Object | None) -> Finding:
    name, target = queue["metadata"]["name"], queue["spec"].get("clusterQueue", "")
    listed = await unless_hidden(session.list(CLUSTER_QUEUE, "", fields=f"metadata.name={target or '-'}"))
    if listed and not listed["items"]:
        cure = "Create it, or replace the LocalQueue with one that points to another."
        return failure(f"{name} points to ClusterQueue {target}, which does not exist.", cure)
    cluster_queue = listed["items"][0] if listed else None
    for each in filter(None, (cluster_queue, queue)):
        if finding := _inactive(name, each):
            return finding
    if cluster_queue and (finding := _unsuited(name, cluster_queue, namespace)):
        return finding
    return ok(f"{name} is active, in ClusterQueue {target}.")


def _inactive(name: str, queue: Object) -> Finding | None:
    title = f"{queue['kind']} {queue['metadata']['name']}"
    if queue["spec"].get("stopPolicy", "None") != "None":
        return failure(f"{name} admits nothing: {title} is stopped.", "Set its spec.stopPolicy to None.")
    conditions = queue.get("status", {}).get("conditions", ())
    active = next((each for each in conditions if each["type"] == "Active"), None)
    if active is None:
        return failure(f"Kueue has not taken up {title}.", "Check that Kueue runs, and read its log.")
    if active["status"] != "True":
        cure = "Create or mend the flavor, admission check or queue that is named."
        return failure(f"{name} admits nothing. {title}: {active['message']}", cure)
    return None


def _unsuited(name: str, cluster_queue: Object, namespace: Object | None) -> Finding | None:
    spec, title = cluster_queue["spec"], f"ClusterQueue {cluster_queue['metadata']['name']}"
    selector = spec.get("namespaceSelector")  # Without one, Kueue admits from no namespace.
    if selector is None or (namespace and not selects(selector, namespace["metadata"].get("labels", {}))):
        cure = "Label the namespace to match its spec.namespaceSelector, or set that to {}."
        return failure(f"{name} admits nothing: {title} does not select this namespace.", cure)
    covered = {resource for group in spec.get("resourceGroups", ()) for resource in group["coveredResources"]}
    if lacking := " or ".join(sorted({"cpu", "memory"} - covered)):
        cure = "Add it to coveredResources, unless Kueue's resources settings leave it out."
        return warning(f"{title} has no quota for {lacking}, which every Spark pod asks for.", cure)
    return None
