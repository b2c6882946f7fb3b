"""Plain completions, as editors use them: passed to a provider that has them, and metered on the way back."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.json import Decoder, encode

from pointsman.catalog.model import Model
from pointsman.dialects.chat.errors import error_event
from pointsman.dialects.chat.usage import Counts, read_usage, usage_members
from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.failures.classification import classify
from pointsman.dialects.fit.outbound import Outbound
from pointsman.dialects.nonchat.outbound import outbound
from pointsman.dialects.nonchat.request import CompletionRequest, count_tokens
from pointsman.dialects.stream import frames
from pointsman.dialects.stream.relay import MAX_REPLY
from pointsman.dialects.target import Target
from pointsman.dialects.wire import parsing, sse
from pointsman.errors import Failure, PointsmanError, Untranslatable, UpstreamError
from pointsman.money import Usage

NO_COMPLETIONS = "Its provider has no /v1/completions for this model. Use /v1/chat/completions"


class _Message(Struct, gc=False):
    content: str | None = None


class _Choice(Struct, gc=False):
    index: int | None = None
    text: str | None = None
    finish_reason: str | None = None
    # Mistral answers in the shape of Chat.
    delta: _Message | None = None
    message: _Message | None = None

    def written(self) -> str:
        chat = self.delta or self.message or _Message()
        return self.text or chat.content or ""

    def as_completion(self) -> dict[str, object]:
        return {"index": self.index or 0, "text": self.written(), "logprobs": None, "finish_reason": self.finish_reason}


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    service_tier: object = None
    error: object = None


_CHUNK = Decoder(_Chunk)


def check_served(model: Model) -> None:
    """Raises `Untranslatable` for a model whose provider is known to have no completions."""
    provider = model.provider
    compatible = provider.dialect in ("chat", "responses") and provider.cloud != "bedrock"
    if not (compatible or provider.gateway):
        raise Untranslatable(f"{NO_COMPLETIONS}.")


def prepare(request: CompletionRequest, target: Target) -> Outbound:
    """The request for one attempt. Raises `Untranslatable` as `check_served` does."""
    model = target.model
    check_served(model)
    fills_in = model.provider.known_as == "mistral"
    body: dict[str, object] = {**request.fields, "model": model.id}
    body.pop("stream_options", None)
    if request.stream and not fills_in:
        body["stream_options"] = {"include_usage": True}
    cap = min((cap for cap in (request.max_output, target.max_output) if cap is not None), default=None)
    if cap is not None:
        body["max_tokens"] = cap
    return outbound(request, target, "/fim/completions" if fills_in else "/completions", body, [], cap)


class CompletionRelay:
    """A `Relay` that passes a completion on under the name in `meta`, with its usage and never its cost."""

    def __init__(
        self,
        request: CompletionRequest,
        meta: ReplyMeta,
        reworded: Callable[[PointsmanError], PointsmanError] | None = None,
    ) -> None:
        """`reworded` gives the error that the caller is told, for one that breaks a stream."""
        self.content_type = "text/event-stream" if request.stream else "application/json"
        self.started = False
        self.has_finish_reason = False
        self.ended = False
        self.reported_usage: Usage | None = None
        self._request = request
        self._meta = meta
        self._reworded = reworded
        self._framer = sse.Framer()
        self._whole = bytearray()
        self._ready: list[bytes] = []
        self._text: list[str] = []
        self._usage_sent = False

    @property
    def usage(self) -> Usage:
        """The provider's final counts, or else an estimate from the text that came."""
        if self.reported_usage and (self.has_finish_reason or self.ended):
            return self.reported_usage
        fresh = self.reported_usage.input if self.reported_usage else self._request.tokens
        return Usage(fresh=fresh, output=count_tokens(self._text), estimated=True)

    def feed(self, chunk: bytes) -> bytes:
        """Takes more of the reply, and returns the frames that a streaming caller gets now."""
        if self._request.stream:
            self._take(self._framer.feed(chunk))
        else:
            self._whole += chunk
        if max(self._framer.pending, len(self._whole)) > MAX_REPLY:
            raise UpstreamError(Failure("overloaded", f"The provider's reply is over {MAX_REPLY >> 20} MiB.", 200))
        return self._release()

    def close(self) -> bytes:
        """Returns the whole reply, or the rest of its stream. Raises `UpstreamError` if it was cut short."""
        if not self._request.stream:
            members, _ = self._read(bytes(self._whole))
            self._check_started()
            self.ended = True
            return encode({**members, "usage": usage_members(self.usage)})
        self._take(frames.completed(self._framer.close()))
        if not (self.ended or self.has_finish_reason):
            raise UpstreamError(Failure("overloaded", "The provider's stream ended early.", 200, "stream_cut"))
        self._end()
        return self._release()

    def fail(self, error: PointsmanError) -> bytes:
        """Returns the frames that are left, and then an error event."""
        return self._release() + error_event(self._reworded(error) if self._reworded else error, self._request)

    def _take(self, whole: bytes) -> None:
        if self.ended:
            return
        for payload in sse.payloads(whole):
            members, has_choices = self._read(payload)
            # Editors read the first choice of every chunk, so one without any goes only to a caller that asked.
            if has_choices or ("usage" in members and self.started and self._request.stream_usage):
                self._usage_sent = "usage" in members
                self._ready.append(sse.event(members))
        if frames.is_done(whole):
            self._end()

    def _read(self, payload: bytes) -> tuple[dict[str, object], bool]:
        """Notes a reply's or a chunk's text and usage. Returns its members for the caller, and if it has a choice."""
        chunk = parsing.reply_value(payload, _CHUNK)
        if chunk.error:
            raise UpstreamError(classify(200, {}, payload))
        members: dict[str, object] = {**parsing.reply_value(payload, parsing.OBJECT), "model": self._meta.model}
        members.pop("usage", None)
        if chunk.usage and (usage := read_usage(chunk.usage, chunk.service_tier)) and usage.plausible:
            self.reported_usage = usage
            members["usage"] = usage_members(usage)
        choices = chunk.choices or []
        for choice in choices:
            self.started = True
            self.has_finish_reason = self.has_finish_reason or bool(choice.finish_reason)
            self._text.append(choice.written())
        if choices and choices[0].text is None:
            members |= {"object": "text_completion", "choices": [choice.as_completion() for choice in choices]}
        return members, bool(choices)

    def _end(self) -> None:
        if self.ended:
            return
        self._check_started()
        self.ended = True
        if self._request.stream_usage and not self._usage_sent:
            meta = self._meta
            named = {"id": f"cmpl-{meta.id}", "object": "text_completion", "created": meta.created, "model": meta.model}
            self._ready.append(sse.event({**named, "choices": [], "usage": usage_members(self.usage)}))
        self._ready.append(sse.DONE)

    def _check_started(self) -> None:
        if not self.started:
            raise UpstreamError(Failure("bad_generation", "The provider's reply holds no completion.", 200))

    def _release(self) -> bytes:
        ready = b"".join(self._ready)
        self._ready.clear()
        return ready
