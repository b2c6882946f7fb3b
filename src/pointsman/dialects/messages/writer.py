"""A reply for a Messages caller, whole or streamed. In a stream, each block stops before the next one starts."""

from msgspec import Raw
from msgspec.json import Encoder

from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.messages.encode_turns import block, media_as_text
from pointsman.dialects.messages.usage import usage_members
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CompletePart,
    Ending,
    Event,
    ReasoningDelta,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Request, Seal, Text, ToolCall
from pointsman.dialects.wire import parsing, seals, sse
from pointsman.dialects.wire.objects import EMPTY, as_object, as_text, is_object

_encode = Encoder().encode

_DELTA = b'event: content_block_delta\ndata: {"type":"content_block_delta","index":%d,"delta":{"type":%b:%%b}}\n\n'
_BLOCK_STOP = b'event: content_block_stop\ndata: {"type":"content_block_stop","index":%d}\n\n'
_MESSAGE_STOP = b'event: message_stop\ndata: {"type":"message_stop"}\n\n'
_PING = b'event: ping\ndata: {"type":"ping"}\n\n'
_SIGNATURE = b'"signature_delta","signature"'
_TEXT = b'"text_delta","text"'
_THINKING = b'"thinking_delta","thinking"'
_INPUT = b'"input_json_delta","partial_json"'
_WHOLE = b"whole"
_NO_TEXT = Raw(b'{"type":"text","text":""}')
_NO_THINKING = Raw(b'{"type":"thinking","thinking":"","signature":""}')
_REASONS: dict[Stop, str] = {
    "end": "end_turn",
    "tool_calls": "end_turn",
    "length": "max_tokens",
    "stop_sequence": "stop_sequence",
    "content_filter": "refusal",
    "refusal": "refusal",
    "pause": "pause_turn",
}


class Writer:
    """Writes events as blocks. If calls interleave, what follows the open call waits for the end of the reply."""

    __slots__ = (
        *("_arguments", "_call", "_called", "_delta", "_flowing", "_index", "_kind", "_meta", "_opening"),
        *("_seal", "_waiting"),
    )

    def __init__(self, meta: ReplyMeta, request: Request) -> None:
        self._meta = meta
        self._opening = sse.event({"type": "message_start", "message": _message_members(meta)}, "message_start")
        self._index = -1
        self._kind = b""  # The open block, by the kind of its deltas.
        self._delta = b""  # The frame of its deltas, ready for a value.
        self._call = -1
        self._called = False
        self._arguments: list[str] = []
        self._flowing = False  # The open call's arguments began as an object, so they go out as they come.
        self._seal: Seal | None = None
        self._waiting: list[Event] = []

    def write(self, event: Event) -> bytes:
        """Returns the frames for one event, or nothing if it has to wait. The first call also opens the stream."""
        if type(event) is TextDelta and self._kind is _TEXT:
            return self._delta % _encode(event.text)
        if type(event) is CallDelta and event.index == self._call:
            return self._write_arguments(event.arguments)
        if self._waiting or (self._call >= 0 and not is_object("".join(self._arguments))):
            self._waiting.append(event)
            return b""
        opening = self._opening
        self._opening = b""
        return opening + self._frames(event)

    def end(self, ending: Ending) -> bytes:
        """Returns what still waits, and the frames that close the message."""
        arguments: dict[int, list[str]] = {}
        for event in self._waiting:
            if isinstance(event, CallDelta):
                arguments.setdefault(event.index, []).append(event.arguments)
        frames = [self._opening]
        for event in self._waiting:
            frames.append(self._frames(event))
            if isinstance(event, CallStart):
                frames.append(self._write_arguments("".join(arguments.get(event.index, ()))))
        closing = {
            "type": "message_delta",
            "delta": _stop_members(ending.stop, ending.stop_sequence, self._called),
            "usage": usage_members(ending.usage, self._meta),
        }
        return b"".join((*frames, self._stop(), sse.event(closing, "message_delta"), _MESSAGE_STOP))

    def _frames(self, event: Event) -> bytes:
        match event:
            case ReasoningDelta(text) if text:
                start = b"" if self._kind is _THINKING else self._start(_NO_THINKING, _THINKING)
                return start + self._delta % _encode(text)
            case TextDelta(text) if text:
                start = b"" if self._kind is _TEXT else self._start(_NO_TEXT, _TEXT)
                return start + self._delta % _encode(text)
            case Sealed(seal) if seal.dialect == "gemini" and self._kind is _TEXT:
                # Clients take the last block for the answer, and Gemini can do without the seal of its text:
                # this one is written only if another block follows.
                self._seal = seal
            case Sealed(seal):
                return self._write_signature(seal)
            case CallStart():
                return self._start_call(event)
            case CompletePart(Media() as media):
                return self._frames(TextDelta(media_as_text(media).text))
            case CompletePart(Foreign(dialect="messages") as part):
                return self._hosted(part)
        return b""

    def _start(self, content: object, kind: bytes) -> bytes:
        seal = self._seal
        self._seal = None
        before = self._write_signature(seal) if seal else self._stop()
        self._index += 1
        self._kind = kind
        self._delta = _DELTA % (self._index, kind)
        start = {"type": "content_block_start", "index": self._index, "content_block": content}
        return before + sse.event(start, "content_block_start")

    def _stop(self) -> bytes:
        if not self._kind:
            return b""
        rest = b""
        if self._call >= 0 and not self._flowing:
            rest = self._delta % _encode(as_text(as_object("".join(self._arguments))))
        self._kind = b""
        self._call = -1
        return rest + _BLOCK_STOP % self._index

    def _write_signature(self, seal: Seal) -> bytes:
        if seal.redacted:
            return self._start(block(Reasoning("", seal)), _WHOLE) + self._stop()
        start = b"" if self._kind is _THINKING else self._start(_NO_THINKING, _THINKING)
        return start + _DELTA % (self._index, _SIGNATURE) % _encode(seals.pack(seal, "messages")) + self._stop()

    def _start_call(self, call: CallStart) -> bytes:
        carrier = self._stop() + self._write_signature(call.seal) if call.seal else b""
        start = self._start({"type": "tool_use", "id": call.id, "name": call.name, "input": EMPTY}, _INPUT)
        self._call = call.index
        self._called = True
        self._arguments = []
        self._flowing = False
        return carrier + start

    def _write_arguments(self, piece: str) -> bytes:
        if not self._arguments:
            piece = piece.lstrip()
            if not piece:
                return b""
            self._flowing = piece[0] == "{"
        self._arguments.append(piece)
        return self._delta % _encode(piece) if self._flowing else b""

    def _hosted(self, part: Foreign) -> bytes:
        """A hosted tool's block. Its input goes in a delta, which is where clients read that of any call."""
        members = parsing.reply_value(part.raw, parsing.OBJECT)
        if "input" not in members:
            return self._start(part.raw, _WHOLE) + self._stop()
        start = self._start(members | {"input": EMPTY}, _INPUT)
        return start + self._delta % _encode(as_text(members["input"])) + self._stop()


