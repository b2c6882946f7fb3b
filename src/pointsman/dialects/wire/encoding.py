"""A span as one target is sent it. Its long tool results are the same bytes in every dialect, and are kept once."""

from collections.abc import Iterable
from typing import Self

from pointsman.dialects.request import ToolResult, Turn
from pointsman.dialects.wire.tool_output import ToolOutput

_OPENING = 40
"""Bytes of a result by which it is looked for."""
_LONGEST_GAP = 256 * 1024
"""Once this much has gone by with nothing to share, the search ends."""
_CHUNK_BYTES = 170


class Encoding:
    """A span's encoded turns, as bytes of their own that alternate with slices of the span's wire bytes."""

    __slots__ = ("_starts", "chunks", "weight")

    def __init__(self, chunks: list[bytes | memoryview], starts: list[int]) -> None:
        """`starts` has the place in the wire bytes of every second chunk."""
        self.chunks = chunks
        """Joined, they are the encoded turns."""
        self._starts = starts
        self.weight = sum(map(len, chunks[::2])) + _CHUNK_BYTES * len(chunks)
        """The bytes of memory that it holds besides the wire bytes."""

    @classmethod
    def sharing(cls, encoded: bytes, wire: bytes, turns: list[Turn]) -> Self:
        """Returns `encoded`, held as slices of `wire` wherever it repeats a long result of `turns`."""
        chunks: list[bytes | memoryview] = []
        starts = []
        whole = memoryview(wire)
        wire_done = 0
        done = 0
        results = [part.content for turn in turns for part in turn.parts if type(part) is ToolResult]
        for output in [memoryview(it.raw) for it in results if type(it) is ToolOutput]:
            opening = output[:_OPENING]
            source = wire.find(opening, wire_done)
            if not 0 <= (gap := source - wire_done) <= _LONGEST_GAP:
                break
            place = encoded.find(opening, done, done + 2 * gap + 1024)
            repeated = whole[source : source + len(output)]
            if place >= 0 and encoded.startswith(repeated, place):
                chunks += (encoded[done:place], repeated)
                starts.append(source)
                done = place + len(repeated)
                wire_done = source + len(repeated)
        chunks.append(encoded[done:])
        return cls(chunks, starts)

    @classmethod
    def merged(cls, parts: Iterable[tuple[int, "Encoding"]], wire: bytes) -> Self:
        """Returns the encoding of consecutive spans, each given with its place in their joined `wire`."""
        chunks: list[bytes | memoryview] = []
        starts = []
        whole = memoryview(wire)
        for offset, part in parts:
            own = part.chunks.copy()
            if own == [b""]:  # Fitting left none of its turns.
                continue
            moved = [offset + start for start in part._starts]
            own[1::2] = [whole[start : start + len(old)] for start, old in zip(moved, own[1::2], strict=True)]
            if chunks:
                own[0] = b",".join((chunks.pop(), own[0]))
            chunks += own
            starts += moved
        return cls(chunks or [b""], starts)
