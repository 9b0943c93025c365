"""Checks what users and service accounts may do, by asking the API server for access reviews."""

from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple, TypeAlias

from spark_kueue.client.doctor.findings import Finding, failure, ok, warning
from spark_kueue.client.session import Session, run_all
from spark_kueue.controller.kinds import TYPES
from spark_kueue.models.kinds import CONFIG_MAP, POD, SERVICE, WORKLOAD, Kind

Needs: TypeAlias = Mapping[Kind, str]  # Verbs, separated by spaces.

MAIN_KIND = TYPES[0].kind  # Rights to submit and to write a status are checked for this kind only.
_SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_USER: Needs = {
    MAIN_KIND: "get list watch create patch delete",
    POD: "list watch",
    POD._replace(plural="pods/log"): "get",
    WORKLOAD: "list",
}
_DRIVER: Needs = {POD: "get list watch create patch delete", CONFIG_MAP: "create delete", SERVICE: "delete"}
ADD_NAMESPACE = "List the namespace in the chart's workloadResources.namespaces.data"


class Account(NamedTuple):
    namespace: str
    name: str


async def missing(session: Session, account: Account | None, needs: Needs) -> str:
    """Lists the needs that the account, or else the user, lacks in the session's namespace."""
    asked = [(kind, verb) for kind, verbs in needs.items() for verb in verbs.split()]
    answers = await run_all(_allowed(session, account, kind, verb) for kind, verb in asked)
    denied: dict[str, list[str]] = {}
    for (kind, verb), allowed in zip(asked, answers, strict=True):
        if not allowed:
            denied.setdefault(kind.plural, []).append(verb)
    return "; ".join(f"{', '.join(verbs)} {plural}" for plural, verbs in denied.items())


async def check_user(session: Session) -> AsyncIterator[Finding]:
    if lacking := await missing(session, None, _USER):
        yield warning(f"You may not {lacking}.", "Ask for a Role with those verbs in this namespace.")
    else:
        yield ok("You may submit, follow and steer jobs.")


async def check_drivers(session: Session, name: str) -> AsyncIterator[Finding]:
    if await session.find(_SERVICE_ACCOUNT, name) is None:
        cure = f"{ADD_NAMESPACE}, or name the drivers' account with --service-account."
        yield failure(f"There is no service account {name}.", cure)
    elif lacking := await missing(session, Account(session.namespace, name), _DRIVER):
        cure = f"{ADD_NAMESPACE}, or bind the ClusterRole spark-workload-clusterrole to the account."
        yield failure(f"Service account {name} may not {lacking}.", cure)
    else:
        yield ok(f"Service account {name} may run executors.")


async def _allowed(session: Session, account: Account | None, kind: Kind, verb: str) -> bool:
    resource, _, subresource = kind.plural.partition("/")
    attributes = {
        "namespace": session.namespace if kind.namespaced else "",
        "verb": verb,
        "group": kind.group,
        "resource": resource,
        "subresource": subresource,
    }
    spec: dict[str, object] = {"resourceAttributes": attributes}
    if account:
        groups = ["authenticated", "serviceaccounts", f"serviceaccounts:{account.namespace}"]
        spec["user"] = f"system:serviceaccount:{account.namespace}:{account.name}"
        spec["groups"] = [f"system:{group}" for group in groups]
    reviews = f"/apis/authorization.k8s.io/v1/{'' if account else 'self'}subjectaccessreviews"
    return bool((await session.api.request("POST", reviews, body={"spec": spec}))["status"]["allowed"])
