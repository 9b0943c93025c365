"""Installs the project as users do: from a wheel, from a git URL, and from what the Dockerfile copies."""

import functools
import re
import shutil
import stat
import subprocess
import sys
import zipfile

import pytest

from deploy.generate import DEPLOY
from e2e.sandbox.operator_process import RUN, Operator
from e2e.sandbox.waiting import PATIENCE

ROOT = DEPLOY.parent
# Each source folder, and where it must be installed.
FOLDERS = {
    "spark_kueue": "spark_kueue",
    "controller": "spark_kueue/controller",
    "models": "spark_kueue/models",
}


def uv(*words):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], check=True)


def files_in(folder):
    """Lists the files under a folder, without bytecode and without following links."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in files if "__pycache__" not in path.parts}


def expected_files():
    return {f"{target}/{name}" for source, target in FOLDERS.items() for name in files_in(ROOT / source)}


def build_wheel(folder):
    uv("build", f"--python={sys.executable}", f"--out-dir={folder}", ROOT)  # An sdist, and a wheel from that.
    [wheel] = folder.glob("*.whl")
    return wheel


def commit_to_new_repository(folder):
    """Commits the working tree, so that the test also sees changes that are not committed yet."""
    git = ["git", f"--git-dir={folder}/.git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet"], cwd=folder, check=True)
    for words in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=All"]):
        subprocess.run([*git, f"--work-tree={ROOT}", *words], cwd=ROOT, check=True)
    return f"git+{folder.as_uri()}"


def copy_as_the_dockerfile_does(folder):
    """Follows each COPY from the build context. Like Docker, it copies a link as a link."""
    not_ignored = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    for line in re.findall(r"^COPY (?!--from)(.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE):
        *sources, target = line.split()
        for source in sources:
            assert source in not_ignored
            copy = (
                functools.partial(shutil.copytree, symlinks=True) if (ROOT / source).is_dir() else shutil.copy
            )
            copy(ROOT / source, folder / target)
    return folder


def install(source, folder):
    """Installs the project into a new virtual environment, and returns the path of its command."""
    environment = folder / "venv"
    uv("venv", f"--python={sys.executable}", environment)
    uv("pip", "install", f"--python={environment}", f"--constraint={ROOT}/constraints.txt", source)
    [record] = environment.glob("lib/*/site-packages/spark_kueue-*.dist-info/RECORD")
    installed = {line.partition(",")[0] for line in record.read_text().splitlines()}
    assert {name for name in installed if not re.match(r"\.\./|[^/]*\.dist-info/", name)} == expected_files()
    return environment / "bin/spark-kueue"


@pytest.fixture
def elsewhere(tmp_path):
    """Returns the words that run a command outside the checkout, beside a models.py and a controller.py."""
    folder = tmp_path / "user"
    folder.mkdir()
    for name in ("models", "controller"):
        (folder / f"{name}.py").write_text("raise SystemExit('The module of the user was imported.')")
    return ["env", f"--chdir={folder}", f"PYTHONPATH={folder}"]


def test_the_wheel_holds_one_typed_package_and_no_link(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        entries = wheel.infolist()
    names = {entry.filename for entry in entries if ".dist-info/" not in entry.filename}
    assert names == expected_files()
    assert {"spark_kueue/py.typed", "spark_kueue/controller/main.py", "spark_kueue/models/keys.py"} <= names
    assert not [entry.filename for entry in entries if stat.S_ISLNK(entry.external_attr >> 16)]


@pytest.mark.parametrize("make_source", [build_wheel, commit_to_new_repository, copy_as_the_dockerfile_does])
def test_an_installed_operator_and_command_run_a_queued_job(make_source, own_tenant, elsewhere, tmp_path):
    (tmp_path / "source").mkdir()
    program = [*elsewhere, str(install(make_source(tmp_path / "source"), tmp_path))]
    own_tenant.queue(cpu=2)
    submit = [
        *("submit", ROOT / "examples/kueue/pi.yaml", "--queue=main", "--wait"),
        *(f"--kubeconfig={own_tenant.cluster.kubeconfig}", f"--namespace={own_tenant.name}"),
    ]
    with (
        Operator(own_tenant.cluster, {"watchedNamespaces": own_tenant.name}, command=[*program, *RUN[1:]]),
        subprocess.Popen([*program, *submit]) as command,
    ):
        try:
            own_tenant.wait_running("queued-pi", 1)
            own_tenant.wait_usage(2)
            own_tenant.finish("queued-pi")
            assert command.wait(PATIENCE) == 0
        finally:
            command.kill()
        own_tenant.wait_usage(0)
