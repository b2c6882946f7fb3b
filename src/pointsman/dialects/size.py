"""How large a request is and what it needs of a model, estimated in one pass."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

from pointsman.catalog.quirks import HostedKind
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Request, Text, Tool, ToolCall, ToolResult, Turn
from pointsman.dialects.wire import history, hosted
from pointsman.dialects.wire.media_size import media_tokens
from pointsman.dialects.wire.tool_output import ToolOutput
from pointsman.dialects.wire.unsupported import is_opaque, needs_own_dialect
from pointsman.terms import Capability

CHARS_PER_TOKEN = 4
"""Sizes are added up in characters of English, and divided once."""

_TURN = 16
_SAMPLE = 32
_UNESCAPED_PERCENT = 96
"""Of real tool output as JSON, about 4% is backslashes."""
_NEEDS: dict[str, Capability] = {"image": "vision", "pdf": "pdf"}


class Measure(Struct, frozen=True, gc=False):
    """A request's estimated input, and what a model must be able to do for it."""

    tokens: int
    needs: frozenset[Capability]
    required_dialect: str = ""
    """The one dialect that can carry the request, if it holds something that no other has."""
    media_tokens: int = 0
    """The part of `tokens` that is attachments. Providers count those very differently, and this errs high."""
    optional_needs: frozenset[Capability] = frozenset()
    """Those of `needs` that only earlier turns and tool results have. A note can stand in for their media."""
    hosted: frozenset[HostedKind] = frozenset()
    """The kinds of hosted tool that the call depends on."""


class _Tally(Struct, frozen=True, gc=False):
    """The running totals of a conversation's turns."""

    chars: int = 0
    media_tokens: int = 0
    needs: frozenset[Capability] = frozenset()
    has_untranslatable: bool = False


_NOTHING = _Tally()


def measure(request: Request) -> Measure:
    """Estimates `request` without a tokenizer."""
    instructions, recent = history.instructions_and_recent(request.turns)
    tally = _add(history.fold(request.turns, "size", _add, _NOTHING), instructions + recent)
    chars = tally.chars
    needs = tally.needs
    if request.output_format:
        chars += len(request.output_format.schema or "")
    if request.tools:
        chars += history.for_tools(request.tools, "size", lambda: _tool_chars(request.tools))
        forced = request.tool_choice and request.tool_choice.mode == "required"
        needs |= {"tools", "forced_tool"} if forced else {"tools"}
    required_dialect = request.dialect if tally.has_untranslatable or needs_own_dialect(request) else ""
    optional_needs = tally.needs and tally.needs - _needs(_attached_now(recent))
    tokens = _tokens(chars) + tally.media_tokens
    return Measure(tokens, needs, required_dialect, tally.media_tokens, optional_needs, hosted.needed_kinds(request))


def turn_tokens(turn: Turn) -> int:
    """The estimated size of one turn."""
    tally = _add(_NOTHING, [turn])
    return _tokens(tally.chars) + tally.media_tokens


def _tokens(chars: int) -> int:
    return -(-chars // CHARS_PER_TOKEN)


def _add(tally: _Tally, turns: list[Turn]) -> _Tally:
    rare: list[Media | Foreign] = []
    chars = tally.chars + _TURN * len(turns) + _chars([part for turn in turns for part in turn.parts], rare)
    if not rare:
        return _Tally(chars, tally.media_tokens, tally.needs, tally.has_untranslatable)
    media = [part for part in rare if isinstance(part, Media)]
    return _Tally(
        chars,
        tally.media_tokens + sum(map(media_tokens, media)),
        tally.needs | _needs(media),
        tally.has_untranslatable or any(part.file_id if isinstance(part, Media) else is_opaque(part) for part in rare),
    )


def _needs(media: list[Media]) -> set[Capability]:
    return {_NEEDS[part.kind] for part in media if part.kind in _NEEDS}


def _attached_now(recent: list[Turn]) -> list[Media]:
    """The media that the user has sent since the assistant last spoke, other than with tool results."""
    unanswered = takewhile(lambda turn: turn.role != "assistant", reversed(recent))
    own = [turn for turn in unanswered if ToolResult not in map(type, turn.parts)]
    return [part for turn in own for part in turn.parts if type(part) is Media]


def _tool_chars(tools: list[Tool]) -> int:
    return sum(
        len(tool.name) + _width(tool.description) + len(tool.schema or tool.grammar or "")
        for tool in tools
        if not tool.deferred
    )


def _chars(parts: Iterable[Part], rare: list[Media | Foreign]) -> int:
    """The size of all but the media among `parts`. Adds the media and the foreign parts to `rare`."""
    chars = 0
    results: list[Part] = []
    for part in parts:
        if type(part) is Text or type(part) is Reasoning:
            text = part.text
        elif type(part) is ToolCall:
            text = part.arguments
            chars += _TURN + len(part.name)
        elif type(part) is ToolResult:
            if type(part.content) is ToolOutput:
                chars += len(part.content.raw) * _UNESCAPED_PERCENT // 100
            else:
                results += part.content
            continue
        elif isinstance(part, Media | Foreign):
            rare.append(part)
            # Most of a hosted tool's record is encrypted, and stands for far fewer tokens than its length.
            chars += len(part.raw) // 2 if isinstance(part, Foreign) else 0
            continue
        chars += len(text) if text.isascii() else _width(text)
    return chars + _chars(results, rare) if results else chars


def _width(text: str) -> int:
    """A text's size in Latin letters. A Cyrillic or Arabic letter costs about 1.5 of them, and an ideograph 3."""
    sample = text[:: len(text) // _SAMPLE + 1]
    if sample.isascii():
        return len(text)
    extra_bytes = len(sample.encode(errors="replace")) / len(sample) - 1
    return round(len(text) * (1 + extra_bytes**2 / 2))
