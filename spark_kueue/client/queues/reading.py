"""Reads queues once, as far as the user's rights go."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

from spark_kueue.client.errors import ClientError
from spark_kueue.client.queues.order import Waiter
from spark_kueue.client.queues.views import Queue, QueueView, Seen, queues_in, view_of
from spark_kueue.client.queues.visibility import reported_line
from spark_kueue.client.queues.workloads import Workloads
from spark_kueue.client.session import Session, run_all, unless_hidden
from spark_kueue.kube.api import ApiError
from spark_kueue.models.base import Object
from spark_kueue.models.kinds import CLUSTER_QUEUE, LOCAL_QUEUE, Kind
from spark_kueue.models.names import is_subdomain

# If Kueue reports a longer line, the Workloads are not listed. That would only add those without a place.
_LONG_LINE = 1000
_KINDS = {
    "": None,
    "localqueue": LOCAL_QUEUE,
    "lq": LOCAL_QUEUE,
    "clusterqueue": CLUSTER_QUEUE,
    "cq": CLUSTER_QUEUE,
}


async def read_views(
    session: Session, name: str | None = None, *, all_namespaces: bool = False, limit: int | None = None
) -> list[QueueView]:
    """Returns the view of the ClusterQueue that NAME is or leads to. A LocalQueue of that name comes first.

    Without a name it returns those that the namespace's LocalQueues lead to, or with `all_namespaces` all.
    """
    local_queues, everywhere = await known_local_queues(session, session.namespace)
    if name is not None:
        names = {await _cluster_queue_for(session, name, local_queues)}
    elif local_queues is None:
        raise ClientError(
            f"you may not list the LocalQueues of namespace {session.namespace}; name a ClusterQueue"
        )
    elif all_namespaces:
        listed = await unless_hidden(session.list(CLUSTER_QUEUE, "", cached=True))
        if not (listed or everywhere):
            session.warn(f"you may not list the queues of other namespaces than {session.namespace}")
        names = {
            *map(_target, local_queues),
            *(each["metadata"]["name"] for each in (listed or {}).get("items", ())),
        }
    else:
        names = {_target(each) for each in local_queues if each["metadata"]["namespace"] == session.namespace}
    queues = await read_queues(
        session, sorted(names - {""}), local_queues or [], everywhere, lambda queue: queue.line[:limit]
    )
    return [view_of(each, limit) for each in queues]


async def known_local_queues(session: Session, namespace: str) -> tuple[list[Object] | None, bool]:
    """Returns the LocalQueues of all namespaces and True, or else those of this one, or None, and False."""
    for scope in ("", namespace):
        try:
            return (await session.list(LOCAL_QUEUE, scope, cached=True))["items"], not scope
        except ApiError as error:
            if error.code != 403:
                raise
    return None, False


async def read_queues(
    session: Session,
    names: Sequence[str],
    local_queues: Iterable[Object],
    everywhere: bool,
    shown: Callable[[Queue], Iterable[Waiter]],
    *,
    holders: bool = True,
) -> list[Queue]:
    """Reads these ClusterQueues. The waiters that `shown` chooses have whole Workloads, if rights allow."""
    leading = [each for each in local_queues if _target(each) in names]
    workloads = Workloads(session, {each["metadata"]["namespace"] for each in leading})
    cluster_queues, reported, listed = list[Object](), dict[str, list[Object]](), True

    async def read_state(name: str) -> None:
        cluster_queues.extend(filter(None, [await unless_hidden(session.find(CLUSTER_QUEUE, name))]))

    async def read_lines() -> None:
        nonlocal listed
        lines = await run_all(reported_line(session, name, _leading_to(name, leading)) for name in names)
        reported.update((name, line) for name, line in zip(names, lines, strict=True) if line is not None)
        if listed := len(reported) < len(names) or sum(map(len, reported.values())) <= _LONG_LINE:
            await workloads.read_waiting()

    await run_all(
        [read_lines(), *map(read_state, names), *map(workloads.read_holders, names if holders else ())]
    )
    tried = set[tuple[str, str]]()
    while True:  # A Workload that has left the line by the time it is read makes room for another.
        claims, whole = workloads.claims.values(), everywhere and workloads.complete
        queues = queues_in(
            Seen(cluster_queues, leading, claims, whole, reported, placeless_unread=not listed)
        )
        waiters = (
            each for queue in queues for each in shown(queue) if not (each.claim and each.claim.is_whole)
        )
        if not (wanted := {(each.owner.namespace, each.name) for each in waiters} - tried):
            return queues
        tried |= wanted
        await workloads.read_whole(wanted)


async def _cluster_queue_for(session: Session, argument: str, local_queues: list[Object] | None) -> str:
    spelling, _, name = argument.rpartition("/")
    if spelling.lower() not in _KINDS or not is_subdomain(name):
        raise ClientError(f"{argument!r} is not NAME, localqueue/NAME or clusterqueue/NAME")
    kind: Kind | None = _KINDS[spelling.lower()]
    own = {
        each["metadata"]["name"]: _target(each)
        for each in local_queues or ()
        if each["metadata"]["namespace"] == session.namespace
    }
    if kind != CLUSTER_QUEUE and name in own:
        if not own[name]:
            raise ClientError(f"LocalQueue {name} names no ClusterQueue")
        return own[name]
    missing = [
        f"there is no LocalQueue {name} in namespace {session.namespace}"
        if local_queues is not None
        else f"you may not list the LocalQueues of namespace {session.namespace}"
    ] * (kind != CLUSTER_QUEUE)
    if kind != LOCAL_QUEUE:
        try:
            if _leading_to(name, local_queues or ()) or await session.find(CLUSTER_QUEUE, name):
                return name
            missing.append(f"there is no ClusterQueue {name}")
        except ApiError as error:
            if error.code != 403:
                raise
            missing.append("you may not read ClusterQueues")
    hint = "".join(f"; did you mean {each}?" for each in get_close_matches(name, own.keys() - {name}, n=1))
    raise ClientError(", and ".join(missing) + hint)


def _leading_to(cluster_queue: str, local_queues: Iterable[Object]) -> list[Object]:
    return [each for each in local_queues if _target(each) == cluster_queue]


def _target(local_queue: Object) -> str:
    return str(local_queue.get("spec", {}).get("clusterQueue", ""))
