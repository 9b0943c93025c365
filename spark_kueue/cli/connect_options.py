"""The flags of `connect`. Those that `submit` has too mean the same."""

from typing import Any

import click

from spark_kueue.cli import completion, options, submit_options
from spark_kueue.client.submission import MAX_EXECUTORS, SHORT_FOR, Submission

_OF_SUBMIT = (
    *("image", "service-account", "executor-cores", "executor-memory", "driver-cores", "driver-memory"),
    *("jars", "py-files", "files", "archives", "packages"),
)
_PROPERTY_FLAGS = {"max-executors": MAX_EXECUTORS} | {flag: SHORT_FOR[flag] for flag in _OF_SUBMIT}

all_flags = options.together(
    click.argument("name", shell_complete=completion.names),
    submit_options.queueing,
    click.option(
        "--idle-timeout",
        metavar="DURATION",
        callback=options.seconds,
        help="End the server once it has been idle for this long. Default: 30m.",
    ),
    click.option(
        "--port", type=click.IntRange(0, 65535), metavar="N", help="The local port. Default: 15002 if free."
    ),
    options.timeout,
    options.pairs_option("-c", "--conf", help="A Spark property."),
    click.option("--properties-file", type=options.FILE, help="Spark properties, under all flags."),
    click.option("--spark-version", metavar="X.Y.Z", help="The image's, if its tag does not say."),
    *(click.option(f"--{flag}", metavar="TEXT", help=key) for flag, key in _PROPERTY_FLAGS.items()),
)


def take_submission(flags: dict[str, Any]) -> Submission:
    """Removes the flags that describe the server's job, and returns them as a `Submission`."""
    for flag, key in _PROPERTY_FLAGS.items():
        if (value := flags.pop(flag.replace("-", "_"))) is not None:
            flags["conf"][key] = value
    flags["name"] = flags["name"].removeprefix("app/")
    file = flags.pop("properties_file")
    fields = {name: flags.pop(name) for name in Submission._fields if name in flags}
    return Submission(**fields, properties_files=() if file is None else (file,))
