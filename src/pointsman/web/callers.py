"""Limits on callers that the HTTP server does not set: none may hold a connection, or fill memory, for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE = 300.0
"""Seconds that a caller has to send a request's head, to send its body, and to take any more of its reply."""
MAX_HEAD = 1 << 20

_LOOKS = 4


class Connection(HttpToolsProtocol):
    """One slow timer for each connection, so that a request pays nothing for being watched."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head = self._still = self._requests = 0
        self._owed: tuple[str, int, int] | None = None
        self._timer = self.loop.call_later(PATIENCE / _LOOKS, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        in_head = self.scope is not None and "method" not in self.scope
        self._head = self._head + len(data) if in_head else 0
        if self._head > MAX_HEAD:
            self.send_400_response(f"The request's headers are over the limit of {MAX_HEAD >> 20} MiB.")

    def on_response_complete(self) -> None:
        self._requests += 1
        super().on_response_complete()

    def _look(self) -> None:
        owed = self._owed_by_caller()
        self._still = self._still + 1 if owed and owed == self._owed else 0
        self._owed = owed
        if self._still < _LOOKS:
            self._timer = self.loop.call_later(PATIENCE / _LOOKS, self._look)
        else:
            self.transport.abort()  # To the app, the caller has hung up. `close` would wait for it to read.

    def _owed_by_caller(self) -> tuple[str, int, int] | None:
        """What the connection waits for, as a value that changes with progress. None while the app is at work."""
        if unsent := self.transport.get_write_buffer_size():
            return "reading", self._requests, unsent
        if self.cycle is None or self.cycle.response_complete:
            return "head", self._requests, 0
        return ("body", self._requests, 0) if self.cycle.more_body else None
