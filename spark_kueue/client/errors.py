"""The client's exceptions. A request that the API server refuses raises `kube.api.ApiError` instead."""

from collections.abc import Callable
from typing import TypeAlias

Warn: TypeAlias = Callable[[str], None]  # Receives each warning, as one line for the user.


class ClientError(Exception):
    """The client cannot do what was asked. Each of the `problems` is one line for the user."""

    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class ClusterError(ClientError):
    """The credentials cannot be loaded, or the API server refused a request or did not answer it."""

    def __init__(self, *problems: str, code: int | None = None, transient: bool = False) -> None:
        super().__init__(*problems)
        self.code = code  # The HTTP status, if the server answered.
        self.transient = transient  # Whether the same call may succeed later.


class InvalidJobError(ClientError):
    """A manifest, a pod template or a Spark property cannot be read, or cannot be used."""


class InvalidNameError(ClientError):
    """A text that should name a job has neither the form NAME nor KIND/NAME."""


class JobNotFoundError(ClientError):
    """No job has the given name or labels."""


class JobDeletedError(ClientError):
    """The job was deleted, or replaced by another of its name, while the client still needed it."""


class JobExistsError(ClientError):
    """A job of the same name exists, and the submission may neither attach to it nor replace it."""


class SubmitTimeoutError(ClientError):
    """The deadline passed while an earlier job of the same name was in the way. Nothing was submitted."""


class NotInstalledError(ClusterError):
    """The cluster has no CustomResourceDefinition for a kind."""


class UploadError(ClientError):
    """A local file could not be sent to the upload path."""
