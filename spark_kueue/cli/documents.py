"""Prints objects as YAML or JSON that kubectl reads back unchanged."""

from collections.abc import Iterable

import click
import orjson
import yaml

from spark_kueue.cli.terminal import defused
from spark_kueue.kube.kubeconfig.storage import KubectlDumper
from spark_kueue.kube.yaml_reader import TAG
from spark_kueue.models.base import Object


class _Dumper(KubectlDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Text with control characters needs double quotes, the only style in which YAML reads escapes.
    style = '"' if defused(text) != text else "|" if "\n" in text else None
    return dumper.represent_scalar(f"{TAG}str", text, style=style)


_Dumper.add_multi_representer(str, lambda dumper, text: _string(dumper, str(text)))
_Dumper.add_representer(str, _string)


def to_yaml(objects: Iterable[Object]) -> str:
    return defused(yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110))


def print_object(body: Object, output: str) -> None:
    """Prints an object or a List as `yaml` or `json`. Like kubectl, it removes `managedFields`."""
    for each in body.get("items", [body]):
        each.get("metadata", {}).pop("managedFields", None)
    if output == "yaml":
        click.echo(to_yaml([body]), nl=False)
    else:
        click.echo(defused(orjson.dumps(body, option=orjson.OPT_INDENT_2).decode()))


def as_list(objects: list[Object]) -> Object:
    return {"apiVersion": "v1", "kind": "List", "items": objects}
