"""The page's log stays bounded, however fast a driver writes, and outlasts a restart."""

import asyncio
from types import SimpleNamespace

from e2e.sandbox.manifests import spark_cluster
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import Session
from spark_kueue.web.connection import Connection, first_of
from spark_kueue.web.log import LiveLog, Unsent


def test_a_flood_is_cut_to_its_newest_whole_lines_and_says_so():
    log = Unsent()
    for batch in range(50):
        log.add("".join(f"line {batch} {number} é\n" for number in range(2000)).encode())
    notice, *lines = log.take().splitlines()
    assert "lines are left out" in notice
    assert 1000 < len(lines) < 20_000
    assert lines[0].startswith("line ")
    assert lines[-1] == "line 49 1999 é"
    assert log.take() == ""


def test_one_endless_line_is_cut_too():
    log = Unsent()
    log.add(b"x" * 2**21 + b"end\n")
    text = log.take()
    assert len(text) < 300_000
    assert text.endswith("end\n")


def test_colour_codes_and_broken_text():
    log = Unsent()
    log.add(b"\x1b[1;31mred\x1b[0m \xff\n")
    assert log.take() == "red \ufffd\n"


async def test_a_masters_log_goes_on_after_its_container_has_restarted(monkeypatch):
    lives = iter([b"first life\n", b"second life\n"])

    class RestartingLog:
        def __init__(self, *arguments):
            self.write = arguments[-1].write

        async def read(self):
            self.write(next(lives, b""))
            return True

    async def request(*_, **__):
        return {"items": [{"metadata": {"name": "master-0", "uid": "same", "labels": {}}}]}

    monkeypatch.setattr("spark_kueue.web.log.PodLog", RestartingLog)
    monkeypatch.setattr("spark_kueue.web.log._RETRY_SECONDS", 0)
    job = JobView(spark_cluster("one") | {"metadata": {"namespace": "team", "name": "one", "uid": "one"}})
    connection = Connection(Session(SimpleNamespace(request=request), "team", print))
    log = LiveLog(connection, SimpleNamespace(job=job))

    async def until_second_life():
        text = ""
        while "second life" not in (text := text + log.unsent.take()):
            await connection.changed.next.wait()
        assert text == "first life\nsecond life\n"

    await asyncio.wait_for(first_of(log.run(), until_second_life()), 10)
