"""Checks that nothing of Kubeflow's own operator is still at work where this operator serves its API."""

from collections.abc import AsyncIterator

from spark_kueue.client.doctor.deployments import DEPLOYMENT
from spark_kueue.client.doctor.findings import Finding, failure, ok, warning
from spark_kueue.client.doctor.kueue import find_kueue
from spark_kueue.client.doctor.kueue_configuration import read_configuration
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import Kind

_GROUP = "sparkoperator.k8s.io"
_STEPS = "docs/switching-from-kubeflow.md"
_CONNECT = Kind(f"{_GROUP}/v1alpha1", "SparkConnect", "sparkconnects")
_WEBHOOKS = [
    Kind(
        "admissionregistration.k8s.io/v1",
        f"{each}WebhookConfiguration",
        f"{each.lower()}webhookconfigurations",
        False,
    )
    for each in ("Mutating", "Validating")
]


async def check_kubeflow(session: Session) -> AsyncIterator[Finding]:
    problems = 0
    for check in (_controllers, _webhooks, _built_in_integration, _connect_servers):
        async for finding in check(session):
            problems += 1
            yield finding
    if not problems:
        yield ok("Its API is served, and nothing of its own operator interferes here.")


async def _controllers(session: Session) -> AsyncIterator[Finding]:
    for deployment in (await session.list(DEPLOYMENT, ""))["items"]:
        if deployment["spec"].get("replicas") and _controls(deployment, session.namespace):
            namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
            cure = f"kubectl scale deployment {name} -n {namespace} --replicas=0, as in {_STEPS}."
            yield failure(f"Its controller {namespace}/{name} still runs, so jobs would start twice.", cure)


def _controls(deployment: Object, namespace: str) -> bool:
    """Whether the Deployment runs Kubeflow's controller for this namespace, going by its command line."""
    for container in deployment["spec"]["template"]["spec"]["containers"]:
        arguments: list[str] = container.get("args", [])
        named = "spark" in container.get("image", "") or "spark" in container["name"]
        if named and arguments[:2] == ["controller", "start"]:
            given = (
                each.partition("=")[2].strip('"') for each in arguments if each.startswith("--namespaces=")
            )
            watched = next(given, "").split(",")
            selects = any(each.startswith("--namespace-selector") for each in arguments)
            return selects or "" in watched or namespace in watched
    return False


async def _webhooks(session: Session) -> AsyncIterator[Finding]:
    for kind in _WEBHOOKS:
        for configuration in (await session.list(kind, ""))["items"]:
            hooks = (
                each for each in configuration.get("webhooks", ()) if each["name"].endswith(f".{_GROUP}")
            )
            if any(_may_select(each, session.namespace) and not _spares_our_pods(each) for each in hooks):
                name = configuration["metadata"]["name"]
                cure = (
                    f"Narrow it to the pods that Kubeflow's operator started, or delete it, as in {_STEPS}."
                )
                yield failure(f"Its {kind.name} {name} still changes or refuses jobs and their pods.", cure)


def _spares_our_pods(webhook: Object) -> bool:
    """Whether it is narrowed to the pods of jobs that were taken over, whose new executors still need it."""
    only_pods = all(rule["resources"] == ["pods"] for rule in webhook.get("rules", ()))
    terms = webhook.get("objectSelector", {}).get("matchExpressions", ())
    return only_pods and {"key": keys.OPERATOR_NAME, "operator": "DoesNotExist"} in terms


def _may_select(webhook: Object, namespace: str) -> bool:
    """Whether the webhook's namespace selector leaves this namespace in, as far as its name tells."""
    by_name = (
        each
        for each in webhook.get("namespaceSelector", {}).get("matchExpressions", ())
        if each["key"] == keys.NAMESPACE_NAME and each["operator"] in ("In", "NotIn")
    )
    return all((namespace in each["values"]) == (each["operator"] == "In") for each in by_name)


async def _built_in_integration(session: Session) -> AsyncIterator[Finding]:
    kueue = await find_kueue(session)
    configuration = kueue and read_configuration(kueue.configuration)
    if configuration and (framework := f"{_GROUP}/sparkapplication") in configuration.frameworks:
        cure = f"Remove {framework} from its integrations.frameworks, as in {_STEPS}."
        yield failure(
            "Kueue's built-in integration is on, and would suspend jobs and delete Workloads.", cure
        )


async def _connect_servers(session: Session) -> AsyncIterator[Finding]:
    listed = await unless_hidden(session.list(_CONNECT, session.namespace))
    if names := ", ".join(each["metadata"]["name"] for each in (listed or {}).get("items", ())):
        cure = "Start each with spark-kueue connect NAME, as docs/spark-connect.md shows."
        yield warning(f"The kind SparkConnect is not served, so nothing looks after {names}.", cure)
