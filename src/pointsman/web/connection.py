"""Adds to uvicorn a timeout for callers that stall, and a slower parser for requests that its fast one mishandles.

`Connection` stands in front of uvicorn's two protocols, and uses them only as any `asyncio.Protocol` is used.
"""

import asyncio
import re
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pointsman.web import asgi

MAX_HEAD = 1 << 20

_CHECKS = 4
_STATE_KEY = "pointsman.connection"
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})[ \t]*\r")


class Connection(asyncio.Protocol):
    """One caller's connection. It drops a caller that stalls, with one slow timer that costs a request nothing.

    Ordinary requests go to httptools, one at a time. At the first that is not, h11 takes over. It is slower, but it
    bounds a head's size, and rightly serves HTTP/1.0, pipelining and a body sent with an `Upgrade`.
    """

    def __init__(self, *, app_state: dict[str, Any], **arguments: Any) -> None:
        self._arguments = {"app_state": {**app_state, _STATE_KEY: self}, **arguments}
        self._http: asyncio.Protocol = HttpToolsProtocol(**self._arguments)
        self._body_left = 0
        self._answering = False
        self._held = b""
        """What came behind a request that is still being answered."""
        self._requests = 0
        self._progress: tuple[int, int] | None = None
        self._stalled_checks = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Hands the transport to the parser, and starts watching for a stall."""
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stops watching, and tells the parser."""
        self._timer.cancel()
        self._http.connection_lost(exc)
        self._arguments["app_state"].clear()  # It would hold this in a cycle.
        self._held = b""

    def pause_writing(self) -> None:
        """Makes the app's writes wait, since the caller is slow to read."""
        self._http.pause_writing()

    def resume_writing(self) -> None:
        """Lets the app write again."""
        self._http.resume_writing()

    def data_received(self, data: bytes) -> None:
        """Gives bytes to the parser that suits their request, or holds them until the last has been answered."""
        if type(self._http) is H11Protocol:
            self._http.data_received(data)
        elif len(data) <= self._body_left:
            self._body_left -= len(data)
            self._http.data_received(data)
        elif left := self._body_left:
            self.data_received(data[:left])
            self.data_received(data[left:])
        elif self._answering:
            self._held += data
            if len(self._held) > MAX_HEAD:
                self._transport.pause_reading()
        elif (size := _ordinary_size(data)) >= len(data):
            self._answering = True
            self._body_left = size - len(data)
            self._http.data_received(data)
        else:
            self._change_to_h11()
            self._http.data_received(data)

    def request_began(self) -> None:
        """Notes that the app is answering, so that the caller's silence is no stall."""
        self._answering = True

    def request_ended(self) -> None:
        """Notes that the app has answered, and passes on any request that came meanwhile."""
        self._answering = False
        self._requests += 1
        if (held := self._held) and not self._transport.is_closing():
            self._held = b""
            self._transport.resume_reading()
            self.data_received(held)

    def _change_to_h11(self) -> None:
        self._http.data_received(b"")  # It stops its timer for idle connections,
        self._http.connection_lost(ConnectionResetError())  # and after an error it leaves the transport alone.
        self._http = H11Protocol(**self._arguments)
        self._http.connection_made(self._transport)

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(asgi.CLIENT_TIMEOUT / _CHECKS, self._check)

    def _check(self) -> None:
        """Drops a caller that has neither read what waits for it, nor finished the head of its next request."""
        unsent = self._transport.get_write_buffer_size()
        progress = (self._requests, unsent) if unsent or not self._answering else None
        self._stalled_checks = self._stalled_checks + 1 if progress and progress == self._progress else 0
        self._progress = progress
        if self._stalled_checks < _CHECKS:
            self._check_later()
        else:
            self._transport.abort()  # To the app, the caller has hung up. `close` would wait for it to read.


def track_requests(app: asgi.App) -> asgi.App:
    """Wraps an app so that each `Connection` knows when its request is being answered."""

    async def tracked_app(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        connection: Connection | None = scope.get("state", {}).pop(_STATE_KEY, None)
        if connection is None:
            await app(scope, receive, send)
            return
        connection.request_began()
        try:
            await app(scope, receive, send)
        finally:
            connection.request_ended()

    return tracked_app


def _ordinary_size(data: bytes) -> int:
    """Returns the size of the request that `data` opens, or 0 unless it has a whole, plain HTTP/1.1 head."""
    end = data.find(b"\r\n\r\n") + 4
    head = data[:end].lower()
    if not head.partition(b"\r")[0].endswith(b" http/1.1") or b"\nupgrade:" in head or b"\ntransfer-encoding:" in head:
        return 0
    if b"\ncontent-length" not in head:
        return end
    return end + int(length[1]) if (length := _LENGTH.search(head)) else 0
