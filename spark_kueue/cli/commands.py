"""Declares every command with its flags and help. Each imports what it needs only when it runs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spark_kueue.cli import completion, connect_options, options, submit_options
from spark_kueue.client.submission import Submission

if TYPE_CHECKING:
    from spark_kueue.client.session import Session


@click.group(cls=options.KubectlGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spark-kueue", message="spark-kueue %(version)s")
def commands() -> None:
    """Run Spark applications and clusters within Kueue's quotas.

    NAME is a job's name, or app/NAME or cluster/NAME where both kinds have it.
    """


@commands.command(cls=submit_options.SubmitCommand)
@submit_options.all_flags
@options.connection
def submit(**flags: Any) -> None:
    """Submit a manifest, or an application as spark-submit does.

    FILE is a manifest (.yaml, .yml, .json, or - for standard input), or an application's jar, Python, R or
    SQL file, or a package's folder. Local files are sent with the job. All that follows an application's file
    is passed to the application. After a manifest, what follows -- replaces the application's arguments.

    If a job with the same name and spec has not ended, it attaches to that job. If the job has ended, give
    --attach, --rerun-failed or --rerun.
    """
    flags = submit_options.gathered(flags)
    submission = Submission(**{name: flags.pop(name) for name in Submission._fields})
    from spark_kueue.cli import submit

    submit.submit(submission, submit.Flags(**flags))


@commands.command()
@connect_options.all_flags
@options.connection
def connect(**flags: Any) -> None:
    """Start or join a Spark Connect server, and print its URL.

    It relays connections until Ctrl-C. The server goes on until it has been idle, and connecting again then
    starts it afresh. With only NAME, a server that exists keeps its options.
    """
    submission = connect_options.take_submission(flags)
    from spark_kueue.cli.connect import connect

    connect(submission, **flags)


@commands.command("list")
@options.all_namespaces
@options.selector
@click.option("-w", "--watch", is_flag=True, help="Go on to print each change.")
@options.output("wide", "name", "json", "yaml")
@options.connected
async def list_(session: "Session", all_namespaces: bool, **flags: Any) -> None:
    """List applications and clusters, and why they wait."""
    from spark_kueue.cli.listing import show_list

    await show_list(session, "" if all_namespaces else session.namespace, **flags)


@commands.command()
@options.job
@options.output("json", "yaml")
@options.connected
async def status(session: "Session", name: str, output: str | None) -> None:
    """Explain a job: what it waits for, or why it failed."""
    from spark_kueue.cli.status import show_status

    await show_status(session, name, output)


@commands.command()
@click.option("--since", metavar="DURATION", callback=options.seconds, help="Only the last, say, 7d.")
@click.option(
    "--by", metavar="LABEL", multiple=True, help="A label's key, or namespace, queue or job (the default)."
)
@options.all_namespaces
@options.selector
@options.output("json", "csv")
@options.connected
async def usage(session: "Session", all_namespaces: bool, **flags: Any) -> None:
    """Sum the CPU, memory and GPU time that jobs have used.

    A job that began before --since counts in proportion to its time since. Deleted jobs are not counted:
    their usage is only in the operator's metrics.
    """
    from spark_kueue.cli.usage import show_usage

    await show_usage(session, "" if all_namespaces else session.namespace, **flags)


@commands.command()
@click.argument("name", required=False, shell_complete=partial(completion.names, kind="LocalQueue"))
@options.all_namespaces
@click.option("--all", "all_rows", is_flag=True, help="Do not cut long lists short.")
@options.output("wide", "json", "yaml")
@options.connected
async def queue(session: "Session", **flags: Any) -> None:
    """Show a queue's quota, who holds it and who waits.

    NAME is a LocalQueue or a ClusterQueue. Without it, all the namespace's queues are shown.
    """
    from spark_kueue.cli.queues import show_queues

    await show_queues(session, **flags)


@commands.command()
@options.job
@options.timeout
@options.connected
async def wait(session: "Session", name: str, timeout: float | None) -> None:
    """Wait until an application ends, or a cluster is ready.

    Exits 0 if it succeeded, 3 if it failed, 4 if Kueue gave up on it, 5 on a timeout and 6 if it was
    deleted.
    """
    from spark_kueue.cli.waiting import wait_for_end
    from spark_kueue.client.jobs import find_job

    await wait_for_end(session, await find_job(session, name), timeout)


@commands.command()
@options.job
@click.option(
    "-f", "--follow", is_flag=True, help="Wait for the driver, and follow it through every attempt."
)
@click.option(
    "--executor", "--worker", "number", type=click.IntRange(0), metavar="N", help="That pod instead."
)
@click.option("-c", "--container", metavar="NAME", help="That container instead of Spark's.")
@click.option(
    "--tail", type=click.IntRange(-1, 2**31), default=-1, metavar="N", help="Only the last N lines."
)
@click.option("--since", metavar="DURATION", callback=options.seconds, help="Only the last, say, 10m.")
@click.option("--timestamps", is_flag=True, help="Start each line with its time.")
@options.connected
async def logs(session: "Session", name: str, number: int | None, **flags: Any) -> None:
    """Print the log of a driver, or of a cluster's master."""
    from spark_kueue.cli.waiting import show_log

    await show_log(session, name, number, flags)


