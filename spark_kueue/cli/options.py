"""The flags that several commands share, and kubectl's ways of spelling them."""

import functools
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from spark_kueue.cli import completion

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "": 1}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)(ms|[smhdw]|$)"
_UNDECODED = re.compile("[\udc80-\udcff]")
_CONNECTION_FLAG = re.compile(r"(?:-n|--namespace|--context|--kubeconfig)(?P<value>.*)")


class KubectlGroup(click.Group):
    """Accepts -n, --context and --kubeconfig before the command too, as kubectl does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(_UNDECODED.search(word) for word in args):
            raise click.UsageError("An argument is not valid text in this locale's encoding.", ctx)
        count = 0
        while count < len(args) and (flag := _CONNECTION_FLAG.fullmatch(args[count])):
            count += 1 if flag["value"] else 2
        if count < len(args):
            args = [args[count], *args[:count], *args[count + 1 :]]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _Choice(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.removeprefix("="), param, ctx)


def _without_equals(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    """Drops a leading `=`, because kubectl reads -n=team as -n team."""
    return text and text.removeprefix("=")


def pairs(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Parses the values of a repeated KEY=VALUE flag."""
    split = [text.partition("=") for text in texts]
    if bad := [key + equals for key, equals, _ in split if not (key and equals)]:
        raise click.BadParameter(f"{bad[0]!r} is not KEY=VALUE.")
    return {key: value for key, _, value in split}


def seconds(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    """Parses a duration such as 1h30m."""
    if text is None:
        return None
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 1h30m or 7d.")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))


def together(*decorators: Decorator) -> Decorator:
    """Combines several flags into one decorator."""
    return lambda command: functools.reduce(lambda done, each: each(done), reversed(decorators), command)


def output(*formats: str) -> Decorator:
    return click.option("-o", "--output", type=_Choice(formats), help="The output format.")


def pairs_option(*names: str, help: str, metavar: str = "KEY=VALUE") -> Decorator:
    """Returns a flag that can be repeated, and whose values become one dictionary."""
    return click.option(*names, metavar=metavar, multiple=True, callback=pairs, help=help)


_kubectl_option = functools.partial(click.option, callback=_without_equals)
namespace = _kubectl_option(
    "-n",
    "--namespace",
    metavar="NAME",
    shell_complete=functools.partial(completion.names, kind="Namespace"),
    help="The namespace, if not the context's.",
)
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
selector = _kubectl_option(
    "-l", "--selector", metavar="LABELS", default="", help="Only jobs with these labels."
)
timeout = click.option(
    "--timeout", metavar="DURATION", callback=seconds, help="Stop waiting after, say, 2h. The job goes on."
)
waiting_for_pods = together(
    click.option("--no-wait", is_flag=True, help="Return at once, while the pods still stop."),
    click.option("--timeout", metavar="DURATION", callback=seconds, help="Stop waiting after, say, 2m."),
)
job = click.argument("name", shell_complete=completion.names)
jobs = click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completion.names)
settings = together(
    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The operator's properties file.",
    ),
    pairs_option("--set", "overrides", help="A property, over the file."),
)
connection = together(
    namespace,
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
    click.option("--kubeconfig", type=FILE, help="The kubeconfig, if not the usual one."),
)


def connected(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Adds the connection's flags, and runs the command with a `Session` as its first argument."""

    @functools.wraps(command)
    def run(namespace: str | None, context: str | None, kubeconfig: str | None, **flags: Any) -> None:
        from spark_kueue.cli.session import in_session

        in_session(kubeconfig, context, namespace, lambda session: command(session, **flags))

    return connection(run)
