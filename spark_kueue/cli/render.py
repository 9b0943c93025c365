"""`render`: the operator's checks and builders on a user's files."""

from collections.abc import Mapping
from pathlib import Path

import click

from spark_kueue.cli.documents import as_list, print_object, to_yaml
from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import note, say
from spark_kueue.client.manifests import read_manifests, read_template
from spark_kueue.controller.config.template_parsing import NOT_A_LOCATION, parse_location
from spark_kueue.controller.kinds import preview, template_locations
from spark_kueue.models.base import Object, SpecError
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
    objects, problems = list[Object](), []
    for manifest in read_manifests(files).manifests:
        body = manifest.placed(namespace)
        try:
            copies = {
                location: _copy(key, location, templates) for key, location in named_templates(body).items()
            }
            objects += objects_of(body, settings, copies)
        except SpecError as error:
            problems.append(manifest.explain(error))
    if problems:
        raise CommandError(*problems)
    if output == "name":
        for each in objects:
            say(f"{each['kind'].lower()}/{each['metadata']['name']}")
    elif output == "json":
        print_object(as_list(objects), output)
    else:
        click.echo(to_yaml(objects), nl=False)


def objects_of(body: Object, settings: Settings, templates: Mapping[str, Object]) -> list[Object]:
    metadata = body["metadata"]
    name = metadata.get("name") or f"{metadata['generateName'][:58]}xxxxx"  # As long as the server's.
    return preview(body | {"metadata": metadata | {"name": name}}, settings, templates)


def named_templates(body: Object) -> Mapping[str, str]:
    """The location of each pod template file, by its property. Refuses one that no operator can read."""
    locations = template_locations(body)
    for key, location in locations.items():
        if parse_location(location) is None:
            raise SpecError(f"spec.sparkConf[{key}]", f"{NOT_A_LOCATION}, for the operator to read it")
    return locations


def _settings(config: Path | None, overrides: Mapping[str, str]) -> Settings:
    # It brings the operator's runtime along, which a linter should not have to wait for.
    from spark_kueue.controller.config.configuration import ConfigurationError, load_settings

    try:
        return load_settings(config, overrides, lambda complaint: note(complaint, "warn"))
    except ConfigurationError as error:
        raise CommandError(str(error)) from None


def _copy(key: str, location: str, templates: Mapping[str, str]) -> Object:
    """Only files that the command line names are read: in CI, a manifest may be a stranger's."""
    if location not in templates:
        raise SpecError(f"spec.sparkConf[{key}]", f"give a local copy with --template {location}=FILE")
    return read_template(templates[location])
