"""Clients for the sandbox's namespaces, and programs that use the library in a process of their own."""

import os
import subprocess
import sys

import pytest

import spark_kueue
from e2e.sandbox.waiting import PATIENCE


@pytest.fixture
def client(tenant):
    with spark_kueue.Client(kubeconfig_content=tenant.api.login.kubeconfig(tenant.name)) as client:
        yield client


@pytest.fixture
def own_client(own_tenant):
    """A client for a namespace with no operator, where the test writes each status."""
    with spark_kueue.Client(kubeconfig_content=own_tenant.api.login.kubeconfig(own_tenant.name)) as client:
        yield client


@pytest.fixture
def python(tmp_path):
    """Runs a program in a tenant's namespace, and returns its output. It must give no warning."""

    def run(tenant, program):
        (tmp_path / "kubeconfig").write_text(tenant.api.login.kubeconfig(tenant.name))
        environment = {"PATH": os.environ["PATH"], "KUBECONFIG": str(tmp_path / "kubeconfig")}
        # Newer Pythons warn of any fork in a process with threads.
        command = [sys.executable, "-Werror", "-Wignore:This process", "-c", program]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=3 * PATIENCE)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

    return run
