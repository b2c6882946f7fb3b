"""One inference call to one provider: prepare, address, sign, send and relay."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Self, TypeAlias

from msgspec.structs import replace

from pointsman import dialects
from pointsman.catalog.model import Provider
from pointsman.config import Timeouts
from pointsman.dialects import Outbound, ReasoningCache, ReplyMeta, Target
from pointsman.dialects.request import Request
from pointsman.dialects.stream.relay import Relay
from pointsman.errors import Failure, UpstreamError
from pointsman.upstream.client import Client
from pointsman.upstream.error_responses import read_error
from pointsman.upstream.transport import ConnectionFailed, HttpRequest, HttpResponse

RelayFactory: TypeAlias = Callable[[Request, Outbound, ReplyMeta, ReasoningCache], Relay]

_HEAD_SECONDS = 600
_CLOSING_SECONDS = 2
"""How long a provider may keep its response open after the end of the reply."""
_REUSE_SECONDS = 0.1
"""How long the end of a response is awaited only to keep its connection. A new one takes about as long to open."""
_WORKSPACE = "anthropic-workspace-id"
_ACCOUNT_HEADERS = (_WORKSPACE, "anthropic-user-profile-id")
"""Headers that choose a part of the key's account, so only the key's owner may send them."""
_REQUEST_IDS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
_NO_HEADERS: Mapping[str, str] = {}


class Attempt:
    """One call to one model. `open` it, iterate it for the reply in the caller's dialect, and always `close` it."""

    _response: HttpResponse

    def __init__(
        self,
        request: Request,
        target: Target,
        meta: ReplyMeta,
        reasoning_cache: ReasoningCache,
        *,
        relay: RelayFactory = dialects.relay_for,
        outbound: Outbound | None = None,
    ) -> None:
        """Prepares the call, unless `outbound` has it. Raises `Untranslatable` if the target cannot serve it."""
        self.outbound = outbound or dialects.prepare(request, target, reasoning_cache)
        """What is sent. `open` drops its body, since a stream may last for minutes."""
        self.relay = relay(request, self.outbound, meta, reasoning_cache)
        self.error: UpstreamError | None = None
        """Why the reply broke after `open` had returned."""
        self.provider_headers = _NO_HEADERS
        """The headers of the provider's response, also of a refusal."""
        self.reply_headers = _NO_HEADERS
        """The provider's headers that are passed on to the caller."""
        self.reads = 0
        """How many times bytes have come from the provider, whether or not the caller got any."""
        self._caller_dialect = request.dialect
        self._http_request: HttpRequest | None = None
        self._first_chunk = b""
        self._answering = False
        self._exhausted = False

    @property
    def sent(self) -> bool:
        """Whether the provider may have the whole request. Until then it can bill nothing."""
        return self._http_request is not None and self._http_request.sent

    @property
    def made_progress(self) -> bool:
        """Whether a part of the reply has come that counts even if this attempt fails, as a batch of vectors does."""
        return False

    @property
    def done(self) -> bool:
        """Whether the last chunk has been given out."""
        return self._exhausted and not self._first_chunk

    async def open(
        self,
        client: Client,
        key: str,
        timeouts: Timeouts,
        caller_headers: Mapping[str, str] = _NO_HEADERS,
        *,
        provider: Provider | None = None,
        shared_key: bool = False,
    ) -> None:
        """Sends the call, and returns at its first content. A failure before that raises `UpstreamError`.

        `provider` takes the place of the target's. With `shared_key`, the key is not the caller's, so nothing about
        its account passes in either direction. Each timeout bounds a silence: any byte from the provider renews it.
        """
        self._provider = provider or self.outbound.target.model.provider
        self._key = key
        self._timeout = (timeouts.first_token or _HEAD_SECONDS) if self.outbound.stream else timeouts.reply
        host = self._host = client.host_of(self._provider)
        headers = _passed_headers(self.outbound, caller_headers, shared_key=shared_key)
        self._http_request = host.inference_request(self.outbound, headers)
        self.outbound = replace(self.outbound, body=b"", body_fields={})
        try:
            async with asyncio.timeout(self._timeout):
                self._response = await client.send(host, self._http_request, key, timeouts.connect)
            self._http_request.body = None
            self.provider_headers = self._response.headers
            if not shared_key:
                self.reply_headers = self._returned_headers()
            if self._response.status >= 300:
                raise await read_error(self._response, self._timeout)
            if self.outbound.stream:
                self._timeout = timeouts.first_token or timeouts.idle
            decode = host.stream_decoder(self.provider_headers)
            self._feed = partial(_feed_decoded, self.relay, decode) if decode else self.relay.feed
            self._first_chunk = await anext(self)
        except BaseException as error:
            self.close()
            if isinstance(error, UpstreamError | TimeoutError):
                raise self._as_upstream_error(error, "gave no answer within") from None
            raise
        self._timeout = _CLOSING_SECONDS if self.relay.ended else timeouts.idle
        self._answering = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        """Returns the next chunk. A failure sets `error`, and its chunk is the error event of the caller's dialect.

        A read that is cancelled loses nothing. Only the last chunk can be empty.
        """
        if chunk := self._first_chunk:
            self._first_chunk = b""
            return chunk
        if self._exhausted:
            raise StopAsyncIteration
        try:
            while received := await self._response.read(self._timeout):
                self.reads += 1
                chunk = self._feed(received)
                if self.relay.ended:
                    self._timeout = _CLOSING_SECONDS
                if chunk:
                    return chunk
            chunk = self.relay.close()
        except (UpstreamError, TimeoutError) as error:
            if self._answering:
                chunk = self._failed(error)
            elif self.relay.ended and isinstance(error, ConnectionFailed | TimeoutError):
                chunk = self.relay.close()
            else:
                raise
        self._exhausted = True
        return chunk

    async def read_tail(self) -> None:
        """Waits briefly for what follows a finish reason at which the caller has left.

        That is Chat's counts, and the end of the response, without which the connection cannot be used again.
        """
        if self._exhausted or not self.relay.has_finish_reason:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_REUSE_SECONDS if self.relay.ended else _CLOSING_SECONDS):
                while not self._exhausted and (self.relay.ended or not self.relay.reported_usage):
                    await anext(self)

    def close(self) -> None:
        """Hangs up on the provider, if it is still talking."""
        if hasattr(self, "_response"):
            self._response.close()

    def _failed(self, error: UpstreamError | TimeoutError) -> bytes:
        if isinstance(error, ConnectionFailed | TimeoutError):
            with suppress(UpstreamError):  # The connection may have failed only after a whole reply.
                return self.relay.close()
        self.error = self._as_upstream_error(error, "fell silent for")
        return self.relay.fail(self.error)

    def _as_upstream_error(self, error: UpstreamError | TimeoutError, silence: str) -> UpstreamError:
        if isinstance(error, UpstreamError):
            return self._host.redact(error, self._key)
        return UpstreamError(Failure("timeout", f"{self._provider.name} {silence} {self._timeout:g} s"))

    def _returned_headers(self) -> dict[str, str]:
        """The provider's id for the request, under the name that the caller's SDK reads, and its workspace."""
        headers = self.provider_headers
        returned = {}
        if request_id := next(filter(None, map(headers.get, _REQUEST_IDS)), ""):
            returned["request-id" if self._caller_dialect == "messages" else "x-request-id"] = request_id
        if _WORKSPACE in headers:
            returned[_WORKSPACE] = headers[_WORKSPACE]
        return returned


def _feed_decoded(relay: Relay, decode: Callable[[bytes], bytes], received: bytes) -> bytes:
    decoded = decode(received)
    return decoded and relay.feed(decoded)


def _passed_headers(outbound: Outbound, caller_headers: Mapping[str, str], *, shared_key: bool) -> dict[str, str]:
    """Returns the caller's headers that are passed on to the provider. Only Messages has any."""
    if outbound.dialect != "messages":
        return {}
    names = ("anthropic-version", *(() if shared_key else _ACCOUNT_HEADERS))
    headers = {name: caller_headers[name] for name in names if name in caller_headers}
    if betas := outbound.beta_header(caller_headers.get("anthropic-beta", "")):
        headers["anthropic-beta"] = betas
    return headers
