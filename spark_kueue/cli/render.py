"""`render`: prints the objects that the operator would create for a user's manifests."""

from collections.abc import Mapping
from pathlib import Path

import click

from spark_kueue.cli.documents import as_list, print_object, to_yaml
from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import say, warn
from spark_kueue.client.prepare import preview
from spark_kueue.models.settings import Settings


def render(
    files: tuple[str, ...],
    config: Path | None,
    overrides: Mapping[str, str],
    templates: Mapping[str, str],
    output: str | None,
    namespace: str | None,
) -> None:
    settings = _settings(config, overrides) if config or overrides else Settings()
    objects = preview(files, namespace, settings, templates)
    if output == "name":
        for each in objects:
            say(f"{each['kind'].lower()}/{each['metadata']['name']}")
    elif output == "json":
        print_object(as_list(objects), output)
    else:
        click.echo(to_yaml(objects), nl=False)


def _settings(config: Path | None, overrides: Mapping[str, str]) -> Settings:
    # Imported here because it is slow to load, and most runs have no settings to read.
    from spark_kueue.controller.config.configuration import ConfigurationError, load_settings

    try:
        return load_settings(config, overrides, warn)
    except ConfigurationError as error:
        raise CommandError(str(error)) from None
