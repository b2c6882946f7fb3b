"""Stream framing: server-sent events, and the JSON array in which Gemini streams without `alt=sse`."""

import re

from msgspec.json import Encoder

DONE = b"data: [DONE]\n\n"
COMMENT = b": keep-alive\n\n"
SOLE_OBJECT = re.compile(rb"(?:event:.*+\n)?data: ?(\{.*+)\n\n").fullmatch
"""Matches what most reads are: one frame, with one line of JSON."""

_CR = ord("\r")  # `in` finds a number several times faster than it finds bytes.
_encode = Encoder().encode
_STRUCTURE = re.compile(rb'\\.?|["{}]', re.DOTALL)


def event(data: object, name: str = "") -> bytes:
    """One frame of JSON. Line breaks between a `Raw` value's tokens are removed, as they would end it early."""
    payload = _encode(data).replace(b"\n", b"").replace(b"\r", b"")
    if name:
        return b"event: %b\ndata: %b\n\n" % (name.encode(), payload)
    return b"data: %b\n\n" % payload


def payloads(frames: bytes) -> list[bytes]:
    """The data of each whole frame, without comments and `[DONE]`."""
    if sole := SOLE_OBJECT(frames):
        return [sole[1]]
    found = []
    for frame in frames.split(b"\n\n"):
        lines = [line[5:] for line in frame.split(b"\n") if line.startswith(b"data:")]
        data = b"\n".join(lines).strip()
        if data and data != b"[DONE]":
            found.append(data)
    return found


class Framer:
    """Cuts server-sent events at frame boundaries. Lines come out ending in LF alone."""

    __slots__ = ("_rest",)

    def __init__(self) -> None:
        self._rest = bytearray()

    @property
    def pending(self) -> int:
        """The bytes of the frame that is not yet whole."""
        return len(self._rest)

    def feed(self, chunk: bytes) -> bytes:
        """The frames that `chunk` completes."""
        if _CR in chunk:
            chunk = chunk.replace(b"\r", b"")
        rest = self._rest
        if not rest and chunk.endswith(b"\n\n"):
            return chunk
        searched = max(len(rest) - 1, 0)
        rest += chunk
        end = rest.rfind(b"\n\n", searched)
        if end < 0:
            return b""
        frames = bytes(rest[: end + 2])
        del rest[: end + 2]
        return frames

    def close(self) -> bytes:
        """Returns what is left: a last frame without its blank line, or one that was cut."""
        rest = bytes(self._rest)
        self._rest.clear()
        return rest


class ArrayFramer(Framer):
    """Cuts a JSON array of objects into the frames that server-sent events would have carried."""

    __slots__ = ("_depth", "_quoted", "_scanned")

    def __init__(self) -> None:
        super().__init__()
        self._depth = self._scanned = 0
        self._quoted = False

    def feed(self, chunk: bytes) -> bytes:
        """Returns a frame for each object that `chunk` completes."""
        self._rest += chunk
        frames = []
        taken = 0
        scanned = len(self._rest)
        for found in _STRUCTURE.finditer(self._rest, self._scanned):
            token = found[0]
            if token == b"\\":  # The rest of this escape is in the next chunk.
                scanned -= 1
            elif token == b'"':
                self._quoted = not self._quoted
            elif not self._quoted:
                self._depth += (token == b"{") - (token == b"}")
                if not self._depth:
                    item = bytes(self._rest[taken : found.end()]).lstrip(b"[, \t\r\n")
                    frames.append(b"data: %b\n\n" % item.translate(None, b"\r\n"))
                    taken = found.end()
        self._rest = self._rest[taken:]
        self._scanned = scanned - taken
        return b"".join(frames)


def framer_for(opening: bytes) -> Framer:
    """The framer for a stream that begins with these bytes."""
    return ArrayFramer() if opening.lstrip().startswith(b"[") else Framer()
