"""Completion of names from the cluster, for shells and for kubectl."""

import contextlib
import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from spark_kueue.cli.errors import CommandError

_PATIENCE_SECONDS = 3
# The last line of kubectl's protocol.
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


def jobs(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    return _names(context, prefix, "SparkApplication", "SparkCluster")


def namespaces(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    return _names(context, prefix, "Namespace")


def queues(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    return _names(context, prefix, "LocalQueue")


def priorities(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    return _names(context, prefix, "WorkloadPriorityClass")


def shell_script(root: click.Command, shell: str) -> str:
    completer = get_completion_class(shell)
    assert completer
    return completer(root, {}, "spark-kueue", "_SPARK_KUEUE_COMPLETE").source()


def answer_kubectl(root: click.Command) -> None:
    """kubectl passes the words so far, of which the last is the one to complete."""
    *words, prefix = sys.argv[1:] or [""]
    items = ShellComplete(root, {}, "kubectl spark", "").get_completions(words, prefix)
    offers = [item.value for item in items if item.type == "plain"]
    click.echo("\n".join([*offers, _OFFER_NO_FILES if len(offers) == len(items) else _OFFER_FILES]))


def _names(context: click.Context, prefix: str, *kinds: str) -> list[str]:
    import asyncio

    from spark_kueue.cli.session import Session, in_session
    from spark_kueue.controller.kinds import TYPES

    names: set[str] = set()

    async def collect(session: Session) -> None:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            for kind in (each.kind for each in TYPES if each.kind.name in kinds):
                table = await session.list(kind, session.namespace, table=True, cached=True)
                names.update(row["cells"][0] for row in table["rows"])

    flags = context.params
    with contextlib.suppress(CommandError, TimeoutError):  # A prompt is no place for an error.
        in_session(flags.get("kubeconfig"), flags.get("context"), flags.get("namespace"), collect)
    return sorted(name for name in names if name.startswith(prefix))
