"""The node as seen from outside: starting it, running commands in it, and leaving nothing behind."""

import contextlib
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
import yaml
from click import ClickException
from filelock import FileLock, Timeout

from e2e.node import cgroups, images, kueue, manual, runtime
from e2e.sandbox import tools

NODES = tools.CACHE / "nodes"
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc"]
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def missing_requirement() -> str | None:
    """What keeps this machine from running the node, if anything does."""
    if sys.platform != "linux":
        return "needs Linux"
    if os.geteuid() != 0:
        return "needs root"
    if not shutil.which("apt-get"):
        return "needs Debian or Ubuntu, for apt-get"
    if any(path.is_relative_to("/var/lib") for path in (images.REPOSITORY, tools.CACHE)):
        return "needs the checkout and its cache outside /var/lib, which it hides"
    if subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True).returncode:
        return "needs the right to create namespaces, which an unprivileged container lacks"
    return None


class Node:
    """One of several names, so that the demo, the suites and a node kept up can run side by side."""

    def __init__(self, name: str) -> None:
        self.home = NODES / name
        self._cgroup = f"spark-kueue-{hashlib.sha256(bytes(self.home)).hexdigest()[:8]}"

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """An empty cluster with Kueue and the Spark images. Its logs stay in `home` until the next start."""
        if missing := missing_requirement():
            raise ClickException(f"The real node {missing}.")
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.default_int_handler)
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(FileLock(f"{self.home}.lock", timeout=0))
            except Timeout:
                raise ClickException(f"A node is already running in {self.home}.") from None
            runtime.install()
            archives = [images.pause(), images.kueue(), *map(images.spark, images.SPARK_VERSIONS)]
            self._remove()  # What a killed run left.
            shutil.rmtree(self.home, ignore_errors=True)
            held.callback(self._remove)
            self._boot(held)
            _say("Loading the images")
            for archive in archives:
                self._ctr("import", str(archive))
            for version in images.SPARK_VERSIONS:
                self._ctr("tag", *images.spark_tags(version))
            self._install_kueue()
            yield

    def install_operator(self) -> None:
        """Builds the image from this checkout, then follows the manual to install it and set up Kueue."""
        built = self._load_operator()
        release = yaml.safe_load((images.REPOSITORY / "deploy/chart/Chart.yaml").read_text())["appVersion"]
        self._ctr("tag", "--force", *(f"{images.OPERATOR_REPOSITORY}:{tag}" for tag in (built, release)))
        _say("Installing the operator and setting up Kueue, by the manual")
        for step in manual.installation():
            self._shell(step)

    def prepare_for_operator(self) -> None:
        """Sets up all that `install_operator` does but the operator and its CRDs, which the caller brings."""
        _say("Setting up Kueue, by the manual")
        for step in manual.installation_without_operator():
            self._shell(step)

    def upgrade_operator(self, *helm_options: str) -> None:
        """Builds the image from this checkout, then follows the manual to upgrade to it."""
        tag = self._load_operator()
        _say("Upgrading the operator, by the manual")
        (upgrade,) = manual.commands("Upgrade")
        self._shell(upgrade.replace("NEW_TAG", shlex.join([tag, "--wait", *helm_options])))

    def has_operator(self) -> bool:
        return bool(self._check("helm", "list", "--all-namespaces", "--short").strip())

    def run(self, *command: str) -> int:
        """Runs a command inside the node as the cluster's administrator, and returns its exit code."""
        return subprocess.call(self.entering(*command), env=runtime.environment(self.home))

    def _boot(self, held: contextlib.ExitStack) -> None:
        environment = runtime.environment(self.home)
        _say(f"Starting Kubernetes and a node on cgroups v{cgroups.version()}; logs in {self.home}")
        self.home.mkdir(mode=0o700)
        cgroups.create(self._cgroup)
        # catatonit reaps the orphans that a first process inherits.
        command = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "catatonit", "--"]
        command += [sys.executable, "-m", "e2e.node.boot", str(self.home), self._cgroup]
        log = self.home / "boot.log"
        with log.open("wb") as errors:
            pipe = subprocess.PIPE
            boot = subprocess.Popen(
                command, env=environment, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True
            )
        held.enter_context(boot)
        held.callback(_end, boot)
        assert boot.stdout
        if not boot.stdout.readline():
            raise ClickException(f"{log.read_text()}\nThe node did not start.")

    def _install_kueue(self) -> None:
        _say("Installing Kueue")
        overlay = kueue.kustomization(self.home / "kueue")
        self._check("kubectl", "apply", "--server-side", f"--kustomize={overlay}")
        self._shell(manual.WAIT_FOR_KUEUE)

    def _remove(self) -> None:
        cgroups.remove(self._cgroup)
        shutil.rmtree(self.home / "var/lib", ignore_errors=True)
        shutil.rmtree(self.home / "etcd", ignore_errors=True)

    def _load_operator(self) -> str:
        """Returns the image's tag."""
        archive, tag = images.operator()
        self._ctr("import", str(archive))
        return tag

    def _ctr(self, *words: str) -> None:
        self._check("ctr", "--namespace=k8s.io", "images", *words)

    def _shell(self, script: str) -> None:
        """Runs commands as a user would in a checkout, but in a folder that keeps their files out of ours."""
        folder = self.home / "checkout"
        folder.mkdir(exist_ok=True)
        for name in ("deploy", "examples"):  # Another checkout may have started the node.
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(images.REPOSITORY / name)
        variable = f"REPOSITORY={images.OPERATOR_REPOSITORY}"
        self._check("env", f"--chdir={folder}", variable, "timeout", "10m", "sh", "-euc", script)

    def _check(self, *command: str) -> str:
        environment = runtime.environment(self.home)
        done = subprocess.run(self.entering(*command), env=environment, capture_output=True, text=True)
        if done.returncode:
            failure = f"{shlex.join(command)} failed: {done.stderr.strip()}"
            raise ClickException(f"{failure}\nLogs are in {self.home}.")
        return done.stdout

    def entering(self, *command: str) -> list[str]:
        """Returns the command line that runs a command inside the node."""
        for process in psutil.process_iter(["name", "cmdline"]):
            if process.info["name"] == "catatonit" and self._cgroup in (process.info["cmdline"] or ()):
                enter = ["nsenter", f"--target={process.pid}", *NAMESPACES]
                return [*enter, "env", f"--chdir={Path.cwd()}", *command]
        raise ClickException("The node is not up. Start it, as root, with `python -m e2e.node up`.")


def _end(boot: subprocess.Popen[bytes]) -> None:
    """The kernel ends every process of the namespaces with the first, and drops their mounts and links."""
    for stop in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(stop, signal.SIG_IGN)
    for first in psutil.Process(boot.pid).children() or [psutil.Process(boot.pid)]:
        first.kill()
    boot.wait(60)


def _say(step: str) -> None:
    print(f"{step} ...", file=sys.stderr, flush=True)
