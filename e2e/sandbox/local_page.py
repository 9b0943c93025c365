"""Runs `spark-kueue web` in the background."""

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from e2e.sandbox.daemon import Daemon


class LocalPage(Daemon):
    @property
    def address(self) -> str:
        """The first line of its output, or "" until that is an address."""
        found = re.match(r"http://127\.0\.0\.1:\d+/\S+(?=\n)", self.output())
        return found[0] if found else ""


@contextlib.contextmanager
def local_page(
    kubeconfig: Path, log: Path, *flags: str, environment: Mapping[str, str] | None = None
) -> Iterator[LocalPage]:
    command = [Path(sys.executable).with_name("spark-kueue"), "web", f"--kubeconfig={kubeconfig}", *flags]
    log.write_text("")
    page = LocalPage(command, log, environment)
    page.start()
    try:
        page.wait_until(lambda: page.address)
        yield page
    finally:
        page.kill()
