"""The main program of a Spark Connect server. It travels with the job, and runs in the driver.

It serves only behind a token, and exits with success once it has been idle. Its arguments are the idle
seconds, and the seconds within which a first client must come. It may import nothing but Spark's own Python.
"""

import os
import sys
import time
from importlib.util import find_spec
from typing import Any

TOKEN_VARIABLE = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
_PACKAGE = "org.apache.spark.sql.connect"
_ENDED = ("Finished", "Failed", "Canceled", "Closed")
# Spark's own server sets these, so that each session has its own jars and files.
_ISOLATION = {
    "spark.sql.artifact.isolation.enabled": "true",
    "spark.sql.artifact.isolation.alwaysApplyClassloader": "true",
}
# From Spark 4.2, a client that has Arrow uses it for plain UDFs too, even if the image lacks it.
_ARROW = ("spark.sql.execution.pythonUDF.arrow.enabled", "spark.sql.execution.pythonUDTF.arrow.enabled")


def main(idle_seconds: float, first_client_seconds: float) -> None:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    if not (token := os.environ.get(TOKEN_VARIABLE)):
        raise RuntimeError(f"{TOKEN_VARIABLE} is empty, and this server does not run without a token")
    # Checked before Spark starts, since a plugin could open the port at that moment.
    SparkContext._ensure_initialized()
    jvm = SparkContext._jvm
    if "getAuthenticateToken" not in dir(getattr(jvm, f"{_PACKAGE}.config.Connect")):
        raise RuntimeError("This image's Spark Connect has no tokens: it needs Spark 4.0 or later")
    conf = SparkConf().setAll(list(_ISOLATION.items()))
    for key in () if find_spec("pyarrow") and find_spec("pandas") else _ARROW:
        conf.setIfMissing(key, "false")
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    try:
        if getattr(jvm, f"{_PACKAGE}.config.Connect").getAuthenticateToken().get() != token:
            raise RuntimeError("spark.connect.authenticate.token is set, and would replace the job's token")
        service = getattr(getattr(jvm, f"{_PACKAGE}.service.SparkConnectService$"), "MODULE$")
        service.start(spark._jsc.sc())
        try:
            _wait_until_idle(spark, service, idle_seconds, first_client_seconds)
        finally:
            service.stop(jvm.scala.Option.empty(), jvm.scala.Option.empty())
    finally:
        spark.stop()


def _wait_until_idle(spark: Any, service: Any, idle_seconds: float, first_client_seconds: float) -> None:
    print(f"Spark Connect is ready, and ends after {idle_seconds:g} idle seconds.", flush=True)
    limit, idle_since, requests = first_client_seconds, time.monotonic(), _Requests(service.sessionManager())
    while time.monotonic() - idle_since < limit:
        time.sleep(min(idle_seconds / 10, 5))
        if spark._jsc.sc().isStopped():
            raise RuntimeError("Spark has stopped")
        if requests.arrived():
            limit, idle_since = idle_seconds, time.monotonic()
        elif _is_busy(spark, service):
            idle_since = time.monotonic()
    print(f"Spark Connect has been idle for {limit:g} seconds, and ends.", flush=True)


class _Requests:
    """Notices each request, even if its session is closed at once. A session that expires is no request."""

    def __init__(self, manager: Any) -> None:
        self._manager, self._latest, self._closed_hash = manager, 0, 0

    def arrived(self) -> bool:
        """Returns whether there was a request since the last call."""
        sessions, closed = _items(self._manager.listActiveSessions()), self._manager.listClosedSessions()
        if (closed_hash := closed.hashCode()) != self._closed_hash:  # Spark keeps a thousand of them.
            self._closed_hash = closed_hash
            sessions += _items(closed)
        earlier = self._latest
        self._latest = max([earlier, *(each.lastAccessTimeMs() for each in sessions)])
        return self._latest > earlier


def _is_busy(spark: Any, service: Any) -> bool:
    executions = service.listActiveExecutions()
    return bool(
        (executions.isRight() and any(map(_is_work, _items(executions.value()))))
        or not spark._jsparkSession.sharedState().activeStreamingQueries().isEmpty()  # Of all sessions.
        or spark.sparkContext.statusTracker().getActiveJobsIds()
    )


def _is_work(execution: Any) -> bool:
    """Whether a query runs, with or without its client, or has a result that its client still reads."""
    if execution.request().getPlan().getCommand().hasStreamingQueryListenerBusCommand():
        return False  # A client's listener for streams stays open for as long as the client lives.
    return bool(execution.status().toString() not in _ENDED or execution.lastAttachedRpcTimeNs().isEmpty())


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(index) for index in range(sequence.size())]


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
