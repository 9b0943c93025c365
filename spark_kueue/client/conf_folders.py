"""Sends SPARK_CONF_DIR and HADOOP_CONF_DIR with a job, each in a Secret that the job owns.

The job is created first, so no Secret ever exists without an owner. Its driver cannot start too early,
because a kubelet starts no container before it has mounted the pod's Secrets.
"""

import os
import re
import secrets
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import scrypt
from pathlib import Path
from typing import NamedTuple

import orjson

from spark_kueue.client.errors import ClientError, InvalidJobError, Warn
from spark_kueue.client.scheduling import application_spec, with_application_fields
from spark_kueue.client.session import Session, unless_hidden
from spark_kueue.client.sources import Source, reading
from spark_kueue.controller.kinds import type_of
from spark_kueue.controller.spark.conf_secrets import HADOOP_CONFIG_MAP, VARIABLES, not_under_multikueue
from spark_kueue.controller.spark.limits import MOST_UNPACKED_BYTES
from spark_kueue.kube.api import ApiError, path
from spark_kueue.models import keys, kinds
from spark_kueue.models.base import Object
from spark_kueue.models.dicts import pick
from spark_kueue.models.kueue import ClusterQueue

# What spark-submit leaves out of SPARK_CONF_DIR: templates, archives, and files of Spark properties.
_NOT_SENT = re.compile(r".*\.(template|gz|zip|jar|tar)|spark.*(conf|properties)")
_SECRET_KEY = re.compile(r"(?!\.\.)[-._a-zA-Z0-9]{1,253}")


class ConfFolder(NamedTuple):
    field: str  # Its field in `spec.confSecrets`.
    data: Mapping[str, str]  # The Secret's entries.
    secret_name: str  # It ends in a hash of the files, a dash, and random letters.

    @property
    def variable(self) -> str:
        return VARIABLES[self.field]


def read_conf_folders(warn: Warn) -> list[ConfFolder]:
    """Returns the folders that the environment names, if they have files to send."""
    folders = []
    for field, variable in VARIABLES.items():
        if (folder := os.environ.get(variable)) and (data := _read(field, Path(folder), warn)):
            # The hash can be seen in the job. A slow one keeps a password from being guessed from it.
            digest = scrypt(orjson.dumps(data), salt=variable.encode(), n=1 << 13, r=8, p=1, dklen=8).hex()
            folders.append(ConfFolder(field, data, f"{field}-conf-{digest}-{secrets.token_hex(5)}"))
    return folders


def named_in(body: Object, folders: Sequence[ConfFolder]) -> Object:
    """Returns the manifest with the names of the folders' Secrets."""
    named = {folder.field: folder.secret_name for folder in folders}
    return with_application_fields(body, {"confSecrets": named}) if named else body


def identity(secret_name: str) -> str:
    """Returns what is equal in the names of two Secrets that `submit` made from equal files."""
    found = re.fullmatch(r"(\w+-conf-[0-9a-f]{16})-[0-9a-f]{10}", secret_name)
    return found[1] if found else secret_name


async def check(session: Session, body: Object, folders: Sequence[ConfFolder]) -> None:
    """Raises if the folders cannot go with the job. Call it before a job is created or replaced."""
    if not folders:
        return
    if await unless_hidden(uses_multikueue(session, body["metadata"])):
        raise InvalidJobError(not_under_multikueue([folder.variable for folder in folders]))
    for folder in folders:
        if folder.field == "hadoop" and HADOOP_CONFIG_MAP in body["spec"].get("sparkConf", {}):
            raise InvalidJobError(f"{HADOOP_CONFIG_MAP} cannot be combined with {folder.variable}; unset one")
        metadata = {"name": folder.secret_name, "namespace": body["metadata"]["namespace"]}
        await _create(session, folder, metadata, {"dryRun": "All"})


async def send(session: Session, job: Object, folders: Sequence[ConfFolder]) -> None:
    """Creates those Secrets of a stored job that do not exist yet."""
    metadata = job["metadata"]
    owner = pick(job, "apiVersion", "kind") | pick(metadata, "name", "uid")
    for folder in folders:
        owned = {"name": application_spec(job)["confSecrets"][folder.field], "ownerReferences": [owner]}
        await _create(session, folder, pick(metadata, "namespace") | owned, {})


async def send_or_withdraw(session: Session, job: Object, folders: Sequence[ConfFolder]) -> None:
    """Creates a new job's Secrets. If that fails or is interrupted, it deletes the job, which cannot run."""
    try:
        await send(session, job, folders)
    except BaseException:
        metadata = job["metadata"]
        target = path(type_of(job).kind, metadata["namespace"], metadata["name"])
        with suppress(ApiError):
            await session.api.request("DELETE", target, body={"preconditions": {"uid": metadata["uid"]}})
        raise


async def _create(session: Session, folder: ConfFolder, metadata: Object, params: dict[str, str]) -> None:
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": folder.data}
    collection = path(kinds.SECRET, metadata["namespace"])
    try:
        await session.api.request("POST", collection, params=params, body=secret | {"immutable": True})
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise ClientError(
                f"{folder.variable} goes with the job in a Secret, which cannot be created: {error.message}. "
                "To submit without that folder, unset the variable"
            ) from None


async def uses_multikueue(session: Session, metadata: Object) -> bool:
    """Returns whether the job's queue sends it to another cluster. The operator checks this too."""
    name = metadata.get("labels", {}).get(keys.QUEUE_NAME, "default")
    local = await session.find(kinds.LOCAL_QUEUE, name, metadata["namespace"])
    queue = local and await session.find(kinds.CLUSTER_QUEUE, local["spec"]["clusterQueue"])
    for rule in ClusterQueue.from_manifest(queue).checks if queue else ():
        check = await session.find(kinds.ADMISSION_CHECK, rule.name)
        if check and check["spec"]["controllerName"] == keys.MULTIKUEUE:
            return True
    return False


def _read(field: str, folder: Path, warn: Warn) -> dict[str, str]:
    """Returns the files directly in the folder, in base64 and by their names."""
    variable, data, room = VARIABLES[field], {}, MOST_UNPACKED_BYTES
    with reading(folder):
        if not folder.is_dir():
            warn(f"{variable} is not sent with the job: {folder} is not a folder")
            return {}
        files = sorted(file for file in folder.iterdir() if file.is_file())
    for file in files:
        if field == "spark" and _NOT_SENT.fullmatch(file.name):
            continue
        if not _SECRET_KEY.fullmatch(file.name):
            warn(f"{file} is not sent with {variable}: a Secret's entry cannot have that name")
            continue
        if (content := Source(file).read(room)) is None:
            raise InvalidJobError(f"{file} takes {variable} past the 1 MiB of a Secret")
        data[file.name], room = b64encode(content).decode(), room - len(content)
    return data
