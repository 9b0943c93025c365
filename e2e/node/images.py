"""The node's images, built with buildah from Debian packages and the PySpark wheel: no registry is needed."""

import hashlib
import os
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from click import ClickException

from e2e.node import debian, runtime
from e2e.sandbox import tools

REPOSITORY = Path(__file__).parents[2]
SOURCES = Path(__file__).parent / "image"
SPARK_VERSIONS = ["4.2.0", "3.5.10"]
PAUSE_IMAGE = "localhost/pause:1"
OPERATOR_REPOSITORY = "localhost/spark-kueue"
KUEUE_IMAGE = "localhost/kueue:local"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"

USERLAND = ["base-files", "base-passwd", "bash", "coreutils", "dash", "grep", "libc-bin", "sed"]
SPARK_NEEDS = [
    *("findutils", "gosu", "hostname", "libnss-wrapper", "mawk"),
    *("openjdk-17-jre-headless", "procps", "python3", "tini"),
]
OPERATOR_SOURCES = [
    "Dockerfile",
    "README.md",
    "constraints.txt",
    "pyproject.toml",
    "controller",
    "models",
    "spark_kueue",
]
# In namespaces of its own a build leaves no process, mount, lock or cache, even when it is interrupted.
CONTAINED = [
    *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'mount -nt tmpfs none /var/lib && mount -nt tmpfs none /run/lock && exec "$@"', "-"),
]


def operator() -> tuple[Path, str]:
    """The archive and tag of the repository's own Dockerfile, built on a local base."""
    base = _from_sources("python", _assemble_python, "localhost/python:3")
    tag = _fingerprint([SOURCES / "python", *(REPOSITORY / name for name in OPERATOR_SOURCES)])

    def build(prefix: Path) -> None:
        for stale in prefix.parent.glob("image-operator-*/"):
            if stale != prefix:
                shutil.rmtree(stale)
        # pip reaches its index from the build just as it does from this machine.
        options = [
            f"--build-arg=BASE_IMAGE=docker-archive:{base}",
            f"--volume={AUTHORITIES}:{AUTHORITIES}:ro",
        ]
        options += ["--env=PIP_INDEX_URL"] if "PIP_INDEX_URL" in os.environ else []
        _build(REPOSITORY, prefix, f"{OPERATOR_REPOSITORY}:{tag}", options)

    return tools.cached(f"image-operator-{tag}", build) / "image.tar", tag


def pause() -> Path:
    def assemble(context: Path) -> list[str]:
        debian.unpack(["catatonit"], context / "root", standalone=True)
        return []

    return _from_sources("pause", assemble, PAUSE_IMAGE)


def kueue() -> Path:
    program = tools.binary("kueue")

    def assemble(context: Path) -> list[str]:
        shutil.copy(program, context / "manager")
        return []

    return _from_sources("kueue", assemble, KUEUE_IMAGE, variant=f"{program} {program.stat().st_mtime_ns}")


def spark(version: str) -> Path:
    base = _from_sources("java", _assemble_java, "localhost/java:17")

    def assemble(context: Path) -> list[str]:
        for part in ("bin", "sbin", "jars", "python", "data", "examples"):
            shutil.copytree(tools.spark_home(version) / part, context / "spark" / part)
        return [f"--build-arg=BASE_IMAGE=docker-archive:{base}"]

    return _from_sources("spark", assemble, spark_tags(version)[0], variant=f"{version} {base.parent.name}")


def spark_tags(version: str) -> list[str]:
    """The names under which manifests ask for a version's image."""
    return [f"docker.io/apache/spark:{version}{suffix}" for suffix in ("", "-scala", "-python3")]


def _assemble_java(context: Path) -> list[str]:
    root = context / "root"
    _assemble_userland(root, SPARK_NEEDS)
    java_home = next(root.glob("usr/lib/jvm/java-17-openjdk-*"))
    return [f"--build-arg=JAVA_HOME=/{java_home.relative_to(root)}"]


def _assemble_python(context: Path) -> list[str]:
    _assemble_userland(context / "root", ["python3-pip", "python3-venv"])
    return []


def _assemble_userland(root: Path, packages: Sequence[str]) -> None:
    debian.unpack([*USERLAND, *packages], root, standalone=True)
    for name in ("passwd", "group"):
        shutil.copyfile(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "etc/nsswitch.conf").write_text("hosts: files dns\n")


def _from_sources(name: str, assemble: Callable[[Path], list[str]], tag: str, variant: str = "") -> Path:
    """Builds image/NAME, after `assemble` has filled the context and returned buildah's options.

    The archive is cached by the folder's content and by `variant`, which names any other input.
    """

    def build(prefix: Path) -> None:
        with tempfile.TemporaryDirectory(dir=tools.CACHE) as scratch:
            context = Path(shutil.copytree(SOURCES / name, Path(scratch, name)))
            _build(context, prefix, tag, assemble(context))

    return tools.cached(f"image-{name}-{_fingerprint([SOURCES / name], variant)}", build) / "image.tar"


def _build(context: Path, prefix: Path, tag: str, options: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(dir=tools.CACHE) as scratch:
        policy = tools.folder("buildah") / "etc/containers/policy.json"
        helpers = runtime.debian_root() / "usr/lib/podman"  # Asked for even by a build with no network.
        environment = os.environ | {"CONTAINERS_HELPER_BINARY_DIR": str(helpers), "TMPDIR": scratch}
        command = [
            *CONTAINED,
            str(tools.binary("buildah")),
            f"--root={scratch}/store",
            f"--runroot={scratch}/run",
        ]
        command += ["--storage-driver=overlay", "build", "--isolation=chroot", "--network=host"]
        command += [f"--signature-policy={policy}", "--format=docker", *options]
        for name, limit in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            command.append(
                "--ulimit={}={}:{}".format(name, *resource.getrlimit(limit))
            )  # Root may not raise them.
        command += [f"--tag=docker-archive:{prefix}/image.tar:{tag}", str(context)]
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if done.returncode:
            raise ClickException(f"{done.stdout}\nBuilding {tag} failed.")


def _fingerprint(sources: Iterable[Path], variant: str = "") -> str:
    digest = hashlib.sha256(variant.encode())
    for source in (Path(__file__), *sources):
        for file in sorted(filter(Path.is_file, [source, *source.rglob("*")])):
            if file.suffix != ".pyc":
                digest.update(f"{file.relative_to(REPOSITORY)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:12]
