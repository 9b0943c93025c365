"""How a command ends when it cannot do what was asked."""

from enum import IntEnum

from spark_kueue.client.errors import ClientError


class Exit(IntEnum):
    """Scripts retry on these, so trouble with the command never looks like the job's own end."""

    TROUBLE = 1
    USAGE = 2
    JOB_FAILED = 3
    KUEUE_GAVE_UP = 4
    TIMED_OUT = 5
    JOB_DELETED = 6
    INTERRUPTED = 130


class CommandError(ClientError):
    """Each problem is printed as one line."""

    def __init__(self, *problems: str, code: Exit = Exit.TROUBLE) -> None:
        super().__init__(*problems)
        self.code = code
