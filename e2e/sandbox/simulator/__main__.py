"""Runs every simulated Node of the sandbox whose folder is the first argument.

With --unbound after it, pods run without waiting for a scheduler, which halves the writes of a large test.
"""

import asyncio
import sys
import traceback
from collections.abc import Coroutine
from pathlib import Path

import uvloop

from e2e.sandbox import steering
from e2e.sandbox.async_client import AsyncClient, connect
from e2e.sandbox.client import Object
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.simulator.driver import PROPERTIES, Driver
from e2e.sandbox.simulator.kubelet import UNBOUND, ConfigMaps, PodWorker
from e2e.sandbox.simulator.nodes import is_lost, mark_unready, report_node
from e2e.sandbox.simulator.server import serve_kubelet


class Simulator:
    def __init__(self, api: AsyncClient, tasks: asyncio.TaskGroup, unbound: bool) -> None:
        self._api, self._tasks = api, tasks
        self._config_maps = ConfigMaps()
        self._live_nodes = {UNBOUND} if unbound else set()
        self._workers: dict[tuple[str, str], PodWorker] = {}
        self._drivers: dict[str, Driver] = {}  # By the UID of the driver's pod.
        self._log_port = 0

    async def start(self, cluster: Cluster) -> None:
        self._log_port = await serve_kubelet(
            cluster, lambda namespace, name: self._workers.get((namespace, name))
        )
        for path, handle in {
            f"/api/v1/nodes?labelSelector={steering.NODE_LABEL}": self._on_node,
            "/api/v1/configmaps": self._config_maps.observe,
            "/api/v1/pods": self._on_pod,
        }.items():
            await self._api.follow(self._tasks, path, handle)
        await self._api.send("POST", "/api/v1/nodes", steering.node("simulated"))

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        async def contained() -> None:
            try:
                await work
            except Exception:  # One test's mistaken annotation must not stop the pods of all others.
                traceback.print_exc()

        self._tasks.create_task(contained())

    def _on_node(self, change: str, node: Object) -> None:
        name, live = node["metadata"]["name"], change != "DELETED" and not is_lost(node)
        if change != "DELETED":
            self._spawn(report_node(self._api, node, self._log_port))
        if live == (name in self._live_nodes):
            return
        self._live_nodes ^= {name}
        for worker in self._workers.values():
            if worker.pod["spec"].get("nodeName") == name:
                worker.alarm.ring()
                if not live:
                    self._spawn(mark_unready(self._api, worker.path))

    def _on_pod(self, change: str, pod: Object) -> None:
        key = pod["metadata"]["namespace"], pod["metadata"]["name"]
        if change == "ADDED":
            self._workers[key] = worker = PodWorker(self._api, pod, self._config_maps, self._live_nodes)
            worker.on_start, worker.on_change = self._launch, self._tell_driver
            self._spawn(worker.run())
        self._workers[key].observe(change, pod)
        if change == "DELETED":
            del self._workers[key]

    def _launch(self, worker: PodWorker) -> None:
        role = worker.pod["metadata"].get("labels", {}).get("spark-role")
        if role == "driver" and PROPERTIES in worker.files:
            self._spawn(self._drive(worker))
        elif role == "executor" and (owner := _owning_pod(worker.pod)) and owner not in self._drivers:
            worker.exit(1)  # It cannot reach its driver.

    async def _drive(self, worker: PodWorker) -> None:
        uid = worker.pod["metadata"]["uid"]
        try:
            self._drivers[uid] = Driver(self._api, worker)
            await self._drivers[uid].run()
        except Exception as error:
            worker.say(f"The simulated driver failed: {error!r}")
            worker.exit(1)
            raise
        finally:
            self._drivers.pop(uid, None)

    def _tell_driver(self, worker: PodWorker) -> None:
        if driver := self._drivers.get(worker.pod["metadata"]["uid"]):
            driver.alarm.ring()
        elif driver := self._drivers.get(_owning_pod(worker.pod)):
            driver.observe_executor(worker)


def _owning_pod(pod: Object) -> str:
    return next(
        (owner["uid"] for owner in pod["metadata"].get("ownerReferences", ()) if owner["kind"] == "Pod"), ""
    )


async def main(cluster: Cluster, unbound: bool) -> None:
    async with connect(cluster.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        await Simulator(api, tasks, unbound).start(cluster)


uvloop.run(main(Cluster(Path(sys.argv[1])), "--unbound" in sys.argv))
