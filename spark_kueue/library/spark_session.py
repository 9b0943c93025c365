"""Starts a Spark session, for the blocking client and for the async one."""

import asyncio
import importlib
import sys
import threading
from collections.abc import Generator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from spark_kueue.client.errors import ClientError, InvalidJobError
from spark_kueue.client.spark_connect.server import Server
from spark_kueue.library.arguments import seconds
from spark_kueue.library.connection import Connection
from spark_kueue.library.errors import public_errors
from spark_kueue.library.spark_link import Link
from spark_kueue.library.spark_options import SessionOptions, request_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_NEEDS = "session() needs PySpark 4 with Spark Connect: install spark-kueue with its extra [connect]"
_importing = threading.Lock()


class SessionStart:
    """A Spark session that is yet to start. Await it, or use it in `async with`."""

    def __init__(
        self, connection: Connection, context: str | None, name: str | None, options: SessionOptions
    ) -> None:
        with public_errors():
            self._request = request_of(name, options)
        if self._request.submission.context not in (None, context):  # Going on could use another cluster.
            raise InvalidJobError("spark.kubernetes.context: give that context to the client")
        if not (find_spec("pyspark") and find_spec("grpc")):
            raise ClientError(_NEEDS)
        self._connection = connection
        self._timeout = seconds("timeout", options.get("timeout"))
        self._show = options.get("on_progress") or _print

    def blocking(self) -> "SparkSession":
        with ExitStack() as unless_started:
            link = self._link(unless_started)
            server = self._wait(link)
            self._greet(spark := _create(link, server, unless_started), server)
            unless_started.pop_all()
        return spark

    def __await__(self) -> Generator[Any, None, "SparkSession"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "SparkSession":
        with ExitStack() as unless_started:
            link = self._link(unless_started)
            server = await asyncio.to_thread(self._wait, link)
            self._spark = _create(link, server, unless_started)  # It becomes this thread's active session.
            await asyncio.to_thread(self._greet, self._spark, server)
            unless_started.pop_all()
        return self._spark

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._spark.stop)
        self._spark.stop()  # Now it only makes this thread forget its active session.

    def _link(self, cleanup: ExitStack) -> Link:
        link = Link(self._connection.another(), self._request, self._timeout)
        cleanup.callback(link.close)
        return link

    def _wait(self, link: Link) -> Server:
        import_pyspark()  # That is slow, so the server starts meanwhile.
        return link.wait(self._show)

    def _greet(self, spark: "SparkSession", server: Server) -> None:
        """Makes a first request, which proves the token and tells the idle watch that a client has come."""
        self._show(f"{server.job.name}: connected to Spark {spark.version}")


def import_pyspark() -> None:
    """Loads PySpark's client, also under `python -c` or pytest-xdist.

    PySpark 4.2 takes a program without a file or a prompt for its own doctests, and then exits unless a whole
    Spark is installed. So it is shown a prompt while it loads.
    """
    with _importing, ExitStack() as cleanup:
        if not hasattr(sys, "ps1") and not hasattr(sys.modules["__main__"], "__file__"):
            sys.ps1 = ""
            cleanup.callback(delattr, sys, "ps1")
        try:
            importlib.import_module("spark_kueue.library.linked_session")
        except ImportError as error:
            raise ClientError(f"{_NEEDS} ({error})") from error


def _create(link: Link, server: Server, cleanup: ExitStack) -> "SparkSession":
    from spark_kueue.library.linked_session import create

    cleanup.callback((spark := create(link, server)).stop)
    return spark


def _print(line: str) -> None:
    print("".join(each if each.isprintable() else " " for each in line), file=sys.stderr, flush=True)
