"""The Spark resources in a user's file."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spark_kueue.client.errors import InvalidJobError
from spark_kueue.client.manifest_documents import Document, read_documents
from spark_kueue.client.schema import faults, served_schemas, without_nulls
from spark_kueue.controller.config.template_parsing import parse_template
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.cluster import CLUSTER

LARGEST_FILE = 8 * 2**20
_FIELD_STEP = re.compile(r"\[([^]]*)\]|([^.[]+)")


@dataclass(frozen=True, slots=True)
class Manifest:
    body: Object
    document: Document | None = None  # None where flags made it.

    def placed(self, chosen: str | None, chooser: str = "-n") -> Object:
        """The body with the namespace of -n, by kubectl's rule."""
        metadata = self.body["metadata"]
        written = metadata.get("namespace")
        if chosen and written and chosen != written:
            raise InvalidJobError(
                self.explain(SpecError("metadata.namespace", f"is {written}, but {chooser} says {chosen}"))
            )
        return self.body | {"metadata": without_nulls(metadata | {"namespace": written or chosen})}

    def explain(self, error: SpecError) -> str:
        if self.document is None:
            return str(error)
        steps = [bracketed or dotted for bracketed, dotted in _FIELD_STEP.findall(error.field)]
        path = tuple(int(step) if step.isdecimal() else step for step in steps)
        return f"{self.document.place(path)}: {error}"


@dataclass(frozen=True, slots=True)
class Contents:
    manifests: list[Manifest]
    other_kinds: list[str]


def _read_file(name: str) -> bytes:
    """`-` is standard input."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InvalidJobError(f"{name}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise InvalidJobError(f"{name}: is larger than {LARGEST_FILE // 2**20} MiB")
    return content


def read_manifests(names: tuple[str, ...], job_name: str | None = None) -> Contents:
    """Raises every fault that the API server would find, not only the first. `job_name` renames each job."""
    contents, problems = Contents([], []), list[str]()
    sources = {name: "<stdin>" if name == "-" else name for name in names}
    for name, source in sources.items():
        try:
            for document in _flattened(read_documents(source, _read_file(name))):
                problems += _sort_into(contents, document, job_name)
        except InvalidJobError as error:
            problems += error.problems
    if problems:
        raise InvalidJobError(*problems)
    if not contents.manifests:
        raise InvalidJobError(f"{', '.join(sources.values())}: holds no {APPLICATION.name} or {CLUSTER.name}")
    return contents


def read_template(name: str) -> Object:
    """By the operator's own parser, with its limits."""
    try:
        return parse_template(_read_file(name))
    except SpecError as error:
        raise InvalidJobError(f"{name}: {error.problem}") from None


def _flattened(documents: list[Document]) -> Iterator[Document]:
    for document in documents:
        data = document.data
        if (
            isinstance(data, dict)
            and str(data.get("kind")).endswith("List")
            and isinstance(data.get("items"), list)
        ):
            items = document.child("items")
            yield from map(items.child, range(len(items.data)))
        else:
            yield document


def _sort_into(contents: Contents, document: Document, job_name: str | None) -> list[str]:
    data = document.data
    if not (isinstance(data, dict) and all(isinstance(data.get(key), str) for key in ("apiVersion", "kind"))):
        return [f"{document.place()}: is not a Kubernetes object: it needs apiVersion and kind"]
    version, kind = data["apiVersion"], data["kind"]
    if (version, kind) in served_schemas():
        body = without_nulls(data)
        if job_name and isinstance(written := body.get("metadata", {}), dict):
            body["metadata"] = written | {"name": job_name}
        contents.manifests.append(Manifest(body, document))
        return [f"{document.place(fault.path)}: {fault.field}: {fault.problem}" for fault in faults(body)]
    if kind in (APPLICATION.name, CLUSTER.name):
        return [
            f"{document.place(('apiVersion',))}: apiVersion: must be {APPLICATION.api_version}, not {version}"
        ]
    if version.partition("/")[0] == APPLICATION.group:
        return [f"{document.place(('kind',))}: kind: must be {APPLICATION.name} or {CLUSTER.name}"]
    contents.other_kinds.append(kind)
    return []
