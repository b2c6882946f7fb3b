"""One look at a run of turns, so that each later pass works only where it has something to do."""

from collections.abc import Callable
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from pointsman.dialects.request import Foreign, Media, Part, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire.tool_output import ToolOutput


class Survey(Struct, gc=False):
    """What the turns hold. Each set holds places in the run."""

    calls: list[ToolCall] = []
    to_fit: set[int] = set()
    """System turns, and turns with cache markers, media, documents or foreign parts."""
    to_mend: set[int] = set()
    """Turns that are anything but plain words, calls, or the results of the calls just before, in their order."""
    marked: bool = False
    """Some part has a cache marker."""


def survey(turns: list[Turn]) -> Survey:
    """Surveys `turns`. This loop sees every part of a new conversation, which is why it is written flat."""
    found = Survey()
    calls = found.calls
    to_mend = found.to_mend
    with_markers = set()
    made = answered = 0
    previous = ""
    for place, turn in enumerate(turns):
        role = turn.role
        asked = made
        saw_text = False
        for part in turn.parts:
            if type(part) is ToolResult:
                if saw_text or role != "user" or answered >= asked or calls[answered].id != part.call_id:
                    to_mend.add(place)
                answered += 1
                content = part.content
                if type(content) is ToolOutput:
                    pass
                elif len(content) != 1 or type(only := content[0]) is not Text or only.origin or only.cache:
                    found.to_fit.add(place)
                    found.marked = found.marked or any(it.cache for it in content if not isinstance(it, Foreign))
                elif not only.text or only.text.isspace():
                    to_mend.add(place)
            elif type(part) is ToolCall:
                calls.append(part)
                made += 1
                if role != "assistant":
                    to_mend.add(place)
            elif type(part) is Text:
                saw_text = True
                if made != asked or not part.text or part.text.isspace():
                    to_mend.add(place)
                if part.origin:
                    found.to_fit.add(place)
            elif isinstance(part, Media):
                found.to_fit.add(place)
            else:
                if type(part) is Foreign:
                    found.to_fit.add(place)
                elif role != "assistant" or part is turn.parts[-1]:
                    to_mend.add(place)
                continue
            if part.cache:
                with_markers.add(place)
                found.marked = True
        if role == "system":
            found.to_fit.add(place)
        elif answered != asked or role == previous or turn.needs_reencoding or not turn.parts:
            to_mend.add(place)
        answered = asked
        previous = role
    if answered < made:
        to_mend.add(len(turns) - 1)
    to_mend |= found.to_fit
    found.to_fit |= with_markers  # A marker alone leaves nothing to mend.
    return found


def mapped(turn: Turn, change: Callable[[Part], Part]) -> Turn:
    """`turn` with `change` applied to each part, and to each part inside a tool result that is not one long text."""
    parts = []
    for part in turn.parts:
        if type(part) is ToolResult and type(part.content) is not ToolOutput:
            part = replace(part, content=cast("list[Text | Media | Foreign]", list(map(change, part.content))))
        parts.append(change(part))
    return turn if parts == turn.parts else replace(turn, parts=parts)
