"""`doctor`: whether jobs can run in a namespace, and the cure for each thing that stops them."""

import asyncio
from collections.abc import AsyncIterator

from spark_kueue.cli.doctor import installation, kueue, own_pod, queues, rights
from spark_kueue.cli.doctor.findings import Finding, Verdict
from spark_kueue.cli.documents import print_object
from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.session import NotInstalledError, Session, unless_hidden
from spark_kueue.cli.terminal import Columns
from spark_kueue.kube.api import ApiError


async def examine(session: Session, service_account: str, output: str | None) -> None:
    server = await session.api.request("GET", "/version")
    operators = await unless_hidden(installation.find_operators(session))
    has_kueue = await kueue.is_served(session)
    checks = {
        "CRDs": installation.check_definitions(session),
        "Operator": installation.check_operator(session, operators),
        "Your rights": rights.check_user(session),
        "Drivers": rights.check_drivers(session, service_account),
        "Kueue": kueue.check_kueue(session, operators[0] if operators else None, served=has_kueue),
    }
    if has_kueue and operators:
        checks["Operator's pod"] = own_pod.check_own_pod(session, operators[0].deployed)
    if has_kueue:
        checks["Queues"] = queues.check_queues(session)
    results = dict(zip(checks, await asyncio.gather(*map(_collect, checks.values())), strict=True))
    first = Finding(Verdict.OK, f"Kubernetes {server['gitVersion']}, namespace {session.namespace}.")
    found = [("Cluster", first), *((topic, each) for topic, findings in results.items() for each in findings)]
    if output:
        entries = [{"check": topic, **each._asdict(), "verdict": each.verdict.value} for topic, each in found]
        print_object({"findings": entries}, output)
    else:
        rows = []
        for topic, each in found:
            rows += [
                (each.verdict.value, topic, each.text),
                *([("", "", f"Cure: {each.cure}")] if each.cure else []),
            ]
        Columns(wrap=True, colour_column=0).print(rows)
    if failures := sum(each.verdict == Verdict.FAIL for _, each in found):
        raise CommandError(f"{failures} of {len(found)} checks failed")


async def _collect(check: AsyncIterator[Finding]) -> list[Finding]:
    """A check that cannot go on keeps what it found, and stops no other."""
    findings = []
    try:
        async for finding in check:
            findings.append(finding)
    except (ApiError, NotInstalledError) as error:
        verdict = Verdict.FAIL if isinstance(error, ApiError) and error.transient else Verdict.SKIP
        findings.append(Finding(verdict, f"Not checked: {error}"))
    return findings
