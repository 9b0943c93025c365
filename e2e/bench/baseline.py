"""The least that an operator can do, as a floor for the others: 7 requests per application, 10 when queued.

It has no validation, network policy, finalizer, events or recovery, and serves nothing but the benchmarks.
"""

import asyncio
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import javaproperties
import uvloop
from aiohttp import web

from e2e.sandbox.async_client import AsyncClient, connect
from e2e.sandbox.client import Object, is_true
from e2e.sandbox.simulator.status import timestamp
from spark_kueue.models import keys

CONCURRENT_STARTS = 8  # Below the client's limit, so that a finished application never waits behind new ones.
SPARK, KUEUE = "/apis/spark.apache.org/v1", "/apis/kueue.x-k8s.io/v1beta2"
RESOURCES = {"requests": {"cpu": "1", "memory": "1408Mi"}}
POD_SPEC = {
    "restartPolicy": "Never",
    "containers": [{"name": "driver", "image": "spark", "resources": RESOURCES}],
}


def owned_by(owner: Object, name: str, **metadata: object) -> Object:
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"name": name, "ownerReferences": [reference | {"controller": True}], **metadata}


class Baseline:
    def __init__(self, api: AsyncClient, tasks: asyncio.TaskGroup) -> None:
        self._api, self._tasks = api, tasks
        self._starts = asyncio.Semaphore(CONCURRENT_STARTS)
        self._signs: dict[str, dict[str, asyncio.Event]] = {}  # By the application's UID.

    def on_application(self, change: str, application: Object) -> None:
        if change == "ADDED" and "status" not in application:
            self._signs[application["metadata"]["uid"]] = defaultdict(asyncio.Event)
            self._tasks.create_task(self._see_through(application))

    def on_pod(self, _: str, pod: Object) -> None:
        if pod["status"]["phase"] in ("Running", "Succeeded"):
            self._signal(pod, "started")
        if pod["status"]["phase"] == "Succeeded":
            self._signal(pod, "ended")

    def on_workload(self, _: str, workload: Object) -> None:
        if is_true(workload, "Admitted"):
            self._signal(workload, "admitted")

    def _signal(self, dependent: Object, sign: str) -> None:
        owner = dependent["metadata"]["ownerReferences"][0]["uid"]
        if owner in self._signs:
            self._signs[owner][sign].set()

    async def _see_through(self, application: Object) -> None:
        api, metadata = self._api, application["metadata"]
        name, scope, signs = (
            metadata["name"],
            f"namespaces/{metadata['namespace']}",
            self._signs[metadata["uid"]],
        )
        workloads, workload = f"{KUEUE}/{scope}/workloads", f"sparkapplication-{name}"
        states: list[Object] = []

        async def record(*summaries: str) -> None:
            states.extend(
                {"currentStateSummary": s, "lastTransitionTime": timestamp(time.time())} for s in summaries
            )
            history = {str(number): state for number, state in enumerate(states)}
            change = {"status": {"currentState": states[-1], "stateTransitionHistory": history}}
            await api.send_unless_gone("PATCH", f"{SPARK}/{scope}/sparkapplications/{name}/status", change)

        if queue := metadata.get("labels", {}).get(keys.QUEUE_NAME):
            spec = {
                "queueName": queue,
                "podSets": [{"name": "driver", "count": 1, "template": {"spec": POD_SPEC}}],
            }
            kind = {"apiVersion": KUEUE.removeprefix("/apis/"), "kind": "Workload"}
            async with self._starts:
                await api.send(
                    "POST", workloads, kind | {"metadata": owned_by(application, workload), "spec": spec}
                )
                await record("Submitted")
            await signs["admitted"].wait()
        async with self._starts:
            await self._start_driver(application, f"/api/v1/{scope}")
            await record(*([] if queue else ["Submitted"]), "DriverRequested")
        await signs["started"].wait()
        await record("DriverStarted", "DriverReady", "RunningHealthy")
        await signs["ended"].wait()
        await api.send_unless_gone("DELETE", f"/api/v1/{scope}/pods/{name}-driver")
        if queue:
            await api.send_unless_gone("DELETE", f"{workloads}/{workload}")
        await record("Succeeded", "ResourceReleased")
        del self._signs[metadata["uid"]]

    async def _start_driver(self, application: Object, core: str) -> None:
        name = f"{application['metadata']['name']}-driver"
        labels = {keys.APP_NAME: application["metadata"]["name"], keys.ROLE: "driver"}
        pod = await self._api.send(
            "POST", f"{core}/pods", {"metadata": owned_by(application, name, labels=labels), "spec": POD_SPEC}
        )
        data = {"spark.properties": javaproperties.dumps(application["spec"]["sparkConf"])}
        await self._api.send("POST", f"{core}/configmaps", {"metadata": owned_by(pod, name), "data": data})
        service = {"clusterIP": "None", "selector": labels, "ports": [{"port": 7078}]}
        await self._api.send("POST", f"{core}/services", {"metadata": owned_by(pod, name), "spec": service})


async def main(properties: dict[str, str]) -> None:
    async def ready(_: web.BaseRequest) -> web.Response:
        return web.Response()

    async with connect(Path(os.environ["KUBECONFIG"])) as api, asyncio.TaskGroup() as tasks:
        baseline = Baseline(api, tasks)
        await api.follow(tasks, f"{SPARK}/sparkapplications", baseline.on_application)
        await api.follow(tasks, f"/api/v1/pods?labelSelector={keys.APP_NAME}", baseline.on_pod)
        if any(group["name"] == "kueue.x-k8s.io" for group in (await api.send("GET", "/apis"))["groups"]):
            await api.follow(tasks, f"{KUEUE}/workloads", baseline.on_workload)
        port = int(properties["spark.kubernetes.operator.health.probePort"])
        await asyncio.get_running_loop().create_server(web.Server(ready), "127.0.0.1", port)


if __name__ == "__main__":
    uvloop.run(main(javaproperties.loads(Path(sys.argv[1]).read_text())))
