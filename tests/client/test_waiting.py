"""The client's waits return data, and leave the caller's event loop as they found it."""

import asyncio

import pytest

from e2e.sandbox.manifests import application
from spark_kueue.client.jobs import JobView
from spark_kueue.client.pod_log import LogOptions
from spark_kueue.client.waiting import Outcome, wait_for
from tests.runtime.stand_ins import virtual


def job(**status):
    body = application("pi")
    identity = {"namespace": "team", "uid": "uid", "resourceVersion": "1"}
    return body | {"metadata": body["metadata"] | identity, "status": status}


class Cluster:
    """Offers a Session's `versions`: those given for the job, and for a pod a watch that never ends."""

    def __init__(self, *later, seconds=1):
        self.later, self.seconds = later, seconds

    async def versions(self, kind, *_, after=""):
        await asyncio.sleep(3600 if kind.name == "Pod" else self.seconds)
        for each in self.later:
            yield each


@pytest.mark.parametrize(
    ("later", "outcome"),
    [
        ([job(phase="Succeeded")], Outcome.SUCCEEDED),
        ([job(phase="Failed")], Outcome.FAILED),
        ([job(phase="Suspended", reason="DeactivatedDueToAdmissionCheck")], Outcome.KUEUE_GAVE_UP),
        ([], Outcome.DELETED),
    ],
)
@virtual
async def test_the_outcome_and_the_progress_are_data(capfd, later, outcome):
    seen = []
    result = await wait_for(Cluster(*later), JobView(job(phase="Running")), None, seen.append)
    assert (result.outcome, [each.status.phase for each in seen]) == (outcome, ["Running"])
    assert capfd.readouterr() == ("", "")


@virtual
async def test_a_timeout_ends_the_log_reader_and_no_task_of_the_caller():
    callers = asyncio.create_task(asyncio.sleep(7200))
    running = JobView(job(phase="Running", driver={"name": "driver", "uid": "uid"}))
    result = await wait_for(Cluster(seconds=3600), running, 60, lambda _: None, LogOptions(print))
    assert result.outcome == Outcome.TIMED_OUT
    assert asyncio.all_tasks() == {asyncio.current_task(), callers}
    callers.cancel()
