"""A user's program that submits and awaits many jobs with the library, and prints what that took as JSON.

Usage: python -m e2e.bench.many_jobs FORM COUNT MANIFEST NAMESPACE KUBECONFIG
"""

import asyncio
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def main(form: str, count: str, manifest: str, namespace: str, kubeconfig: str) -> None:
    connections: list[object] = []
    sys.addaudithook(lambda event, _: connections.append(event) if event == "socket.connect" else None)
    began = time.monotonic()
    import spark_kueue

    imported = time.monotonic()
    where: dict[str, Any] = {"namespace": namespace, "kubeconfig": kubeconfig}
    client, job = spark_kueue.Client(**where), json.loads(manifest)
    client.submit(job, name="first")
    figures = {"import_ms": 1000 * (imported - began), "first_submit_ms": 1000 * (time.monotonic() - began)}
    client.close()
    connections.clear()
    names = [f"{form}-{number}" for number in range(int(count))]

    async def in_tasks() -> list[spark_kueue.Result]:
        async def run(name: str) -> spark_kueue.Result:
            return await (await shared.submit(job, name=name)).wait()

        async with spark_kueue.AsyncClient(**where) as shared:
            return await asyncio.gather(*map(run, names))

    began, cpu = time.monotonic(), time.process_time()
    if form == "loop":
        results = [each.wait() for each in [client.submit(job, name=name) for name in names]]
    elif form == "threads":
        with ThreadPoolExecutor(len(names)) as threads:
            results = list(threads.map(lambda name: client.submit(job, name=name).wait(), names))
    else:
        results = asyncio.run(in_tasks())
    for result in results:
        result.raise_for_failure()
    figures["total_s"], figures["connections"] = time.monotonic() - began, len(connections)
    figures["client_cpu_per_job_ms"] = 1000 * (time.process_time() - cpu) / len(names)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
