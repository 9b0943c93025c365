"""The flags of `submit`: ours, and those of `spark-submit`."""

from functools import partial
from typing import Any

import click

from spark_kueue.cli import completion, options
from spark_kueue.client.submission import MANIFEST_ENDINGS, SHORT_FOR, SUPERVISE, IfExists
from spark_kueue.models.names import is_label_key, is_label_value

# The flags of spark-submit that cannot be honoured, each with what to do instead.
_REFUSED_FLAGS = {
    "kill": "to stop a job, run spark-kueue suspend NAME, or spark-kueue delete NAME",
    "status": "run spark-kueue status NAME",
    "remote": "it runs a Spark Connect client on this machine",
    "version": "no Spark runs on this machine; see spark-kueue --version, and --spark-version for the job's",
    "driver-default-class-path": "it is for a driver on this machine; give --driver-class-path",
    "usage-error": "it is internal to Spark's scripts",
}
_IF_EXISTS_HELP = {
    IfExists.ATTACH: "Attach to a job of this name even if it has ended.",
    IfExists.RERUN_FAILED: "Run a job of this name again if it has failed, else attach.",
    IfExists.RERUN: "Run a job of this name again if it has ended, else attach.",
    IfExists.REPLACE: "Stop and replace a job of this name, in any state.",
}


def _is_manifest(name: str) -> bool:
    return name == "-" or name.lower().endswith(MANIFEST_ENDINGS)


