"""Reads the Workloads of queues, with as little work for the API server as gives their exact order.

Encoding 10,000 whole Workloads takes the server two seconds, and their metadata a quarter of that. So a
waiting Workload is read whole only if it is shown, or if its metadata does not tell its place.
"""

from collections.abc import Awaitable, Callable, Collection

from spark_kueue.client.queues.claims import Claim, sketch
from spark_kueue.client.session import Session, run_all, unless_hidden
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import WORKLOAD

_RESERVED_IN = "status.admission.clusterQueue="  # With no name after it, this selects those without quota.
_MOST_SINGLE_READS = 200  # For more Workloads than this, a list is quicker.
_MOST_SINGLE_NAMESPACES = 16


class Workloads:
    """Collects claims by namespace and name. `complete` turns False once a list has been refused."""

    def __init__(self, session: Session, namespaces: Collection[str]) -> None:
        self._session, self._namespaces = session, namespaces
        self.claims: dict[tuple[str, str], Claim] = {}
        self.complete = True

    async def read_holders(self, cluster_queue: str) -> None:
        # A holder's LocalQueue may have been deleted, so it can be in any namespace.
        await self._in_each_namespace(
            lambda each: self._whole(each, _RESERVED_IN + cluster_queue), try_all=True
        )

    async def read_waiting(self) -> None:
        """Reads all that have no quota. Many of the claims are only sketches."""
        await self._in_each_namespace(self._waiting, try_all=len(self._namespaces) > _MOST_SINGLE_NAMESPACES)

    async def read_whole(self, names: Collection[tuple[str, str]]) -> None:
        """Reads these waiting Workloads. One that is gone or forbidden has no claim afterwards."""
        for key in names:
            self.claims.pop(key, None)
        if len(names) > _MOST_SINGLE_READS:
            namespaces = {namespace for namespace, _ in names}
            await run_all(unless_hidden(self._whole(each, _RESERVED_IN)) for each in namespaces)
        else:
            await run_all(unless_hidden(self._whole(space, f"metadata.name={name}")) for space, name in names)

    async def _in_each_namespace(self, read: Callable[[str], Awaitable[bool]], *, try_all: bool) -> None:
        if not (try_all and await unless_hidden(read(""))):
            self.complete &= all(await run_all(unless_hidden(read(each)) for each in self._namespaces))

    async def _waiting(self, namespace: str) -> bool:
        label = keys.FIRST_PRIORITY
        return all(
            await run_all([self._sketches(namespace), self._whole(namespace, _RESERVED_IN, f"!{label}")])
        )

    async def _sketches(self, namespace: str) -> bool:
        listed = await self._session.list(
            WORKLOAD, namespace, cached=True, fields=_RESERVED_IN, labels=keys.FIRST_PRIORITY, metadata=True
        )
        unknown = []
        for metadata in (each["metadata"] for each in listed["items"] or ()):
            if claim := sketch(metadata):
                self.claims.setdefault((claim.namespace, claim.name), claim)
            else:
                unknown.append((metadata["namespace"], metadata["name"]))
        await self.read_whole(unknown)
        return True

    async def _whole(self, namespace: str, fields: str, labels: str = "") -> bool:
        listed: Object = await self._session.list(
            WORKLOAD, namespace, cached=True, fields=fields, labels=labels
        )
        self.claims |= {(each.namespace, each.name): each for each in map(Claim, listed["items"])}
        return True
