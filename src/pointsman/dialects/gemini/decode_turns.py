"""Gemini's `contents` as turns: every call gets an id, and every response finds its call."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from pointsman.dialects.gemini import spelling
from pointsman.dialects.gemini.wire import GENERATED_ID_PREFIX, Response, WirePart, read_part
from pointsman.dialects.request import Part, Reasoning, Text, ToolCall, Turn
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.decoding import Fields, Transcript, gathered, results_first
from pointsman.dialects.wire.history import instruction_count
from pointsman.dialects.wire.objects import opens
from pointsman.errors import RequestError

_Role = Literal["system", "user", "assistant"]
_Read = tuple[str | None, list[Part | Response]]

_ROLES: dict[str | None, _Role] = {
    **dict.fromkeys((None, "", "user", "function", "tool"), "user"),
    "model": "assistant",
    "assistant": "assistant",
    "system": "system",
}


class _Content(Struct, gc=False):
    parts: list[WirePart]
    role: str | None = None


class _UnusualContent(Struct, gc=False):
    parts: Raw = parsing.NULL
    role: str | None = None


_CONTENTS = Decoder(list[_Content])
_UNUSUAL_CONTENT = Decoder(_UnusualContent)


class _Calls:
    """The calls that await a response."""

    __slots__ = ("_by_name", "_count", "_step", "_unanswered")

    def __init__(self) -> None:
        self._unanswered: set[str] = set()
        self._by_name: defaultdict[str, deque[str]] = defaultdict(deque)
        self._step = 0
        self._count = 0

    def begin_step(self, index: int) -> None:
        self._step = index
        self._count = 0
        self._unanswered.clear()
        self._by_name.clear()

    def paired(self, found: list[Part | Response]) -> list[Part]:
        parts: list[Part] = []
        for part in found:
            if isinstance(part, Response):
                parts.append(self._answered(part))
            else:
                parts.append(self._made(part) if type(part) is ToolCall else part)
        return parts

    def _made(self, call: ToolCall) -> ToolCall:
        if not call.name:
            raise RequestError("A `functionCall` needs a `name`.")
        self._count += 1
        if not call.id:  # A history grows only at its end, so a call's place in it is the same on every turn.
            call = replace(call, id=f"{GENERATED_ID_PREFIX}{self._step}_{self._count}")
        self._unanswered.add(call.id)
        self._by_name[call.name].append(call.id)
        return call

    def _answered(self, response: Response) -> Part:
        call_id = response.id
        named = self._by_name[response.name]
        while call_id not in self._unanswered and named:
            call_id = named.popleft()
        if call_id is None or call_id not in self._unanswered:
            call_id = response.id or f"{GENERATED_ID_PREFIX}0"
        self._unanswered.discard(call_id)
        return response.part(call_id)


def decode_turns(raw: Raw, first: int) -> Transcript:
    """Decodes `contents`. Neighbouring contents of the model make one turn."""
    calls = _Calls()
    turns: list[Turn] = []
    in_pieces: set[int] = set()
    roles: list[str] = []
    for index, (word, found) in enumerate(_contents(raw, first), first):
        role = _ROLES.get(word) or _role(word)
        if role != "assistant":
            parts = calls.paired(found)
            ordered = results_first(parts)
            turns.append(Turn(role, ordered, needs_reencoding=ordered != parts))
        elif roles and roles[-1] == role:
            turns[-1].parts.extend(calls.paired(found))
            in_pieces.add(len(turns) - 1)
        else:
            calls.begin_step(index)
            turns.append(Turn(role, calls.paired(found)))
            if Reasoning in map(type, found) and any(map(_is_sealed_elsewhere, found)):
                in_pieces.add(len(turns) - 1)
        roles.append(role)
    if not turns:
        raise RequestError("The request has no `contents`. Send at least one.")
    for place in in_pieces:
        turns[place] = Turn("assistant", _mended(turns[place].parts))
    return Transcript(gathered(turns), roles, instruction_count(turns))


def _role(word: str | None) -> _Role:
    role = _ROLES.get(str(word).lower())
    if role is None:
        raise RequestError(f"A `role` in `contents` must be user or model, not {str(word)[:40]!r}.")
    return role


def _is_sealed_elsewhere(part: object) -> bool:
    return isinstance(part, Text | Reasoning) and part.seal is not None and part.seal.dialect != "gemini"


def decode_instructions(fields: Fields) -> list[Turn]:
    """Returns `systemInstruction` as one turn, or as none."""
    if (raw := fields.get("systemInstruction")) is None:
        return []
    parts = _content(raw, "systemInstruction")[1]
    return [Turn("system", [part for part in parts if not isinstance(part, Response | ToolCall)])]


def _contents(raw: Raw, first: int) -> list[_Read]:
    try:
        contents = _CONTENTS.decode(raw)
    except DecodeError:
        items = spelling.items(raw, "contents")
        return [_content(item, f"contents[{index}]") for index, item in enumerate(items, first)]
    return [(content.role, [part.part() for part in content.parts]) for content in contents]


def _content(raw: Raw, place: str) -> _Read:
    if opens(raw) == '"' and place == "systemInstruction":
        return None, [Text(parsing.value(raw, place, parsing.STR))]
    content = parsing.value(raw, place, _UNUSUAL_CONTENT)
    parts = spelling.items(content.parts, f"{place}.parts")
    return content.role, [read_part(part, f"{place}.parts[{index}]") for index, part in enumerate(parts)]


def _mended(parts: list[Part]) -> list[Part]:
    """Joins the pieces in which clients keep a streamed answer: another dialect's seal fits only the whole text."""
    mended: list[Part] = []
    for kind, run in groupby(parts, type):
        alike = list(run)
        mended += _joined(alike) if len(alike) > 1 and kind in (Text, Reasoning) else alike
    return mended


def _joined(run: list[Part]) -> Iterator[Part]:
    pieces: list[str] = []
    kind: type[Text | Reasoning] = Text
    for part in run:
        assert isinstance(part, Text | Reasoning)
        kind = type(part)
        if part.seal is None and not (isinstance(part, Text) and part.origin):
            pieces.append(part.text)
            continue
        if _is_sealed_elsewhere(part):
            part = replace(part, text="".join([*pieces, part.text]))
        elif any(pieces):
            yield kind("".join(pieces))
        pieces.clear()
        yield part
    if any(pieces):
        yield kind("".join(pieces))
