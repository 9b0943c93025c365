"""What a user sees in the browser while things happen in the cluster."""

import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from e2e.sandbox import kubeflow, manifests
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.schedules import schedule_of
from e2e.sandbox.tenant import QUEUE, Tenant
from e2e.sandbox.waiting import until
from tests.integration.jobs import lingering
from tests.spark.test_driver_log import traceback

MANUAL = Path(__file__).parents[3] / "docs/cli.md"
MARKUP = """<img src=x onerror=alert(1)><b id="injected">"'&amp;</b>"""
KEPT = {"applicationTolerations": {"resourceRetainPolicy": "Always"}}


def holders(page):
    return page.get_by_role("list", name="Holding quota").get_by_role("listitem")


def waiters(page):
    return page.get_by_role("list", name="Waiting").get_by_role("listitem")


def names(page):
    return page.locator("table.jobs tbody th a")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def open_job(page, tenant, name, kind="app"):
    page.goto(f"{page.server.address}jobs/{tenant.name}/{kind}/{name}")


def submit_held(tenant, *names, **options):
    """Creates jobs that need neither a queue nor pods."""
    for name in names:
        tenant.submit(name, queue=None, suspend=True, **options)


def test_an_empty_cluster_fills_and_is_lost_and_returns(new_plane, open_page):
    plane = new_plane()
    page = open_page(plane.kubeconfig)
    expect(page.get_by_text("No queues yet.")).to_be_visible()
    expect(page.get_by_text("No jobs yet.")).to_be_visible()

    with Operator(plane), Tenant(plane) as tenant:
        tenant.queue(cpu=4)
        expect(page.get_by_text("Nobody holds its quota.")).to_be_visible()
        tenant.submit("before", executors=1)
        expect(holders(page)).to_contain_text(["before"])
        job = page.context.new_page()
        job.goto(f"{page.server.address}jobs/{tenant.name}/app/before")
        expect(job.get_by_role("log")).to_contain_text("Started on a simulated node")

        plane.stop_api_server()
        for tab in (page, job):
            expect(tab.get_by_role("alert")).to_contain_text(
                "The API server cannot be reached", use_inner_text=True
            )
        expect(holders(page)).to_contain_text(["before"])
        page.reload()
        expect(page.get_by_text("Out of date", exact=True)).to_be_visible()

        plane.start_api_server()
        for tab in (page, job):
            expect(tab.locator("#outage")).to_be_hidden()
        api_server = plane.daemons["kube-apiserver"].process
        api_server.send_signal(signal.SIGSTOP)  # As with a lost network, no connection is closed.
        expect(page.locator("#outage")).to_contain_text("does not answer")
        api_server.send_signal(signal.SIGCONT)
        expect(page.locator("#outage")).to_be_hidden()

        tenant.steer(tenant.driver("before"), run_seconds=0, last_words="after the outage")
        expect(job.get_by_role("log")).to_contain_text("after the outage")
        assert job.get_by_role("log").inner_text().count("Started on a simulated node") == 1
        expect(region(page, "Newest jobs")).to_contain_text("Succeeded")

    page.server.stop()
    expect(page.get_by_text("This page no longer updates.")).to_be_visible()


