"""Reads the documents of a manifest file as kubectl does, and keeps each value's line number for errors."""

from dataclasses import dataclass
from typing import Any

from spark_kueue.client.errors import InvalidJobError
from spark_kueue.kube.yaml_reader import Node, ReadError, as_kubectl_reads, read_nodes
from spark_kueue.models.validation import FieldPath

MOST_VALUES = 200_000  # The limit for one document, counted with its YAML aliases expanded.
FROM_DATA = "the manifest"  # The source of a document that was made from a dict, and so has no lines.


@dataclass(frozen=True, slots=True)
class Document:
    """A YAML or JSON document, or a value inside one. `source` is the name of its file."""

    source: str
    data: Any
    node: Node

    def child(self, step: str | int) -> "Document":
        return Document(self.source, self.data[step], _below(self.node, step) or self.node)

    def place(self, path: FieldPath = ()) -> str:
        """Returns `FILE:LINE` of a field. For a missing field, it is the line of the nearest parent."""
        if self.source == FROM_DATA:
            return self.source
        node, line = self.node, self.node.line
        for step in path:
            if (below := _below(node, step)) is None:
                break
            node, line = below, node.key_lines.get(str(step), below.line)
        return f"{self.source}:{line}"


def read_documents(source: str, content: bytes) -> list[Document]:
    try:
        nodes = read_nodes(content, MOST_VALUES, unique_keys=True)
        return [Document(source, as_kubectl_reads(node), node) for node in nodes]
    except ReadError as error:
        place = source if source == FROM_DATA else f"{source}:{error.line}"
        raise InvalidJobError(f"{place}: {error.problem}") from None


def _below(node: Node, step: str | int) -> Node | None:
    if isinstance(node.value, dict):
        return node.value.get(str(step))
    if isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
        return node.value[step]
    return None
