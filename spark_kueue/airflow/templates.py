"""Renders a task's templates, so that no value can change the structure of a manifest."""

import re
import uuid
from pathlib import Path
from typing import Any

import jinja2
from airflow.sdk import Context
from jinja2.loaders import split_template_path
from markupsafe import Markup

from spark_kueue.client.errors import InvalidJobError
from spark_kueue.client.submission import MANIFEST_ENDINGS

# Spark and the operator fill these in themselves, and write them as Jinja does.
_LEFT_ALONE = {name: f"{{{{{name}}}}}" for name in ("SPARK_VERSION", "APP_ID", "EXECUTOR_ID")}


def is_file_name(manifest: object) -> bool:
    is_line = isinstance(manifest, str) and "\n" not in manifest
    return isinstance(manifest, Path) or (is_line and str(manifest).lower().endswith(MANIFEST_ENDINGS))


def render_text(template: str, environment: jinja2.Environment, context: Context) -> str:
    return environment.from_string(template).render(_LEFT_ALONE, **context)


def render_file(name: str, environment: jinja2.Environment, context: Context) -> Any:
    """Returns the manifest in a file. A relative name starts in the DAG's folder or its search path."""
    from spark_kueue.client.manifests import read_text

    folders = getattr(environment.loader, "searchpath", ())
    # Jinja's own loader reads only UTF-8. As that does, this refuses `..` in a relative name.
    paths = (
        [Path(name)]
        if Path(name).is_absolute()
        else [Path(each, *split_template_path(name)) for each in folders]
    )
    if not (path := next(filter(Path.is_file, paths), None)):
        raise InvalidJobError(f"manifest: there is no file {' or '.join(map(str, paths)) or name}")
    return render_yaml(read_text(str(path)), environment, context, name)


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

    # The last line break may belong to a block of text.
    environment = environment.overlay(finalize=stand_in, keep_trailing_newline=True)
    try:
        return filled(read_yaml(render_text(template, environment, context), source))
    except jinja2.TemplateSyntaxError as error:
        raise InvalidJobError(f"{source}:{error.lineno}: is not a valid template: {error.message}") from None


def read_yaml(text: str, source: str) -> Any:
    """Returns the one document of the text, as kubectl reads it."""
    from spark_kueue.client.manifest_documents import read_documents

    documents = read_documents(source, text.encode())
    if len(documents) != 1:
        raise InvalidJobError(f"{source}: a task takes one manifest, and this has {len(documents)}")
    return documents[0].data
