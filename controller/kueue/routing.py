"""Decides whether a job is queued, and in which LocalQueue. The rules follow Kueue's own integrations."""

from dataclasses import dataclass

from spark_kueue.controller.decision.notice import Notice
from spark_kueue.controller.decision.plan import Patch
from spark_kueue.controller.kueue.queued import Queued, Wait
from spark_kueue.models import keys, reasons
from spark_kueue.models.base import SpecError
from spark_kueue.models.names import is_subdomain
from spark_kueue.models.reason import Reason
from spark_kueue.models.selectors import Selector


@dataclass(frozen=True, slots=True)
class Unqueued:
    """The job runs without Kueue. There is a warning if it has a queue label that is ignored."""

    warning: Notice | None = None


def route(job: Queued) -> str | Unqueued | Wait:
    """Returns the name of the job's LocalQueue, which is empty if the job must be queued but names none.

    The result is a `Wait` while a default is written to the resource, or its namespace cannot be read.
    """
    resource, settings, catalog = job.resource, job.snapshot.settings, job.snapshot.catalog
    namespace, queue = resource.ref.namespace, resource.labels.get(keys.QUEUE_NAME, "")
    if not settings.kueue_enabled:
        return _ignored(queue, reasons.KUEUE_DISABLED, "the operator's Kueue integration is off")
    if job.prebuilt:
        return queue
    if not queue and keys.QUEUE_NAME in resource.annotations:
        raise SpecError(f"metadata.annotations[{keys.QUEUE_NAME}]", "must be a label, not an annotation")
    has_default = catalog.local_queues.get(namespace, "default") is not None
    if not (queue or has_default or settings.manage_jobs_without_queue_name):
        return Unqueued()

    selector = Selector.parse(settings.managed_jobs_namespace_selector)
    labels = catalog.namespace_labels.get("", namespace)
    if labels is None and any(term.key != keys.NAMESPACE_NAME for term in selector.terms):
        cause = catalog.namespace_labels.problem("") or "it has not been seen yet"
        message = f"Cannot match namespace {namespace} against managedJobsNamespaceSelector: {cause}."
        return Wait(Notice(reasons.KUEUE_ADMISSION_REQUEST_FAILED, message))
    if not selector.matches(labels or {keys.NAMESPACE_NAME: namespace}):
        cause = "the namespace is outside managedJobsNamespaceSelector"
        return _ignored(queue, reasons.KUEUE_NAMESPACE_UNMANAGED, cause)

    if not queue and has_default:
        # Without the label on the resource, Kueue's pod integration would queue the pods a second time.
        return Wait(None, (Patch(resource.ref, {"metadata": {"labels": {keys.QUEUE_NAME: "default"}}}),))
    if queue and not is_subdomain(queue):
        raise SpecError(f"metadata.labels[{keys.QUEUE_NAME}]", "must be a LocalQueue's name, in lower case")
    if not job.raw_spec.get("managedBy") and _uses_multikueue(job, queue):
        return Wait(None, (Patch(resource.ref, {"spec": {"managedBy": keys.MULTIKUEUE}}),))
    return queue


def _uses_multikueue(job: Queued, queue: str) -> bool:
    rules = found.checks if (found := job.cluster_queue(queue)) else ()
    checks = (job.snapshot.catalog.admission_checks.get("", rule.name) for rule in rules)
    return any(check and check.controller_name == keys.MULTIKUEUE for check in checks)


def _ignored(queue: str, reason: Reason, cause: str) -> Unqueued:
    message = f"The label {keys.QUEUE_NAME} is ignored and no quota is counted: {cause}."
    return Unqueued(Notice(reason, message) if queue else None)
