"""`doctor`: prints the findings of the client's checks."""

from spark_kueue.cli.documents import print_object
from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import Columns
from spark_kueue.client.doctor import examine
from spark_kueue.client.doctor.findings import Verdict
from spark_kueue.client.session import Session


async def show_findings(session: Session, service_account: str, output: str | None) -> None:
    found = await examine(session, service_account)
    if output:
        entries = [{"check": topic, **each._asdict(), "verdict": each.verdict.value} for topic, each in found]
        print_object({"findings": entries}, output)
    else:
        rows = []
        for topic, each in found:
            rows.append((each.verdict.value, topic, each.text))
            rows += [("", "", f"Cure: {each.cure}")] if each.cure else []
        Columns(wrap=True, colour_column=0).print(rows)
    if failures := sum(each.verdict == Verdict.FAIL for _, each in found):
        raise CommandError(f"{failures} of {len(found)} checks failed")
