"""Keeps the operator's rights in a namespace that is being deleted, until its Workloads are released.

With per-namespace rights, Kubernetes deletes the operator's Role along with everything else, and nobody could
remove the Workloads' finalizers. So the chart adds a second RoleBinding, to a ClusterRole that allows only
that cleanup. This module keeps a finalizer on the binding while the namespace has Workloads to release. An
idle namespace has no finalizer, so uninstalling the chart leaves nothing behind.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Final

import structlog

from spark_kueue.controller.config.live_settings import watched_namespaces
from spark_kueue.controller.loop.caches import WatchSpec
from spark_kueue.controller.runtime.store import ALL
from spark_kueue.kube.api import MERGE_PATCH, Api, ApiError, pages, path
from spark_kueue.models import keys
from spark_kueue.models.kinds import WORKLOAD, Kind
from spark_kueue.models.settings import Settings

FINALIZER: Final = "spark.operator/workloads-remain"
_ROLE_BINDING: Final = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
# The binding is not watched, so a busy namespace is checked this often in case Helm has recreated it.
_RECHECK_SECONDS: Final = 300

log = structlog.get_logger()


class CleanupBindings:
    def __init__(self, api: Api, watch_specs: Sequence[WatchSpec], settings: Callable[[], Settings]) -> None:
        self._api = api
        self._watch_specs = [watch for watch in watch_specs if watch.store.kind == WORKLOAD]
        self._settings = settings
        self._checked: dict[str, tuple[bool, float]] = {}  # By namespace: whether it had Workloads, and when.

    async def run(self) -> None:
        """Checks every second, because Kubernetes starts to empty a deleted namespace after five."""
        while True:
            if namespaces := watched_namespaces(self._settings()) - {ALL}:
                busy = {
                    workload.metadata.namespace
                    for watch in self._watch_specs
                    for workload in watch.store.values()
                    if keys.RESOURCE_IN_USE in workload.metadata.finalizers
                }
                await asyncio.gather(*(self._check(each, each in busy) for each in namespaces))
            await asyncio.sleep(1)

    async def _check(self, namespace: str, busy: bool) -> None:
        now = asyncio.get_running_loop().time()
        was_busy, checked_at = self._checked.get(namespace, (None, now))
        if busy == was_busy and not (busy and now - checked_at >= _RECHECK_SECONDS):
            return
        self._checked.pop(namespace, None)
        try:
            if not await self._set_finalizer(namespace, busy):
                return
        except ApiError as error:
            if error.transient or error.code == 409:
                return
            if error.code not in (403, 404):  # Those two mean that this installation has no such binding.
                log.warning("Cannot update the cleanup RoleBinding", namespace=namespace, why=error.message)
        self._checked[namespace] = busy, now

    async def _set_finalizer(self, namespace: str, wanted: bool) -> bool:
        """Adds or removes the finalizer. Returns False if it must stay for a Workload that is not cached."""
        binding = path(_ROLE_BINDING, namespace, f"spark-kueue-cleanup-{self._settings().namespace}")
        metadata = (await self._api.request("GET", binding))["metadata"]
        finalizers = metadata.get("finalizers", [])
        if wanted == (FINALIZER in finalizers):
            return True
        if not wanted and await self._workloads_remain(namespace):
            return False
        changed = [*finalizers, FINALIZER] if wanted else [name for name in finalizers if name != FINALIZER]
        body = {"metadata": {"finalizers": changed, "resourceVersion": metadata["resourceVersion"]}}
        await self._api.request("PATCH", binding, body=body, content_type=MERGE_PATCH)
        return True

    async def _workloads_remain(self, namespace: str) -> bool:
        """Returns whether a Workload in the namespace still has its finalizer.

        It asks the API server, because the cache may be behind and a deleted binding does not come back.
        """
        try:
            for watch in self._watch_specs:
                async for page in pages(self._api, path(WORKLOAD, namespace), watch.selector):
                    for workload in page["items"] or ():
                        if keys.RESOURCE_IN_USE in workload["metadata"].get("finalizers", ()):
                            return True
        except ApiError as error:
            if error.code != 404:  # Kueue is not installed.
                raise
        return False
