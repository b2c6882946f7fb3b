"""A call's arguments, from servers that restate them, encode them twice, wrap them or leave them open."""

import re
from contextlib import suppress

import msgspec

from pointsman.dialects.wire.objects import is_object

_STRUCTURE = re.compile(r'\\.?|["{}]', re.DOTALL)


class Arguments:
    """The arguments of one streamed call."""

    __slots__ = ("_closed", "_depth", "_escaped", "_fenced", "_in_string", "_pieces", "_restates", "_size", "was_empty")

    def __init__(self) -> None:
        self.was_empty = False
        """They came as `{}`, which is left out, since the real ones may follow and no arguments mean the same."""
        self._pieces: list[str] = []
        self._size = 0
        self._restates = False
        self._fenced = False
        self._depth = 0
        self._in_string = False
        self._escaped = False
        """The last piece ended in a backslash."""
        self._closed = False

    @property
    def text(self) -> str:
        """All of them so far."""
        return "".join(self._pieces)

    def add(self, piece: str) -> str:
        """Takes the next piece of JSON, and returns what is new in it."""
        if not self._size:
            self._fenced = self._fenced or piece.lstrip().startswith("`")
            piece = "".join(piece.partition("{")[1:]) if self._fenced else _decoded_once(piece)
            if piece == "{}":
                self.was_empty = True
                return ""
        elif len(piece) >= self._size and piece.startswith(text := self.text):
            # Where a value is due, what looks like a restatement may be a nested object with the same first key.
            self._restates = self._restates or (text.startswith("{") and not text.rstrip().endswith((":", "[", ",")))
            piece = piece[self._size :] if self._restates else piece
        return self.add_text(self._without_trailer(piece))

    def close(self) -> str:
        """Adds and returns the last brace, if the object lacks nothing else and its last value is surely whole."""
        lacks_it = self._depth == 1 and self.text.rstrip().endswith(('"', "]", "}")) and is_object(self.text + "}")
        return self.add_text("}") if lacks_it else ""

    def _without_trailer(self, piece: str) -> str:
        """`piece` up to the end of the object. What follows is dropped, unless it may be more arguments."""
        end = 0 if self._closed else self._end_in(piece)
        if end is None:
            return piece
        rest = piece[end:]
        self._closed = not rest.lstrip(", \n").startswith(("{", '"')) and (
            self._closed or is_object(self.text + piece[:end])
        )
        return piece[:end] if self._closed and not rest.isspace() else piece

    def _end_in(self, piece: str) -> int | None:
        """Follows strings and braces through `piece`, and returns the place after the last closing one."""
        if not piece:
            return None
        start = int(self._escaped)
        self._escaped = False
        for found in _STRUCTURE.finditer(piece, start):
            mark = found[0]
            if mark == '"':
                self._in_string = not self._in_string
            elif self._in_string:
                self._escaped = mark == "\\"
            elif mark in "{}":
                self._depth += 1 if mark == "{" else -1
                if not self._depth:
                    return found.end()
        return None

    def add_text(self, piece: str) -> str:
        """Takes the next piece as it is, and returns it."""
        if piece:  # Each restatement reads all the pieces, so empty ones must not pile up.
            self._pieces.append(piece)
            self._size += len(piece)
        return piece


def _decoded_once(piece: str) -> str:
    if piece.startswith('"{'):
        with suppress(msgspec.DecodeError):
            if is_object(inner := msgspec.json.decode(piece, type=str)):
                return inner
    return piece
