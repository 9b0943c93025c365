"""Builds TLS contexts that accept the same certificates as kubectl, which uses Go's rules."""

import ssl
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.storage import read_file


@dataclass(frozen=True, slots=True)
class Pem:
    """A certificate or a key, with the field that it came from and the file that holds it, if one does."""

    source: str
    text: str = field(repr=False)
    file: str = ""


@dataclass(frozen=True, slots=True)
class TlsSettings:
    authority: Pem | None = None
    verify: bool = True
    server_name: str = ""
    certificate_and_key: tuple[Pem, Pem] | None = None


def read_pem(source: str, file: str, data: str) -> Pem | None:
    """Returns the value of a pair of fields such as `client-key` and `client-key-data`."""
    if data:
        return Pem(f"{source}-data", data)
    return Pem(source, read_file(file, source).decode("ascii", "ignore"), file) if file else None


class _Context(ssl.SSLContext):
    """Applies `tls-server-name` to each connection. The SOCKS connector drops aiohttp's `server_hostname`."""

    server_name = ""

    def wrap_bio(self, *args: Any, server_hostname: Any = None, **options: Any) -> ssl.SSLObject:
        return super().wrap_bio(*args, server_hostname=self.server_name or server_hostname, **options)  # type: ignore[misc]


def tls_context(settings: TlsSettings) -> ssl.SSLContext:
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = settings.server_name
    # As in Go, an intermediate CA can be trusted without its root, and the host name must be a Subject
    # Alternative Name. Go makes none of the strict checks that Python's default context has since 3.13.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if settings.authority:
        if not settings.verify:
            raise CredentialsError(
                f"{settings.authority.source} and insecure-skip-tls-verify cannot both be set"
            )
        try:
            context.load_verify_locations(cadata=settings.authority.text)
        except (ssl.SSLError, ValueError):
            raise CredentialsError(f"{settings.authority.source} holds no valid PEM certificate") from None
    elif settings.verify:
        context.load_default_certs()
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if settings.certificate_and_key:
        _load_client_certificate(context, *settings.certificate_and_key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate: Pem, key: Pem) -> None:
    try:
        with ExitStack() as stack:
            # The empty password makes an encrypted key fail, as in kubectl. OpenSSL would otherwise prompt.
            context.load_cert_chain(_as_file(certificate, stack), _as_file(key, stack), password=b"")
    except ssl.SSLError:
        raise CredentialsError(
            f"{certificate.source} and {key.source} are not a PEM certificate and its unencrypted key"
        ) from None


def _as_file(pem: Pem, stack: ExitStack) -> str | Path:
    """Returns a file with the data, since Python loads keys only from files. `stack` removes it again."""
    if pem.file:
        return pem.file
    file = Path(stack.enter_context(TemporaryDirectory()), "pem")
    file.write_text(pem.text, encoding="utf-8")
    return file
