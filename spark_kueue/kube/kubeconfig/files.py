"""Finds kubeconfig files, merges them and selects a context."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal, TypeVar

from pydantic import Field

from spark_kueue.kube.kubeconfig.entries import Cluster, Context, Entry, Selection, User
from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.storage import parse_document, read_document
from spark_kueue.models.base import Object

E = TypeVar("E", bound=Entry)

_KINDS: Final = ("cluster", "user", "context")
_IN_MEMORY: Final = "the kubeconfig"
_NO_PATH: Final = re.compile(r'[\n"]|.{256}')


class NoContextError(CredentialsError):
    """There is no kubeconfig, or it has no current context. In a pod, the service account then applies."""


class _Named(Entry):
    name: str = ""
    cluster: Object = Field(default_factory=dict)
    user: Object = Field(default_factory=dict)
    context: Object = Field(default_factory=dict)


class _Config(Entry):
    api_version: Literal["v1", ""] = Field("", alias="apiVersion")
    kind: Literal["Config", ""] = ""
    current_context: str = ""
    clusters: list[_Named] = Field(default_factory=list)
    users: list[_Named] = Field(default_factory=list)
    contexts: list[_Named] = Field(default_factory=list)


def find_files(explicit: str | None) -> list[Path]:
    """Returns the file of `--kubeconfig`, else those of `KUBECONFIG`, else the one in the home folder."""
    if explicit:
        names = [explicit]
    elif listed := os.environ.get("KUBECONFIG"):
        names = [name for name in listed.split(os.pathsep) if name]
    else:
        names = [os.path.expanduser("~/.kube/config")]  # noqa: PTH111  (Path raises if there is no home)
    # CI systems make it easy to pass a kubeconfig's text, plain or in base64. No error may quote that.
    if any(_NO_PATH.search(name) and not os.path.exists(name) for name in names):  # noqa: PTH110
        raise CredentialsError("--kubeconfig and KUBECONFIG take the path of a kubeconfig, not its content")
    return [Path(name).absolute() for name in dict.fromkeys(names)]


def select(files: Sequence[Path], context: str | None) -> Selection:
    """Reads the files and returns `context`, or the current one. Files that do not exist are skipped."""
    configs = {file: _Config.parse(read_document(file), str(file)) for file in files if file.exists()}
    if not configs:
        raise NoContextError(f"there is no kubeconfig at {_listed(files)}")
    return _select(configs, context)


def select_in_memory(content: bytes, context: str | None) -> Selection:
    """Returns a context of a kubeconfig that is in no file. Its paths start in the working folder."""
    config = _Config.parse(parse_document(content, _IN_MEMORY), _IN_MEMORY)
    return replace(_select({Path(_IN_MEMORY): config}, context), user_file=None)


def _select(configs: dict[Path, _Config], context: str | None) -> Selection:
    merged = _merge(configs)
    name = context or next((each.current_context for each in configs.values() if each.current_context), "")
    if not name:
        raise NoContextError(f"current-context is not set in {_listed(configs)}")
    chosen = merged.entry(Context, "context", name)
    cluster = merged.entry(Cluster, "cluster", chosen.cluster)
    # `kubectl proxy` is often given a user that does not exist, since none is needed without TLS.
    if not chosen.user or (("user", chosen.user) not in merged.entries and not cluster.is_https):
        return Selection(name, chosen.namespace, cluster, User.parse({}, ""))
    user = merged.entry(User, "user", chosen.user)
    return Selection(
        name, chosen.namespace, cluster, user, chosen.user, merged.entries["user", chosen.user][0]
    )


@dataclass(frozen=True, slots=True, repr=False)
class _Merged:
    files: str
    entries: dict[tuple[str, str], tuple[Path, Object]]

    def entry(self, model: type[E], kind: str, name: str) -> E:
        if (kind, name) not in self.entries:
            raise CredentialsError(f"there is no {kind} {name!r} in {self.files}")
        file, body = self.entries[kind, name]
        return model.parse(body, f"{file}: {kind} {name!r}", file.parent)


def _merge(configs: dict[Path, _Config]) -> _Merged:
    """Merges the files. The first one that defines a name supplies its whole entry."""
    entries: dict[tuple[str, str], tuple[Path, Object]] = {}
    for file, config in configs.items():
        own = {}
        for kind in _KINDS:
            for each in getattr(config, f"{kind}s"):
                if (kind, each.name) in own:
                    raise CredentialsError(f"{file}: {kind} {each.name!r} is defined twice")
                own[kind, each.name] = (file, getattr(each, kind))
        entries = own | entries
    return _Merged(_listed(configs), entries)


def _listed(files: Iterable[Path]) -> str:
    return os.pathsep.join(map(str, files))
