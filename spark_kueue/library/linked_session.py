"""PySpark's session, which also closes its link to the server when it stops. This module imports PySpark."""

import atexit
import os
from contextlib import suppress
from typing import Self

import pyspark.sql
from pyspark.sql.connect.session import SparkSession

from spark_kueue.client.spark_connect.server import Server
from spark_kueue.library.spark_link import Link


class LinkedSession(SparkSession):  # type: ignore[misc]  # mypy does not read PySpark, which is optional.
    """It works in `with`, which PySpark's own does only from 4.3."""

    _link: Link
    _server: Server
    _process: int  # A forked child must leave its parent's sessions alone.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Ends the session, and deletes its server unless that has a name."""
        with suppress(ValueError):
            _open.remove(self)
        try:
            self.client.set_retry_policies([])  # It would try to say goodbye for ten minutes.
            self.release_session_on_close = self._link.named and not self._server.lost
            super().stop()
        finally:
            for newest in _of_this_process()[-1:]:
                SparkSession._set_default_and_active_session(newest)  # Only if this one had that place.
            self._link.close()


_open: list[LinkedSession] = []  # The newest is last.


def create(link: Link, server: Server) -> LinkedSession:
    """Returns a session that has made no request yet."""
    for earlier in _of_this_process():
        if earlier._server.lost:
            earlier.stop()
    # Only the builder makes a session the active one, and switches `pyspark.sql.functions` to Spark Connect.
    spark: LinkedSession = pyspark.sql.SparkSession.builder.remote(server.url).create()
    spark.__class__ = LinkedSession
    spark._link, spark._server, spark._process = link, server, os.getpid()
    _open.append(spark)
    _activate(spark)
    # Registered anew, so that it runs before PySpark's own handler and before the bridge closes.
    atexit.unregister(_stop_unnamed)
    atexit.register(_stop_unnamed)
    return spark


def _activate(spark: LinkedSession) -> None:
    """Makes it the active session and the default one, unless a session that is not ours has that place.

    PySpark would keep the first. After a notebook's cell has run twice, `udf` would then ask a server that
    has long been idle.
    """
    if isinstance(SparkSession._default_session, LinkedSession | None):
        SparkSession._default_session = spark
    if isinstance(getattr(SparkSession._active_session, "session", None), LinkedSession | None):
        SparkSession._active_session.session = spark


def _stop_unnamed() -> None:
    """A session on a named server outlives the program, with its streams, as it does on any server."""
    for spark in _of_this_process():
        if not spark._link.named:
            spark.stop()


def _of_this_process() -> list[LinkedSession]:
    return [each for each in _open.copy() if each._process == os.getpid()]
