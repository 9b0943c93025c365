"""One process submits and awaits many jobs with the library. Each has a driver that runs for 5 s."""

import asyncio
import json
import subprocess
import sys

from e2e.bench.arena import Arena, Figures
from e2e.sandbox import manifests, steering


async def many_jobs(arena: Arena, count: int, form: str) -> Figures:
    conf = {"spark.kubernetes.driver.master": "local[1]", **steering.spark_conf("driver", run_seconds=5)}
    manifest = json.dumps(manifests.application("pi", conf=conf))
    words = [form, str(count), manifest, arena.tenant.name, str(arena.plane.kubeconfig)]
    output = await asyncio.to_thread(
        subprocess.check_output, [sys.executable, "-m", "e2e.bench.many_jobs", *words]
    )
    figures: Figures = json.loads(output)
    return figures