def test_a_busy_queue_shows_its_holders_and_its_line_with_reasons(tenant, page):
    tenant.queue(cpu=8, preemption={})
    tenant.api.create(manifests.bare_workload("not-spark", QUEUE, cpu=3))
    tenant.submit("etl", executors=4, metadata={"labels": {"team": "sales"}})
    tenant.wait_usage(8)
    tenant.submit("report", executors=1)
    tenant.submit("huge", executors=20, priority=-1)
    tenant.submit("urgent", executors=2, priority=10)
    tenant.api.create(schedule_of(manifests.application("nightly", QUEUE), schedule="30 2 29 2 *"))

    expect(holders(page)).to_contain_text(
        [re.compile("etl.*5 cpu", re.S), re.compile("not-spark.*3 cpu", re.S)]
    )
    line = ["1.*urgent.*priority 10.*WaitingForQuota", "2.*report.*2 cpu", "3.*huge.*ExceedsMaxQuota"]
    expect(waiters(page)).to_contain_text([re.compile(each, re.S) for each in line])
    cpu = page.locator(".resource", has_text="cpu")
    expect(cpu).to_contain_text("8 of 8")
    etl, other = (each.bounding_box()["width"] for each in cpu.locator("foreignObject").all())
    assert etl / other == pytest.approx(5 / 3, rel=0.02)

    page.get_by_role("link", name=tenant.scoped(QUEUE)).click()
    expect(waiters(page).first).to_contain_text("insufficient unused quota for cpu")
    page.get_by_role("link", name="report").click()
    expect(region(page, "Details")).to_contain_text(re.compile("2 of 3.*Ahead.*urgent", re.S))
    page.get_by_role("link", name="Its queue").click()
    page.get_by_role("link", name="etl").click()
    expect(region(page, "Executors")).to_contain_text("4 of 4 ready")
    expect(region(page, "Executors").get_by_role("row", name="executor")).to_contain_text("4 pods, 4 cpu")
    expect(region(page, "Details")).to_contain_text("CPU-seconds")
    page.get_by_role("link", name="team=sales").click()
    expect(names(page)).to_have_text(["etl"])
    page.get_by_role("searchbox").fill("")
    expect(names(page)).to_have_count(5)
    page.get_by_role("link", name="Schedules 1").click()
    page.get_by_role("link", name="nightly").click()
    expect(region(page, "Details")).to_contain_text("30 2 29 2 *")

    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "jobs", f"queues/{tenant.scoped(QUEUE)}", f"jobs/{tenant.name}/app/urgent"):
        page.goto(page.server.address + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_a_preemption_shows_as_it_happens(tenant, page):
    tenant.queue(cpu=3)
    tenant.submit("low", executors=2, driverSpec={"podTemplateSpec": lingering()})
    tenant.wait_running("low", 2)
    driver = tenant.driver("low")
    job = page.context.new_page()
    job.goto(f"{page.server.address}jobs/{tenant.name}/app/low")
    expect(job.get_by_role("log")).to_contain_text("Started on a simulated node")

    tenant.submit("high", executors=2, priority=100)
    expect(holders(page)).to_contain_text([re.compile("low.*Preempted", re.S)])
    expect(waiters(page)).to_contain_text(["high"])
    expect(region(job, "Why")).to_contain_text("Preempted")

    tenant.steer(driver, stop_seconds=0)
    expect(holders(page)).to_contain_text(["high"])
    expect(waiters(page)).to_contain_text(["low"])
    expect(region(job, "Attempts").locator("summary")).to_contain_text(
        [re.compile("Attempt 1.*waiting", re.S), re.compile("Attempt 0.*Preempted", re.S)]
    )

    tenant.finish("high")
    expect(holders(page)).to_contain_text(["low"])
    expect(job.get_by_role("log")).to_contain_text("A new pod has started: low-1-driver")
    tenant.steer(tenant.driver("low"), stop_seconds=0)


def test_a_failure_shows_its_cause_and_markup_stays_text(tenant, page):
    tenant.submit(queue=None, executors=1, **KEPT)
    open_job(page, tenant, "pi")
    expect(page.get_by_role("log")).to_contain_text("Started on a simulated node")
    tenant.steer(tenant.driver("pi"), run_seconds=0, exit_code=1, last_words=traceback(f"KeyError: {MARKUP}"))
    for _ in ("as an update", "as a new page"):
        expect(page).to_have_title(re.compile("pi: Failed"))
        expect(region(page, "Why")).to_contain_text("KeyError at etl.py:3")
        expect(region(page, "Why")).to_contain_text(MARKUP)
        expect(page.get_by_role("log")).to_contain_text(MARKUP)
        expect(page.locator("main img, #injected")).to_have_count(0)
        page.reload()

    tenant.api.delete("SparkApplication", "pi")
    expect(page.get_by_text(re.compile("It has been deleted|There is no such job"))).to_be_visible()


def test_markup_in_names_labels_and_searches_stays_text(tenant, page):
    # Kubernetes refuses markup in an object's own name and labels, but not in those that it only mentions.
    tenant.queue(cpu=1)
    workload = manifests.bare_workload("odd", QUEUE)
    owner = {"apiVersion": "example.com/v1", "kind": f"<i>{MARKUP}", "name": MARKUP, "uid": MARKUP}
    tenant.api.create(workload | {"metadata": {"name": "odd", "ownerReferences": [owner]}})
    expect(holders(page)).to_contain_text([MARKUP])
    expect(page.locator(".part").first).to_have_attribute("title", f"{MARKUP}: 1 cpu")
    expect(page.locator("main img, #injected")).to_have_count(0)

    schedule = schedule_of(manifests.application("odd"), schedule="@daily")
    schedule["spec"]["template"]["metadata"] = {"labels": {MARKUP: "x"}}
    tenant.api.create(schedule)
    open_job(page, tenant, "odd", "schedule")
    expect(region(page, "Details")).to_contain_text(MARKUP)
    expect(page.locator("main img, #injected")).to_have_count(0)

    page.get_by_role("searchbox").fill(MARKUP + "!")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Nothing matches “{MARKUP}!”")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value(MARKUP + "!")
    expect(page.locator("body img[src=x], #injected")).to_have_count(0)


def test_missing_rights_are_named_and_new_ones_take_effect(tenant, open_page):
    cluster_queue = tenant.queue(cpu=3)
    tenant.submit("mine", executors=1)
    page = open_page(tenant.cluster.service_account_kubeconfig(tenant.name, "default"))
    expect(region(page, "Newest jobs")).to_contain_text(re.compile("cannot be listed.*forbidden", re.S))
    expect(page.get_by_text("The queues cannot be listed.")).to_be_visible()
    expect(page.locator("#outage")).to_be_hidden()

    role = yaml.safe_load(re.search(r"## Rights.*?```yaml(.*?)```", MANUAL.read_text(), re.S)[1])
    for rule in role["rules"]:
        rule["resources"] = [each for each in rule["resources"] if each != "pods/log"]
        rule["verbs"] = [
            each for each in rule["verbs"] if each != "watch" or "workloads" not in rule["resources"]
        ]
    tenant.api.create(role)
    binding = {
        "metadata": {"name": "user"},
        "roleRef": {"kind": "Role", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": tenant.name}],
    }
    tenant.api.create({"apiVersion": role["apiVersion"], "kind": "RoleBinding", **binding})
    expect(names(page)).to_have_text(["mine"])
    expect(page.get_by_text("You may not list the jobs of all namespaces")).to_be_visible()
    expect(page.get_by_text(f"ClusterQueue {cluster_queue} is hidden from you")).to_be_visible()
    expect(holders(page)).to_contain_text(["mine"])
    tenant.submit("later", executors=2)  # It shows although this user may not watch Workloads.
    expect(waiters(page)).to_contain_text([re.compile(r"1\+.*later", re.S)])

    open_job(page, tenant, "mine")
    expect(region(page, "Log")).to_contain_text(re.compile("The log cannot be read.*pods/log"))


def test_it_works_by_keyboard(tenant, page):
    submit_held(tenant, "alpha", "beta-1", "beta-2")
    expect(names(page)).to_have_count(3)
    keys = page.keyboard
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    keys.press("Enter")
    keys.press("Tab")
    expect(page.get_by_role("link", name="0 running")).to_be_focused()

    keys.press("/")
    keys.type("beta")
    keys.press("Enter")
    expect(names(page)).to_have_count(2)
    page.wait_for_load_state()
    keys.press("j")
    keys.press("j")
    expect(names(page).last).to_be_focused()
    keys.press("k")
    expect(names(page).first).to_be_focused()

    keys.press("/")
    keys.type("alp")
    expect(names(page)).to_have_text(["alpha"])
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("alpha")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("alp")
    expect(names(page)).to_have_text(["alpha"])


def test_updates_keep_the_focus_the_selection_the_scroll_position_and_typed_text(tenant, page):
    submit_held(tenant, *(f"job-{number}" for number in range(12)))
    page.set_viewport_size({"width": 1000, "height": 300})
    page.goto(f"{page.server.address}jobs")
    page.get_by_role("searchbox").press_sequentially("job")
    submit_held(tenant, "job-typed")
    expect(names(page)).to_have_count(13)
    page.keyboard.type("-")
    expect(page.get_by_role("searchbox")).to_have_value("job-")

    link = page.get_by_role("link", name="job-5")
    link.evaluate("link => { link.scrollIntoView({block: 'center'}); link.focus() }")
    link.evaluate("link => getSelection().selectAllChildren(link)")
    place = link.bounding_box()["y"]
    submit_held(tenant, "job-new", "other")
    tenant.api.delete("SparkApplication", "job-typed")
    expect(page.get_by_role("link", name="job-typed")).to_be_hidden()
    expect(page.get_by_role("link", name="job-new")).to_be_attached()
    expect(link).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "job-5"
    assert link.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_long_lists_have_pages_and_a_search_looks_at_all_of_them(tenant, page):
    tenant.queue(cpu=1, preemption={})
    for number in range(53):
        tenant.api.create(manifests.bare_workload(f"w{number}", QUEUE, cpu=2, priority=-number))
    submit_held(tenant, *(f"job-{number:02}" for number in range(52)))
    page.get_by_role("link", name="49 more in line").click()
    page.get_by_role("link", name="Next").click()
    expect(waiters(page)).to_contain_text(
        [re.compile(f"{n + 1}.*w{n}.*ExceedsMaxQuota", re.S) for n in (50, 51, 52)]
    )

    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("link", name="All 52")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(names(page)).to_have_count(2)
    page.get_by_role("searchbox").fill("SUSPENDED job-0")
    expect(names(page)).to_have_count(10)


def test_borrowing_and_a_job_that_wants_to_grow(tenant, page):
    cohort = tenant.scoped("cohort")
    tenant.queue(cpu=2, cohortName=cohort)
    tenant.queue("lender", cpu=2, cohortName=cohort)
    tenant.submit(conf=manifests.dynamic_allocation(1, 6), driver={"demand": 6})
    queue = region(page, f"Queue {tenant.scoped(QUEUE)}")
    expect(queue.locator(".figure").first).to_have_text(re.compile(r"4 of 2\s+2 borrowed"))
    expect(waiters(page)).to_contain_text(["wants 3 more pods"])
    holders(page).get_by_role("link", name="pi").click()
    expect(region(page, "Executors")).to_contain_text(re.compile("3 of 6 ready.*3 without quota", re.S))


def test_an_ended_job_links_to_the_history_server(own_tenant, open_page):
    own_tenant.start_operator({"historyServer.url": "https://history.example.com"})
    own_tenant.submit(queue=None, executors=1, conf={"spark.eventLog.enabled": True})
    page = open_page(own_tenant.cluster.kubeconfig, "-n", own_tenant.name)
    page.get_by_role("link", name="pi").click()
    expect(page.get_by_role("link", name="Spark UI")).to_be_visible()
    own_tenant.finish("pi")
    link = page.get_by_role("link", name="History server")
    expect(link).to_have_attribute("href", re.compile("^https://history.example.com/history/"))
    expect(page.get_by_role("link", name="Spark UI")).to_be_hidden()


def test_more_tabs_than_the_browser_has_connections_all_update(tenant, page):
    tabs = [page.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(page.server.address)
    submit_held(tenant, "everywhere")
    for tab in tabs:
        expect(names(tab)).to_have_text(["everywhere"])


def test_a_jobs_ui_has_another_origin_and_never_learns_the_token(tenant, page):
    heard = []

    class SparkUi(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path}\n{self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Spark Jobs</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), SparkUi) as ui:
        threading.Thread(target=ui.serve_forever, daemon=True).start()
        tenant.submit(queue=None, executors=1, driver={"ports": {4040: ui.server_port}})
        open_job(page, tenant, "pi")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Spark UI").click()
        tab = opened.value
        expect(tab.get_by_role("heading")).to_have_text("Spark Jobs")
        ui.shutdown()

    assert tab.evaluate("location.origin") != page.evaluate("location.origin")
    assert tab.evaluate("[document.referrer, document.cookie, window.opener]") == ["", "", None]
    assert page.server.address.split("/")[3] not in "".join(until(lambda: heard))

    tenant.finish("pi")
    tenant.wait_phase("pi", "Succeeded")
    until(lambda: not tenant.running("pi", "driver"))
    tab.goto(f"{page.server.address}jobs/{tenant.name}/app/pi/ui")  # The port is open, but leads nowhere.
    expect(tab.get_by_text("pi has no running driver")).to_be_visible()


def test_each_kind_opens_its_own_page_although_all_have_one_name(kubeflow_tenant, open_page):
    tenant = kubeflow_tenant
    tenant.queue(cpu=10)
    tenant.submit("etl", executors=2)
    tenant.submit_cluster("etl")
    tenant.api.create(kubeflow.application("etl", QUEUE))
    for application in (manifests.application("etl"), kubeflow.application("etl")):
        tenant.api.create(schedule_of(application, schedule="30 2 29 2 *"))
    for name, label in (
        ("ours", "spark.operator/schedule"),
        ("theirs", "sparkoperator.k8s.io/scheduled-app"),
    ):
        submit_held(tenant, name, metadata={"labels": {f"{label}-name": "etl"}})
    page = open_page(tenant.cluster.kubeconfig, "-n", tenant.name)
    expect(holders(page)).to_have_count(3)
    expected = {
        "app": "Running SparkApplication in.*2 of 2 ready.*Started on a simulated node",
        "cluster": "Running SparkCluster in.*Workers.*Started on a simulated node",
        "kubeflow": "Running Kubeflow.s SparkApplication in.*1 of 1 ready.*Started on a simulated node",
        "schedule": "Scheduled SparkSchedule in.*Newest runs(?!.*theirs).*ours",
        "kubeflow-schedule": "Kubeflow.s ScheduledSparkApplication in.*Newest runs(?!.*ours).*theirs",
    }
    for kind, text in expected.items():
        page.goto(f"{page.server.address}jobs")
        page.locator(f"a[href$='/{kind}/etl']").click()
        expect(page.get_by_role("main")).to_contain_text(re.compile(text.replace(" ", r"\s+"), re.S))
