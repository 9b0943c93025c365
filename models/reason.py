"""The type of a reason. The reasons themselves are defined in reasons.py."""

from typing import Self


class Reason(str):
    """The cause of a status or an event, in one word. It is stored and compared as that word.

    `Reason(word)` passes on a word that Kueue or the kubelet supplied at run time.
    """

    warning = False  # Someone has to act, so it is sent as a Warning event.
    synonyms: tuple[str, ...]  # Names of states, and Kueue's and the kubelet's words, that mean the same.

    def __new__(cls, name: str, *synonyms: str, warning: bool = False) -> Self:
        self = super().__new__(cls, name)
        self.synonyms, self.warning = synonyms, warning or cls.warning
        return self
