"""The page's waiting line is the one that `spark-kueue queue` prints."""

from types import SimpleNamespace

import pytest

from spark_kueue.client.session import Session
from spark_kueue.kube.api import ApiError
from spark_kueue.web.connection import Connection
from spark_kueue.web.queues import Queues
from tests.client.test_queue_order import at, cluster_queue, local_queue, workload


def cluster(reported):
    """Returns the queues of a cluster in which `old` and `new` wait, and Kueue reports these names."""
    objects = {
        "clusterqueues": [cluster_queue()],
        "localqueues": [local_queue()],
        "workloads": [workload("old", 0), workload("new", 5)],
    }

    def item(position, name):
        metadata = {"namespace": "team", "name": name, "creationTimestamp": at(0)}
        return {
            "metadata": metadata,
            "positionInClusterQueue": position,
            "localQueueName": "main",
            "priority": 0,
        }

    async def request(_method, path, **_):
        if items := objects.get(path.rpartition("/")[2]):
            listed = [each | {"metadata": {"uid": "one"} | each["metadata"]} for each in items]
            return {"metadata": {"resourceVersion": "1"}, "items": listed}
        if reported is None:
            raise ApiError(404, "NotFound", "not served")
        return {"items": [item(*each) for each in enumerate(reported)]}

    return Queues(Connection(Session(SimpleNamespace(request=request), "team", print)), "")


@pytest.mark.parametrize(
    ("reported", "shown", "pause"),
    [
        (None, ["old", "new"], 30),
        (["old", "new"], ["old", "new"], 10),
        (["gone", "old"], ["old", "new"], 10),  # The watch is ahead of the report.
        (["new", "old"], ["new", "old"], 2),
    ],
)
async def test_kueues_report_overrules_the_rules_only_where_it_disagrees(reported, shown, pause):
    queues = cluster(reported)
    for feed in queues.feeds:
        await feed.refresh()
    for _ in ("from the rules", "from what the first report left"):
        assert await queues.read_reports() == pause
        line = queues.shown()["shared"].view.waiting
        assert [(each.position, each.owner.name) for each in line] == list(enumerate(shown, 1))
