"""The page in Chromium, served by the installed command."""

import contextlib
import itertools

import pytest
from playwright.sync_api import expect

from e2e.sandbox.browser import chromium
from e2e.sandbox.local_page import local_page
from e2e.sandbox.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")  # Playwright's event loop must not outlast these tests.
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser, tmp_path):
    """Starts the command and opens its address in a tab. The tab's `server` is the command's process.

    The test fails if a page has a script error, breaks its content policy or asks another host for anything.
    """
    problems, servers, numbers = [], [], itertools.count()

    def note_violation(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    def note_stranger(request):
        if not request.url.startswith(("http://127.0.0.1:", "http://localhost:")):
            problems.append(request.url)

    with contextlib.ExitStack() as running:

        def open_page(kubeconfig, *flags, **options):
            log = tmp_path / f"web-{next(numbers)}.log"
            servers.append(running.enter_context(local_page(kubeconfig, log, "--no-browser", *flags)))
            context = running.enter_context(browser.new_context(**options))
            context.set_default_timeout(PATIENCE * 1000)
            context.on("weberror", lambda error: problems.append(error.error))
            context.on("console", note_violation)
            context.on("request", note_stranger)
            page = context.new_page()
            page.server = servers[-1]
            page.goto(page.server.address)
            return page

        yield open_page
    assert not problems
    for server in servers:
        assert "Traceback" not in server.output(), server.output()


@pytest.fixture
def page(tenant, open_page):
    """The page of the tenant's namespace, as an administrator sees it."""
    return open_page(tenant.cluster.kubeconfig, "-n", tenant.name)
