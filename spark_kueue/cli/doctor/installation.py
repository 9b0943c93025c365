"""Whether the CRDs and the operator are in place, and serve this namespace."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import javaproperties

from spark_kueue.cli.doctor.deployments import Deployed, find_deployed
from spark_kueue.cli.doctor.findings import Finding, Verdict
from spark_kueue.cli.doctor.rights import ADD_NAMESPACE, Needs, missing
from spark_kueue.cli.session import Session
from spark_kueue.controller.config.configuration import ConfigurationError, from_properties, overridden
from spark_kueue.controller.process.installed_crds import UnsuitableCrds, check_crds
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.cluster import CLUSTER
from spark_kueue.models.kinds import CONFIG_MAP, LOCAL_QUEUE, POD, RESOURCE_FLAVOR, SERVICE, WORKLOAD
from spark_kueue.models.settings import PREFIX, Settings

_LABELS = "app.kubernetes.io/component=operator-deployment,spark-role=operator"
_FILE = "spark-operator.properties"
# What the simplest job needs. The chart grants more.
_RIGHTS: Needs = {
    APPLICATION: "list watch patch",
    CLUSTER: "list watch patch",
    APPLICATION._replace(plural="sparkapplications/status"): "update",
    POD: "list watch create patch delete",
    SERVICE: "create",
    CONFIG_MAP: "create",
}
_KUEUE_RIGHTS: Needs = {
    WORKLOAD: "list watch create patch delete",
    WORKLOAD._replace(plural="workloads/status"): "patch",
    LOCAL_QUEUE: "list watch",
    RESOURCE_FLAVOR: "list watch",
}


@dataclass(frozen=True, slots=True)
class Operator:
    deployed: Deployed
    settings: Settings
    complaints: list[str]

    def watches(self, namespace: str) -> bool:
        watched = self.settings.watched_namespaces
        return not watched or "*" in watched or namespace in watched


async def check_definitions(session: Session) -> AsyncIterator[Finding]:
    try:
        await check_crds(session.api)
    except UnsuitableCrds as error:
        yield Finding(Verdict.FAIL, error.problem, error.remedy)
    else:
        yield Finding(Verdict.OK, "Both are installed and current.")


async def find_operators(session: Session) -> list[Operator]:
    """Those that serve the session's namespace come first."""
    found = [await _operator(session, each) for each in await find_deployed(session, _LABELS, _FILE)]
    return sorted(found, key=lambda operator: not operator.watches(session.namespace))


async def check_operator(session: Session, operators: list[Operator] | None) -> AsyncIterator[Finding]:
    if operators is None:
        yield Finding(Verdict.SKIP, "Not checked: you may not read its Deployment and ConfigMap.")
        return
    if not operators:
        cure = "Install the chart, unless `spark-kueue run` runs outside the cluster."
        yield Finding(Verdict.WARN, "No Deployment of it was found.", cure)
        return
    operator, *others = operators
    deployed, settings = operator.deployed, operator.settings
    title = f"{deployed.namespace}/{deployed.name}"
    if deployed.ready:
        yield Finding(Verdict.OK, f"{title} is ready.")
    else:
        yield Finding(Verdict.FAIL, f"{title} has no ready pod.", deployed.inspect)
    for complaint in operator.complaints:
        yield Finding(Verdict.WARN, complaint, "Mend it in the chart's operatorConfiguration.")
    if not operator.watches(session.namespace):
        watched = ", ".join(settings.watched_namespaces)
        cure = f"{ADD_NAMESPACE}, or in {PREFIX}watchedNamespaces."
        yield Finding(Verdict.FAIL, f"It watches {watched}, and not this namespace.", cure)
        return
    for other in others:
        if other.watches(session.namespace) and not (
            settings.label_selector and other.settings.label_selector
        ):
            text = f"{other.deployed.namespace}/{other.deployed.name} handles the same jobs."
            yield Finding(
                Verdict.FAIL, text, f"Remove one, or give each its own {PREFIX}reconciler.labelSelector."
            )
    needs = {**_RIGHTS, **(_KUEUE_RIGHTS if settings.kueue_enabled else {})}
    if lacking := await missing(session, deployed.account, needs):
        cure = "Upgrade the chart with operatorRbac's roles and bindings turned on."
        yield Finding(Verdict.FAIL, f"Service account {deployed.account.name} may not {lacking}.", cure)
    else:
        yield Finding(Verdict.OK, "It watches this namespace, and has the rights to.")


async def _operator(session: Session, deployed: Deployed) -> Operator:
    complaints: list[str] = []
    try:
        settings = from_properties(javaproperties.loads(deployed.configuration or ""), complaints.append)
    except (ConfigurationError, ValueError) as error:
        return Operator(deployed, Settings(), [f"Its properties are refused: {error}"])
    if settings.dynamic_config and settings.dynamic_config_source == "configMap":
        listed = await session.list(CONFIG_MAP, settings.namespace, labels=settings.dynamic_config_selector)
        for each in listed["items"]:
            settings = overridden(settings, each.get("data", {}), complaints.append)
    return Operator(deployed, settings, complaints)
