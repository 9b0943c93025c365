"""The command line, installed as `spark-kueue` and as `kubectl spark`.

`commands` declares every command with click alone and imports the module that does the work when the
command runs, so help and completion start at once.
"""

import gc
import sys
from pathlib import Path

import click

from spark_kueue.cli.commands import commands
from spark_kueue.cli.completion import answer_kubectl
from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.terminal import note
from spark_kueue.client.errors import ClientError


def main() -> int:
    """Every mistake ends here, as a line and an exit code."""
    gc.set_threshold(100_000)  # Imports and long lists make many objects and no garbage.
    program = "kubectl spark" if Path(sys.argv[0]).stem == "kubectl-spark" else "spark-kueue"
    try:
        return int(commands.main(prog_name=program, standalone_mode=False) or 0)
    except ClientError as error:
        for problem in error.problems:
            note(problem, "error:")
        return error.code if isinstance(error, CommandError) else Exit.TROUBLE
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        note(
            f"{error.format_message()} See: {error.ctx.command_path if error.ctx else program} --help",
            "error:",
        )
        return Exit.USAGE
    except click.Abort:
        return Exit.INTERRUPTED


def complete_for_kubectl() -> None:
    """Installed as `kubectl_complete-spark`, where kubectl looks for a plugin's completion."""
    answer_kubectl(commands)
