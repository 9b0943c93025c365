"""TCP keep-alive, so that no load balancer or NAT forgets a quiet connection and a dead one is noticed."""

import socket
from typing import Final

import aiohttp

# Probes start after 30 s of silence, as client-go's do. macOS calls the first option TCP_KEEPALIVE.
_OPTIONS: Final = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}


def new_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    created = socket.socket(*address[:3])
    keep_alive(created)
    return created


def keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _OPTIONS.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
