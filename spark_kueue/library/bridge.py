"""Runs coroutines for blocking callers, on one event loop in a background thread.

The caller's thread only waits. So it may have a running loop of its own, as in Jupyter, and a signal
interrupts nothing but that wait.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from spark_kueue.client.errors import ClientError

T = TypeVar("T")

_CLEANUP_SECONDS = 5  # How long an interrupted call, or the program's exit, waits for tasks to clean up.


class _DaemonThreads(ThreadPoolExecutor):
    """Runs each call in a new daemon thread.

    The usual executor refuses work once the main thread has ended, although other threads may still submit.
    """

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(function(*arguments, **options))
            except BaseException as error:
                future.set_exception(error)

        future.set_running_or_notify_cancel()
        threading.Thread(target=work, name="spark-kueue-worker", daemon=True).start()
        return future


class _Bridge:
    """One process's loop and thread, which start at the first call."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def run(self, call: Callable[[], Awaitable[T]]) -> T:
        if threading.current_thread() is self._thread:
            raise ClientError("the blocking client cannot be called from its own thread, as by a log handler")
        loop, ended, tasks = self._started(), Future[T](), list[asyncio.Task[T]]()

        async def work() -> T:
            return await call()

        def start() -> None:
            tasks.append(task := loop.create_task(work()))
            self._tasks.add(task)
            task.add_done_callback(finish)

        def finish(task: asyncio.Task[T]) -> None:
            self._tasks.discard(task)
            # A daemon thread that still waits when the program exits gets SystemExit, and so ends quietly.
            if error := SystemExit() if task.cancelled() else task.exception():
                ended.set_exception(error)
            else:
                ended.set_result(task.result())

        try:
            loop.call_soon_threadsafe(start)
            return ended.result()
        finally:
            if not ended.done():  # Ctrl-C, or an exception from another signal's handler.
                loop.call_soon_threadsafe(lambda: [task.cancel() for task in tasks])
                wait([ended], _CLEANUP_SECONDS)

    def end_tasks(self) -> None:
        """Closes every client's connections, so that Python has none to warn of when it exits."""
        if self._loop:
            wait([asyncio.run_coroutine_threadsafe(_end_tasks(), self._loop)], _CLEANUP_SECONDS)

    def _started(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                loop.set_default_executor(_DaemonThreads())
                self._thread = threading.Thread(target=loop.run_forever, name="spark-kueue", daemon=True)
                self._thread.start()
                self._loop = loop
            return self._loop


async def _end_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


# A forked child has no thread for its parent's loop, and so starts its own. It must keep the parent's alive:
# to close those sockets would end the parent's connections too.
_bridges = [_Bridge()]
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=lambda: _bridges.append(_Bridge()))
atexit.register(lambda: _bridges[-1].end_tasks())


def run(call: Callable[[], Awaitable[T]]) -> T:
    """Returns the result of `await call()`. If the wait is interrupted, the call is cancelled."""
    return _bridges[-1].run(call)


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Yields the items, which must not be None. Once this is dropped, the loop closes `items`."""
    bridge = _bridges[-1]
    while (item := bridge.run(lambda: anext(items, None))) is not None:
        yield item
        if bridge is not _bridges[-1]:
            raise ClientError("this iterator belongs to the parent process; ask the job for a new one")
