"""Reads the Spark resources in a user's manifest files, and checks them."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spark_kueue.client.errors import InvalidJobError
from spark_kueue.client.manifest_documents import Document, read_documents
from spark_kueue.client.schema import faults, without_nulls
from spark_kueue.client.submission import ManifestText
from spark_kueue.controller.config.template_parsing import parse_template
from spark_kueue.controller.kinds import TYPES
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.defaults import DEFAULTS

LARGEST_FILE = 8 * 2**20
_KINDS = [each.kind for each in TYPES]
_KIND_NAMES = " or ".join(dict.fromkeys(each.name for each in _KINDS))
_OLD_VERSION = "v1beta1"  # The CRDs serve it too, with the same schema.
_FIELD_STEP = re.compile(r"\[([^]]*)\]|([^.[]+)")


@dataclass(frozen=True, slots=True)
class Manifest:
    """One Spark resource, and where it was written."""

    body: Object
    document: Document | None = None  # None if it was built from command-line flags.

    def placed(self, chosen: str | None, chooser: str = "-n") -> Object:
        """Returns the body in the `chosen` namespace. As with kubectl, the manifest must not name another.

        `chooser` tells the error message where that namespace came from.
        """
        metadata = self.body["metadata"]
        written = metadata.get("namespace")
        if chosen and written and chosen != written:
            raise InvalidJobError(
                self.explain(SpecError("metadata.namespace", f"is {written}, but {chooser} says {chosen}"))
            )
        return self.body | {"metadata": without_nulls(metadata | {"namespace": written or chosen})}

    def explain(self, error: SpecError) -> str:
        """Returns the error's message, led by the file and line of its field."""
        if self.document is None:
            return str(error)
        steps = [bracketed or dotted for bracketed, dotted in _FIELD_STEP.findall(error.field)]
        path = tuple(int(step) if step.isdecimal() else step for step in steps)
        return f"{self.document.place(path)}: {error}"


@dataclass(frozen=True, slots=True)
class Contents:
    """The Spark resources in some files, and the kinds of the other objects there, which are skipped."""

    manifests: list[Manifest]
    other_kinds: list[str]
    defaults: list[Document]  # The SparkDefaults among the other objects. They are not checked yet.


def _read_file(name: str | ManifestText) -> bytes:
    """Returns the content of a file, or of standard input for `-`."""
    if isinstance(name, ManifestText):
        content = name.content
    else:
        try:
            with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
                content = file.read(LARGEST_FILE + 1)
        except OSError as error:
            raise InvalidJobError(f"{name}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise InvalidJobError(f"{name}: is larger than {LARGEST_FILE // 2**20} MiB")
    return content


def read_text(name: str) -> str:
    """Returns the text of a file that is a manifest only once it has been rendered."""
    try:
        return (content := _read_file(name)).decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InvalidJobError(f"{name}: is not text in UTF-8 or UTF-16") from None


def read_manifests(
    names: tuple[str | ManifestText, ...], job_name: str | None = None, *, or_defaults: bool = False
) -> Contents:
    """Reads and checks manifest files. `job_name` replaces the name of each job.

    The error lists every mistake that the API server would find, not only the first. The files must hold
    a job, unless they hold defaults and `or_defaults` is set.
    """
    contents, problems = Contents([], [], []), list[str]()
    sources = {name: "<stdin>" if name == "-" else str(name) for name in names}
    for name, source in sources.items():
        try:
            for document in _flattened(read_documents(source, _read_file(name))):
                problems += _sort_into(contents, document, job_name)
        except InvalidJobError as error:
            problems += error.problems
    if problems:
        raise InvalidJobError(*problems)
    if not (contents.manifests or (or_defaults and contents.defaults)):
        raise InvalidJobError(f"{', '.join(sources.values())}: holds no {_KIND_NAMES}")
    return contents


def read_template(name: str) -> Object:
    """Reads a pod template file with the operator's own parser and size limits."""
    try:
        return parse_template(_read_file(name))
    except SpecError as error:
        raise InvalidJobError(f"{name}: {error.problem}") from None


def _flattened(documents: list[Document]) -> Iterator[Document]:
    """Yields the documents, with each Kubernetes `List` replaced by its items."""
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
    """Adds a document to `contents`, and returns a message for each of its mistakes."""
    data = document.data
    if not (isinstance(data, dict) and all(isinstance(data.get(key), str) for key in ("apiVersion", "kind"))):
        return [f"{document.place()}: is not a Kubernetes object: it needs apiVersion and kind"]
    version, kind = data["apiVersion"], data["kind"]
    namesakes = [each for each in _KINDS if each.name == kind]
    old = [f"{each.group}/{_OLD_VERSION}" for each in namesakes if each.version == "v1"]
    if version in (*(each.api_version for each in namesakes), *old):
        body = without_nulls(data)
        if job_name and isinstance(written := body.get("metadata", {}), dict):
            body["metadata"] = written | {"name": job_name}
        contents.manifests.append(Manifest(body, document))
        return [f"{document.place(fault.path)}: {fault.field}: {fault.problem}" for fault in faults(body)]
    if namesakes:
        wanted = max(namesakes, key=lambda each: version.startswith(each.group)).api_version
        return [f"{document.place(('apiVersion',))}: apiVersion: must be {wanted}, not {version}"]
    in_group = [each.name for each in (DEFAULTS, *_KINDS) if each.group == version.partition("/")[0]]
    if in_group and kind != DEFAULTS.name:
        return [f"{document.place(('kind',))}: kind: must be {' or '.join(in_group)}"]
    if kind == DEFAULTS.name:  # A wrong apiVersion is reported when the defaults are read.
        contents.defaults.append(document)
    contents.other_kinds.append(kind)
    return []
