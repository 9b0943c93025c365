"""Connections through a SOCKS5 proxy."""

from typing import Any, Final

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

from spark_kueue.kube.kubeconfig.keep_alive import keep_alive

_USUAL_PORT: Final = 1080


class SocksConnector(ProxyConnector):
    """Extends aiohttp-socks' connector to use TCP keep-alive and to raise aiohttp's own errors."""

    def __init__(self, proxy: URL, limit: int) -> None:
        super().__init__(
            proxy.raw_host or "",
            proxy.port or _USUAL_PORT,
            username=proxy.user,
            password=proxy.password,
            rdns=True,  # As in Go, the proxy looks up the server's name.
            limit=limit,
        )

    async def connect(self, *args: Any, **options: Any) -> Connection:
        try:
            connection = await super().connect(*args, **options)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError) as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from None
        if connection.transport:
            keep_alive(connection.transport.get_extra_info("socket"))
        return connection
