"""Runs background tasks in a group, so that a task that fails ends the process."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

Spawn: TypeAlias = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@asynccontextmanager
async def background() -> AsyncIterator[Spawn]:
    """Yields a function that starts a task. The tasks that still run when the block ends are cancelled."""
    running: set[asyncio.Task[None]] = set()

    def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = group.create_task(work)
        running.add(task)
        task.add_done_callback(running.discard)
        return task

    async with asyncio.TaskGroup() as group:
        yield spawn
        for task in running:
            task.cancel()
