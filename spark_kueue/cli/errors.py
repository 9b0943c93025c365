"""Defines the exit codes, and the exit code for each kind of error."""

from enum import IntEnum

from spark_kueue.client.errors import ClientError, InvalidNameError, JobDeletedError, SubmitTimeoutError


class Exit(IntEnum):
    """The exit codes.

    A job's outcome and the command's own errors get different ones, for scripts that retry.
    """

    TROUBLE = 1
    USAGE = 2
    JOB_FAILED = 3
    KUEUE_GAVE_UP = 4
    TIMED_OUT = 5
    JOB_DELETED = 6
    INTERRUPTED = 130


class CommandError(ClientError):
    """Ends a command with an exit code. Each problem is printed as one line."""

    def __init__(self, *problems: str, code: Exit = Exit.TROUBLE) -> None:
        super().__init__(*problems)
        self.code = code


_CODES = {InvalidNameError: Exit.USAGE, SubmitTimeoutError: Exit.TIMED_OUT, JobDeletedError: Exit.JOB_DELETED}


def exit_code(error: ClientError) -> Exit:
    return error.code if isinstance(error, CommandError) else _CODES.get(type(error), Exit.TROUBLE)
