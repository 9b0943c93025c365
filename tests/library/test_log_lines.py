"""A log waits for a slow reader, and loses nothing meanwhile."""

import asyncio

from spark_kueue.client.pod_log import LogOptions, PodLog
from spark_kueue.library.log_lines import LogBuffer
from tests.runtime.stand_ins import virtual

COUNT = 40


class Kubelet:
    """Has an ended container whose log is many long lines of one time."""

    sent = 0

    async def versions(self, *_):
        status = {"containerStatuses": [{"name": "spark", "state": {"terminated": {}}}]}
        yield {"metadata": {"name": "pod"}, "spec": {"containers": [{"name": "spark"}]}, "status": status}

    async def log(self, *_):
        for self.sent in range(1, COUNT + 1):
            yield b"2027-01-02T10:00:00.000000000Z " + b"x" * 10**6 + b"\xff\r\n"


@virtual
async def test_reading_stops_ahead_of_a_caller_who_takes_an_hour():
    kubelet, buffer = Kubelet(), LogBuffer((b"", 0))
    options = LogOptions(buffer.write, timestamps=True, drain=buffer.drain)
    batches = buffer.batches(PodLog(kubelet, "default", "pod", "uid", options).read())
    lines = await anext(batches)
    await asyncio.sleep(3600)
    assert kubelet.sent < COUNT / 2
    lines += [line async for batch in batches for line in batch]
    assert [line.position.partition("/")[2] for line in lines] == [str(each + 1) for each in range(COUNT)]
    assert set(lines) == {"x" * 10**6 + "\N{REPLACEMENT CHARACTER}"}
