"""A reply for a Chat caller, whole or streamed."""

from msgspec.json import Encoder

from pointsman.dialects.chat.details import add_details, sealing_detail
from pointsman.dialects.chat.encode_turns import Json, encode_call, media_block
from pointsman.dialects.chat.usage import usage_members
from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.openai import sources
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
from pointsman.dialects.request import Media, Reasoning, Request, Seal, Text, ToolCall
from pointsman.dialects.wire import sse
from pointsman.money import Usage

_FINISH: dict[Stop, str] = {
    "end": "stop",
    "stop_sequence": "stop",
    "tool_calls": "tool_calls",
    "length": "length",
    "pause": "length",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}
_DELTA_END = b',"finish_reason":null}]}\n\n'
_TEXT_END = b"}" + _DELTA_END

_encode = Encoder().encode


def _envelope(meta: ReplyMeta, kind: str) -> Json:
    return {"id": f"chatcmpl-{meta.id}", "object": kind, "created": meta.created, "model": meta.model}


def encode_reply(reply: Reply, meta: ReplyMeta, request: Request) -> bytes:
    """Encodes a whole reply as a chat completion."""
    texts: list[str] = []
    thoughts: list[str] = []
    details: list[Json] = []
    calls: list[Json] = []
    images: list[Json] = []
    for part in reply.parts:
        if isinstance(part, Text | Reasoning):
            (texts if isinstance(part, Text) else thoughts).append(part.text)
            if part.seal:
                add_details(details, part.seal, part.text if isinstance(part, Reasoning) else "")
        elif isinstance(part, ToolCall):
            calls.append(encode_call(part))
            if part.seal:
                add_details(details, part.seal, call_id=part.id)
        elif isinstance(part, Media):
            images.append(media_block(part))
    text = "".join(texts)
    message: Json = {"role": "assistant", "content": text or (None if calls else "")}
    message["refusal"] = (text or None) if reply.stop == "refusal" else None
    optional = {
        "reasoning_content": "".join(thoughts),
        "reasoning_details": details,
        "tool_calls": calls,
        "images": images,
        "annotations": sources.annotations(reply.sources),
    }
    message.update({name: value for name, value in optional.items() if value})
    body = _envelope(meta, "chat.completion")
    body["choices"] = [{"index": 0, "message": message, "logprobs": None, "finish_reason": _FINISH[reply.stop]}]
    body["usage"] = usage_members(reply.usage or Usage())
    return _encode(body)


class Writer:
    """Writes events as chunks. It implements `StreamWriter`."""

    __slots__ = (
        "_bare",
        "_custom",
        "_detail",
        "_images",
        "_lead",
        "_opening",
        "_request",
        "_start",
        "_text",
        "_thinking",
    )

    def __init__(self, meta: ReplyMeta, request: Request) -> None:
        self._request = request
        self._start = b"data: " + _encode(_envelope(meta, "chat.completion.chunk"))[:-1]
        self._lead = self._start + b',"choices":[{"index":0,"delta":'
        self._text = self._lead + b'{"content":'
        self._opening = self._chunk({"role": "assistant", "content": ""})
        self._detail = -1  # The index of the newest entry of `reasoning_details`.
        self._thinking = False  # That entry may grow.
        self._images = 0
        self._custom: set[int] = set()
        self._bare: set[int] = set()  # Calls that have had no arguments yet.

    def write(self, event: Event) -> bytes:
        """Returns the chunks for one event. The first call also opens the stream."""
        if type(event) is TextDelta:
            frame = self._text + _encode(event.text) + _TEXT_END
            self._thinking = False
        else:
            frame = self._frame(event)
        if self._opening:
            frame = self._opening + frame
            self._opening = b""
        return frame

    def end(self, ending: Ending) -> bytes:
        """Returns the last chunks, down to `[DONE]`."""
        frames = [self._opening, *(self._arguments(CallDelta(index, "{}")) for index in sorted(self._bare))]
        if ending.sources:
            frames.append(self._chunk({"annotations": sources.annotations(ending.sources)}))
        frames.append(b'%b{},"finish_reason":"%b"}]}\n\n' % (self._lead, _FINISH[ending.stop].encode()))
        if self._request.stream_usage:
            usage = _encode(usage_members(ending.usage or Usage()))
            frames.append(b'%b,"choices":[],"usage":%b}\n\n' % (self._start, usage))
        return b"".join(frames) + sse.DONE

    def _frame(self, event: Event) -> bytes:
        match event:
            case CallDelta():
                return self._arguments(event)
            case ReasoningDelta(text):
                return self._thought(_encode(text))
            case Sealed(seal):
                return self._chunk(self._sealed(seal, ""))
            case CallStart():
                return self._call(event)
            case CompletePart(Media() as media):
                self._images += 1
                return self._chunk({"images": [media_block(media) | {"index": self._images - 1}]})
        return b""

    def _call(self, start: CallStart) -> bytes:
        self._thinking = False
        (self._custom if start.custom else self._bare).add(start.index)
        call = encode_call(ToolCall(start.id, start.name, "", custom=start.custom))
        delta: Json = {"tool_calls": [{"index": start.index, **call}]}
        return self._chunk(delta | self._sealed(start.seal, start.id) if start.seal else delta)

    def _arguments(self, delta: CallDelta) -> bytes:
        if delta.arguments:
            self._bare.discard(delta.index)
        holder = b'"custom":{"input"' if delta.index in self._custom else b'"function":{"arguments"'
        values = (self._lead, delta.index, holder, _encode(delta.arguments), _DELTA_END)
        return b'%b{"tool_calls":[{"index":%d,%b:%b}}]}%b' % values

    def _thought(self, text: bytes) -> bytes:
        """A chunk of reasoning. The text also fills the entry that its seal will complete."""
        self._detail += not self._thinking
        self._thinking = True
        delta = b'{"reasoning_content":%b,"reasoning_details":[{"type":"reasoning.text","text":%b,"index":%d}]}'
        return self._lead + delta % (text, text, self._detail) + _DELTA_END

    def _sealed(self, seal: Seal, call_id: str) -> Json:
        entry = sealing_detail(seal, has_text=self._thinking, call_id=call_id)
        self._detail += not (self._thinking and "signature" in entry)
        self._thinking = False
        return {"reasoning_details": [entry | {"index": self._detail}]}

    def _chunk(self, delta: Json) -> bytes:
        return self._lead + _encode(delta) + _DELTA_END


def keep_alive(request: Request, *, started: bool, user_agent: str) -> bytes:
    """Returns an SSE comment, which every Chat client skips."""
    return sse.COMMENT
