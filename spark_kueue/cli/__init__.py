"""The command line, installed as `spark-kueue` and as `kubectl spark`.

It parses flags, calls `spark_kueue.client`, formats the result and chooses an exit code. A new command goes
in `commands`, which imports the modules that do the work only when a command runs, so that help and
completion start at once.
"""

import gc
import sys
from pathlib import Path

import click

from spark_kueue.cli.commands import commands
from spark_kueue.cli.completion import answer_kubectl
from spark_kueue.cli.errors import Exit, exit_code
from spark_kueue.cli.terminal import note
from spark_kueue.client.errors import ClientError


def main() -> int:
    """Runs the command and returns its exit code. An error is printed as lines, without a traceback."""
    gc.set_threshold(100_000)  # Imports and long lists make many objects and no garbage.
    program = "kubectl spark" if Path(sys.argv[0]).stem == "kubectl-spark" else "spark-kueue"
    try:
        return int(commands.main(prog_name=program, standalone_mode=False) or 0)
    except ClientError as error:
        for problem in error.problems:
            note(problem, "error:")
        return exit_code(error)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else program
        note(f"{error.format_message()} See: {command} --help", "error:")
        return Exit.USAGE
    except click.Abort:
        return Exit.INTERRUPTED


def complete_for_kubectl() -> None:
    """Completes a kubectl command line. kubectl runs this as `kubectl_complete-spark`."""
    answer_kubectl(commands)
