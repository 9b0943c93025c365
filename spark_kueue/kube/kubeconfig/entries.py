"""The entries of a kubeconfig and their fields. As in kubectl, a field that is not known is ignored."""

import base64
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from spark_kueue.kube.kubeconfig.errors import CredentialsError


def _beside_kubeconfig(path: str, info: ValidationInfo) -> str:
    """Resolves a relative path against the folder of the file that holds it."""
    return path and os.path.normpath(Path(info.context or "", path))


def _command(command: str, info: ValidationInfo) -> str:
    return _beside_kubeconfig(command, info) if os.sep in command else command


def _base64(text: str) -> str:
    """Decodes PEM data from base64. Non-ASCII characters are dropped, since only comments have them."""
    try:
        data = base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise ValueError("is not base64") from None
    return data.decode("ascii", "ignore")


File = Annotated[str, AfterValidator(_beside_kubeconfig)]
Decoded = Annotated[str, AfterValidator(_base64)]


class Entry(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        strict=True,
        frozen=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: object, where: str, folder: Path | None = None) -> Self:
        """Validates `data`. An error starts with `where`, and relative paths start in `folder`."""
        try:
            return cls.model_validate(data, context=folder)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] == "model_type":
                problem = "Input should be a mapping"
            field = ".".join(map(str, first["loc"]))
            raise CredentialsError(": ".join(filter(None, (where, field, problem)))) from None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """Shows no field, so that no traceback or debugger prints a credential."""
        return ()


class Extension(Entry):
    name: str = ""
    extension: Any = None


class Cluster(Entry):
    server: str = Field(min_length=1)
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: File = ""
    certificate_authority_data: Decoded = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = Field(default_factory=list)

    @property
    def is_https(self) -> bool:
        return self.server.lower().startswith("https://")

    @model_validator(mode="after")
    def _check(self) -> Self:
        _at_most_one(self, "certificate-authority", "certificate-authority-data")
        return self


class Variable(Entry):
    name: str = Field(pattern="^[^=]+$")
    value: str = ""


class Exec(Entry):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    command: Annotated[str, Field(min_length=1), AfterValidator(_command)]
    args: list[str] = Field(default_factory=list)
    env: list[Variable] = Field(default_factory=list)
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    # If it is missing, it means IfAvailable. kubectl does the same for v1beta1, but requires it for v1.
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = Field("", alias="interactiveMode")


class Oidc(Entry):
    idp_issuer_url: str = Field(min_length=1)
    client_id: str = Field(min_length=1)
    client_secret: str = ""
    id_token: str = ""
    refresh_token: str = ""
    # Unlike the other paths, kubectl resolves this one against the working folder.
    idp_certificate_authority: str = ""
    idp_certificate_authority_data: Decoded = ""


def _only_oidc(name: str) -> str:
    if name != "oidc":
        raise ValueError(f"kubectl knows only oidc; replace {name!r} with its exec plugin")
    return name


class AuthProvider(Entry):
    name: Annotated[str, AfterValidator(_only_oidc)]
    config: Oidc


class User(Entry):
    client_certificate: File = ""
    client_certificate_data: Decoded = ""
    client_key: File = ""
    client_key_data: Decoded = ""
    token: str = ""
    token_file: File = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = Field(default_factory=list)
    as_user_extra: dict[str, list[str]] = Field(default_factory=dict)

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _at_most_one(self, "exec", "auth-provider")
        _at_most_one(self, "token", "password")
        _at_most_one(self, "token", "username")
        _at_most_one(self, "tokenFile", "username")
        if self.has_certificate:
            _at_most_one(self, "client-certificate", "client-certificate-data")
            _at_most_one(self, "client-key", "client-key-data")
            if not (self.client_key or self.client_key_data):
                raise ValueError("a client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need as, the user to impersonate")
        return self


class Context(Entry):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class Selection:
    """One context with the entries that it names."""

    context: str
    namespace: str
    cluster: Cluster
    user: User
    # Where the user's entry is stored, for the tokens that an OIDC refresh writes back.
    user_name: str = ""
    user_file: Path | None = None


def _at_most_one(entry: Entry, *keys: str) -> None:
    given = {field.alias for name, field in type(entry).model_fields.items() if getattr(entry, name)}
    if given.issuperset(keys):
        raise ValueError(f"{' and '.join(keys)} cannot both be set")
