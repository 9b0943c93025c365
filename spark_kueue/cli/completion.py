"""Completes names from the cluster, for shells and for kubectl."""

import contextlib
import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from spark_kueue.client.errors import ClientError

_PATIENCE_SECONDS = 3
# The last line of an answer tells kubectl whether to offer file names too.
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


def shell_script(root: click.Command, shell: str) -> str:
    completer = get_completion_class(shell)
    assert completer
    return completer(root, {}, "spark-kueue", "_SPARK_KUEUE_COMPLETE").source()


def answer_kubectl(root: click.Command) -> None:
    """Prints the completions of the last word on the command line, in the form that kubectl reads."""
    *words, prefix = sys.argv[1:] or [""]
    items = ShellComplete(root, {}, "kubectl spark", "").get_completions(words, prefix)
    offers = [item.value for item in items if item.type == "plain"]
    click.echo("\n".join([*offers, _OFFER_NO_FILES if len(offers) == len(items) else _OFFER_FILES]))


def names(context: click.Context, _parameter: click.Parameter, prefix: str, kind: str = "") -> list[str]:
    """Returns the names that start with `prefix`, of a kind's objects or else of all jobs."""
    import asyncio

    from spark_kueue.cli.session import in_session
    from spark_kueue.client.session import Session
    from spark_kueue.controller.kinds import TYPES
    from spark_kueue.models.kinds import BUILT_IN

    kinds = [each for each in BUILT_IN.values() if each.name == kind] or [each.kind for each in TYPES]
    found: set[str] = set()

    async def collect(session: Session) -> None:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            for each in kinds:
                found.update(await session.names(each))

    flags = context.params
    with contextlib.suppress(ClientError, TimeoutError):  # An error would garble the user's prompt.
        in_session(flags.get("kubeconfig"), flags.get("context"), flags.get("namespace"), collect)
    return sorted(name for name in found if name.startswith(prefix))
