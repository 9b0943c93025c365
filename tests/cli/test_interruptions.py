"""Long waits and log streams outlive their connections."""

import asyncio

import pytest

from e2e.sandbox.tenant import Tenant
from spark_kueue.cli.terminal import write_log
from spark_kueue.client.pod_log import LogOptions, PodLog
from spark_kueue.kube.api import NO_ANSWER, ApiError
from tests.runtime.stand_ins import virtual


def test_wait_outlasts_an_outage_of_the_api_server(offline, new_plane):
    plane = new_plane(kueue=None, simulated_node=False)
    with Tenant(plane) as tenant:
        tenant.submit("pi")
        wait = offline.use(tenant).start("wait", "pi")
        wait.expect("New")
        assert "v1beta2 is not served" in offline("doctor", code=1).stdout
        plane.stop_api_server()
        wait.expect("trying again")
        plane.start_api_server()
        tenant.api.patch("SparkApplication", "pi", {"status": {"phase": "Succeeded"}}, "status")
        assert wait.code() == 0


class BreakingKubelet:
    """Cuts the first stream inside a line, and answers `sinceTime` in whole seconds as the real one does."""

    LINES = tuple(
        f"2027-01-02T10:00:0{time}00000000Z {text}\n".encode()
        for time, text in [
            ("0.1", "a"),
            ("1.1", "b"),
            ("1.2", "same"),
            ("1.2", "same"),
            ("1.2", "same"),
            ("2.0", "z"),
        ]
    )

    def __init__(self):
        self.state = "running"

    async def versions(self, *_):
        status = {"containerStatuses": [{"name": "spark", "state": {self.state: {}}}]}
        yield {"metadata": {"name": "pod"}, "spec": {"containers": [{"name": "spark"}]}, "status": status}

    async def log(self, _namespace, _pod, query):
        if self.state == "running":
            self.state = "terminated"
            yield b"".join(self.LINES[:4]) + self.LINES[4][:-3]
            raise ApiError(NO_ANSWER, "NoAnswer", "cut")
        yield b"".join(line for line in self.LINES if line[:19].decode() >= query["sinceTime"][:19])


async def test_a_broken_log_stream_resumes_with_no_line_lost_or_repeated(capfd):
    assert await PodLog(BreakingKubelet(), "default", "pod", "uid", LogOptions(write_log)).read()
    assert capfd.readouterr().out.split() == ["a", "b", "same", "same", "same", "z"]


class SilentKubelet(BreakingKubelet):
    """The first stream stays open and says nothing more. The container ends an hour later."""

    async def log(self, namespace, pod, query):
        if query["follow"] == "true":
            yield b"".join(self.LINES[:2])
            await asyncio.sleep(3600)
            self.state = "terminated"
            await asyncio.Future()
        async for chunk in super().log(namespace, pod, query):
            yield chunk


@virtual
async def test_a_silent_log_stream_is_kept_while_the_container_runs_and_no_longer(capfd):
    assert await PodLog(SilentKubelet(), "default", "pod", "uid", LogOptions(write_log)).read()
    assert capfd.readouterr().out.split() == ["a", "b", "same", "same", "same", "z"]


class MuteKubelet(BreakingKubelet):
    async def log(self, *_):
        yield await asyncio.Future()


@virtual
async def test_the_log_of_an_ended_container_is_given_up_if_it_never_comes():
    (kubelet := MuteKubelet()).state = "terminated"
    with pytest.raises(ApiError, match="silent"):
        await PodLog(kubelet, "default", "pod", "uid", LogOptions(write_log)).read()