@commands.command()
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="That port, and not any.")
@options.connected
async def web(session: "Session", **flags: Any) -> None:
    """Show queues and jobs on a local page that updates by itself.

    It shows all the namespaces that you may read, unless -n names one. It only reads, and runs until Ctrl-C.
    """
    from spark_kueue.cli.web import serve_page

    await serve_page(session, click.get_current_context().params["namespace"] or "", **flags)


@commands.command()
@options.job
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The local port, if not any."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.connected
async def ui(session: "Session", **flags: Any) -> None:
    """Open a job's Spark UI, or its page on the history server.

    For a job that runs, it forwards a local port until the job ends or you press Ctrl-C.
    """
    from spark_kueue.cli.ui import open_ui

    await open_ui(session, **flags)


@commands.command()
@options.jobs
@options.selector
@options.connected
async def suspend(session: "Session", names: tuple[str, ...], selector: str) -> None:
    """Stop jobs and give their quota back."""
    from spark_kueue.cli.steering import suspend_or_resume

    await suspend_or_resume(session, names, selector, suspended=True)


@commands.command()
@options.jobs
@options.selector
@options.connected
async def resume(session: "Session", names: tuple[str, ...], selector: str) -> None:
    """Queue suspended or deactivated jobs again."""
    from spark_kueue.cli.steering import suspend_or_resume

    await suspend_or_resume(session, names, selector, suspended=False)


@commands.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=completion.names)
@options.waiting_for_pods
@options.connected
async def restart(session: "Session", **flags: Any) -> None:
    """Run jobs again from their beginning, in any state.

    It returns once their earlier pods are gone and they are submitted again.
    """
    from spark_kueue.cli.steering import restart

    await restart(session, **flags)


@commands.command()
@options.jobs
@options.selector
@click.option("--ignore-not-found", is_flag=True, help="Succeed even if a job does not exist.")
@options.waiting_for_pods
@options.connected
async def delete(session: "Session", **flags: Any) -> None:
    """Delete jobs, and wait until their pods and quota are gone."""
    from spark_kueue.cli.steering import delete

    await delete(session, **flags)


@commands.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@options.pairs_option(
    "--template",
    "templates",
    metavar="LOCATION=FILE",
    help="A local copy of the podTemplateFile at LOCATION.",
)
@options.settings
@options.output("yaml", "json", "name")
@options.namespace
def render(config: Path | None, overrides: dict[str, str], output: str | None, **flags: Any) -> None:
    """Check manifests and print their objects, with no cluster.

    FILE may be - for standard input. A SparkDefaults among the files applies to the applications. Other
    kinds are passed over.
    """
    from spark_kueue.cli.render import note_defaults, print_objects, read_settings
    from spark_kueue.client.prepare import preview

    print_objects(
        preview(settings=read_settings(config, overrides), on_defaults=note_defaults, **flags), output
    )


@commands.command()
@click.option("--service-account", metavar="NAME", default="spark", show_default=True, help="The drivers'.")
@options.output("json", "yaml")
@options.connected
async def doctor(session: "Session", service_account: str, output: str | None) -> None:
    """Check that jobs can run in a namespace, and name each cure."""
    from spark_kueue.cli.doctor import show_findings

    await show_findings(session, service_account, output)


@commands.command()
@options.settings
def run(config: Path | None, overrides: dict[str, str]) -> int:
    """Run the operator."""
    from spark_kueue.controller.main import run

    return run(config, overrides)


@commands.command()
@click.option("--kubeflow", is_flag=True, help="Also print those of Kubeflow's API.")
def crds(kubeflow: bool) -> None:
    """Print the CustomResourceDefinitions."""
    from spark_kueue.cli.documents import to_yaml
    from spark_kueue.controller.kinds import definitions
    from spark_kueue.models.settings import Settings

    click.echo(to_yaml(definitions(Settings(kubeflow_enabled=kubeflow))), nl=False)


@commands.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion_(shell: str) -> None:
    """Print a shell's completion script.

    In bash: source <(spark-kueue completion bash)
    """
    click.echo(completion.shell_script(commands, shell))
