"""What the idle watch counts as a request, with stand-ins for Spark's objects."""

from types import SimpleNamespace

from spark_kueue.client.spark_connect.connect_server import _Requests


def sessions(access_times):
    """Returns what looks like a Scala sequence of sessions."""
    return SimpleNamespace(
        size=lambda: len(access_times),
        apply=lambda index: SimpleNamespace(lastAccessTimeMs=lambda: access_times[index]),
        hashCode=lambda: hash(tuple(access_times)),
    )


def test_a_short_session_is_a_request_and_the_expiry_of_a_forgotten_one_is_none():
    active, closed = [], []
    requests = _Requests(
        SimpleNamespace(
            listActiveSessions=lambda: sessions(active), listClosedSessions=lambda: sessions(closed)
        )
    )
    assert not requests.arrived()
    active += [100, 200]
    assert requests.arrived() and not requests.arrived()
    while active:
        closed.append(active.pop())
        assert not requests.arrived()
    closed.append(300)
    assert requests.arrived() and not requests.arrived()
