"""The client for asyncio."""

import asyncio
import builtins
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Self, Unpack

from spark_kueue.client.errors import ClientError, InvalidJobError, JobNotFoundError
from spark_kueue.client.jobs import JobView, find_job
from spark_kueue.client.listing import Listing
from spark_kueue.client.properties import resolve
from spark_kueue.client.staging import Staged
from spark_kueue.client.submit import submit_job
from spark_kueue.kube.credentials import Credentials
from spark_kueue.library.arguments import (
    PathLike,
    SubmitOptions,
    Submittable,
    as_json,
    if_exists_of,
    seconds,
    submission_of,
)
from spark_kueue.library.async_job import AsyncJob
from spark_kueue.library.connection import Connection
from spark_kueue.library.errors import log, public_errors, warn
from spark_kueue.library.spark_options import SessionOptions
from spark_kueue.library.spark_session import SessionStart
from spark_kueue.library.submitting import staged
from spark_kueue.models.base import Object


class AsyncClient:
    """Submits and finds jobs, on the caller's event loop. It connects at its first request.

    Without arguments it chooses the cluster as kubectl does, or in a pod uses the pod's service account.
    `kubeconfig` is a path, and `kubeconfig_content` is a kubeconfig itself, as text or as a dict.
    `in_cluster` uses the pod's service account even if there is a kubeconfig. `namespace` is for the calls
    and manifests that name none. With `verify_tls=False`, the API server's certificate is not checked.
    """

    def __init__(
        self,
        *,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: PathLike | None = None,
        kubeconfig_content: str | Mapping[str, Any] | None = None,
        in_cluster: bool = False,
        verify_tls: bool = True,
    ) -> None:
        path = os.path.expanduser(kubeconfig) if kubeconfig else None  # noqa: PTH111  (Path may raise)
        load = partial(Credentials.load, path, context)
        if sum((bool(kubeconfig), kubeconfig_content is not None, in_cluster)) > 1 or (
            in_cluster and context
        ):
            raise ClientError(
                "give one of kubeconfig, kubeconfig_content and in_cluster, which has no context"
            )
        if in_cluster:
            load = partial(Credentials.of_pod)
        elif kubeconfig_content is not None:
            content = kubeconfig_content
            load = partial(
                Credentials.parse, content.encode() if isinstance(content, str) else as_json(content), context
            )
        self._context = context
        self._connection = Connection(partial(load, verify=verify_tls), namespace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connections now, and not when the client is dropped. A later call opens new ones."""
        await self._connection.close()

    async def submit(self, job: Submittable, /, **options: Unpack[SubmitOptions]) -> AsyncJob:
        """Checks and creates a job, and returns without waiting for it to start.

        `job` is a manifest, as a dict, as YAML text or as the path of a .yaml, .yml or .json file. It may
        also be the model of a spec, or the path or URL of a program. Local files are sent with the job.
        If an unfinished job has the same name and spec, that one is returned; `if_exists` decides the rest.
        """
        [submitted] = await self._submit(job, options, several=False)
        return submitted

    async def submit_all(
        self, jobs: Submittable, /, **options: Unpack[SubmitOptions]
    ) -> builtins.list[AsyncJob]:
        """Submits each job of a file, a text or a Kubernetes `List`. It checks them all first."""
        return await self._submit(jobs, options, several=True)

    async def dry_run(self, job: Submittable, /, **options: Unpack[SubmitOptions]) -> dict[str, Any]:
        """Checks a job, and returns the manifest that `submit` would create. It changes nothing."""
        return (await self._stage(job, options, several=False, dry_run=True)).bodies[0]

    def session(self, name: str | None = None, **options: Unpack[SessionOptions]) -> SessionStart:
        """Gives a `SparkSession` as `Client.session` does. Await the result, or use it in `async with`."""
        return SessionStart(self._connection, self._context, name, options)

    async def get(self, name: str, *, namespace: str | None = None, uid: str | None = None) -> AsyncJob:
        """Returns the job `NAME` or `KIND/NAME`. With `uid`, a later job of that name is not found."""
        async with self._connection.use(namespace) as session:
            view = await find_job(session, name)
        if uid and view.uid != uid:
            raise JobNotFoundError(f"{view.title} in namespace {view.namespace} is another job than {uid}")
        return AsyncJob(self._connection, view)

    async def list(
        self, selector: str = "", *, namespace: str | None = None, all_namespaces: bool = False
    ) -> builtins.list[AsyncJob]:
        """Returns the jobs and schedules of every kind whose labels match a selector such as `team=ads`."""
        async with self._connection.use(namespace) as session:
            listing = Listing(session, "" if all_namespaces else session.namespace, selector, cached=False)
            views = [view for view in map(JobView, await listing.objects()) if not view.of_another_operator]
        views.sort(key=lambda view: (view.namespace, view.name))
        return [AsyncJob(self._connection, view) for view in views]

    async def _submit(
        self, job: Submittable, options: SubmitOptions, *, several: bool
    ) -> builtins.list[AsyncJob]:
        if_exists, limit = if_exists_of(options), seconds("timeout", options.get("timeout"))
        bodies, folders = await self._stage(job, options, several=several, dry_run=False)
        deadline = None if limit is None else asyncio.get_running_loop().time() + limit
        async with self._connection.use() as session:
            done = [
                await submit_job(session, body, if_exists, deadline, _log_deletion, folders)
                for body in bodies
            ]
        return [AsyncJob(self._connection, each.job, each.attached) for each in done]

    async def _stage(
        self, job: Submittable, options: SubmitOptions, *, several: bool, dry_run: bool
    ) -> Staged:
        def count(bodies: list[Object]) -> None:
            if len(bodies) > 1 and not several:
                raise InvalidJobError(f"these are {len(bodies)} jobs; give them to submit_all")

        with public_errors():
            submission = resolve(submission_of(job, options), warn)
            if submission.context not in (None, self._context):  # Going on could use another cluster.
                raise InvalidJobError(
                    f"spark.kubernetes.context: give the client context={submission.context!r}"
                )
            return await staged(self._connection, submission._replace(wait=False), count, dry_run=dry_run)


def _log_deletion(job: JobView) -> None:
    log.info("Waiting until the earlier %s and its pods are deleted", job.title)
