"""One HTTP call: its body on the way out, and its reply as it arrives."""

import asyncio
from collections.abc import Callable
from io import BytesIO
from math import inf
from typing import TypeAlias

import pycurl

from pointsman.errors import Failure, UpstreamError
from pointsman.upstream.faults import failure_of
from pointsman.upstream.reactor import Reactor

Taker: TypeAlias = Callable[[bytes], float | None]
"""Is given each read as it arrives, with no task to wake. It returns a new deadline, or None to end the wait.

Deadlines are on the loop's clock.
"""

_MOST_UNREAD = 1 << 18


class Broken(UpstreamError):
    """The connection failed."""


class Silence(Exception):
    """Nothing arrived by the deadline."""


class Transfer:
    """Await `arrival`, then `take`, until that gives nothing. Always `close`."""

    __slots__ = (
        *("_body", "_chunks", "_curl", "_deadline", "_ended", "_failure", "_lines", "_paused"),
        *("_peer", "_reactor", "_release", "_resent", "_taker", "_unread", "_waiter"),
    )

    def __init__(
        self, reactor: Reactor, curl: pycurl.Curl, body: bytes, peer: str, release: Callable[[pycurl.Curl], None]
    ) -> None:
        """`curl` knows where the call goes, and goes back through `release`."""
        self._reactor, self._peer, self._release = reactor, peer, release
        self._curl: pycurl.Curl | None = curl
        self._body = BytesIO(body)
        self._lines: list[bytes] = []
        self._chunks: list[bytes] = []
        self._unread = 0
        self._ended = self._paused = self._resent = False
        self._failure: Failure | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._taker: Taker | None = None
        self._deadline = inf
        curl.setopt(pycurl.READFUNCTION, self._body.read)
        curl.setopt(pycurl.SEEKFUNCTION, self._rewind)
        curl.setopt(pycurl.HEADERFUNCTION, self._lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._receive)
        reactor.add(curl, self)

    @property
    def ready(self) -> bool:
        """`take` can be called with no wait."""
        return self._ended or self._unread > 0

    @property
    def status(self) -> int:
        """0 until the reply's head has arrived."""
        return int(self._curl.getinfo(pycurl.RESPONSE_CODE)) if self._curl else 0

    def headers(self) -> dict[str, str]:
        """Of the last head, since a proxy's or an interim one may come first. Names are in lower case."""
        headers: dict[str, str] = {}
        for line in self._lines:
            name, colon, value = line.decode("latin-1").partition(":")
            if line.startswith(b"HTTP/"):
                headers.clear()
            elif colon:
                headers[name.lower()] = value.strip()
        return headers

    def arrival(self, deadline: float, taker: Taker | None = None) -> "asyncio.Future[None]":
        """Done once it is `ready` or `taker` has had enough. Raises `Silence`, or whatever `taker` does."""
        waiter = self._reactor.loop.create_future()
        if self._ended or self._unread:
            waiter.set_result(None)
        else:
            self._waiter, self._deadline, self._taker = waiter, deadline, taker
            if deadline < self._reactor.overdue.due:
                self._reactor.overdue.ring_by(deadline)
        return waiter

    def take(self) -> bytes:
        """What has arrived, or nothing at the end. Raises `Broken`."""
        if not self._unread and self._failure:
            raise Broken(self._failure)
        taken = b"".join(self._chunks)
        self._chunks, self._unread = [], 0
        if self._paused:
            self._resume()
        return taken

    async def read_up_to(self, limit: int, deadline: float) -> bytes:
        body = bytearray()
        while len(body) < limit:
            await self.arrival(deadline)
            if not (chunk := self.take()):
                break
            body += chunk
        return bytes(body)

    def forget_body(self) -> None:
        """For when the reply has begun: a stream can last for minutes, and a request can take megabytes."""
        if not self._body.read(1):
            self._body.seek(0)
            self._body.truncate()
        else:
            self._body.seek(-1, 1)

    def close(self) -> None:
        """Hangs up, if the peer is still talking."""
        if curl := self._curl:
            self._reactor.remove(curl)
            self._curl, self._chunks, self._unread, self._ended = None, [], 0, True
            self._waiter = self._taker = None
            self._body.close()
            if self._paused:
                curl.close()
            else:
                self._release(curl)

    def notify(self) -> None:
        waiter = self._waiter
        if waiter is None or waiter.done() or not self._unread:
            return
        try:
            if self._taker and (deadline := self._taker(self.take())):
                self._deadline = deadline
            elif not waiter.done():
                waiter.set_result(None)
        except Exception as error:
            if not waiter.done():
                waiter.set_exception(error)

    def end(self, code: int, message: str) -> None:
        self._ended = True
        if b"\r\n" not in self._lines and b"\n" not in self._lines:  # libcurl takes half a head for an empty reply.
            code = code or pycurl.E_PARTIAL_FILE
        elif code == pycurl.E_RECV_ERROR and self.headers().keys().isdisjoint(("content-length", "transfer-encoding")):
            code = pycurl.E_OK  # Such a reply ends with its connection, and many servers do not close TLS properly.
        if code and self._curl:
            self._failure = failure_of(self._curl, code, message, self._peer)
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def expire(self, now: float) -> float:
        if not self._waiter or self._waiter.done():
            return inf  # Time spent waiting for a slow caller is not the peer's silence.
        if now < self._deadline:
            return self._deadline
        self._waiter.set_exception(Silence())
        return inf

    def _receive(self, chunk: bytes) -> int | None:
        if self._unread > _MOST_UNREAD:
            self._paused = True
            return int(pycurl.WRITEFUNC_PAUSE)
        if not self._unread:
            self._reactor.arrived.append(self)
        self._chunks.append(chunk)
        self._unread += len(chunk)
        return None

    def _resume(self) -> None:
        self._paused = False
        if self._curl and not self._ended:
            try:
                self._curl.pause(pycurl.PAUSE_CONT)
            except pycurl.error as error:
                self._reactor.remove(self._curl)
                self.end(pycurl.E_WRITE_ERROR, str(error))

    def _rewind(self, offset: int, origin: int) -> int:
        """A server may close an idle connection just as it is taken up again, so libcurl may send a call once more."""
        if self._resent:
            return int(pycurl.SEEKFUNC_FAIL)
        self._resent = True
        self._body.seek(offset, origin)
        return int(pycurl.SEEKFUNC_OK)
