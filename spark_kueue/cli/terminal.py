"""Prints to the terminal. Control characters in text from files or from the cluster are escaped first."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

import click

# Control characters other than tab and newline, and Unicode's marks that change the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    word: colour
    for colour, words in {
        "green": ("Running", "Succeeded", "ok"),
        "yellow": ("Submitted", "Suspended", "ScheduledToRestart", "warn"),
        "cyan": ("Admitted",),
        "red": ("Failed", "FAIL", "error:"),
    }.items()
    for word in words
}
_GAP = "  "
_NARROWEST_TEXT = 30


def defused(text: str) -> str:
    """Escapes control characters as `\\uXXXX`. JSON reads those back, so a whole document can be passed."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    return defused(" ".join(text.split()))


def coloured(word: str, stream: TextIO) -> str:
    """Returns a phase or a verdict in its colour, if the stream shows colours. `word` may be padded."""
    colour = _COLOURS.get(word.rstrip())
    wanted = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(word, fg=colour) if colour and wanted else word


def say(text: str = "") -> None:
    """Prints one line of a result on standard output."""
    click.echo(one_line(text))


def note(text: str, lead: str = "") -> None:
    """Prints one line on standard error, which leaves standard output to results and to the driver's log."""
    click.echo(f"{coloured(lead, sys.stderr)} {one_line(text)}".lstrip(), err=True)


def warn(text: str) -> None:
    note(text, "warn")


def write_log(data: bytes) -> None:
    """Copies a pod's log to standard output. Only for a terminal are its control characters escaped."""
    if sys.stdout.isatty():
        data = defused(data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")).encode()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Columns:
    """Prints aligned rows. Later rows keep the widths of earlier ones, so that a watch stays one table."""

    def __init__(self, *, indent: str = "", wrap: bool = False, colour_column: int | None = None) -> None:
        self._indent, self._wrap, self._colour_column = indent, wrap, colour_column
        self._widths: dict[int, int] = {}

    def reserve(self, column: int, width: int) -> None:
        """Makes the column at least this wide."""
        self._widths[column] = max(self._widths.get(column, 0), width)

    def print(self, rows: Iterable[Sequence[str]]) -> None:
        cleaned = [[one_line(cell) for cell in row] for row in rows]
        for column, cells in enumerate(zip(*cleaned, strict=True)):
            self.reserve(column, max(map(len, cells)))
        if cleaned:
            click.echo("\n".join(map(self._line, cleaned)))

    def _line(self, row: list[str]) -> str:
        *leading, last = row
        cells = [cell.ljust(self._widths[column]) for column, cell in enumerate(leading)]
        if self._wrap and sys.stdout.isatty():
            margin = len(self._indent) + sum(len(cell + _GAP) for cell in cells)
            room = max(shutil.get_terminal_size().columns - margin, _NARROWEST_TEXT)
            # Names and commands stay whole, so that they can be copied.
            lines = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
            last = f"\n{' ' * margin}".join(lines)
        cells.append(last)
        if self._colour_column is not None:
            cells[self._colour_column] = coloured(cells[self._colour_column], sys.stdout)
        return (self._indent + _GAP.join(cells)).rstrip()
