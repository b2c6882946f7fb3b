"""A provider's Gemini reply, streamed or whole. A whole reply has the shape of one chunk."""

from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.failures import classification
from pointsman.dialects.gemini.usage import Counts, Grounded, read_usage
from pointsman.dialects.gemini.wire import GENERATED_ID_PREFIX, Response, read_part
from pointsman.dialects.openai import sources
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CitedPage,
    CompletePart,
    Ending,
    Event,
    Failed,
    ReasoningDelta,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Text, ToolCall
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.outcomes import from_provider, stop_reason
from pointsman.errors import Failure, UpstreamError
from pointsman.money import Usage

_FILTERS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "PUP_LIMITED_DISABLED"),
)
_STOPS: dict[str, Stop] = {
    "STOP": "end",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",  # Only Gemini's own dialect has a place for the token that continues it.
    **dict.fromkeys(_FILTERS, "content_filter"),
}


class _Content(Struct, gc=False):
    parts: list[Raw] | None = None


class _Candidate(Grounded, gc=False):
    content: _Content | None = None
    finishReason: str | None = None
    finishMessage: str | None = None
    index: int | None = None


class _Feedback(Struct, gc=False):
    blockReason: str | None = None
    blockReasonMessage: str | None = None


class _Chunk(Struct, gc=False):
    candidates: list[_Candidate] | None = None
    usageMetadata: Counts | None = None
    promptFeedback: _Feedback | None = None
    error: Raw = parsing.NULL


_CHUNK = Decoder(_Chunk)


class Reader:
    """Reads one reply. It implements `StreamReader`."""

    __slots__ = ("_answered", "_calls", "_sources", "_stop", "stopped_for_tool", "stored_id", "usage")

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.stored_id = ""
        self.stopped_for_tool = False
        self._answered = False
        self._calls = 0
        self._sources: dict[CitedPage, None] = {}
        self._stop: Stop | None = None

    def read(self, payload: bytes) -> list[Event]:
        """Returns the events of one chunk's JSON. Raises `UpstreamError` if it is malformed."""
        parts = self._parts(payload)
        if isinstance(parts, Failure):
            return [Failed(parts)]
        events: list[Event] = []
        for part in parts:
            if isinstance(part, Text | Reasoning):
                if part.text:
                    events.append(TextDelta(part.text) if type(part) is Text else ReasoningDelta(part.text))
                if part.seal:
                    events.append(Sealed(part.seal))
            elif isinstance(part, ToolCall):
                index = self._calls
                self._calls += 1
                events += (CallStart(index, part.id, part.name, seal=part.seal), CallDelta(index, part.arguments))
            elif isinstance(part, Media | Foreign):
                events.append(CompletePart(part))
        return events

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` if it reports a failure."""
        parts = self._parts(body)
        if isinstance(parts, Failure):
            raise UpstreamError(parts)
        if self._stop is None and not parts:
            raise UpstreamError(classification.classify(200, {}, body))
        called = any(isinstance(part, ToolCall) for part in parts)
        return Reply(parts, stop_reason(self._stop or "end", called), self.usage, "", tuple(self._sources))

    def ending(self) -> Ending | None:
        """Returns how the reply ended, or None if its end has not come."""
        if self._stop is None:
            return None
        return Ending(stop_reason(self._stop, self._calls > 0), self.usage, "", tuple(self._sources))

    def _parts(self, payload: bytes) -> list[Part] | Failure:
        """The parts of the first candidate. Notes the usage and the finish reason."""
        chunk = parsing.reply_value(payload, _CHUNK)
        self.usage = read_usage(chunk.usageMetadata, chunk.candidates, self.usage)
        for candidate in chunk.candidates or ():
            if not candidate.index:
                return self._candidate(candidate)
        if chunk.error != parsing.NULL:
            return classification.classify(200, {}, payload)
        feedback = chunk.promptFeedback
        if feedback and feedback.blockReason:
            return _blocked("prompt", feedback.blockReason, feedback.blockReasonMessage or "")
        return []

    def _candidate(self, candidate: _Candidate) -> list[Part] | Failure:
        if candidate.groundingMetadata:
            pages = [chunk.web for chunk in candidate.groundingMetadata.groundingChunks or ()]
            self._sources |= dict.fromkeys(sources.read(pages))
        parts: list[Part] = []
        for raw in (candidate.content and candidate.content.parts) or ():
            part = from_provider(read_part, raw)
            if type(part) is Text:
                if not (part.text or part.seal):
                    continue
            elif isinstance(part, Response) or (isinstance(part, ToolCall) and not part.name):
                part = Foreign("gemini", "functionResponse" if isinstance(part, Response) else "functionCall", raw)
            elif isinstance(part, ToolCall) and not part.id:
                part = replace(part, id=ids.mint(GENERATED_ID_PREFIX))
            parts.append(part)
            self._answered = True
        reason = candidate.finishReason
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            stop = _read_stop(reason, candidate.finishMessage or "", answered=self._answered)
            if isinstance(stop, Failure):
                return stop
            self._stop = stop
        return parts


def _read_stop(reason: str, detail: str, *, answered: bool) -> Stop | Failure:
    """Reads a finish reason.

    A filter that cuts an answer short ends it. One that leaves no answer at all is a failure.
    """
    stop = _STOPS.get(reason)
    if stop is None:
        return classification.finish_failure(reason, detail)
    if stop == "content_filter" and not answered:
        return _blocked("answer", reason, detail)
    return stop


def _blocked(what: str, reason: str, detail: str) -> Failure:
    message = f"The provider's content filter blocked the {what} ({reason[:80]}). {detail[:500]}".rstrip()
    return Failure("content_filter", message, 200, reason[:80])


def decode_reply(body: bytes) -> Reply:
    """Reads a whole reply."""
    return Reader().read_whole(body)
