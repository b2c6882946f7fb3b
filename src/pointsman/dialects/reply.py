"""The neutral reply, whole and as a stream of events."""

from typing import Literal, TypeAlias

from msgspec import Struct

from pointsman.dialects.request import Foreign, Media, Part, Seal
from pointsman.errors import Failure
from pointsman.money import Usage

Stop = Literal["end", "tool_calls", "length", "stop_sequence", "content_filter", "refusal", "pause"]


class CitedPage(Struct, frozen=True, gc=False):
    """A page that a model found by itself. `start` and `end` mark the text that rests on it, where that is known."""

    url: str
    title: str = ""
    start: int = 0
    end: int = 0


class Reply(Struct, frozen=True, gc=False):
    """A whole reply."""

    parts: list[Part]
    stop: Stop = "end"
    usage: Usage | None = None
    stop_sequence: str = ""
    sources: tuple[CitedPage, ...] = ()


class TextDelta(Struct, frozen=True, gc=False):
    """More of the answer's text."""

    text: str
    phase: str = ""


class ReasoningStart(Struct, frozen=True, gc=False):
    """The model has begun to reason. It may go on for many minutes without showing a word."""


class ReasoningDelta(Struct, frozen=True, gc=False):
    """More of the model's visible reasoning."""

    text: str
    field: str = ""
    """Where a Chat server put it, which is where it wants it back: a field's name, `think` or `thinking`."""


class Sealed(Struct, frozen=True, gc=False):
    """Seals and closes the open reasoning part; with none open, it is a reasoning part with no text."""

    seal: Seal


class CallStart(Struct, frozen=True, gc=False):
    """The start of a tool call. Its arguments follow as `CallDelta` events."""

    index: int
    """Calls are numbered from 0 in order of first sight."""
    id: str
    name: str
    namespace: str = ""
    custom: bool = False
    seal: Seal | None = None


class CallDelta(Struct, frozen=True, gc=False):
    """More of a call's arguments. Deltas of parallel calls may interleave."""

    index: int
    arguments: str


class CompletePart(Struct, frozen=True, gc=False):
    """A part that does not stream, such as an image or a hosted tool's activity."""

    part: Media | Foreign


class Failed(Struct, frozen=True, gc=False):
    """The provider reported an error inside the stream. Nothing follows."""

    failure: Failure


Event: TypeAlias = TextDelta | ReasoningStart | ReasoningDelta | Sealed | CallStart | CallDelta | CompletePart | Failed


class Ending(Struct, frozen=True, gc=False):
    """How a reply ended: everything about it but its parts."""

    stop: Stop
    usage: Usage | None = None
    stop_sequence: str = ""
    sources: tuple[CitedPage, ...] = ()
