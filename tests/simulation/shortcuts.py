"""Saves repeating calls of pure functions, which would take half of the simulation's time."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from spark_kueue.controller.kinds.application import objects
from spark_kueue.controller.kinds.cluster import view
from spark_kueue.models.base import Model
from spark_kueue.models.settings import Settings


def _remembering(build):
    results = {}

    def remembering(*arguments):
        key = tuple(map(_as_text, arguments))
        if key not in results:
            results[key] = build(*arguments)
        return results[key]

    return remembering


def _as_text(argument):
    if isinstance(argument, Settings):  # The same in every run.
        return ""
    return argument.model_dump_json() if isinstance(argument, Model) else repr(argument)


_BUILDERS = (
    (objects, "build_driver", _remembering(objects.build_driver)),
    (view, "build_cluster", _remembering(view.build_cluster)),
)


@contextmanager
def remembering_builders():
    with ExitStack() as patches:
        for module, name, replacement in _BUILDERS:
            patches.enter_context(patch.object(module, name, replacement))
        yield
