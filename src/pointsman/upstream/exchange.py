"""One inference call to one provider, from the first byte sent to the last received."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pointsman.catalog.model import Provider
from pointsman.config import Timeouts
from pointsman.dialects import Outbound, Relay
from pointsman.errors import Failure, UpstreamError
from pointsman.upstream.client import TRANSPORT_ERRORS, Client, check_status, upstream_error
from pointsman.upstream.watchdog import Watchdog

if TYPE_CHECKING:
    from pyreqwest.request import StreamRequest
    from pyreqwest.response import ResponseBodyReader

_PASSED_HEADERS = ("anthropic-beta", "anthropic-version")
"""The only headers of a caller that travel on, and only from Messages to Messages: they change what a body means."""


class Exchange:
    """`open` until there is something to show the caller, `read` the rest, and always `aclose`."""

    __slots__ = ("_dog", "_key", "_provider", "_reader", "_stream", "_timeouts", "done", "error", "first", "relay")

    def __init__(self, provider: Provider, key: str, relay: Relay, timeouts: Timeouts) -> None:
        self.relay = relay
        self.first = b""
        """The opening of a stream, or all of an unstreamed reply, in the caller's dialect."""
        self.done = False
        """Nothing is left to read."""
        self.error: UpstreamError | None = None
        """Why a stream broke after it had begun."""
        self._provider, self._key, self._timeouts = provider, key, timeouts
        self._dog = Watchdog()
        self._stream: StreamRequest | None = None
        self._reader: ResponseBodyReader

    async def open(self, client: Client, outbound: Outbound, caller_headers: Mapping[str, str]) -> None:
        """Raises `UpstreamError` for any failure before real content, while another attempt is still possible."""
        seconds = self._timeouts.first_token if outbound.stream else self._timeouts.reply
        self._dog.waiter = asyncio.current_task()
        self._dog.start(seconds)
        try:
            await self._send(client, outbound, caller_headers)
        except BaseException as error:
            timed_out = isinstance(error, asyncio.CancelledError) and self._dog.caused_cancellation()
            await self.aclose()
            if timed_out:
                raise self._timeout(f"gave no answer within {seconds:g} s") from None
            if isinstance(error, TRANSPORT_ERRORS):
                raise upstream_error(error, self._provider, self._key) from None
            raise
        self._dog.waiter = None
        if not self.done:
            self._dog.start(self._timeouts.idle)

    async def read(self) -> bytes:
        """More of the stream, perhaps nothing yet. A failure now becomes the caller's own error event."""
        dog = self._dog
        dog.waiter = asyncio.current_task()
        dog.progress += 1
        try:
            if (chunk := await self._reader.read_chunk()) is not None:
                return self.relay.feed(chunk.to_bytes())
            self.done = True
            return self.relay.close()
        except asyncio.CancelledError:
            if not dog.caused_cancellation():
                raise
            self.error = self._timeout(f"fell silent for {self._timeouts.idle:g} s")
        except TRANSPORT_ERRORS as error:
            self.error = upstream_error(error, self._provider, self._key)
        finally:
            dog.waiter = None  # Time spent waiting for a slow caller is not the provider's silence.
        self.done = True
        return self.relay.fail(self.error)

    async def aclose(self) -> None:
        """Hangs up on the provider, if it is still talking."""
        self._dog.stop()
        if stream := self._stream:
            self._stream = None
            await stream.__aexit__(None, None, None)

    async def _send(self, client: Client, outbound: Outbound, caller_headers: Mapping[str, str]) -> None:
        passed = {}
        if outbound.dialect == "messages":
            passed = {name: caller_headers[name] for name in _PASSED_HEADERS if name in caller_headers}
        request = client.request(
            self._provider, "POST", outbound.path, self._key, connect=self._timeouts.connect, headers=passed
        ).body_bytes(outbound.body)
        if not outbound.stream:
            response = await request.build().send()
            await check_status(response)
            self.first = self.relay.feed((await response.bytes()).to_bytes()) + self.relay.close()
            self.done = True
            return
        stream = request.streamed_read_buffer_limit(0).build_streamed()
        response = await stream.__aenter__()
        self._stream = stream
        await check_status(response)
        self._reader = response.body_reader
        while not (self.first or self.done):
            chunk = await self._reader.read_chunk()
            self.done = chunk is None
            self.first = self.relay.close() if chunk is None else self.relay.feed(chunk.to_bytes())

    def _timeout(self, what: str) -> UpstreamError:
        return UpstreamError(Failure("timeout", f"{self._provider.name} {what}"))
