"""`make soak`: a steady stream of applications through one fault after another.

The operator is killed only in the first third. One process then lives through the rest, and its memory at
the end is compared with that after it had warmed up.
"""

import contextlib
import itertools
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import psutil
import urllib3

from e2e.chaos.batch import Batch
from e2e.chaos.proxy import FaultProxy
from e2e.sandbox import kueue
from e2e.sandbox.client import ApiError
from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.operator_process import Operator
from e2e.sandbox.tenant import Tenant
from spark_kueue.controller.kinds import definitions

_QUOTA_CPUS = 120
_MOST_UNFINISHED = 300  # So that memory reflects leaks and not a backlog on a slow machine.
_WATCH_SECONDS = 10
_STALL_SECONDS = 300
_FLAT_WITHIN_MIB = 8


class Faults:
    def __init__(self, plane: ControlPlane, proxy: FaultProxy, operator: Operator, seed: int) -> None:
        self.caused: Counter[str] = Counter()
        self.may_kill = True
        self.over = threading.Event()
        self._plane, self._proxy, self._operator = plane, proxy, operator
        self._chance = random.Random(seed)

    def run(self) -> None:
        faults: list[Callable[[], None]] = [
            self._proxy.cut_watches,
            self._proxy.expire_watches,
            self._proxy.rotate_token,
            self.silence_watches,
            self.fail_many_requests,
            self.restart_kueue,
            self.restart_api_server,
            self.pause_operator,
        ]
        self._chance.shuffle(faults)
        self._proxy.failure_rate = 0.01
        for fault in itertools.cycle(faults):
            for step in (self.kill_operator, fault):
                if self.over.wait(self._chance.uniform(3, 12)):
                    self._proxy.failure_rate = 0
                    return
                if step is fault or self.may_kill:
                    step()
                    self.caused[step.__name__.replace("_", " ")] += 1

    def kill_operator(self) -> None:
        self._operator.restart()

    def pause_operator(self) -> None:
        process = psutil.Process(self._operator.pid)
        process.suspend()
        self.over.wait(5)
        process.resume()

    def silence_watches(self) -> None:
        with self._proxy.silence(self._chance.choice(("", "pods", "workloads", "sparkapplications"))):
            self.over.wait(5)

    def fail_many_requests(self) -> None:
        usual, self._proxy.failure_rate = self._proxy.failure_rate, 0.3
        self.over.wait(8)
        self._proxy.failure_rate = usual

    def restart_kueue(self) -> None:
        self._plane.kueue.stop()
        self.over.wait(3)
        self._plane.kueue.start()

    def restart_api_server(self) -> None:
        self._plane.start_api_server()


def memory_growth(samples: list[float]) -> tuple[float, float]:
    """The medians of the second and the last quarter of one process's samples."""
    quarter = max(len(samples) // 4, 1)
    return statistics.median(samples[quarter : 2 * quarter] or samples), statistics.median(samples[-quarter:])


def _stream(batch: Batch, faults: Faults, operator: Operator, count: int, seconds: float) -> list[float]:
    """Returns the resident memory of the operator's last process over time, in MiB."""
    started = reported = progressed = time.monotonic()
    memory: dict[int, list[float]] = {}
    while batch.submitted < count and not faults.over.wait(1):
        now, before = time.monotonic(), batch.submitted
        due = min(count, int(count * (now - started) / seconds))
        faults.may_kill = batch.submitted < count / 3
        with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):  # The API server is restarting.
            batch.collect()
            batch.submit(min(due - batch.submitted, _MOST_UNFINISHED - len(batch.unfinished)))
        with contextlib.suppress(psutil.Error):  # So is the operator.
            memory.setdefault(operator.pid, []).append(psutil.Process(operator.pid).memory_info().rss / 2**20)
        if batch.submitted > before or batch.submitted == due:
            progressed = now
        elif now - progressed > _STALL_SECONDS:
            break
        if now - reported > 30:
            reported, latest = now, " ".join(f"{mib:.0f} MiB" for mib in memory.get(operator.pid, [])[-1:])
            counts = f"{batch.submitted} submitted  {len(batch.unfinished)} unfinished"
            click.echo(f"{now - started:5.0f} s  {counts}  {latest}")
    return list(memory.values())[-1]


@click.command(help=__doc__)
@click.option("--minutes", default=30.0, show_default=True, help="A slow machine takes longer.")
@click.option("--applications", default=5000, show_default=True, type=click.IntRange(1))
@click.option("--seed", default=0, show_default=True, help="Of the order and timing of the faults.")
def soak(minutes: float, applications: int, seed: int) -> None:
    home = Path(tempfile.mkdtemp(prefix="spark-kueue-soak-"))
    click.echo(f"Logs are in {home}")
    options = Options(definitions=definitions(), kueue=kueue.POD_INTEGRATIONS, simulated_node=True)
    with (
        ControlPlane(home, options) as plane,
        Tenant(plane) as tenant,
        FaultProxy(plane.operator_kubeconfig, seed) as proxy,
        Operator(plane, {"informer.watchTimeoutSeconds": _WATCH_SECONDS}, proxy.kubeconfig) as operator,
        ThreadPoolExecutor(1) as thread,
    ):
        tenant.queue(cpu=_QUOTA_CPUS)
        batch, faults = Batch(tenant, unqueued_share=2), Faults(plane, proxy, operator, seed)
        started = time.monotonic()
        causing = thread.submit(faults.run)
        causing.add_done_callback(lambda _: faults.over.set())
        try:
            memory = _stream(batch, faults, operator, applications, minutes * 60)
        finally:
            faults.over.set()
        causing.result()
        violations = batch.violations(_STALL_SECONDS)
        if crashes := operator.output().count("Traceback"):
            violations.append(f"the operator logged {crashes} unexpected errors")
        early, late = memory_growth(memory)
        if late - early > _FLAT_WITHIN_MIB:
            violations.append(f"memory grew by more than {_FLAT_WITHIN_MIB} MiB")
        click.echo(f"{batch.submitted} applications in {(time.monotonic() - started) / 60:.1f} minutes")
        click.echo(f"Drivers created: {batch.drivers().total()}")
    click.echo(f"Faults: {', '.join(f'{name} {count}' for name, count in sorted(faults.caused.items()))}")
    click.echo(f"Requests that the proxy failed: {proxy.injected}")
    click.echo(f"Memory: {early:.1f} MiB when warm, {late:.1f} MiB at the end, {max(memory):.1f} MiB at most")
    click.echo("\n".join(violations) or "No duplicate driver, no wrong outcome, no quota held, flat memory.")
    raise SystemExit(bool(violations))


if __name__ == "__main__":
    soak()
