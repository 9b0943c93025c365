"""Loads the API server's address and the credentials, and renews tokens and certificates as they rotate."""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Final, Self

from spark_kueue.kube.kubeconfig.access import Access, read_access
from spark_kueue.kube.kubeconfig.entries import Selection
from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.files import NoContextError, find_files, select, select_in_memory
from spark_kueue.kube.kubeconfig.pod import default_namespace, pod_selection
from spark_kueue.kube.kubeconfig.route import Route, route_to_cluster, web_url

__all__ = ["Credentials", "CredentialsError", "in_pod"]

# The kubelet replaces a token at least two minutes before it expires.
_REFRESH_SECONDS: Final = 60


class Credentials:
    """Credentials that are renewed after a 401, when they expire, and each minute if they come from files.

    The context, the server and the proxy stay as they were loaded, so that neither `kubectl config
    use-context` nor a replaced file moves a running process to another cluster.
    """

    def __init__(
        self, files: Sequence[Path], selection: Selection, route: Route, first: Access, verify: bool = True
    ) -> None:
        self.route = route
        self.namespace = selection.namespace or default_namespace()
        self.latest = first
        self._files = files
        self._selection = selection
        self._verify = verify
        self._lock = asyncio.Lock()
        self._read_at = asyncio.get_running_loop().time()

    @classmethod
    async def load(
        cls, kubeconfig: str | None = None, context: str | None = None, verify: bool = True
    ) -> Self:
        """Loads a kubeconfig's context.

        In a pod, it uses the service account if no context is found and the caller named neither a kubeconfig
        nor a context. Without `verify`, the server's certificate is not checked.
        """
        with _explained():
            files = find_files(kubeconfig)
            try:
                selection = select(files, context)
            except NoContextError:
                if kubeconfig or context or not in_pod():
                    raise
            else:
                return await cls._from(files, selection, verify)
        return await cls.of_pod(verify)

    @classmethod
    async def parse(cls, content: bytes, context: str | None = None, verify: bool = True) -> Self:
        """Loads a context of a kubeconfig that is held in memory."""
        with _explained():
            return await cls._from([], select_in_memory(content, context), verify)

    @classmethod
    async def of_pod(cls, verify: bool = True) -> Self:
        """Loads the service account of the pod that this process runs in."""
        with _explained():
            if not os.environ.get("KUBERNETES_SERVICE_HOST"):
                raise CredentialsError("this is not a pod: KUBERNETES_SERVICE_HOST is not set")
            selection = pod_selection()
            # A pod's proxy variables are meant for the world outside its cluster.
            route = Route(web_url(selection.cluster.server, "KUBERNETES_SERVICE_HOST"))
            return cls([], selection, route, await _access(selection, None, verify), verify)

    @classmethod
    async def _from(cls, files: Sequence[Path], selection: Selection, verify: bool) -> Self:
        route = route_to_cluster(selection.cluster)
        return cls(files, selection, route, await _access(selection, None, verify), verify)

    def is_due(self) -> bool:
        """Whether `renew` should be called before the next request."""
        age = asyncio.get_running_loop().time() - self._read_at
        return self._has_expired() or (age > _REFRESH_SECONDS and not self.latest.identity.from_plugin)

    async def renew(self, stale: Access, *, refused: bool = False) -> Access:
        """Reads the credentials again to replace `stale`. Concurrent callers share one renewal.

        If that fails, `stale` stays in use, unless it was refused or has expired.
        """
        async with self._lock:
            if self.latest is stale:
                self._read_at = asyncio.get_running_loop().time()
                self._select_again()
                try:
                    with _explained():
                        self.latest = await _access(self._selection, stale, self._verify)
                except CredentialsError:
                    if refused or self._has_expired():
                        raise
        return self.latest

    def _has_expired(self) -> bool:
        return time.time() >= self.latest.identity.expires_at

    def _select_again(self) -> None:
        """Reads the kubeconfig again. The result is ignored if it is invalid or names another server."""
        with suppress(CredentialsError, OSError):
            # A pipe, as in `--kubeconfig <(...)`, can be read only once.
            selection = select([file for file in self._files if file.is_file()], self._selection.context)
            if route_to_cluster(selection.cluster) == self.route:
                self._selection = selection


def in_pod() -> bool:
    """Returns whether to use the pod's own cluster.

    It is not used if KUBECONFIG is set, as on a CI runner.
    """
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and not os.environ.get("KUBECONFIG")


async def _access(selection: Selection, earlier: Access | None, verify: bool) -> Access:
    if not verify:
        change = {
            "insecure_skip_tls_verify": True,
            "certificate_authority": "",
            "certificate_authority_data": "",
        }
        selection = replace(selection, cluster=selection.cluster.model_copy(update=change))
    return await read_access(selection, earlier)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (CredentialsError, OSError) as error:
        raise CredentialsError(f"cannot load credentials: {error}") from None
