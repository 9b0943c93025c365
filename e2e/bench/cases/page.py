"""How quickly the local page loads and updates in a cluster with very many jobs, in a real browser."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import psutil

from e2e.bench.arena import Arena, Figures
from e2e.bench.cases.crowd import WAITING
from e2e.sandbox.local_page import local_page
from e2e.sandbox.tenant import QUEUE

_TIMES = 5


async def load_and_update(arena: Arena, count: int) -> Figures:
    return await asyncio.to_thread(_measure, arena, count)


def _measure(arena: Arena, count: int) -> Figures:
    from e2e.sandbox.browser import chromium  # Slow to load, and no other case needs it.

    tenant, last = arena.tenant, WAITING.replace("model", str(count - 1))
    with chromium() as browser:
        page, started = browser.new_page(), time.monotonic()
        with local_page(arena.plane.kubeconfig, arena.plane.home / "web.log", "--no-browser") as server:
            figures = {"address_s": time.monotonic() - started}

            def until_shown(text: str) -> None:
                page.wait_for_function("text => document.body.textContent.includes(text)", arg=text)

            def load(path: str, text: str, _number: int) -> None:
                page.goto(server.address + path)
                until_shown(text)

            def change_job(number: int) -> None:
                reason = f"Changed{started}x{number}"
                tenant.api.patch("SparkApplication", last, {"status": {"reason": reason}}, "status")
                until_shown(reason)

            def change_line(number: int) -> None:
                """Moves the last job of the line to its head, or back."""
                priority = 0 if number % 2 else 1
                tenant.api.patch("Workload", f"sparkapplication-{last}", {"spec": {"priority": priority}})
                page.wait_for_function("n => !!document.querySelector('.line .tag') == n", arg=priority)

            load("", f"All {count:,}", 0)
            until_shown("more in line")
            figures["start_s"] = time.monotonic() - started
            figures["load_s"] = _longest(partial(load, "", f"All {count:,}"))
            figures["line_change_s"] = _longest(change_line, times=2 * _TIMES)
            figures["queue_load_s"] = _longest(partial(load, f"queues/{tenant.scoped(QUEUE)}", WAITING[:8]))
            figures["job_load_s"] = _longest(partial(load, f"jobs/{tenant.name}/app/{last}", "Place"))
            figures["search_s"] = _longest(partial(load, f"jobs?q={last}", "Submitted"))
            figures["job_change_s"] = _longest(change_job)
            return figures | {"memory_mib": psutil.Process(server.pid).memory_info().rss / 2**20}


def _longest(step: Callable[[int], None], times: int = _TIMES) -> float:
    seconds = []
    for number in range(times):
        started = time.monotonic()
        step(number)
        seconds.append(time.monotonic() - started)
    return max(seconds)
