"""A provider's Messages reply, streamed or whole."""

from collections.abc import Iterator

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects.failures import classification
from pointsman.dialects.messages.usage import Counts, Refusal, UsageReader
from pointsman.dialects.messages.wire import read_block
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
    ReasoningStart,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Foreign, Part, Reasoning, Text, ToolCall
from pointsman.dialects.wire import parsing, seals
from pointsman.dialects.wire.assembly import events_of
from pointsman.dialects.wire.objects import ANY, as_object, members
from pointsman.dialects.wire.outcomes import from_provider, stop_reason
from pointsman.errors import Failure, UpstreamError
from pointsman.money import Usage

_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "tool_use": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "stop_sequence": "stop_sequence",
    "refusal": "refusal",
    "pause_turn": "pause",
    "server_timeout": "pause",
    "compaction": "pause",
    # Compatible servers leave the reason out, or let Chat's through.
    "": "end",
    "stop": "end",
    "tool_calls": "end",
    "length": "length",
    "content_filter": "content_filter",
}


class _StopDetails(Refusal, gc=False):
    explanation: str | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    content: list[Raw] | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None
    usage: Counts | None = None
    error: Raw = parsing.NULL


class _Delta(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    content: Raw = parsing.NULL
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None


class _Frame(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: Raw = parsing.NULL
    message: _Message | str | None = None
    usage: Counts | None = None
    error: Raw = parsing.NULL


class _Open(Struct, gc=False):
    """A block that has started and not stopped."""

    part: Part
    pieces: list[str]
    """Of a signature, or of a hosted tool's input."""
    call: int = -1
    streamed: bool = False


_FRAME = Decoder(_Frame)
_MESSAGE = Decoder(_Message)


class Reader:
    """Reads one reply. It implements `StreamReader`."""

    __slots__ = (
        "_calls",
        "_has_foreign",
        "_meter",
        "_open",
        "_reason",
        "_sequence",
        "_sources",
        "stopped_for_tool",
        "stored_id",
        "usage",
    )

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.stored_id = ""
        self.stopped_for_tool = False
        self._meter = UsageReader()
        self._open: dict[int, _Open] = {}
        self._calls = 0
        self._has_foreign = False  # A block of a kind that is not known here may be a call.
        self._reason: str | None = None
        self._sequence = ""
        self._sources: dict[CitedPage, None] = {}

    def read(self, payload: bytes) -> list[Event]:
        """Returns the events of one frame's JSON. Raises `UpstreamError` if it is malformed."""
        frame = parsing.reply_value(payload, _FRAME)
        kind = frame.type
        delta = frame.delta
        if kind == "content_block_delta" and delta is not None:
            return [TextDelta(delta.text)] if delta.text else self._continue(frame.index, delta)
        if kind == "content_block_start":
            self._meter.see(frame.content_block)
            return self._start(frame.index, frame.content_block)
        if kind == "content_block_stop":
            return self._stop(frame.index)
        if kind == "error" or frame.error != parsing.NULL:
            return [Failed(classification.classify(200, {}, payload))]
        if isinstance(frame.message, _Message):
            return self._begin(frame.message)
        if frame.usage:
            self.usage = self._meter.read(frame.usage, delta.stop_details if delta else None)
        if delta and delta.stop_reason:
            return self._finish(delta.stop_reason, delta.stop_sequence) + events_of(Reply(_explanation(delta)))
        return self._finish("", None) if kind == "message_stop" and self._reason is None else []

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` if it reports a failure."""
        message = parsing.reply_value(body, _MESSAGE)
        self._note(message)
        if message.error != parsing.NULL or (message.content is None and message.stop_reason is None):
            raise UpstreamError(classification.classify(200, {}, body))
        parts = [from_provider(read_block, raw) for raw in message.content or ()]
        stop = _read_stop(message.stop_reason or "", any(isinstance(part, ToolCall) for part in parts))
        self.stopped_for_tool = message.stop_reason == "tool_use" and Foreign not in map(type, parts)
        if isinstance(stop, Failure):
            raise UpstreamError(stop)
        return Reply(
            parts + _explanation(message),
            stop,
            self.usage,
            message.stop_sequence or "",
            tuple(dict.fromkeys(_found(parts))),
        )

    def ending(self) -> Ending | None:
        """Returns how the reply ended, or None if its end has not come."""
        if self._reason is None:
            return None
        stop = _read_stop(self._reason, self._calls > 0)
        return None if isinstance(stop, Failure) else Ending(stop, self.usage, self._sequence, tuple(self._sources))

    def _note(self, message: _Message) -> None:
        self.stored_id = message.id or ""
        self.usage = self._meter.read(message.usage, message.stop_details, message.content or ())

    def _begin(self, message: _Message) -> list[Event]:
        """Reads the opening event. When hosted code calls a tool, it holds the whole message."""
        self._note(message)
        events = [event for raw in message.content or () for event in self._start(-1, raw) + self._stop(-1)]
        return events + self._finish(message.stop_reason, message.stop_sequence) if message.stop_reason else events

    def _start(self, index: int, raw: Raw) -> list[Event]:
        events = self._stop(index)
        part = from_provider(read_block, raw)
        opened = self._open[index] = _Open(part, [])
        self._has_foreign = self._has_foreign or isinstance(part, Foreign)
        if isinstance(part, ToolCall):
            opened.call = self._calls
            self._calls += 1
            events.append(CallStart(opened.call, part.id, part.name))
        elif isinstance(part, Reasoning):
            events += [ReasoningStart(), *events_of(Reply([Reasoning(part.text)]))]
        elif not isinstance(part, Foreign):
            events += events_of(Reply([part]))
        return events

    def _continue(self, index: int, delta: _Delta) -> list[Event]:
        opened = self._open.get(index)
        if opened is not None:
            if opened.call >= 0 and delta.partial_json:
                opened.streamed = True
                return [CallDelta(opened.call, delta.partial_json)]
            if piece := delta.signature or delta.partial_json:
                opened.pieces.append(piece)
            elif delta.content != parsing.NULL and isinstance(opened.part, Foreign):
                opened.part = _with(opened.part, "content", delta.content)
        return [ReasoningDelta(delta.thinking)] if delta.thinking else []

    def _stop(self, index: int) -> list[Event]:
        opened = self._open.pop(index, None)
        if opened is None:
            return []
        part = opened.part
        gathered = "".join(opened.pieces)
        if isinstance(part, ToolCall):
            return [] if opened.streamed else [CallDelta(opened.call, part.arguments)]
        if isinstance(part, Reasoning):
            seal = seals.unpack(gathered, "messages") if gathered else part.seal
            return [Sealed(seal)] if seal else []
        if isinstance(part, Foreign):
            self._sources |= dict.fromkeys(_found([part]))
            return [CompletePart(_with(part, "input", as_object(gathered)) if gathered else part)]
        return []

    def _finish(self, reason: str, sequence: str | None) -> list[Event]:
        self._reason = reason
        self.stopped_for_tool = reason == "tool_use" and not self._has_foreign
        self._sequence = sequence or ""
        stop = _read_stop(reason, self._calls > 0)
        if isinstance(stop, Failure):
            return [Failed(stop)]
        return [event for index in list(self._open) for event in self._stop(index)]


def _read_stop(reason: str, called: bool) -> Stop | Failure:
    stop = _STOPS.get(reason)
    return classification.finish_failure(reason) if stop is None else stop_reason(stop, called)


def _found(parts: list[Part]) -> Iterator[CitedPage]:
    """The pages that hosted searches and fetches returned."""
    for part in parts:
        if isinstance(part, Foreign) and part.type in ("web_search_tool_result", "web_fetch_tool_result"):
            content = members(parsing.reply_value(part.raw, ANY)).get("content")
            yield from sources.read(content if isinstance(content, list) else [content])


def _with(part: Foreign, name: str, value: Raw) -> Foreign:
    return replace(part, raw=Raw(encode(parsing.reply_value(part.raw, parsing.OBJECT) | {name: value})))


def _explanation(end: _Message | _Delta) -> list[Part]:
    """The reason for a refusal, as text: no other dialect has a place for it."""
    explanation = end.stop_details.explanation if end.stop_details and end.stop_reason == "refusal" else None
    return [Text(explanation)] if explanation else []


def decode_reply(body: bytes) -> Reply:
    """Reads a whole reply."""
    return Reader().read_whole(body)
