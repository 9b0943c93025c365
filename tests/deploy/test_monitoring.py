"""The alerts under promtool, and the dashboard against a real Prometheus that scrapes a real run."""

import contextlib
import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from string import Template

import pytest
import urllib3
import yaml

from deploy.dashboard import dashboard
from deploy.generate import CHART, DEPLOY, render
from e2e.node import debian
from e2e.sandbox import tools
from e2e.sandbox.daemon import Daemon, free_port
from e2e.sandbox.waiting import until

ALERTS = CHART / "files/alerts.yaml"
JOB = "spark-kueue"
GPU = "nvidia.com/gpu"
WITH_GPU = {"spark.executor.resource.gpu.amount": 1, "spark.executor.resource.gpu.vendor": "nvidia.com"}


def promtool(*words):
    """Debian's, since conda-forge's Prometheus lacks it and its source takes many minutes to compile."""
    if not shutil.which("apt-get"):
        pytest.skip("promtool is unpacked with apt")
    root = tools.cached("promtool", lambda prefix: debian.unpack(["prometheus"], prefix, standalone=False))
    subprocess.run([root / "usr/bin/promtool", *words], check=True)


def test_each_alert_fires_when_it_should():
    cases = Path(__file__).with_name("alert_cases.yaml")
    promtool("test", "rules", cases)
    assert all(name in cases.read_text() for name in re.findall(r"alert: (\w+)", ALERTS.read_text()))


def test_the_chart_ships_both_under_the_chosen_job(tmp_path):
    values = f"--values={DEPLOY.parent}/examples/settings/monitoring.yaml"
    objects = {
        each["kind"]: each
        for each in render(
            "spark", "ops", values, "--set=monitoring.job=mine", "--show-only=templates/monitoring.yaml"
        )
    }
    [endpoint] = objects["PodMonitor"]["spec"]["podMetricsEndpoints"]
    assert endpoint["relabelings"][0]["replacement"] == "mine"
    assert json.loads(objects["ConfigMap"]["data"]["spark-kueue.json"]) == dashboard()
    rules = tmp_path / "rules.yaml"
    rules.write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"], width=math.inf))
    promtool("check", "rules", "--lint-fatal", rules)
    [group] = objects["PrometheusRule"]["spec"]["groups"]
    assert all(set(re.findall(r'job="(.*?)"', rule["expr"])) == {"mine"} for rule in group["rules"])


class Prometheus(Daemon):
    def __init__(self, home, target_port):
        self.address = f"127.0.0.1:{free_port()}"
        scrape = {
            "job_name": JOB,
            "metrics_path": "/prometheus",
            "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}],
        }
        every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        configuration = home / "prometheus.yaml"
        configuration.write_text(
            yaml.safe_dump({"global": every, "rule_files": [str(ALERTS)], "scrape_configs": [scrape]})
        )
        flags = [
            f"--config.file={configuration}",
            f"--storage.tsdb.path={home}/data",
            f"--web.listen-address={self.address}",
        ]
        super().__init__([tools.binary("prometheus"), *flags], home / "prometheus.log")

    def ask(self, path, **fields):
        reply = urllib3.request("GET", f"http://{self.address}/api/v1/{path}", fields=fields, timeout=30)
        assert reply.status == 200, reply.data
        return reply.json()["data"]

    def peaks(self, query):
        """Each series of the query, with the highest value that it has had."""
        result = self.ask("query", query=f"max_over_time((({query}) >= 0)[10m:1s])")["result"]
        return [(each["metric"], float(each["value"][1])) for each in result]

    def has_scraped(self):
        with contextlib.suppress(urllib3.exceptions.HTTPError, AssertionError):
            return self.peaks("spark_kueue_leader == 1")


@pytest.fixture
def prometheus(own_tenant, tmp_path):
    daemon = Prometheus(tmp_path, own_tenant.start_operator().metrics_port)
    daemon.start()
    daemon.wait_until(daemon.has_scraped)
    yield daemon
    daemon.kill()


def run_every_phase(tenant, prometheus):
    """Twice, with a scrape at each step, since a rate needs two different samples."""

    def scraped(query):
        until(lambda: prometheus.peaks(query), query)

    tenant.queue(quota={GPU: 2}, cpu=2)
    tenant.submit("held", suspend=True)
    tenant.submit("low", executors=1, priority=1, driver={"ready": False}, conf=WITH_GPU)
    scraped('spark_kueue_resources{phase="Admitted"}')
    tenant.steer(tenant.driver("low"), ready=True)
    scraped('spark_kueue_resources{phase="Running"}')
    scraped('spark_kueue_executors{state="ready"} > 0')
    for turn in (1, 2):
        tenant.submit(f"high-{turn}", executors=1, priority=2)
        tenant.wait_phase(f"high-{turn}", "Running")
        tenant.submit(f"never-{turn}", executors=5)
        scraped(f"spark_kueue_evictions_total == {turn}")
        tenant.finish(f"high-{turn}")
        scraped(f"spark_kueue_finished_total == {turn}")
        tenant.wait_phase("low", "Admitted")
        tenant.driver("low")


def test_every_query_finds_what_a_real_run_left(own_tenant, prometheus):
    run_every_phase(own_tenant, prometheus)
    chosen = {
        "job": JOB,
        "namespace": own_tenant.name,
        "queue": "main",
        "__rate_interval": "1m",
        "__range": "5m",
    }

    for variable in dashboard()["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found = prometheus.ask(f"label/{label}/values", **{"match[]": Template(series).substitute(chosen)})
        assert found == [chosen[label]]

    for panel in dashboard()["panels"]:
        for target in panel.get("targets", ()):
            query = Template(target["expr"]).substitute(chosen)
            if panel["title"] in ("Kinds not watched", "Work queue"):
                # Nothing is amiss in this run, and the fallback to 0 would hide a wrong name.
                query = query.removesuffix(" or vector(0)").replace(" == 0", "") + " + 1"
            peaks = until(
                lambda query=query: [each for each in prometheus.peaks(query) if each[1] > 0], query, 15
            )
            assert all(
                peaks[0][0].keys() >= {label} for label in re.findall(r"{{(\w+)}}", target["legendFormat"])
            )

    exposed = prometheus.ask("metadata").keys()
    used = re.findall(r"(spark_kueue_\w+?)(?:_bucket|_count)?\b", ALERTS.read_text())
    assert set(used) <= exposed

    def operator_alerts():
        [group] = prometheus.ask("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        return [rule for rule in group["rules"] if "Operator" in rule["name"] and rule["state"] != "inactive"]

    until(lambda: not operator_alerts(), "no alert")  # One slow scrape makes one pending for a moment.
