"""Offers the web page while the demo runs."""

import contextlib
import select
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from e2e.sandbox.local_page import local_page

_OFFER_SECONDS = 20


@contextlib.contextmanager
def offering_page(kubeconfig: Path) -> Iterator[None]:
    """Prints the page's address. Afterwards, someone at a terminal may keep the page and its cluster up."""
    with local_page(kubeconfig, kubeconfig.with_name("web.log"), "--no-browser") as page:
        click.secho(f"\nWatch it in your browser: {page.address}", bold=True)
        yield
        if sys.stdin.isatty():
            click.echo(f"\nTo keep the page up, press Enter within {_OFFER_SECONDS} seconds.")
            with contextlib.suppress(KeyboardInterrupt):
                if select.select([sys.stdin], [], [], _OFFER_SECONDS)[0] and sys.stdin.readline():
                    click.echo(f"It stays at {page.address} until Ctrl-C.")
                    click.echo(f"To submit jobs of your own: export KUBECONFIG={kubeconfig}")
                    signal.pause()
