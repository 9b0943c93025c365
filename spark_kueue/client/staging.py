"""Does all that comes before a job is created: packs local files, checks the manifests, and uploads."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from spark_kueue.client.conf_folders import ConfFolder, read_conf_folders
from spark_kueue.client.errors import ClientError, Warn
from spark_kueue.client.packing import NoUploadPathError, Packed, pack
from spark_kueue.client.prepare import prepare
from spark_kueue.client.scheduling import application_spec
from spark_kueue.client.submission import Submission
from spark_kueue.client.upload import UPLOAD_PATH, upload
from spark_kueue.controller.spark.submission import FILE_LISTS
from spark_kueue.models.base import Object

Defaults: TypeAlias = Callable[[], dict[str, str]]  # Reads the namespace's default Spark properties.


class Staged(NamedTuple):
    """The arguments for `submit_job`."""

    bodies: list[Object]
    folders: list[ConfFolder]


def stage(
    submission: Submission,
    warn: Warn,
    defaults: Defaults,
    on_progress: Callable[[str, int, int], None],
    on_checked: Callable[[list[Object]], None],
    *,
    dry_run: bool = False,
) -> Staged:
    """Returns the jobs of a submission that `properties.resolve` has returned. It blocks while it uploads.

    `defaults` is called only for an upload. `on_checked` gets the manifests before anything is uploaded.
    """
    # As for spark-submit, the folders go with a program. A manifest says itself what its job needs.
    folders = read_conf_folders(warn) if submission.resource else []
    if not names_files(submission):  # It needs no scratch folder, so the disk may be read-only.
        on_checked(bodies := list(prepare(submission, warn)))
        return Staged(bodies, folders)
    defaults = cache(defaults)
    with TemporaryDirectory(prefix="spark-kueue-") as scratch:
        packed, upload_path = _pack(submission, defaults, Path(scratch))
        on_checked(bodies := list(prepare(packed.submission, warn, packed.local_files)))
        if dry_run:
            _warn_of_what_stays_here(packed.uploads, folders, warn)
        elif packed.uploads:
            conf = defaults() | application_spec(bodies[0]).get("sparkConf", {})
            upload(packed.uploads, upload_path, conf, on_progress)
    return Staged(bodies, folders)


def names_files(submission: Submission) -> bool:
    """Whether it names a program or lists of files. Without those, `stage` returns at once."""
    return bool(submission.resource) or any(key in submission.conf for key in FILE_LISTS)


def _pack(submission: Submission, defaults: Defaults, scratch: Path) -> tuple[Packed, str]:
    """Packs the local files, and returns them with the folder for uploads, which may be a default."""
    upload_path = submission.conf.get(UPLOAD_PATH, "")
    try:
        return pack(submission, upload_path, scratch), upload_path
    except NoUploadPathError:
        with suppress(ClientError):  # Without a cluster, the file that is too large is the better message.
            upload_path = defaults().get(UPLOAD_PATH, "")
        if not upload_path:
            raise
    return pack(submission, upload_path, scratch), upload_path


def _warn_of_what_stays_here(uploads: list[Path], folders: list[ConfFolder], warn: Warn) -> None:
    """Says what applying the manifests of a dry run would not deliver."""
    if uploads:
        warn(f"a dry run uploads nothing, and this job needs {', '.join(file.name for file in uploads)}")
    for folder in folders:
        files = ", ".join(folder.data)
        warn(f"the manifest leaves out {folder.variable} ({files}), which submit would send in a Secret")
