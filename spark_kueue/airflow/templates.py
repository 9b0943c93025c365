"""Renders a task's templates, so that no value can change the structure of a manifest."""

import re
import uuid
from pathlib import Path
from typing import Any

import jinja2
from airflow.sdk import Context
from markupsafe import Markup

# Spark and the operator fill these in themselves, and write them as Jinja does.
_LEFT_ALONE = {name: f"{{{{{name}}}}}" for name in ("SPARK_VERSION", "APP_ID", "EXECUTOR_ID")}


def is_file_name(manifest: object) -> bool:
    is_line = isinstance(manifest, str) and "\n" not in manifest
    return isinstance(manifest, Path) or (is_line and str(manifest).endswith((".yaml", ".yml", ".json")))


def render_text(template: str, environment: jinja2.Environment, context: Context) -> str:
    return environment.from_string(template).render(_LEFT_ALONE, **context)


def render_file(name: str, environment: jinja2.Environment, context: Context) -> Any:
    """Returns the manifest in a file. A relative name starts in the DAG's folder or its search path."""
    assert environment.loader
    absolute = Path(name).is_absolute()
    template = (
        Path(name).read_text("utf-8") if absolute else environment.loader.get_source(environment, name)[0]
    )
    return render_yaml(template, environment, context, name)


def render_yaml(template: str, environment: jinja2.Environment, context: Context, source: str) -> Any:
    """Returns the manifest that a template of YAML or JSON describes.

    Jinja writes a stand-in for each value, and the values take their places only after the YAML is read.
    Numbers, and what `tojson` or `safe` has marked, are written as they are.
    """
    values: dict[str, str] = {}
    # It has no letter for a filter such as `upper` to change, and is random, so that no value holds it.
    mark = f"/{uuid.uuid4().int}/"

    def stand_in(value: object) -> object:
        if isinstance(value, int | float | Markup):
            return value
        key = f"{mark}{len(values)}/"
        values[key] = filled(str(value))  # The output of a macro has stand-ins of its own.
        return key

    def filled(data: Any) -> Any:
        if isinstance(data, dict):
            return {filled(key): filled(each) for key, each in data.items()}
        if isinstance(data, list):
            return [filled(each) for each in data]
        return re.sub(f"{mark}[0-9]+/", lambda key: values[key[0]], data) if isinstance(data, str) else data

    return filled(read_yaml(render_text(template, environment.overlay(finalize=stand_in), context), source))


def read_yaml(text: str, source: str) -> Any:
    """Returns the one document of the text, as kubectl reads it."""
    from spark_kueue.client.errors import InvalidJobError
    from spark_kueue.client.manifest_documents import read_documents

    documents = read_documents(source, text.encode())
    if len(documents) != 1:
        raise InvalidJobError(f"{source}: a task takes one manifest, and this has {len(documents)}")
    return documents[0].data
