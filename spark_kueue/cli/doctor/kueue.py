"""Whether Kueue runs, in a version and with settings that suit the operator."""

import re
from collections.abc import AsyncIterator, Iterator

from spark_kueue.cli.doctor.deployments import Deployed, find_deployed
from spark_kueue.cli.doctor.findings import Finding, Verdict
from spark_kueue.cli.doctor.installation import Operator
from spark_kueue.cli.doctor.kueue_configuration import Configuration, read_configuration
from spark_kueue.cli.doctor.rights import missing
from spark_kueue.cli.session import Session
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.cluster import CLUSTER
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.settings import PREFIX

OLDEST_TESTED = (0, 19)
_OUR_KINDS = (APPLICATION, CLUSTER)
_FRAMEWORKS = [f"{kind.name}.v1.{kind.group}" for kind in _OUR_KINDS]
# These turn Kueue's pod webhook on, or take a cluster's StatefulSets for jobs.
_POD_INTEGRATIONS = {"pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"}
SET_UP = '"Set up Kueue" in docs/install.md'
_UPGRADE = "Install Kueue {}.{} or later.".format(*OLDEST_TESTED)


async def is_served(session: Session) -> bool:
    groups = (await session.api.request("GET", "/apis"))["groups"]
    return any(
        version["groupVersion"] == WORKLOAD.api_version for group in groups for version in group["versions"]
    )


async def find_kueue(session: Session) -> Deployed | None:
    labels = "app.kubernetes.io/name=kueue,control-plane=controller-manager"
    return next(iter(await find_deployed(session, labels, "controller_manager_config.yaml")), None)


async def check_kueue(session: Session, operator: Operator | None, *, served: bool) -> AsyncIterator[Finding]:
    if operator and not operator.settings.kueue_enabled:
        cure = "To use Kueue, set the chart's operatorRbac.kueue.enabled to true."
        yield Finding(
            Verdict.WARN, "The operator's Kueue integration is off: queue labels are ignored.", cure
        )
        return
    if not served:
        yield Finding(
            Verdict.FAIL, f"{WORKLOAD.api_version} is not served, so jobs with a queue wait.", _UPGRADE
        )
        return
    kueue = await find_kueue(session)
    if kueue is None:
        cure = "If it runs elsewhere, check that its integrations.externalFrameworks lists our kinds."
        yield Finding(Verdict.WARN, "Its API is served, but no Deployment of it was found.", cure)
        return
    yield _version(kueue)
    configuration = read_configuration(kueue.configuration)
    if configuration is None:
        yield Finding(
            Verdict.FAIL, "Its configuration cannot be read.", f"Mend its ConfigMap in {kueue.namespace}."
        )
        return
    findings = list(_settings(configuration, operator))
    for finding in findings or [Finding(Verdict.OK, "Its settings suit the operator.")]:
        yield finding
    listed = not _unlisted(configuration)
    if listed and (
        lacking := await missing(session, kueue.account, dict.fromkeys(_OUR_KINDS, "get list watch"))
    ):
        cure = "Name its service account under the chart's operatorRbac.kueue."
        yield Finding(Verdict.FAIL, f"Service account {kueue.account.name} may not {lacking}.", cure)


def _version(kueue: Deployed) -> Finding:
    if not kueue.ready:
        return Finding(Verdict.FAIL, f"Deployment {kueue.name} has no ready pod.", kueue.inspect)
    tag = re.search(r":v?((\d+)\.(\d+)[^/@]*)(@.*)?$", kueue.image)
    if tag is None:
        return Finding(Verdict.OK, "It is ready. Its image's tag names no version.")
    if (int(tag[2]), int(tag[3])) < OLDEST_TESTED:
        return Finding(
            Verdict.WARN, f"Version {tag[1]} is older than any that the operator is tested with.", _UPGRADE
        )
    return Finding(Verdict.OK, f"Version {tag[1]} is ready.")


def _settings(configuration: Configuration, operator: Operator | None) -> Iterator[Finding]:
    if _POD_INTEGRATIONS & configuration.frameworks and (unlisted := _unlisted(configuration)):
        cure = f"Add {' and '.join(unlisted)} to its integrations.externalFrameworks, as {SET_UP} does."
        yield Finding(Verdict.WARN, "Its pod integration may queue Spark's pods a second time.", cure)
    theirs = bool(configuration.manage_jobs_without_queue_name)
    if operator and theirs != operator.settings.manage_jobs_without_queue_name:
        effect = "run outside any quota" if theirs else "wait, unlike other jobs"
        cure = f"Set {PREFIX}kueue.manageJobsWithoutQueueName={str(theirs).lower()}"
        yield Finding(
            Verdict.WARN, f"manageJobsWithoutQueueName differs: Spark jobs without a queue {effect}.", cure
        )


def _unlisted(configuration: Configuration) -> list[str]:
    return [name for name in _FRAMEWORKS if name not in configuration.external_frameworks]
