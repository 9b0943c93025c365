"""The type of a reason, with a subclass for each table of docs/troubleshooting.md.

The reasons themselves are in reasons.py.
"""

from typing import Self

BY_NAME: dict[str, "Reason"] = {}  # Importing reasons.py fills this. Read it as `reasons.DEFINED`.


class Reason(str):
    """The cause of a status or an event, in one word. It is stored and compared as that word.

    `Reason(word)` alone passes on a word that Kueue or the kubelet supplied.
    """

    warning = False  # Someone has to act, so it is sent as a Warning event.
    meaning = ""
    cure = ""  # `{job}` stands for the job's name, and `{n}` for the flag that names its namespace.
    names: tuple[str, ...]

    def __new__(cls, name: str, *synonyms: str, warning: bool = False) -> Self:
        """`synonyms` are the names of states, and Kueue's and the kubelet's words, that mean the same."""
        self = super().__new__(cls, name)
        self.names, self.warning = (name, *synonyms), warning or cls.warning
        return self

    def means(self, meaning: str, cure: str) -> Self:
        """Gives the reason its meaning and its cure, and adds it to `BY_NAME`."""
        self.meaning, self.cure = meaning, cure
        BY_NAME.update(dict.fromkeys(self.names, self))
        return self

    def like(self, other: "Reason") -> Self:
        """Defines the reason with the meaning and the cure of another."""
        return self.means(other.meaning, other.cure)


class Waiting(Reason):
    """The job waits in its queue, and the wait ends by itself."""


class Blocked(Reason):
    """The job waits in its queue until someone acts."""


class NotRunning(Reason):
    """The job does not start, or some of its pods do not run."""


class Stopped(Reason):
    """The job was stopped, and can start again."""


class Failure(Reason):
    """The job's attempt failed."""


class Disruption(Reason):
    """Kubernetes stopped one of the job's pods."""


class OperatorWarning(Reason):
    """Something is wrong that the job's status does not show, so only an event reports it."""

    warning = True