def _label_value(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not (text and is_label_value(text)):
        raise click.BadParameter(f"{text!r} is not a valid name.")
    return text


def _name_of(kind: str, flag: str, text: str) -> options.Decorator:
    """Returns a flag that names an object of the kind. Its value goes into a label."""
    complete = partial(completion.names, kind=kind)
    return click.option(flag, metavar="NAME", callback=_label_value, shell_complete=complete, help=text)


def _refused(flag: str, instead: str) -> options.Decorator:
    """Returns a hidden flag that is always an error, with or without a value."""

    def refuse(_context: click.Context, _parameter: click.Parameter, given: str | None) -> None:
        if given is not None:
            raise click.UsageError(f"--{flag} cannot be used: {instead}.")

    return click.option(
        f"--{flag}", is_flag=False, flag_value="", hidden=True, expose_value=False, callback=refuse
    )


def _labels(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    labels = options.pairs(context, parameter, texts)
    for key, value in labels.items():
        if not (is_label_key(key) and is_label_value(value)):
            raise click.BadParameter(f"{f'{key}={value}'!r} is not a valid label.")
    return labels


class SubmitCommand(click.Command):
    """Accepts flags after a manifest, but passes what follows an application's file to the application.

    After a manifest, only what follows `--` is for the application, even if it looks like another manifest.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        values, _, _ = self.make_parser(ctx).parse_args(list(args))
        file = values.get("file")
        ctx.allow_interspersed_args = not isinstance(file, str) or _is_manifest(file)
        end = args.index("--") if "--" in args else len(args)
        before, _, _ = self.make_parser(ctx).parse_args(args[:end])
        file = before.get("file")
        manifest = _is_manifest(file) if isinstance(file, str) else "filename" in before
        own, passed_on = (args[:end], args[end + 1 :]) if manifest else (args, [])
        ctx.allow_interspersed_args |= manifest
        rest = super().parse_args(ctx, own)
        ctx.params["passed_on"] = tuple(passed_on)
        return rest


queueing = options.together(
    _name_of("LocalQueue", "--queue", "The LocalQueue to wait in."),
    _name_of("WorkloadPriorityClass", "--priority", "A WorkloadPriorityClass."),
    click.option("--label", "labels", metavar="KEY=VALUE", multiple=True, callback=_labels, help="A label."),
)
all_flags = options.together(
    click.argument("file", metavar="FILE", required=False, type=click.Path()),
    click.argument("arguments", metavar="[ARGUMENT]...", nargs=-1, type=click.UNPROCESSED),
    click.option(
        "-f", "--filename", multiple=True, type=click.Path(), help="A manifest, whatever its name ends in."
    ),
    click.option("--name", metavar="NAME", help="The job's name."),
    queueing,
    click.option("--wait", is_flag=True, help="Show progress and the driver's log, and exit as `wait` does."),
    options.timeout,
    click.option("--delete-on-interrupt", is_flag=True, help="Wait, and delete the job at Ctrl-C or a kill."),
    click.option(
        "--ttl", metavar="DURATION", callback=options.seconds, help="Delete the job, say, 7d after it ends."
    ),
    click.option("--schedule", metavar="CRON", help="Run it at these times, such as '0 2 * * *' or @hourly."),
    click.option(
        "--time-zone", metavar="ZONE", help="That of --schedule, such as Europe/Paris. Default: UTC."
    ),
    click.option(
        "--concurrency-policy",
        type=click.Choice(["Allow", "Forbid", "Replace"]),
        help="Whether a scheduled run starts beside an unfinished one, waits for it, or replaces it.",
    ),
    *(click.option(f"--{flag}", is_flag=True, help=text) for flag, text in _IF_EXISTS_HELP.items()),
    click.option("--dry-run", is_flag=True, help="Print the manifest and submit nothing."),
    options.output("name", "json", "yaml"),
    options.pairs_option("-c", "--conf", help="A Spark property."),
    click.option("--properties-file", type=options.FILE, help="Spark properties, under all flags."),
    click.option(
        "--extra-properties-file",
        multiple=True,
        type=options.FILE,
        help="More properties, over those of the files before it.",
    ),
    click.option(
        "--load-spark-defaults", is_flag=True, help="Read Spark's spark-defaults.conf, under all else."
    ),
    click.option("--class", "main_class", metavar="NAME", help="The class to run."),
    click.option("--proxy-user", metavar="NAME", help="The user to impersonate."),
    click.option("--spark-version", metavar="X.Y.Z", help="The image's, if its tag does not say."),
    click.option("-v", "--verbose", is_flag=True, help="Print the job's properties, with secrets hidden."),
    click.option("--supervise", is_flag=True, hidden=True),
    *(_refused(flag, instead) for flag, instead in _REFUSED_FLAGS.items()),
    *(click.option(f"--{flag}", metavar="TEXT", help=key) for flag, key in SHORT_FOR.items()),
)


def gathered(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the flags under the names of the fields of `Submission` and `submit.Flags`.

    Flags that stand for a Spark property move into `conf`, and FILE becomes `manifests` or `resource`.
    """
    for flag, key in SHORT_FOR.items():
        if (value := flags.pop(flag.replace("-", "_"))) is not None:
            flags["conf"][key] = value
    if flags.pop("supervise"):
        flags["conf"][SUPERVISE] = "true"
    files = (flags.pop("properties_file"), *flags.pop("extra_properties_file"))
    flags["properties_files"] = tuple(name for name in files if name is not None)
    file, manifests = flags.pop("file"), flags.pop("filename")
    if bool(file) == bool(manifests):
        raise click.UsageError("Give manifests, or an application's file.")
    if file and _is_manifest(file):
        file, manifests = None, (file, *filter(_is_manifest, flags["arguments"]))
        flags["arguments"] = tuple(each for each in flags["arguments"] if not _is_manifest(each))
    if manifests and flags["arguments"]:
        raise click.UsageError("After a manifest, put -- before the application's arguments.")
    if manifests and any(flags[name] for name in ("main_class", "proxy_user", "spark_version")):
        raise click.UsageError("--class, --proxy-user and --spark-version do not go with a manifest.")
    timing = {"schedule": "schedule", "timeZone": "time_zone", "concurrencyPolicy": "concurrency_policy"}
    flags["timing"] = {
        field: value for field, flag in timing.items() if (value := flags.pop(flag)) is not None
    }
    if flags["timing"] and "schedule" not in flags["timing"]:
        raise click.UsageError("--time-zone and --concurrency-policy need --schedule.")
    flags["arguments"] += flags.pop("passed_on")
    flags["wait"] |= flags["delete_on_interrupt"]
    flags["keep_driver"] = False
    chosen = [flag for flag in IfExists if flags.pop(flag.replace("-", "_"))]
    if len(chosen) > 1:
        raise click.UsageError(f"--{chosen[0]} and --{chosen[1]} do not go together.")
    return flags | {"manifests": manifests, "resource": file, "if_exists": chosen[0] if chosen else None}