def keep_alive(request: Request, *, started: bool, user_agent: str) -> bytes:
    """Returns a `ping` event."""
    return _PING


def encode_reply(reply: Reply, meta: ReplyMeta, request: Request) -> bytes:
    """Encodes a whole reply as a message."""
    parts = _carried(reply.parts, request)
    stop = _stop_members(reply.stop, reply.stop_sequence, any(isinstance(part, ToolCall) for part in parts))
    content = [block(part) for part in parts]
    return _encode(_message_members(meta) | stop | {"content": content, "usage": usage_members(reply.usage, meta)})


def _message_members(meta: ReplyMeta) -> dict[str, object]:
    return {
        "id": f"msg_{meta.id}",
        "type": "message",
        "role": "assistant",
        "model": meta.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage_members(None, meta),
    }


def _stop_members(stop: Stop, sequence: str, called: bool) -> dict[str, object]:
    reason = _REASONS[stop]
    return {"stop_reason": "tool_use" if called and reason == "end_turn" else reason, "stop_sequence": sequence or None}


def _carried(parts: list[Part], request: Request) -> list[Part]:
    """Returns what a Messages client can hold.

    A seal on a call or on text goes just before it, as thinking with no words.
    """
    carried: list[Part] = []
    for part in parts:
        # Gemini requires a call's seal back, but not that of text, and a caller who expects no thinking reads block 0.
        sealed = isinstance(part, ToolCall) or (request.show_reasoning and isinstance(part, Text) and part.text)
        if sealed and isinstance(part, ToolCall | Text) and part.seal:
            carried.append(Reasoning("", part.seal))
        match part:
            case Media():
                carried.append(media_as_text(part))
            case Text(text="") | Reasoning(text="", seal=None):
                pass
            case Foreign() if part.dialect != "messages":
                pass
            case _:
                carried.append(part)
    match carried[-2:]:
        case [Text(), Reasoning(text="", seal=seal)] if seal and seal.dialect == "gemini":
            carried.pop()  # Clients take the last block for the answer.
    return carried


def count_body(tokens: int) -> bytes:
    """Returns the reply to `count_tokens`."""
    return b'{"input_tokens":%d}' % tokens
