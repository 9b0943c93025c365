"""`web`: serves the local page until the command is interrupted."""

from spark_kueue.cli.terminal import note, say
from spark_kueue.cli.ui import open_in_browser
from spark_kueue.client.session import Session
from spark_kueue.web.server import serve


async def serve_page(session: Session, namespace: str, port: int, no_browser: bool) -> None:
    async with serve(session, namespace, port) as server:
        say(server.address)
        note("Whoever has this address can read what you can. Ctrl-C stops the page.")
        if not no_browser:
            await open_in_browser(server.address_for_one_use())
        await server.running
