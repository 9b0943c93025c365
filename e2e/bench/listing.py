"""Times `spark-kueue list` on a throwaway control plane: `python -m e2e.bench.listing [COUNT]`."""

import resource
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import click

from e2e.sandbox.client import Object
from e2e.sandbox.control_plane import ControlPlane, Options
from e2e.sandbox.manifests import application
from e2e.sandbox.operator_process import SPARK_KUEUE
from spark_kueue.controller.kinds import definitions
from spark_kueue.models.status import Condition, Phase, State, StateName, Status

_RUNS = 5
_HISTORY = (
    *(StateName.SUBMITTED, StateName.DRIVER_REQUESTED, StateName.DRIVER_STARTED, StateName.DRIVER_READY),
    *(StateName.RUNNING_HEALTHY, StateName.SUCCEEDED, StateName.RESOURCE_RELEASED),
)


def _finished_status() -> Object:
    now = datetime.now(UTC)
    states = [
        State(current_state_summary=each, last_transition_time=now, message="x" * 40) for each in _HISTORY
    ]
    names = ("Admitted", "Ready", "Succeeded")
    return Status(
        phase=Phase.SUCCEEDED,
        queue="main",
        conditions=[
            Condition(type=name, status="True", reason=name, last_transition_time=now) for name in names
        ],
        current_state=states[-1],
        state_transition_history={str(number): state for number, state in enumerate(states)},
    ).wire()


def _fill(plane: ControlPlane, count: int) -> None:
    """Without the status subresource, an application and its status take one request."""
    plain = definitions()
    for version in plain[0]["spec"]["versions"]:
        version["subresources"] = {}
    plane.install_definitions(plain)
    status = {"status": _finished_status()}
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda number: plane.api.create(application(f"job-{number}", "main") | status), range(count)
            )
        )


@click.command()
@click.argument("count", type=click.IntRange(1), default=5000)
def main(count: int) -> None:
    """Lists COUNT finished applications, from the start of the process to its end."""
    with tempfile.TemporaryDirectory() as home, ControlPlane(Path(home), Options(kueue=None)) as plane:
        _fill(plane, count)
        command, times = [str(SPARK_KUEUE), "list", "-A", f"--kubeconfig={plane.kubeconfig}"], []
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        for _ in range(_RUNS):
            started = time.monotonic()
            rows = subprocess.run(command, check=True, capture_output=True).stdout.count(b" Succeeded ")
            times.append(time.monotonic() - started)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / _RUNS
    spread = f"{min(times):.2f} to {max(times):.2f}"
    click.echo(f"{rows} rows: median {statistics.median(times):.2f} s ({spread}), own CPU {cpu:.2f} s")


if __name__ == "__main__":
    main()
