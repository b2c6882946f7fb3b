"""The caller's side of an inference request: the response's head, keep-alives, late errors and the hang-up."""

import asyncio
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Self

from pointsman import dialects
from pointsman.dialects.parse_request import without_history
from pointsman.dialects.request import Request
from pointsman.errors import PointsmanError
from pointsman.web import asgi
from pointsman.web.hang_up import CancelOnHangUp

KEEP_ALIVE_SECONDS = 15.0
"""How long a stream's head is held, so that an early failure keeps its status. No later silence lasts longer."""

_STREAM_HEADERS = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class Responder:
    """Writes one reply to the caller, as an async context manager. Enter it after the body has been read.

    It sends keep-alives while a stream is silent. A hang-up cancels the `async with` block, and the cancellation ends
    there. A `PointsmanError` that leaves the block after keep-alives alone becomes the stream's error event.
    """

    def __init__(
        self,
        receive: asgi.Receive,
        send: asgi.Send,
        request: Request,
        *,
        headers: Callable[[], Mapping[str, str]],
        user_agent: str = "",
        finish_if: Callable[[], bool] | None = None,
    ) -> None:
        """`headers` gives the response's headers when they are due.

        `finish_if` is called when the caller hangs up. If it returns True the block runs on, and its writes go nowhere.
        """
        self.head_sent = False
        self._watch = CancelOnHangUp(receive, finish_if)
        self._send = send
        self._request = without_history(request)
        self._headers = headers
        self._user_agent = user_agent
        self._has_content = False
        self._ended = False
        self._written_lately = True  # So the first tick sends nothing, and the head waits for the second.
        self._writing = False
        self._timer: asyncio.TimerHandle | None = None
        self._keep_alive: asyncio.Task[None] | None = None

    @property
    def hung_up(self) -> bool:
        """Whether the caller has hung up."""
        return self._watch.hung_up

    async def __aenter__(self) -> Self:
        self._watch.__enter__()
        if self._request.stream:
            self._timer = asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS / 2, self._tick)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if self._timer:
            self._timer.cancel()
        try:
            if self._watch.__exit__(kind):
                return True
            if isinstance(error, PointsmanError) and self.head_sent and not self._has_content:
                await self.write(dialects.stream_error(self._request, error), last=True)
                return True
            return False
        finally:
            if self._keep_alive:
                self._keep_alive.cancel()

    async def write(self, chunk: bytes, *, last: bool, is_content: bool = True) -> None:
        """Sends a part of the reply, and waits while the caller is slow to read."""
        if is_content:
            while self._keep_alive:
                await self._keep_alive
            self._has_content = True
        if self._watch.hung_up:
            return
        self._writing = True
        try:
            if not self.head_sent:
                await self._send(self._head(len(chunk) if last else None))
            await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})
        except OSError:  # This is how some servers tell of a hang-up.
            self._watch.hang_up()
            await asyncio.sleep(0)  # The cancellation arrives here.
        self._writing = False
        self._written_lately = is_content
        if last:
            self._ended = True
            self._watch.stop_watching()

    def cancel(self) -> None:
        """Cancels the block, as a hang-up does."""
        self._watch.cancel()

    def _head(self, length: int | None) -> asgi.Message:
        headers = asgi.encode_headers(dialects.content_type(self._request), self._headers())
        headers += _STREAM_HEADERS if length is None else [(b"content-length", b"%d" % length)]
        self.head_sent = True
        return {"type": "http.response.start", "status": 200, "headers": headers}

    def _tick(self) -> None:
        """Sends a keep-alive if nothing has been written since the last tick, so that a chunk costs no timer work."""
        if self.hung_up or self._ended:
            return
        loop = asyncio.get_running_loop()
        if not (self._written_lately or self._writing or self._keep_alive):
            self._keep_alive = loop.create_task(self._send_keep_alive())
        self._written_lately = False
        self._timer = loop.call_later(KEEP_ALIVE_SECONDS / 2, self._tick)

    async def _send_keep_alive(self) -> None:
        frame = dialects.keep_alive(self._request, started=self._has_content, user_agent=self._user_agent)
        await self.write(frame, last=False, is_content=False)
        self._keep_alive = None
