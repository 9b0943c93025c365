"""Turns a context's cluster and user into the headers and the TLS context of a request."""

import math
import re
import ssl
from dataclasses import dataclass, replace
from typing import Final
from urllib.parse import quote

from spark_kueue.kube.kubeconfig.connections import Headers, basic_authorization
from spark_kueue.kube.kubeconfig.entries import Selection, User
from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.oidc import id_token
from spark_kueue.kube.kubeconfig.plugin import run_plugin
from spark_kueue.kube.kubeconfig.storage import read_file
from spark_kueue.kube.kubeconfig.tls import Pem, TlsSettings, read_pem, tls_context

_CONTROL_CHARACTER: Final = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True, slots=True, repr=False)
class Identity:
    """The token, password or client certificate that authenticates a request."""

    authorization: str = ""
    certificate_and_key: tuple[Pem, Pem] | None = None
    expires_at: float = math.inf  # In Unix time.
    from_plugin: bool = False


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Access:
    """The headers and the TLS context for requests, from one reading of the credentials."""

    identity: Identity
    headers: Headers
    tls_settings: TlsSettings
    tls: ssl.SSLContext


async def read_access(selection: Selection, previous: Access | None) -> Access:
    """Reads the credentials, and runs the plugin if there is one. Reuses an unchanged TLS context."""
    cluster = selection.cluster
    headers = _impersonation(selection.user)
    if cluster.disable_compression:
        headers.append(("Accept-Encoding", "identity"))
    identity, settings = Identity(), TlsSettings()
    if cluster.is_https:  # kubectl sends no credential without TLS.
        authority = read_pem(
            "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
        )
        identity = await _identify(selection, authority)
        settings = TlsSettings(
            authority,
            not cluster.insecure_skip_tls_verify,
            cluster.tls_server_name,
            identity.certificate_and_key,
        )
    if identity.authorization:
        headers.append(("Authorization", identity.authorization))
    # Connections are pooled by TLS context, so a new one would drop them all.
    tls = previous.tls if previous and previous.tls_settings == settings else tls_context(settings)
    return Access(identity, headers, settings, tls)


async def _identify(selection: Selection, authority: Pem | None) -> Identity:
    """Returns the user's identity. As in kubectl, credentials in the entry itself win over a plugin."""
    user = selection.user
    static = Identity(_static_authorization(user), _client_certificate(user))
    if user.exec and static == Identity():
        issued = await run_plugin(user.exec, selection.cluster, authority)
        pair = Pem("the plugin's clientCertificateData", issued.certificate), Pem("clientKeyData", issued.key)
        return Identity(
            _bearer(issued.token, "the plugin's token") if issued.token else "",
            pair if issued.key else None,
            issued.expires.timestamp() if issued.expires else math.inf,
            from_plugin=True,
        )
    if user.auth_provider and not static.authorization:
        token, expires_at = await id_token(user.auth_provider.config, selection)
        return replace(static, authorization=_bearer(token, "id-token"), expires_at=expires_at)
    return static


def _static_authorization(user: User) -> str:
    if user.token_file:
        try:
            return _bearer(read_file(user.token_file, "tokenFile").decode(errors="replace"), "tokenFile")
        except CredentialsError:
            if not user.token:  # With both, kubectl prefers the file and falls back on the token.
                raise
    if user.token:
        return _bearer(user.token, "token")
    return basic_authorization(user.username, user.password) if user.username else ""


def _client_certificate(user: User) -> tuple[Pem, Pem] | None:
    certificate = read_pem("client-certificate", user.client_certificate, user.client_certificate_data)
    key = certificate and read_pem("client-key", user.client_key, user.client_key_data)
    return (certificate, key) if certificate and key else None


def _impersonation(user: User) -> list[tuple[str, str]]:
    fields = [("as", "User", user.as_user), ("as-uid", "Uid", user.as_uid)]
    fields = [(field, header, value) for field, header, value in fields if value]
    fields += [("as-groups", "Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        # The API server decodes percent escapes in these headers' names.
        fields += [("as-user-extra", f"Extra-{quote(key, safe='')}", value) for value in values]
    return [(f"Impersonate-{header}", _header_value(value, field)) for field, header, value in fields]


def _bearer(token: str, field: str) -> str:
    if not token.strip():
        raise CredentialsError(f"{field} is empty")
    return f"Bearer {_header_value(token.strip(), field)}"


def _header_value(value: str, field: str) -> str:
    if _CONTROL_CHARACTER.search(value):
        raise CredentialsError(f"{field} holds a line break or another control character")
    return value
