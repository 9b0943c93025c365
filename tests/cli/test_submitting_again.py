"""`submit` where a job of that name exists, against a stand-in for the API server and on virtual time."""

import asyncio
import copy
import json

import click
import pytest

from e2e.sandbox.manifests import application
from spark_kueue.cli import submit
from spark_kueue.cli.commands import commands
from spark_kueue.cli.errors import Exit, exit_code
from spark_kueue.client.errors import JobExistsError, SubmitTimeoutError
from spark_kueue.kube.api import ApiError
from tests.runtime.stand_ins import now, virtual

STATUSES = {
    "new": {},
    "running": {"phase": "Running"},
    "suspended": {"phase": "Suspended", "reason": "SuspendHeld"},
    "succeeded": {"phase": "Succeeded"},
    "failed": {"phase": "Failed"},
    "given up": {"phase": "Suspended", "reason": "DeactivatedDueToRequeuingLimitExceeded"},
}
FLAGS = [None, "--attach", "--rerun-failed", "--rerun", "--replace"]
NOT_ENDED = ["attach", "attach", "attach", "attach", "again"]
FAILED = ["error", "attach", "again", "again", "again"]
TABLE = {
    "new": NOT_ENDED,
    "running": NOT_ENDED,
    "suspended": NOT_ENDED,
    "succeeded": ["error", "attach", "attach", "again", "again"],
    "failed": FAILED,
    "given up": FAILED,
}
CASES = [(state, *cell) for state, row in TABLE.items() for cell in zip(FLAGS, row, strict=True)]


class Server:
    """Holds at most one job, and offers the methods of a Session."""

    namespace = "team"

    def __init__(self, state=None, **spec):
        self.job = state and self._stored(application("pi", **spec), "old") | {"status": STATUSES[state]}
        self.conflicts = {"create": 0, "delete": 0}
        self.deletion_seconds = 5
        self.created_at = []

    def _stored(self, body, uid):
        identity = {"namespace": self.namespace, "uid": uid, "resourceVersion": "1"}
        return body | {"metadata": body["metadata"] | identity}

    def _conflict(self, verb, reason):
        if self.conflicts[verb]:
            self.conflicts[verb] -= 1
            raise ApiError(409, reason, f"the {verb} met a conflict")

    async def create(self, _kind, body):
        self.created_at.append(round(now()))
        assert len(self.created_at) < 100, "it spins"
        self._conflict("create", "AlreadyExists")
        if self.job:
            raise ApiError(409, "AlreadyExists", "it exists")
        self.job = self._stored(body, "new")
        return self.job

    async def find(self, *_):
        return copy.deepcopy(self.job)

    async def delete(self, *_):
        self._conflict("delete", "Conflict")
        self.job["metadata"]["deletionTimestamp"] = "2027-01-02T00:00:00Z"

    async def versions(self, *_, after):
        await asyncio.sleep(self.deletion_seconds)
        last, self.job = self.job, None
        yield last


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(server, *flags):
        (file := tmp_path / "job.json").write_text(json.dumps(application("pi")))
        monkeypatch.setattr(submit, "in_session", lambda *given: virtual(given[-1])(server))
        commands.main(["submit", str(file), *filter(None, flags)], standalone_mode=False)

    return run


@pytest.mark.parametrize(("state", "flag", "result"), CASES)
def test_the_flag_and_the_state_decide_and_the_result_is_told(run, capsys, state, flag, result):
    server = Server(state)
    if result == "error":
        with pytest.raises(JobExistsError, match=r"--rerun.*--attach"):
            run(server, flag)
    else:
        run(server, flag, "-o=name")
        assert {"attach": "attached", "again": "submitted again"}[result] in capsys.readouterr().err
    assert server.job["metadata"]["uid"] == ("new" if result == "again" else "old")


@pytest.mark.parametrize(("state", "flag", "result"), [case for case in CASES if case[2] != "error"])
def test_only_attaching_needs_the_same_spec(run, state, flag, result):
    server = Server(state, driverArgs=["yesterday"])
    if result == "attach":
        with pytest.raises(JobExistsError, match=r"differs in spec\.driverArgs"):
            run(server, flag)
    else:
        run(server, flag)
    assert ("driverArgs" in server.job["spec"]) == (result == "attach")


def test_a_template_on_this_disk_is_compared_by_its_meaning(tmp_path, monkeypatch):
    def run(name, cpu):
        (file := tmp_path / name).write_text(f"spec: {{overhead: {{cpu: {cpu}}}}}")
        template = f"--conf=spark.kubernetes.driver.podTemplateFile={file}"
        commands.main(["submit", "--name=pi", "--image=i", template, "local:///pi.py"], standalone_mode=False)

    server = Server()
    monkeypatch.setattr(submit, "in_session", lambda *given: virtual(given[-1])(server))
    run("first.yaml", 1)
    # As another client may have stored them.
    server.job["spec"]["driverSpec"]["podTemplateSpec"]["spec"]["overhead"]["cpu"] = 1
    server.job["spec"]["sparkConf"]["spark.kubernetes.submission.waitAppCompletion"] = "false"
    run("moved.yaml", 1)
    with pytest.raises(JobExistsError, match=r"differs in .*overhead\.cpu"):
        run("first.yaml", 2)


def test_the_timeout_covers_the_wait_for_the_deletion(run):
    server = Server("failed")
    server.deletion_seconds = 3600
    with pytest.raises(SubmitTimeoutError, match=r"not submitted.*still being deleted") as refusal:
        run(server, "--rerun-failed", "--wait", "--timeout=1m")
    assert exit_code(refusal.value) == Exit.TIMED_OUT


def test_a_job_that_changes_as_it_is_deleted_is_looked_at_again(run):
    server = Server("failed")
    server.conflicts["delete"] = 2
    run(server, "--rerun-failed")
    assert server.job["metadata"]["uid"] == "new"
    assert server.created_at == [0, 1, 2, 7]


def test_a_conflict_with_no_job_is_retried_with_a_pause_and_not_for_ever(run):
    server = Server()
    server.conflicts["create"] = 1000
    with pytest.raises(ApiError, match="met a conflict"):
        run(server, "--rerun-failed")
    assert server.created_at == list(range(10))
    with pytest.raises(SubmitTimeoutError, match="met a conflict") as refusal:
        run(server, "--rerun-failed", "--timeout=2.5s")
    assert exit_code(refusal.value) == Exit.TIMED_OUT


def test_the_flags_exclude_each_other(run):
    with pytest.raises(click.UsageError, match="--attach and --replace do not go together"):
        run(Server(), "--replace", "--attach")
