"""Reads a kubeconfig and the files that it names, and writes refreshed OIDC tokens back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

import yaml

from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.yaml_reader import TAG, UNQUOTED, ReadError, as_kubectl_reads, read_nodes

_MOST_VALUES: Final = 1_000_000


class KubectlDumper(yaml.CSafeDumper):
    """A YAML writer that also quotes words such as `y`, which kubectl would read as another type."""


for _name, _pattern in UNQUOTED.items():
    KubectlDumper.add_implicit_resolver(TAG + _name, _pattern, None)


def read_file(file: str | Path, field: str) -> bytes:
    """Reads a file. An error names the field and not the path, where a secret is often pasted by mistake."""
    try:
        return Path(file).read_bytes()
    except (OSError, ValueError) as error:
        raise CredentialsError(f"cannot read {field}: {getattr(error, 'strerror', 'not a path')}") from None


def read_document(file: Path) -> Any:
    return parse_document(read_file(file, str(file)), str(file))


def parse_document(content: bytes, source: str) -> Any:
    """Returns the first YAML document of a kubeconfig, or None if it is empty."""
    try:
        # With `unique_keys` off, the reader's errors quote nothing of the file.
        documents = read_nodes(content, _MOST_VALUES, unique_keys=False)
        return as_kubectl_reads(documents[0]) if documents else None
    except ReadError as error:
        raise CredentialsError(f"{source}:{error.line}: {error.problem}") from None


def save_tokens(file: Path, user: str, tokens: Mapping[str, str]) -> None:
    """Updates a user's `auth-provider` under kubectl's lock file.

    The file is written in place, as kubectl writes it, so that its mode, its links and its mounts stay.
    """
    lock = file.with_name(f"{file.name}.lock")
    try:
        lock.touch(exist_ok=False)
        try:
            config = read_document(file)
            entry = next(each for each in config["users"] if each["name"] == user)
            entry["user"]["auth-provider"]["config"].update(tokens)
            file.write_text(yaml.dump(config, Dumper=KubectlDumper, sort_keys=False), encoding="utf-8")
        finally:
            lock.unlink()
    except OSError as error:
        raise CredentialsError(f"cannot save the new OIDC tokens: {error}") from None
    except (LookupError, TypeError, StopIteration):
        raise CredentialsError(f"cannot save the new OIDC tokens: {file} has changed") from None
