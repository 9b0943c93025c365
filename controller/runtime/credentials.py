"""Where the API server is and who we are, as kubernetes-asyncio reads them."""

import asyncio
import importlib
import importlib.util
import os
import ssl
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Final, Self
from urllib.request import getproxies, proxy_bypass

from yarl import URL

SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_USUAL_FILE: Final = "~/.kube/config"
# The kubelet replaces a token at least two minutes before it expires.
_REFRESH_SECONDS: Final = 60
_PLUGIN_SECONDS: Final = 120  # A credential plugin may wait for a person to log in.


class CredentialsError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Access:
    """The result of one reading of the credentials."""

    server: str
    authorization: str | None = None
    tls: ssl.SSLContext | bool = True
    tls_server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"


class Credentials:
    """Read again each minute and after a 401, since tokens and certificates rotate."""

    def __init__(self, read: Callable[[], Awaitable[Access]], first: Access) -> None:
        self.latest = first
        self._read = read
        self._lock = asyncio.Lock()
        self._read_at = asyncio.get_running_loop().time()

    @classmethod
    async def load(
        cls, kubeconfig: str | None = None, context: str | None = None, *, strict_tls: bool = True
    ) -> Self:
        """The pod's service account, unless there is none, or there is a kubeconfig or a context."""
        read: Callable[[], Awaitable[Access]]
        has_file = os.path.isfile(os.path.expanduser(_USUAL_FILE))  # noqa: PTH111, PTH113  (Path needs a home)
        if in_pod() and not (kubeconfig or context or has_file):
            read = partial(_read_service_account, strict_tls)
        else:
            files = kubeconfig or os.environ.get("KUBECONFIG") or _USUAL_FILE
            read = _Kubeconfig(files, context, strict_tls).read
        return cls(read, await _guarded(read))

    async def current(self, refused: Access | None = None) -> Access:
        now = asyncio.get_running_loop().time
        if refused is not None or now() - self._read_at > _REFRESH_SECONDS:
            stale = refused or self.latest
            async with self._lock:
                if self.latest is stale:
                    self._read_at = now()
                    try:
                        self.latest = await _guarded(self._read)
                    except CredentialsError:
                        if refused is not None:  # Otherwise what we have may well still work.
                            raise
        return self.latest


def in_pod() -> bool:
    """Someone who sets KUBECONFIG in a pod, as on a CI runner, does not mean that pod's cluster."""
    return "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG")


async def _guarded(read: Callable[[], Awaitable[Access]]) -> Access:
    try:
        async with asyncio.timeout(_PLUGIN_SECONDS):
            return await read()
    except Exception as error:  # The loaders raise whatever a malformed file happens to cause.
        raise CredentialsError(f"cannot load credentials: {str(error) or type(error).__name__}") from error


@cache
def _loaders() -> Any:
    """`kubernetes_asyncio.config`, without the generated client that its parent packages import.

    That client costs 75 MiB and over a second of CPU, and the loaders need only two names of it to exist.
    """
    before = set(sys.modules)
    for name in ("kubernetes_asyncio", "kubernetes_asyncio.client"):
        if name not in before and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = hollow = importlib.util.module_from_spec(spec)
            vars(hollow).update(ApiClient=object, Configuration=object)
    try:
        return importlib.import_module("kubernetes_asyncio.config")
    finally:  # A later import in this process gets the whole package.
        for name in set(sys.modules) - before:
            if name.startswith("kubernetes_asyncio"):
                del sys.modules[name]


def _blank_configuration() -> SimpleNamespace:
    unset = dict.fromkeys(("ssl_ca_cert", "cert_file", "key_file", "tls_server_name", "proxy"))
    return SimpleNamespace(api_key={}, verify_ssl=True, **unset)


async def _read_service_account(strict_tls: bool) -> Access:
    found = _blank_configuration()
    _loaders().load_incluster_config(
        found, token_filename=SERVICE_ACCOUNT / "token", cert_filename=SERVICE_ACCOUNT / "ca.crt"
    )
    return _access(found, (SERVICE_ACCOUNT / "namespace").read_text().strip(), strict_tls)


class _Kubeconfig:
    def __init__(self, files: str, context: str | None, strict_tls: bool) -> None:
        self._files = files
        self._context = context
        self._strict_tls = strict_tls

    async def read(self) -> Access:
        library = _loaders().kube_config
        if not any(Path(file).expanduser().is_file() for file in self._files.split(os.pathsep)):
            raise FileNotFoundError(f"there is no kubeconfig at {self._files}")
        merger = library.KubeConfigMerger(self._files)
        # As for kubectl, the first file that names a context decides. It is then kept, so that
        # `kubectl config use-context` does not move a running operator to another cluster.
        named = (file.get("current-context") for file in merger.config_files.values())
        self._context = self._context or next(filter(None, named), None)
        loader = library.KubeConfigLoader(
            merger.config,
            self._context,
            config_base_path=None,
            config_persister=lambda _: merger.save_changes(),
        )
        found = _blank_configuration()
        await loader.load_and_set(found)
        found.proxy = found.proxy or _proxy_from_environment(URL(found.host))
        return _access(found, loader.current_context["context"].get("namespace", "default"), self._strict_tls)


def _proxy_from_environment(server: URL) -> str | None:
    host = server.host or ""
    direct = host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(host)
    return None if direct else getproxies().get(server.scheme)


def _access(found: SimpleNamespace, namespace: str, strict_tls: bool) -> Access:
    files = (found.ssl_ca_cert, found.cert_file, found.key_file)
    contents = tuple(Path(file).read_bytes() for file in files if file)
    return Access(
        server=found.host,
        authorization=found.api_key.get("BearerToken", "").strip() or None,
        tls=_tls(*files, found.verify_ssl, strict_tls, contents),
        tls_server_name=found.tls_server_name,
        proxy=found.proxy,
        namespace=namespace,
    )


@lru_cache(maxsize=1)
def _tls(
    authority: str | None, certificate: str | None, key: str | None, verify: bool, strict: bool, _: object
) -> ssl.SSLContext:
    """Cached by the files' contents: connections are pooled per context, so a new one drops them all."""
    context = ssl.create_default_context(cafile=authority)
    if certificate:
        context.load_cert_chain(certificate, key)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if not strict:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
