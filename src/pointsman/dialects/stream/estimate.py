"""The size of a reply whose provider reported none."""

from contextlib import suppress

from pointsman.dialects.codecs import READERS
from pointsman.dialects.reply import CallDelta, Event, ReasoningDelta, TextDelta
from pointsman.dialects.request import Text, Turn
from pointsman.dialects.size import turn_tokens
from pointsman.dialects.stream import frames
from pointsman.dialects.wire import sse
from pointsman.errors import UpstreamError
from pointsman.terms import ProviderDialect


def stream_tokens(sample: bytes, size: int, dialect: ProviderDialect) -> int:
    """The output tokens of a stream of `size` bytes, scaled up from those of its first frames after the opening."""
    reader = READERS[dialect]()
    events: list[Event] = []
    opening = 0
    with suppress(UpstreamError):
        for frame in frames.split(sample):
            for payload in sse.payloads(frame):
                events += reader.read(payload)
            if not events:
                opening += len(frame)
    return output_tokens(events) * (size - opening) // max(len(sample) - opening, 1)


def output_tokens(events: list[Event]) -> int:
    """An estimate from their text, reasoning and arguments."""
    pieces = [event.text for event in events if isinstance(event, TextDelta | ReasoningDelta)]
    pieces += [event.arguments for event in events if isinstance(event, CallDelta)]
    return turn_tokens(Turn("assistant", [Text("".join(pieces))])) if pieces else 0
