"""Sandboxes for every tier of tests. Each starts only when a test asks for it."""

import contextlib
import os
import signal
import uuid
from types import SimpleNamespace

import pytest

from e2e.sandbox import kubeflow
from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.object_store import ACCESS_KEY, NO_CLOUD, SECRET_KEY, object_store
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.sharing import SharedSandboxes
from e2e.sandbox.tenant import Tenant
from spark_kueue.controller.kinds import definitions
from spark_kueue.models.settings import Settings


def full_plane(home, **options):
    usual = {"definitions": definitions(Settings(kubeflow_enabled=True)), "simulated_node": True}
    return ControlPlane(home, Options(**(usual | options)))


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    with contextlib.closing(
        SharedSandboxes(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)
    ) as shared:
        yield shared


@pytest.fixture(scope="session")
def plane(sandboxes):
    """Kubernetes, Kueue, the Spark kinds and a simulated node, shared with other tests. No operator."""
    return sandboxes.get("plane", lambda home, running: running.enter_context(full_plane(home)))


@pytest.fixture(scope="session")
def operated_plane(sandboxes):
    """The same, with one operator on its default settings that serves every namespace."""

    def start(home, running):
        running.enter_context(Operator(running.enter_context(full_plane(home))))

    return sandboxes.get("operated", start)


@pytest.fixture
def tenant(operated_plane):
    """A namespace that the shared operator serves."""
    with Tenant(operated_plane) as tenant:
        yield tenant
        tenant.vacate()


@pytest.fixture
def untidy_tenant(tenant):
    """The same with a mesh's sidecars, a LimitRange, a ResourceQuota and restricted Pod Security."""
    tenant.make_untidy()
    return tenant


@pytest.fixture
def own_tenant(plane):
    """A namespace with no operator, until the test calls `start_operator` with its own settings."""
    with Tenant(plane) as tenant:
        yield tenant
        tenant.vacate()


@pytest.fixture
def kubeflow_tenant(own_tenant):
    """A namespace whose `operator` serves Kubeflow's API too."""
    own_tenant.operator = own_tenant.start_operator(kubeflow.SERVED)
    yield own_tenant
    for kind in (kubeflow.KUBEFLOW_SCHEDULE, kubeflow.KUBEFLOW):
        own_tenant.api.delete_all(kind)


@pytest.fixture
def new_plane(tmp_path_factory):
    """Starts private planes, for tests that break or reconfigure one. Keywords are those of Options."""
    with contextlib.ExitStack() as running:
        yield lambda **options: running.enter_context(full_plane(tmp_path_factory.mktemp("plane"), **options))


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with object_store(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty bucket on a real server: its `name`, a client `s3`, and the Spark properties `conf` for it."""
    from s3fs import S3FileSystem  # Slow to load.

    for variable in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR", *(each for each in os.environ if "AWS_" in each)):
        monkeypatch.delenv(variable, raising=False)
    for variable, value in NO_CLOUD.items():
        monkeypatch.setenv(variable, value)
    s3 = S3FileSystem(endpoint_url=s3_endpoint, key=ACCESS_KEY, secret=SECRET_KEY, use_listings_cache=False)
    s3.mkdir(name := uuid.uuid4().hex)
    conf = {"endpoint": s3_endpoint, "access.key": ACCESS_KEY, "secret.key": SECRET_KEY}
    conf |= {"path.style.access": "true"}
    yield SimpleNamespace(name=name, s3=s3, conf={f"spark.hadoop.fs.s3a.{k}": v for k, v in conf.items()})
    s3.call_s3("delete_bucket", Bucket=name)  # This server deletes the files too.


def pytest_configure():
    """Lets tests interrupt their commands even under `nohup` or `&`, which make pytest ignore these signals.

    A child inherits an ignored signal, but not a handler.
    """
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def refuse_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        for tenant in getattr(item, "funcargs", {}).values():
            if isinstance(tenant, Tenant):
                with contextlib.suppress(Exception):  # The failure may be that the cluster is down.
                    report.sections.append((f"namespace {tenant.name}", tenant.describe()))
    return refuse_skip_in_ci(report)
