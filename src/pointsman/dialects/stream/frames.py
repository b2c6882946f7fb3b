"""Looking at the frames of a forwarded reply without decoding them."""

import re

import msgspec

from pointsman.dialects.wire import sse
from pointsman.dialects.wire.forwarding import patch
from pointsman.dialects.wire.parsing import OBJECT, reply_value
from pointsman.terms import Dialect

NEEDS_PARSING: dict[Dialect, re.Pattern[bytes]] = {
    "chat": re.compile(
        rb'"(?:finish_reason":\s*"|usage":\s*\{|error"|name"|arguments"|extra_content"|signature"|reasoning_details":\s*\[\s*\{)'
    ),
    "responses": re.compile(rb'"(?:item"|response"|error")'),
    "messages": re.compile(rb'"(?:message_|content_block_st|signature|error")'),
    "gemini": re.compile(rb"\{"),
}
"""Finds the frames that can matter for usage, seals, failure or the ending.

Quotes in text are escaped, and never match. With one literal first character, a search is three times as quick.
"""

_MODEL_FIELDS: dict[Dialect, tuple[str, ...]] = {
    "chat": ("model",),
    "responses": ("model", "response.model"),
    "messages": ("model", "message.model"),
    "gemini": ("modelVersion",),
}
_CHAT_MODEL = re.compile(rb'"model":\s*"[^"]*"')
_OBJECT_ARGUMENTS = re.compile(rb'"arguments":\s*\{')
_CALL_ID = re.compile(rb'("(?:call_)?id":\s*)"([^"]*)"')
_LAST_EVENT = re.compile(rb'"type":\s*"(?:message_stop|response\.(?:completed|incomplete|done))"')
_NO_CHOICES = re.compile(rb'"choices":\s*\[\s*\]')


def split(frames: bytes) -> list[bytes]:
    """Each frame, with its blank line."""
    return [frame + b"\n\n" for frame in frames.split(b"\n\n") if frame]


def completed(rest: bytes) -> bytes:
    """The end of a stream as a frame, if all it lacks is its framing. Some servers end with a bare error object."""
    payloads = sse.payloads(rest) or [rest.strip()]
    try:
        OBJECT.decode(payloads[0])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return sse.DONE if is_done(rest) else b""
    return sse.event(msgspec.Raw(payloads[0])) if rest.lstrip().startswith(b"{") else rest.rstrip() + b"\n\n"


def is_done(frame: bytes) -> bool:
    """Whether it ends in the `[DONE]` that closes a Chat stream."""
    return frame.rstrip().endswith((b"data: [DONE]", b"data:[DONE]"))


def has_done(frames: bytes) -> bool:
    """Whether one of these frames is that `[DONE]`."""
    return b"[DONE]" in frames and any(map(is_done, split(frames)))


def is_last_event(frame: bytes) -> bool:
    """Whether it is the event at which Messages and Responses clients may stop reading."""
    return _LAST_EVENT.search(frame) is not None


def is_usage_chunk(frame: bytes) -> bool:
    """Whether it is a Chat chunk that holds only usage."""
    return b'_tokens"' in frame and (b'"choices"' not in frame or _NO_CHOICES.search(frame) is not None)


def as_elements(frames: bytes, *, first: bool) -> bytes:
    """Frames as the next elements of a JSON array."""
    elements = b",\r\n".join(sse.payloads(frames))
    return elements and (b"[" if first else b",\r\n") + elements


def renamed(payload: bytes, dialect: Dialect, model: str) -> bytes:
    """A reply or one event of it, naming `model` wherever it names one."""
    fields = reply_value(payload, OBJECT)
    changes = {name: model for name in _MODEL_FIELDS[dialect] if name.partition(".")[0] in fields}
    for outer in {name.partition(".")[0] for name in changes if "." in name}:
        reply_value(fields[outer], OBJECT)  # A forwarded frame may not have been read.
    return msgspec.json.encode(patch(fields, changes)) if changes else payload


def renamed_frames(frames: bytes, dialect: Dialect, model: str) -> bytes:
    """The frames, naming `model` wherever they name one."""
    if b'"model' not in frames:
        return frames
    # Every Chat chunk names it. Text is escaped and cannot match, but some servers send arguments as an object.
    if dialect == "chat" and not _OBJECT_ARGUMENTS.search(frames):
        field = b'"model":' + msgspec.json.encode(model)
        return _CHAT_MODEL.sub(lambda _: field, frames)
    rewritten = []
    for frame in split(frames):
        name = frame[: frame.find(b"data:")]
        payloads = [renamed(payload, dialect, model).replace(b"\n", b"") for payload in sse.payloads(frame)]
        rewritten.append(b"%bdata: %b\n\n" % (name, payloads[0]) if payloads else frame)
    return b"".join(rewritten)


def with_call_ids(frames: bytes, new_ids: dict[str, str]) -> bytes:
    """Frames or a whole reply, with the call ids that `new_ids` names replaced."""

    def replaced(found: re.Match[bytes]) -> bytes:
        new = new_ids.get(found[2].decode(errors="replace"))
        return found[1] + msgspec.json.encode(new) if new else found[0]

    return _CALL_ID.sub(replaced, frames) if new_ids else frames
