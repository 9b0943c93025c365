"""`usage`, on statuses that the test writes, so that every figure is known."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from e2e.sandbox.waiting import until
from spark_kueue.client.usage import SUMMED, _cut_off

DELETED = "Deleted jobs are not counted"


@pytest.fixture
def cli(offline, own_tenant):
    return offline.use(own_tenant)


def store(tenant, name, labels=None, kind="SparkApplication", queue="main", ago=0, **usage):
    submit = tenant.submit if kind == "SparkApplication" else tenant.submit_cluster
    submit(name, None, metadata={"labels": labels or {}})
    time = (datetime.now(UTC) - timedelta(seconds=ago)).isoformat()
    status = {"phase": "Running", "queue": queue, "usage": usage | {"time": time} if usage else None}
    version = tenant.api.patch(kind, name, {"status": status}, "status")["metadata"]["resourceVersion"]
    cached = f"{tenant.api.path(kind)}?resourceVersion=0"
    until(lambda: f'"{version}"'.encode() in tenant.api.request("GET", cached), "the server's cache")


def test_it_sums_by_label_queue_and_job_in_each_format(cli, own_tenant):
    store(
        own_tenant, "etl", {"team": "data"}, cpuSeconds=7200, gpuSeconds=1800, peakExecutors=4, preemptions=1
    )
    store(
        own_tenant, "etl", {"team": "data"}, "SparkCluster", cpuSeconds=3600, waitSeconds=600, peakExecutors=2
    )
    store(own_tenant, "adhoc", queue=None, cpuSeconds=360, memoryGibSeconds=720, idleCpuSeconds=1080)
    store(own_tenant, "old")

    table = cli("usage", "--since", "7d", "--by", "team")
    assert [" ".join(line.split()) for line in table.stdout.splitlines()] == [
        "TEAM JOBS CPU-HOURS GIB-HOURS GPU-HOURS IDLE-CPU-HOURS WAITED PREEMPTIONS PEAK-EXECUTORS",
        "data 2 3.0 0.0 0.5 0.0 10m 1 4",
        "<none> 1 0.1 0.2 0.0 0.3 0s 0 0",
        "TOTAL 3 3.1 0.2 0.5 0.3 10m 1 4",
    ]
    assert DELETED in table.stderr
    assert "Left out: 1 job whose status has no usage" in table.stderr

    rows = csv.DictReader(cli("usage", "-o", "csv", "--by", "queue,job").stdout.splitlines())
    assert [(row["queue"], row["job"], row["cpuSeconds"]) for row in rows] == [
        ("main", "etl", "7200"),
        ("main", "cluster/etl", "3600"),
        ("", "adhoc", "360"),
    ]

    everywhere = json.loads(cli("usage", "-A", "-l", "team=data", "-o", "json").stdout)
    own = [each for each in everywhere["groups"] if each["by"]["namespace"] == own_tenant.name]
    assert [(each["by"]["job"], each["waitSeconds"]) for each in own] == [("etl", 0), ("cluster/etl", 600)]
    assert "Usage: 2.0 CPU-hours, 0.5 GPU-hours; at most 4 executors; preempted once" in " ".join(
        cli("status", "app/etl").stdout.split()
    )


def test_a_period_has_only_its_own_part_of_a_running_job(cli, own_tenant):
    store(own_tenant, "running", ago=7200, cpuSeconds=500, preemptions=1, perSecond={"cpuSeconds": 2})
    store(own_tenant, "ended", ago=7200, cpuSeconds=900)
    total = json.loads(cli("usage", "--since", "1h", "-o", "json").stdout)["total"]
    assert (total["jobs"], total["cpuSeconds"], total["preemptions"]) == (1, pytest.approx(7200), 0)
    total = json.loads(cli("usage", "--since", "999999999w", "-o", "json").stdout)["total"]
    assert total["cpuSeconds"] >= 1400 + 2 * 7200

    store(own_tenant, "straddling", ago=-3600, cpuSeconds=100)
    assert "1 job began before this period" in cli("usage", "--since", "0s").stderr


@pytest.mark.parametrize(("since", "cpu", "wait"), [(40, 800, 60), (100, 800, 0), (400, 200, 0)])
def test_a_job_that_straddles_the_period_first_waited_and_then_ran_evenly(since, cpu, wait):
    figures = [{"cpuSeconds": 800, "waitSeconds": 100}.get(name, 0) for name in SUMMED]
    _cut_off(figures, 0, since, 500)
    assert (figures[0], figures[SUMMED.index("waitSeconds")]) == (cpu, wait)


def test_text_from_the_cluster_is_neither_a_formula_nor_a_command_to_the_terminal(cli, own_tenant):
    texts = ["=1+1", "\t@SUM(A1)", "-2;+3", 'a,"b"\r\n\x1b[2J']
    for number, text in enumerate(texts):
        store(own_tenant, f"job-{number}", queue=text, cpuSeconds=9 - number)
    own_tenant.submit("garbled")
    own_tenant.api.patch("SparkApplication", "garbled", {"status": {"usage": {"time": "soon"}}}, "status")
    rows = csv.DictReader(cli("usage", "--by", "queue", "-o", "csv").stdout.splitlines())
    assert [row["queue"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2;'+3", 'a,"b" \\u001b[2J']
    for output in ((), ("-o", "json")):
        assert "\x1b" not in cli.in_terminal("usage", "--by", "queue", *output, NO_COLOR="1")
    assert "cannot group by '=cmd'" in cli.refuses("usage", "--by", "=cmd")
