"""`web`: serves the local page until the command is interrupted."""

import asyncio

import click

from spark_kueue.cli.terminal import note, say, warn
from spark_kueue.client.session import Session
from spark_kueue.web.server import serve


async def serve_page(session: Session, namespace: str, port: int, no_browser: bool) -> None:
    async with serve(session, namespace, port) as server:
        say(server.address)
        note("Whoever has this address can read what you can. Ctrl-C stops the page.")
        if outage := server.pages.outage:
            warn(f"{outage}; trying again")
        if not no_browser:
            # With a browser that runs in the terminal, this returns only when that ends.
            await asyncio.to_thread(click.launch, server.address_for_one_use())
        await server.running
