"""Asks Kueue's visibility API for the order of a ClusterQueue's waiting Workloads."""

import asyncio
from collections.abc import Iterable

from spark_kueue.client.session import Session, run_all
from spark_kueue.kube.api import ApiError, path
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE, Kind

_API_VERSION = "visibility.kueue.x-k8s.io/v1beta2"
_WHOLE_LINE = {"limit": "100000"}  # The most that Kueue allows. Its default is the first 1,000.
_PATIENCE_SECONDS = 5  # The API server passes the request on to Kueue, which may be out of its reach.


async def reported_line(
    session: Session, cluster_queue: str, local_queues: Iterable[Object]
) -> list[Object] | None:
    """Returns the API's items, or None if it is not served, does not answer or is forbidden.

    Most users may ask only about their own LocalQueues. Those items also have their true positions.
    """
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            try:
                return await _pending(session, CLUSTER_QUEUE, "", cluster_queue)
            except ApiError as error:
                if error.code != 403:
                    raise
            names = [(each["metadata"]["namespace"], each["metadata"]["name"]) for each in local_queues]
            parts = await run_all(_pending(session, LOCAL_QUEUE, *each) for each in names)
            return [item for part in parts for item in part] if parts else None
    except (ApiError, TimeoutError):
        return None


async def _pending(session: Session, kind: Kind, namespace: str, name: str) -> list[Object]:
    url = f"{path(kind._replace(api_version=_API_VERSION), namespace, name)}/pendingworkloads"
    return (await session.api.request("GET", url, params=_WHOLE_LINE)).get("items") or []
