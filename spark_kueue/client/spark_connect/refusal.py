"""Answers a client's requests with an error, in place of a server that is not there.

Spark's clients take a closed connection for a passing outage, and retry in silence for ten minutes. They
raise any other gRPC error at once, with its message.
"""

import asyncio
from base64 import b64encode
from urllib.parse import quote

_FAILED_PRECONDITION = 9
_LONGEST_MESSAGE = 600  # gRPC limits the size of headers.


class Refusal:
    """Stands in for a tunnel. It answers the first requests, and tells the client to connect anew."""

    def __init__(self, message: str) -> None:
        from h2.config import H2Configuration  # Slow to load, and rarely needed.
        from h2.connection import H2Connection

        self._message = message[:_LONGEST_MESSAGE]
        self._answers = asyncio.Queue[bytes]()
        self._done = False
        self._http = H2Connection(H2Configuration(client_side=False))
        self._http.initiate_connection()

    async def send(self, data: bytes) -> None:
        from h2.events import RequestReceived
        from h2.exceptions import H2Error

        if self._done:
            return
        try:
            requests = [each for each in self._http.receive_data(data) if isinstance(each, RequestReceived)]
            for request in requests:
                self._http.send_headers(request.stream_id, self._headers(), end_stream=True)
        except H2Error:
            self._done = True
            self._answers.put_nowait(b"")
            return
        if requests:
            self._done = True
            self._http.close_connection()
        if answer := self._http.data_to_send():
            self._answers.put_nowait(answer)

    async def receive(self) -> bytes:
        return await self._answers.get()

    def _headers(self) -> list[tuple[str, str]]:
        text = self._message.encode()
        # A google.rpc.Status with the code and the message. With it, PySpark shows the message alone.
        length = [len(text)] if len(text) < 128 else [len(text) & 127 | 128, len(text) >> 7]
        status = bytes([0x08, _FAILED_PRECONDITION, 0x12, *length]) + text
        return [
            (":status", "200"),
            ("content-type", "application/grpc"),
            ("grpc-status", str(_FAILED_PRECONDITION)),
            ("grpc-message", quote(text)),
            ("grpc-status-details-bin", b64encode(status).decode()),
        ]
