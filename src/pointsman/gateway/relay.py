"""A provider's reply as the gateway's caller gets it: under its label, and in Chat with what was metered."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from pointsman import dialects
from pointsman.dialects import Outbound, ReasoningCache, ReplyMeta
from pointsman.dialects.chat.usage import usage_members
from pointsman.dialects.request import Request
from pointsman.dialects.wire import parsing, sse
from pointsman.errors import Failure, PointsmanError, UpstreamError
from pointsman.gateway import errors
from pointsman.money import Usage, dollars

_ROOM_TO_ANSWER = 40_000
_CHUNK_FIELDS = ("id", "created")


class PublicRelay:
    """A `Relay` that wraps the usual one. `public_error` puts a failure in the gateway's words."""

    def __init__(
        self,
        request: Request,
        outbound: Outbound,
        meta: ReplyMeta,
        reasoning_cache: ReasoningCache,
        *,
        own_key: bool,
        stated_cost: Callable[[Usage], int | None],
        public_error: Callable[[Failure], PointsmanError],
    ) -> None:
        self._dialect = request.dialect
        self._stream = request.stream
        # A Chat provider's usage chunk may never come, or may tell what the operator paid, so ours takes its place.
        request = replace(request, stream_usage=request.dialect != "chat")
        self._inner = dialects.relay_for(request, outbound, meta, reasoning_cache, rename=True)
        self.content_type = self._inner.content_type
        self._label = meta.model
        self._window = outbound.target.model.window
        self._own_key = own_key
        self._stated_cost = stated_cost
        self._public_error = public_error
        self._first_sent = b""

    @property
    def started(self) -> bool:
        """Whether content has been released."""
        return self._inner.started

    @property
    def has_finish_reason(self) -> bool:
        """Whether the finish reason has come."""
        return self._inner.has_finish_reason

    @property
    def ended(self) -> bool:
        """Whether the reply is whole and its usage final."""
        return self._inner.ended

    @property
    def reported_usage(self) -> Usage | None:
        """What the provider has reported so far."""
        return self._inner.reported_usage

    @property
    def usage(self) -> Usage:
        """The provider's final counts, or else an estimate."""
        return self._inner.usage

    def feed(self, chunk: bytes) -> bytes:
        """Returns what may go to the caller now. The bytes that end the reply carry its metering."""
        had_ended = self._inner.ended
        ready = self._inner.feed(chunk)
        self._first_sent = self._first_sent or ready
        return self._with_metering(ready) if self._inner.ended and not had_ended else ready

    def close(self) -> bytes:
        """Returns the rest of the reply, with its metering."""
        return self._with_metering(self._inner.close())

    def fail(self, error: PointsmanError) -> bytes:
        """Ends a stream with an error event in the gateway's own words."""
        assert isinstance(error, UpstreamError)
        public = errors.as_sent(self._public_error(error.failure), self._dialect)
        return self._inner.fail(public) + (sse.DONE if self._dialect == "chat" else b"")

    def _with_metering(self, last: bytes) -> bytes:
        """Adds `usage` and `pointsman` to the last bytes of a Chat reply."""
        if not last or self._dialect != "chat":
            return last
        if not self._stream:
            return msgspec.json.encode({**parsing.reply_value(last, parsing.OBJECT), **self._metering()})
        first = parsing.reply_value(sse.payloads(self._first_sent or last)[0], parsing.OBJECT)
        chunk = {name: first[name] for name in _CHUNK_FIELDS if name in first}
        rest = {"object": "chat.completion.chunk", "model": self._label, "choices": [], **self._metering()}
        return last.removesuffix(sse.DONE) + sse.event({**chunk, **rest}) + sse.DONE

    def _metering(self) -> dict[str, object]:
        usage = self.usage
        facts: dict[str, object] = {"byok": self._own_key}
        if window := self._window:
            facts |= {"context_window": window, "input_budget": max(window - _ROOM_TO_ANSWER, window // 2)}
        if (cost := self._stated_cost(usage)) is not None:
            facts["cost_usd"] = dollars(cost)
        if usage.estimated:
            facts["estimated"] = True
        return {"usage": usage_members(usage), "pointsman": facts}
