"""A program that imports the client keeps its own global state."""

import subprocess
import sys

# The libraries are imported first, so that only the changes that the client makes are seen.
PROGRAM = """
import copy, gc, importlib, logging, pkgutil, pyexpat, signal, sys, warnings
import aiohttp, prometheus_client.metrics, pydantic, structlog, yaml

def state():
    classes = [each for each in vars(yaml).values() if isinstance(each, type)]
    tables = ("implicit_resolvers", "constructors", "representers", "multi_representers")
    return {
        "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
        "structlog": structlog.is_configured(),
        "metrics": [each.name for each in prometheus_client.REGISTRY.collect()],
        "created metrics": prometheus_client.metrics._use_created,
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(each) for each in signal.valid_signals()],
        "warnings": warnings.filters[:],
        "yaml": [
            {key: copy.copy(value) for key, value in getattr(each, f"yaml_{table}", {}).items()}
            for each in classes
            for table in tables
        ],
    }

before, modules = state(), dict(sys.modules)
import spark_kueue.client
for each in pkgutil.walk_packages(spark_kueue.client.__path__, "spark_kueue.client."):
    importlib.import_module(each.name)

assert "spark_kueue.client.doctor.queues" in sys.modules
assert not (changed := [name for name, value in state().items() if value != before[name]]), changed
assert all(sys.modules.get(name) is module for name, module in modules.items()), "a module was replaced"
made_up = [name for name in sys.modules.keys() - modules.keys() if sys.modules[name].__spec__ is None]
assert not made_up, made_up
assert "click" not in sys.modules
"""


def test_importing_the_client_changes_no_global_state_and_prints_nothing():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
