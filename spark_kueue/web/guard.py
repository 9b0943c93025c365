"""Lets only the user's own browser read the page.

The token is the first part of every path, and never a cookie. A browser sends a host's cookies to each of its
ports, so a job's forwarded UI would get them.
"""

import os
import secrets
from pathlib import Path

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

LOOPBACK = "127.0.0.1"
_SOCKETS, _ESTABLISHED = Path("/proc/net/tcp"), "01"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # A link to a job's UI would otherwise tell it the token.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self) -> None:
        self.root = f"/{secrets.token_urlsafe(24)}/"
        self._tickets: set[str] = set()

    def ticket(self) -> str:
        """Returns a path that leads to the page once. Other users can read a browser's command line."""
        path = f"/{secrets.token_urlsafe(24)}"
        self._tickets.add(path)
        return path

    def application(self) -> web.Application:
        """Returns an application that answers only the requests which pass this guard."""
        application = web.Application(middlewares=[self._check])
        application.on_response_prepare.append(_add_headers)
        return application

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, port = request.headers.get(hdrs.HOST), request.get_extra_info("sockname", (None, None))[1]
        # A site can point its own name at this machine, but its requests still carry that name.
        if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
            raise web.HTTPForbidden(text=f"This page answers only as {LOOPBACK}:{port}.")
        if request.headers.get(hdrs.ORIGIN, f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="Other sites may not read this page.")
        path = request.rel_url.raw_path
        given = f"{path}/"[: len(self.root)].encode(errors="replace")
        has_token = secrets.compare_digest(given, self.root.encode())
        if not (has_token or (path in self._tickets and not _from_another_user(request, port))):
            raise web.HTTPForbidden(text="Open the whole address that spark-kueue web has printed.")
        if request.method != hdrs.METH_GET:
            raise web.HTTPMethodNotAllowed(request.method, [hdrs.METH_GET], text="This page only reads.")
        if not path.startswith(self.root):
            self._tickets.discard(path)
            raise web.HTTPFound(self.root)
        return await handler(request)


def _from_another_user(request: web.Request, port: int | None) -> bool:
    """Whether someone else has read a ticket and got here before the browser. Only Linux can tell."""
    if not _SOCKETS.exists():
        return False
    ports = [f"{request.get_extra_info('peername', (None, 0))[1]:04X}", f"{port:04X}"]
    rows = (line.split() for line in _SOCKETS.read_text().splitlines()[1:])
    # A socket that is closing is listed as root's, so only an established one counts.
    users = {int(row[7]) for row in rows if [row[1][-4:], row[2][-4:], row[3]] == [*ports, _ESTABLISHED]}
    return not users or not users <= {os.getuid(), 0}  # Root could read the token anyway.


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
