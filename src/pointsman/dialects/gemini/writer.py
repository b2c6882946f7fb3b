"""A reply for a Gemini caller: whole, as server-sent events, or as one JSON array."""

from msgspec import Raw
from msgspec.json import Encoder

from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.gemini.encode_turns import Members, signed, write_part
from pointsman.dialects.gemini.usage import usage_members
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CompletePart,
    Ending,
    Event,
    ReasoningDelta,
    ReasoningStart,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Request, ToolCall
from pointsman.dialects.wire import sse
from pointsman.dialects.wire.assembly import ending_of
from pointsman.dialects.wire.objects import as_object, is_object
from pointsman.money import Usage

_encode = Encoder().encode
_NO_TEXT = sse.event({"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "index": 0}]})
_SLOT = b"\0"  # JSON never holds it unescaped.
_REASONS: dict[Stop, str] = {
    "end": "STOP",
    "tool_calls": "STOP",
    "stop_sequence": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
    "refusal": "SAFETY",
    "pause": "OTHER",
}


class Writer:
    """Writes events as chunks. A Gemini call is whole, so calls are gathered and go out in the last one."""

    __slots__ = ("_after", "_array", "_before", "_calls", "_meta", "_separator", "_thinking")

    def __init__(self, meta: ReplyMeta, request: Request) -> None:
        self._meta = meta
        self._array = request.json_array
        self._separator = b"[" if self._array else b""
        self._before, _, self._after = self._framed(_chunk([{"text": Raw(_SLOT)}], meta)).partition(_SLOT)
        self._calls: dict[int, tuple[CallStart, list[str]]] = {}
        self._thinking = False

    def write(self, event: Event) -> bytes:
        """Returns the chunks for one event, or nothing if it has to wait."""
        if type(event) is TextDelta or type(event) is ReasoningDelta:
            if not event.text:
                return b""
            self._thinking = thinking = type(event) is ReasoningDelta
            text = _encode(event.text) + b',"thought":true' if thinking else _encode(event.text)
            frame = self._before + text + self._after
            return self._element(frame) if self._array else frame
        match event:
            case CallDelta(index, arguments):
                self._calls[index][1].append(arguments)
            case CallStart(index):
                self._calls[index] = (event, [])
            case ReasoningStart():
                return self._send([])
            case Sealed(seal):
                # Another dialect's seal is a thought, so that a client that drops thoughts drops it with its text.
                thought = self._thinking or seal.dialect != "gemini"
                self._thinking = False
                return self._send([signed({"text": "", "thought": True} if thought else {"text": ""}, seal)])
            case CompletePart(part) if written := write_part(part):
                return self._send([written])
        return b""

    def end(self, ending: Ending) -> bytes:
        """Returns what still waits, with the finish reason and the usage."""
        calls: list[object] = [
            _call(ToolCall(start.id, start.name, "".join(pieces), seal=start.seal), ending.stop)
            for start, pieces in self._calls.values()
        ]
        return self._send(calls, ending) + (b"]" if self._array else b"")

    def _send(self, parts: list[object], ending: Ending | None = None) -> bytes:
        frame = self._framed(_chunk(parts, self._meta, ending))
        return self._element(frame) if self._array else frame

    def _framed(self, members: object) -> bytes:
        return _encode(members) if self._array else sse.event(members)

    def _element(self, frame: bytes) -> bytes:
        separator = self._separator
        self._separator = b",\n"
        return separator + frame


def keep_alive(request: Request, *, started: bool, user_agent: str) -> bytes:
    """A chunk of no text, or white space in an array.

    Gemini CLI discards a reply that holds a comment. Google's Python SDK forgets a chat turn that holds a bare `{}`.
    """
    return b"\n" if request.json_array else _NO_TEXT


def encode_reply(reply: Reply, meta: ReplyMeta, request: Request) -> bytes:
    """Encodes a whole reply, which has the shape of one chunk."""
    parts = [_call(part, reply.stop) if isinstance(part, ToolCall) else write_part(part) for part in reply.parts]
    return _encode(_chunk(parts, meta, ending_of(reply)))


def _call(part: ToolCall, stop: Stop) -> Members | None:
    """A call's part. None for one that the output cap cut short, since a client would run it."""
    if stop == "length" and not is_object(part.arguments):
        return None
    return signed({"functionCall": {"id": part.id, "name": part.name, "args": as_object(part.arguments)}}, part.seal)


def _chunk(parts: list[object], meta: ReplyMeta, ending: Ending | None = None) -> Members:
    content = {"role": "model", "parts": list(filter(None, parts)) or [{"text": ""}]}
    candidate: Members = {"content": content, "index": 0}
    members: Members = {"candidates": [candidate], "modelVersion": meta.model, "responseId": meta.id}
    if ending:
        candidate["finishReason"] = _REASONS[ending.stop]
        if ending.sources:
            pages = [{"web": {"uri": source.url, "title": source.title}} for source in ending.sources]
            candidate["groundingMetadata"] = {"groundingChunks": pages}
        members["usageMetadata"] = usage_members(ending.usage or Usage(meta.input_tokens))
    return members


def count_body(tokens: int) -> bytes:
    """Returns the reply to `countTokens`."""
    return b'{"totalTokens":%d}' % tokens
