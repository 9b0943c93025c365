"""A pytest plugin that marks the tests that are not quick, and leaves them out with `--quick`."""

import pytest

from e2e.sandbox import tools

# A test gets a marker when it uses one of these fixtures, directly or through another fixture.
MARKERS = {"sandboxes": ["cluster"], "new_plane": ["cluster", "heavy"], "java_home": ["jvm", "heavy"]}
# No sandbox and no JVM starts without one of these tools.
SLOW_TOOLS = {"etcd", "etcd-new", "java"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the tests that need no cluster or JVM.")


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: needs a sandbox, with a real API server")
    config.addinivalue_line("markers", "jvm: runs Spark's own code in Java")
    config.addinivalue_line("markers", "heavy: costs so much CPU time that only `make test-heavy` runs it")


@pytest.hookimpl(tryfirst=True)  # So that `-m` sees the markers.
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture in MARKERS.keys() & item.fixturenames:
            for marker in MARKERS[fixture]:
                item.add_marker(marker)
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


def is_slow(item):
    return any(map(item.get_closest_marker, ("cluster", "jvm", "heavy")))


@pytest.fixture(scope="session", autouse=True)
def refuse_slow_tools(pytestconfig):
    """With `--quick`, fails a test that starts a sandbox or a JVM although it has no marker."""
    find = tools.folder

    def find_unless_slow(name):
        if name in SLOW_TOOLS:
            pytest.fail(f"This test runs {name}, so it must use one of the fixtures {', '.join(MARKERS)}.")
        return find(name)

    with pytest.MonkeyPatch.context() as patches:
        if pytestconfig.option.quick:
            patches.setattr(tools, "folder", find_unless_slow)
            # A subprocess does not see that patch, so it gets a cache in which no tool can be installed.
            patches.setenv("SPARK_KUEUE_CACHE", "/dev/null/no-tools-in-quick-tests")
        yield


@pytest.fixture(scope="session")
def java_home():
    """The folder of a JDK. Every test that starts a JVM uses this fixture."""
    return tools.java_home()


@pytest.fixture
def sample(pytestconfig):
    """Returns all of a sequence of cases, or with `--quick` every n-th of them."""
    return lambda cases, every: cases[::every] if pytestconfig.option.quick else cases
