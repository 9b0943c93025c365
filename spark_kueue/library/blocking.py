"""The blocking client. Each method runs its namesake of the async client on the bridge's event loop."""

import builtins
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from spark_kueue.library.arguments import Duration, PathLike, SubmitOptions, Submittable
from spark_kueue.library.async_client import AsyncClient
from spark_kueue.library.async_job import AsyncJob, JobIdentity, LogSelection
from spark_kueue.library.bridge import iterate, run
from spark_kueue.library.log_lines import LogLine
from spark_kueue.library.results import Explanation, JobState, Result
from spark_kueue.library.spark_options import SessionOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Job(JobIdentity):
    """One job, as `Client` returns it. It never acts on a later job of the same name."""

    def __init__(self, job: AsyncJob) -> None:
        super().__init__(job._view, job.attached)
        self._async = job

    @property
    def state(self) -> JobState:
        """The job as it was last seen. `refresh` reads it again."""
        return self._async.state

    def refresh(self) -> JobState:
        """Reads the job, and returns its state."""
        return run(self._async.refresh)

    def wait(self, timeout: Duration | None = None) -> Result:
        """Waits until an application has ended, a cluster is ready, or Kueue has given up on the job.

        A failure is a result. It raises `WaitTimeoutError` at the timeout, and `JobDeletedError` if the job
        is deleted before it ends. Neither the timeout nor Ctrl-C stops the job.
        """
        return run(lambda: self._async.wait(timeout))

    def watch(self) -> Generator[JobState, None, None]:
        """Yields the job's state, and again whenever its summary changes, until the job is over."""
        return iterate(self._async.watch())

    def logs(self, **selection: Unpack[LogSelection]) -> Generator[LogLine, None, None]:
        """Yields the lines of the driver's log. With `follow=True`, it goes on through every attempt.

        `tail`, `since` and `after` choose where it starts, and `executor` and `container` another log.
        """
        return (line for batch in iterate(self._async._log_batches(**selection)) for line in batch)

    def explain(self) -> Explanation:
        """Says why the job waits or failed, and what to do about it."""
        return run(self._async.explain)

    def suspend(self) -> None:
        """Asks the operator to stop the job's pods and release its quota."""
        run(self._async.suspend)

    def resume(self) -> None:
        """Queues a suspended job again, or one that Kueue has given up on."""
        run(self._async.resume)

    def restart(self, *, wait: bool = True, timeout: Duration | None = None) -> None:
        """Runs the job again from its beginning. With `wait`, it returns once the job is submitted again."""
        run(lambda: self._async.restart(wait=wait, timeout=timeout))

    def delete(
        self, *, wait: bool = True, timeout: Duration | None = None, unless_ended: bool = False
    ) -> None:
        """Deletes the job, if it still exists. With `wait`, it returns once its pods and quota are gone.

        `unless_ended` keeps a job that has ended, so that a retry finds its result.
        """
        run(lambda: self._async.delete(wait=wait, timeout=timeout, unless_ended=unless_ended))


class Client:
    """Submits and finds jobs. Threads may share it, and it needs neither `with` nor `close`.

    Without arguments it chooses the cluster as kubectl does, or in a pod uses the pod's service account.
    The arguments are those of `AsyncClient`.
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
        self._async = AsyncClient(
            namespace=namespace,
            context=context,
            kubeconfig=kubeconfig,
            kubeconfig_content=kubeconfig_content,
            in_cluster=in_cluster,
            verify_tls=verify_tls,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections now, and not when the client is dropped. A later call opens new ones."""
        run(self._async.close)

    def submit(self, job: Submittable, /, **options: Unpack[SubmitOptions]) -> Job:
        """Checks and creates a job, and returns without waiting for it to start.

        `job` is a manifest (a dict, a model, YAML text or a path), or the path or URL of a program.
        `SubmitOptions` lists the options, such as `name`, `queue`, `conf`, `arguments` and `if_exists`.
        """
        return Job(run(lambda: self._async.submit(job, **options)))

    def submit_all(self, jobs: Submittable, /, **options: Unpack[SubmitOptions]) -> builtins.list[Job]:
        """Submits each job of a file, a text or a Kubernetes `List`. It checks them all first."""
        return [Job(each) for each in run(lambda: self._async.submit_all(jobs, **options))]

    def dry_run(self, job: Submittable, /, **options: Unpack[SubmitOptions]) -> dict[str, Any]:
        """Checks a job, and returns the manifest that `submit` would create. It changes nothing."""
        return run(lambda: self._async.dry_run(job, **options))

    def session(self, name: str | None = None, **options: Unpack[SessionOptions]) -> "SparkSession":
        """Waits in the queue for an elastic Spark Connect server, and returns a `SparkSession` on it.

        Without a name, the server is deleted at the end of a `with` block, or at `spark.stop()`. A named one
        is shared, and ends once it has been idle. `SessionOptions` lists the options, such as `queue`.
        """
        return self._async.session(name, **options).blocking()

    def get(self, name: str, *, namespace: str | None = None, uid: str | None = None) -> Job:
        """Returns the job `NAME` or `KIND/NAME`. With `uid`, a later job of that name is not found."""
        return Job(run(lambda: self._async.get(name, namespace=namespace, uid=uid)))

    def list(
        self, selector: str = "", *, namespace: str | None = None, all_namespaces: bool = False
    ) -> builtins.list[Job]:
        """Returns the jobs and schedules of every kind whose labels match a selector such as `team=ads`."""
        found = run(lambda: self._async.list(selector, namespace=namespace, all_namespaces=all_namespaces))
        return [Job(each) for each in found]
