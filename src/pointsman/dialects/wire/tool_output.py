"""A long tool result, left as the JSON string that it came in.

Such results are most of an agent's conversation. Routing reads only the newest few, and every dialect writes one as
the same string, so decoding and encoding them would be about a fifth of the work on a new conversation.
"""

from collections.abc import Iterator, Sequence
from string import ascii_letters, punctuation
from typing import Any

from msgspec import Raw

from pointsman.dialects.request import Text
from pointsman.dialects.wire.parsing import STR

_SHORTEST = 512
_SAMPLE = 32
_UNESCAPED = set((ascii_letters + punctuation).encode()) - set(b'\\"abcdefABCDEFnrtu')
"""Bytes that surely stand for a visible ASCII character, since no escape holds them."""
_IS_UNESCAPED = bytes(byte in _UNESCAPED for byte in range(256))


class ToolOutput(Sequence[Text]):
    """The content of a tool result: one text, not blank and mostly ASCII. It is decoded each time that it is read."""

    __slots__ = ("raw",)

    def __init__(self, raw: Raw) -> None:
        self.raw = raw

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Text]:
        yield Text(STR.decode(self.raw))

    def __getitem__(self, place: Any) -> Any:
        return [Text(STR.decode(self.raw))][place]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequence) and [*self] == [*other])

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr([*self])


def undecoded(raw: Raw) -> ToolOutput | None:
    """The value `raw` as a result's content, if it is such a text."""
    if (length := len(raw)) < _SHORTEST:
        return None
    sample = memoryview(raw)[:: length // _SAMPLE].tobytes()
    if sample[0] != ord('"') or sample.translate(_IS_UNESCAPED).count(1) < _SAMPLE // 5:
        return None
    return ToolOutput(raw)
