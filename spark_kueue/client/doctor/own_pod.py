"""Checks whether Kueue treats the operator's own pod as a job, which may then wait in a queue for ever."""

from collections.abc import AsyncIterator

from spark_kueue.client.doctor.deployments import Deployed
from spark_kueue.client.doctor.findings import Finding, failure, ok
from spark_kueue.client.doctor.kueue import SET_UP, find_kueue
from spark_kueue.client.doctor.kueue_configuration import read_configuration
from spark_kueue.client.doctor.queues import selects
from spark_kueue.client.session import Session
from spark_kueue.models.kinds import LOCAL_QUEUE, NAMESPACE, POD

_GATE = {"name": "kueue.x-k8s.io/admission"}
# Kueue's Deployment webhook puts this on the pod template, and then gates each pod whatever its settings are.
_MARK = "kueue.x-k8s.io/pod-suspending-parent"
# The configuration that is assumed if Kueue's Deployment cannot be found.
_STOCK = "integrations: {frameworks: [pod, deployment]}"


async def check_own_pod(session: Session, operator: Deployed) -> AsyncIterator[Finding]:
    namespace = operator.namespace
    cause = await _cause(session, namespace)
    pods = (await session.list(POD, namespace, labels=operator.pod_selector))["items"]
    gated = [pod["metadata"] for pod in pods if _GATE in pod["spec"].get("schedulingGates", ())]
    waiting = [metadata["name"] for metadata in gated if "deletionTimestamp" not in metadata]
    caught = waiting or _MARK in operator.pod_annotations
    if not (cause or caught):
        yield ok("Kueue leaves it alone.")
        return
    effect = f"Kueue holds {waiting[0]} in a queue" if waiting else "Kueue will queue the next one"
    cures = []
    if cause:
        cures.append(
            f"Leave namespace {namespace} out of Kueue's managedJobsNamespaceSelector, as {SET_UP} does. "
            "If jobs run there too, first move the operator to a namespace of its own."
        )
    if caught:
        cures.append(
            f"To undo what Kueue did, run `kubectl delete deployment {operator.name} -n {namespace}`, "
            "then upgrade the chart or apply the manifest again."
        )
    why = cause or "Kueue took the Deployment for a job earlier"
    yield failure(f"{effect}, because {why}.", " ".join(cures))


async def _cause(session: Session, namespace: str) -> str | None:
    """Returns why Kueue's webhooks would queue a pod that names no queue, or None if they would not."""
    kueue = await find_kueue(session)
    configuration = read_configuration(kueue.configuration if kueue else _STOCK)
    if configuration is None or not {"pod", "deployment"} & configuration.frameworks:
        return None
    if (selector := configuration.managed_jobs_namespace_selector) is None:
        is_managed = namespace not in ("kube-system", kueue.namespace if kueue else "kueue-system")
    else:
        found = await session.find(NAMESPACE, namespace)
        is_managed = found is not None and selects(selector, found["metadata"]["labels"])
    if not is_managed:
        return None
    if configuration.manage_jobs_without_queue_name:
        return f"manageJobsWithoutQueueName is on and covers namespace {namespace}"
    if await session.find(LOCAL_QUEUE, "default", namespace):
        return f"namespace {namespace} has a LocalQueue named default"
    return None
