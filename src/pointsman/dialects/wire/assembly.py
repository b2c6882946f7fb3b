"""A whole reply from its events, and its events from a whole reply."""

from collections.abc import Iterable

from msgspec.structs import replace

from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CompletePart,
    Ending,
    Event,
    Failed,
    ReasoningDelta,
    Reply,
    Sealed,
    TextDelta,
)
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Text, ToolCall
from pointsman.errors import UpstreamError


def assemble(events: Iterable[Event], ending: Ending) -> Reply:
    """The reply that the events make. Raises `UpstreamError` at a `Failed` event."""
    drafts: list[tuple[Part, list[str]]] = []
    calls: dict[int, list[str]] = {}
    for event in events:
        last, pieces = drafts[-1] if drafts else (None, [])
        thinking = isinstance(last, Reasoning) and last.seal is None
        match event:
            case TextDelta(text, phase) if isinstance(last, Text) and last.phase == phase:
                pieces.append(text)
            case TextDelta(text, phase):
                drafts.append((Text("", phase=phase), [text]))
            case ReasoningDelta(text) if thinking:
                pieces.append(text)
            case ReasoningDelta(text, field):
                drafts.append((Reasoning(field=field), [text]))
            case Sealed(seal) if thinking:
                drafts[-1] = (Reasoning(seal=seal), pieces)
            case Sealed(seal):
                drafts.append((Reasoning(seal=seal), []))
            case CallStart(index, id, name, namespace, custom, seal):
                drafts.append((ToolCall(id, name, "", namespace, custom, seal), calls.setdefault(index, [])))
            case CallDelta(index, arguments):
                calls[index].append(arguments)
            case CompletePart(part):
                drafts.append((part, []))
            case Failed(failure):
                raise UpstreamError(failure)
    parts = [_filled(part, "".join(pieces)) for part, pieces in drafts]
    return Reply(parts, ending.stop, ending.usage, ending.stop_sequence, ending.sources)


def _filled(part: Part, text: str) -> Part:
    if isinstance(part, ToolCall):
        return replace(part, arguments=text if text or part.custom else "{}")
    return replace(part, text=text) if isinstance(part, Text | Reasoning) else part


def events_of(reply: Reply) -> list[Event]:
    """The events that make the reply."""
    events: list[Event] = []
    calls = 0
    for part in reply.parts:
        match part:
            case Text() | Reasoning():
                if part.text:
                    events.append(
                        TextDelta(part.text, part.phase)
                        if isinstance(part, Text)
                        else ReasoningDelta(part.text, part.field)
                    )
                if part.seal:
                    events.append(Sealed(part.seal))
            case ToolCall():
                events.append(CallStart(calls, part.id, part.name, part.namespace, part.custom, part.seal))
                events.append(CallDelta(calls, part.arguments))
                calls += 1
            case Media() | Foreign():
                events.append(CompletePart(part))
    return events


def ending_of(reply: Reply) -> Ending:
    """Returns how the reply ended."""
    return Ending(reply.stop, reply.usage, reply.stop_sequence, reply.sources)
