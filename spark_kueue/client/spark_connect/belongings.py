"""Creates what a server's job owns: the Secret with its token, and a named server's Service.

The job comes first, so neither ever exists without an owner. The kubelet waits for the Secret.
"""

import asyncio
import secrets
from base64 import b64decode, b64encode

from spark_kueue.client.errors import ClientError
from spark_kueue.client.jobs import JobView
from spark_kueue.client.session import RETRY_SECONDS, Session
from spark_kueue.client.spark_connect.manifest import PORT, TOKEN_KEY, token_secret
from spark_kueue.controller.spark import names
from spark_kueue.kube.api import ApiError
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.dicts import pick
from spark_kueue.models.kinds import SECRET, SERVICE, Kind

_TRIES = 10


async def create_token(session: Session, job: JobView) -> str:
    """Gives the server a token and returns it, or returns the one that another client has just given it."""
    token = secrets.token_urlsafe(32)
    content = {"data": {TOKEN_KEY: b64encode(token.encode()).decode()}, "immutable": True}
    try:
        await session.create(SECRET, _owned(job, SECRET, token_secret(job.raw)) | content)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        return await read_token(session, job)
    return token


async def read_token(session: Session, job: JobView) -> str:
    """Returns the server's token. If the client that created the job has not stored one, it does so."""
    secret = await session.find(SECRET, token_secret(job.raw), job.namespace)
    if secret is None:
        return await create_token(session, job)
    # Whoever wrote the job could otherwise make us print, and send to its driver, any other Secret.
    if _owner(secret).get("uid") != job.uid or TOKEN_KEY not in secret.get("data", {}):
        raise ClientError(f"the Secret {token_secret(job.raw)} is not the token of {job.title}")
    return b64decode(secret["data"][TOKEN_KEY]).decode()


async def create_service(session: Session, job: JobView) -> None:
    """Gives the server a Service that outlasts its attempts. The relay needs none, so it only warns."""
    name = names.service_name(job.name, "-connect")
    spec = {
        "selector": {keys.APP_NAME: names.label_value(job.name), keys.ROLE: "driver"},
        "ports": [{"name": "spark-connect", "port": PORT, "appProtocol": "grpc"}],
    }
    for left in reversed(range(_TRIES)):
        try:
            await session.create(SERVICE, _owned(job, SERVICE, name) | {"spec": spec})
            return
        except ApiError as error:
            if error.reason != "AlreadyExists" or not left:
                session.warn(f"{job.name} has no Service: {error.message}")
                return
        await asyncio.sleep(RETRY_SECONDS / 2)  # That of a deleted server of this name is about to go.


def _owned(job: JobView, kind: Kind, name: str) -> Object:
    owner = pick(job.raw, "apiVersion", "kind") | {"name": job.name, "uid": job.uid}
    metadata = {"name": name, "namespace": job.namespace, "ownerReferences": [owner]}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}


def _owner(owned: Object) -> Object:
    return next(iter(owned["metadata"].get("ownerReferences", ())), {})
