"""The operator: submits a task's job, and decides what becomes of it when the task ends early."""

import asyncio
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import jinja2
from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout, TaskDeferralTimeout

import spark_kueue
from spark_kueue.airflow import identity, templates
from spark_kueue.airflow.connection import DEFAULT_CONNECTION, client_options
from spark_kueue.airflow.following import Bookmark, blocking, follow, stop
from spark_kueue.airflow.task_state import deadline_of, is_running
from spark_kueue.airflow.triggers import OperatorTrigger
from spark_kueue.client.submission import NAMESPACE

_DELETION_SECONDS = 600  # How long a try waits for the pods of an earlier job to go.
_TIMED_OUT = "The task has reached its execution_timeout."


class SparkKueueOperator(BaseOperator):
    """Runs a SparkApplication of Apache's or Kubeflow's API, and returns the name that it gave the job.

    :param manifest: The name of a .yaml, .yml or .json file, YAML text, or a dict.
    :param arguments: They replace those of the manifest.
    :param local_queue: Kueue's LocalQueue. `queue` is Airflow's own argument, for its workers.
    :param priority_class: Kueue's WorkloadPriorityClass.
    :param namespace: The default is that of the manifest, and else of the connection.
    :param labels: More labels for the job.
    :param conf: Spark properties, which win over the manifest's.
    :param ttl: How long after its end the job is deleted.
    :param deferrable: With False, the task waits on its worker, and needs no triggerer.
    """

    template_fields: Sequence[str] = (
        "manifest",
        "arguments",
        "local_queue",
        "priority_class",
        "namespace",
        "labels",
        "conf",
        "kubernetes_conn_id",
    )
    template_fields_renderers = {"manifest": "yaml"}  # noqa: RUF012

    def __init__(
        self,
        *,
        manifest: str | os.PathLike[str] | Mapping[str, Any],
        arguments: Sequence[object] | None = None,
        local_queue: str | None = None,
        priority_class: str | None = None,
        namespace: str | None = None,
        labels: Mapping[str, str] | None = None,
        conf: Mapping[str, str | int | float | bool] | None = None,
        ttl: timedelta | float | None = None,
        kubernetes_conn_id: str = DEFAULT_CONNECTION,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.manifest = manifest
        self.arguments = arguments
        self.local_queue = local_queue
        self.priority_class = priority_class
        self.namespace = namespace
        self.labels = labels
        self.conf = conf
        self.ttl = ttl
        self.kubernetes_conn_id = kubernetes_conn_id
        self.deferrable = deferrable
        self._terminated: Future[None] | None = None

    def render_template(
        self,
        content: Any,
        context: Context,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """Renders templates as text, even in a DAG that asks for Python's types, and reads the manifest.

        `template_ext` would also take an argument such as `input.json` for a file to render.
        """
        is_template = isinstance(content, str) and id(content) not in (seen_oids or ())
        is_manifest = content is self.manifest
        if not (is_template or is_manifest):
            return super().render_template(content, context, jinja_env, seen_oids)
        environment = self.dag.get_template_env(force_sandboxed=True)
        if not is_template:
            content = super().render_template(content, context, jinja_env, seen_oids)
        elif is_manifest and not templates.is_file_name(content):
            return templates.render_yaml(content, environment, context, "manifest")
        else:
            content = templates.render_text(content, environment, context)
        if is_manifest and templates.is_file_name(content):
            return templates.render_file(os.fspath(content), environment, context)
        return (
            templates.read_yaml(content, "manifest") if is_manifest and isinstance(content, str) else content
        )

    def execute(self, context: Context) -> str:
        self._terminated = Future()
        manifest, labels = self.manifest, identity.labels(context)
        if not isinstance(manifest, Mapping) or manifest.get("kind") != "SparkApplication":
            raise AirflowException(
                "manifest: must be of the kind SparkApplication, and be a dict, YAML text, "
                "or a name that ends in .yaml, .yml or .json"
            )
        client = self._client()
        name = identity.job_name(context, lambda: blocking(self._delete_earlier_jobs(client, labels)))
        with self._deleting_at_failure(context, name):
            job = blocking(self._submit(client, name, labels))
            if not is_running(context):  # Airflow tells a task of a kill only at its next heartbeat.
                raise AirflowException("The task was stopped while it submitted its job.")
            if not self.deferrable:
                return self.execute_complete(context, {"name": name, "cause": blocking(self._follow(job))})
        deadline = deadline_of(self, context)
        return self.defer(
            trigger=OperatorTrigger(self.kubernetes_conn_id, job.title, job.namespace, job.uid, deadline),
            method_name="execute_complete",
            timeout=deadline and max(deadline - time.time(), 1),  # In case that no triggerer runs.
        )

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        with self._deleting_at_failure(context, identity.remembered_name(context)):
            try:
                return super().resume_execution(next_method, next_kwargs, context)
            except TaskDeferralTimeout:
                raise AirflowTaskTimeout(_TIMED_OUT) from None

    def execute_complete(self, context: Context, event: dict[str, Any]) -> str:
        if event.get("timed_out"):
            raise AirflowTaskTimeout(_TIMED_OUT)
        if event["cause"]:
            raise AirflowException(event["cause"])
        return str(event["name"])

    def on_kill(self) -> None:
        """Ends the wait on a worker. This runs in a signal's handler, so the rest is left to `execute`."""
        if self._terminated:
            with suppress(InvalidStateError):
                self._terminated.set_result(None)

    def _client(self) -> "spark_kueue.AsyncClient":
        return spark_kueue.AsyncClient(**client_options(self.kubernetes_conn_id))

    @property
    def _namespace(self) -> str | None:
        """The namespace of the task's jobs, or None for that of the connection."""
        metadata = self.manifest.get("metadata") if isinstance(self.manifest, Mapping) else None
        written = metadata.get("namespace") if isinstance(metadata, Mapping) else None
        in_conf = self.conf.get(NAMESPACE) if isinstance(self.conf, Mapping) else None
        return str(self.namespace or in_conf or written or "") or None

    async def _delete_earlier_jobs(self, client: "spark_kueue.AsyncClient", labels: dict[str, str]) -> None:
        """Waits until no job from before the task was cleared can still write beside the new one."""
        selector = f"{identity.INSTANCE_LABEL}={labels[identity.INSTANCE_LABEL]}"
        for job in await client.list(selector, namespace=self._namespace):
            if not job.state.over:
                self.log.info("Deleting %s, which an earlier try has left.", job.name)
                await job.delete(timeout=_DELETION_SECONDS)

    async def _submit(
        self, client: "spark_kueue.AsyncClient", name: str, labels: dict[str, str]
    ) -> "spark_kueue.AsyncJob":
        try:
            job = await client.submit(
                self.manifest,
                name=name,
                namespace=self._namespace,
                queue=self.local_queue or None,
                priority=self.priority_class or None,
                labels={**(self.labels or {}), **labels},
                conf=self.conf,
                arguments=self.arguments,
                ttl=self.ttl,
                if_exists="rerun-failed",
                timeout=_DELETION_SECONDS,
            )
            attached = job.attached
        except spark_kueue.JobExistsError:  # A template, such as the time, gave the earlier try another spec.
            job, attached = await client.get(name, namespace=self._namespace), True
        verb = "Attached to" if attached else "Submitted"
        self.log.info("%s %s in namespace %s.", verb, job.title, job.namespace)
        return job

    async def _follow(self, job: "spark_kueue.AsyncJob") -> str | None:
        assert self._terminated
        following = asyncio.create_task(follow(job, Bookmark()))
        try:
            either: list[asyncio.Future[Any]] = [following, asyncio.wrap_future(self._terminated)]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return following.result() if following.done() else "The task's process was told to stop."
        finally:
            following.cancel()

    @contextmanager
    def _deleting_at_failure(self, context: Context, name: str | None) -> Iterator[None]:
        """Deletes the job if the block fails, unless a retry is to attach to it.

        A kill and a worker's shutdown send the same signal. Only after a shutdown is the task still running
        in Airflow's eyes.
        """
        try:
            yield
        except (Exception, AirflowTaskTimeout) as error:
            ti = context["ti"]
            may_retry = ti.try_number <= ti.max_tries and not isinstance(error, AirflowTaskTimeout)
            if name and not (may_retry and is_running(context)):
                blocking(stop(self._client(), name, self._namespace, None))
            raise
