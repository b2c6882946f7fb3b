"""One inference call to one provider, from the first byte sent to the last received."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pointsman.catalog.model import Provider
from pointsman.config import Timeouts
from pointsman.dialects import Outbound, Relay
from pointsman.dialects.failures import reconsidered
from pointsman.errors import Failure, UpstreamError
from pointsman.upstream.client import Client
from pointsman.upstream.watchdog import Watchdog

if TYPE_CHECKING:
    from aiohttp import ClientResponse, StreamReader

_PASSED_HEADERS = ("anthropic-beta", "anthropic-version")
"""The only headers of a caller that travel on, and only to Messages: they change what a body means."""


class Exchange:
    """`open` until there is something to show the caller, `read` the rest, and always `aclose`."""

    __slots__ = ("_content", "_dog", "_key", "_provider", "_response", "_timeouts", "done", "error", "first", "relay")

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
        self._response: ClientResponse | None = None
        self._content: StreamReader

    async def open(self, client: Client, outbound: Outbound, caller_headers: Mapping[str, str]) -> None:
        """Raises `UpstreamError` for any failure before real content, while another attempt is still possible."""
        seconds = self._timeouts.first_token if outbound.stream else self._timeouts.reply
        passed = {}
        if outbound.dialect == "messages":
            passed = {name: caller_headers[name] for name in _PASSED_HEADERS if name in caller_headers}
        self._dog.waiter = asyncio.current_task()
        self._dog.start(seconds)
        last_read = b""
        try:
            self._response = await client.open(
                self._provider,
                "POST",
                outbound.path,
                self._key,
                body=outbound.body,
                headers=passed,
                connect=self._timeouts.connect,
            )
            self._content = self._response.content
            while not (self.first or self.done):
                chunk = await self._content.readany()
                last_read = chunk or last_read
                self.first = self._relayed(chunk)
        except BaseException as error:
            await self.aclose()
            if isinstance(error, UpstreamError):
                error.failure = reconsidered(error.failure, last_read)
            raise self._explain(error, f"gave no answer within {seconds:g} s") from None
        self._dog.waiter = None
        if not self.done:
            self._dog.start(self._timeouts.idle)

    async def read(self) -> bytes:
        """More of the stream, perhaps nothing yet. A failure now becomes the caller's own error event."""
        dog = self._dog
        dog.waiter = asyncio.current_task()
        dog.progress += 1
        try:
            return self._relayed(await self._content.readany())
        except (Exception, asyncio.CancelledError) as error:
            failed = self._explain(error, f"fell silent for {self._timeouts.idle:g} s")
            self.done = True
            if not isinstance(error, UpstreamError):
                with suppress(UpstreamError):  # The connection may have failed only after a whole reply.
                    return self.relay.close()
            self.error = failed
            return self.relay.fail(failed)
        finally:
            dog.waiter = None  # Time spent waiting for a slow caller is not the provider's silence.

    def header(self, name: str) -> str | None:
        return self._response.headers.get(name) if self._response else None

    async def aclose(self) -> None:
        """Hangs up on the provider, if it is still talking."""
        self._dog.stop()
        if self._response:
            self._response.close()

    def _relayed(self, chunk: bytes) -> bytes:
        if chunk:
            return self.relay.feed(chunk)
        self.done = True
        return self.relay.close()

    def _explain(self, error: BaseException, silence: str) -> UpstreamError:
        """Raises `error` again if it is not the provider's doing."""
        from pointsman.upstream import pool

        if isinstance(error, asyncio.CancelledError) and self._dog.caused_cancellation():
            return UpstreamError(Failure("timeout", f"{self._provider.name} {silence}"))
        if isinstance(error, pool.ERRORS):
            return pool.upstream_error(error, self._provider, self._key)
        raise error
