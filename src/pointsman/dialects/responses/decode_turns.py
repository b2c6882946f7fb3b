"""Responses `input` as turns."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias, cast

from msgspec import DecodeError, Raw
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects.openai import common
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Seal, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.responses import compaction, wire
from pointsman.dialects.responses.decode_tools import toolset
from pointsman.dialects.wire import parsing, seals
from pointsman.dialects.wire.decoding import Fields, Toolset, Transcript, joined_toolsets
from pointsman.dialects.wire.tool_output import undecoded
from pointsman.errors import RequestError

_Content: TypeAlias = Sequence[wire.Block | Foreign]
_Item: TypeAlias = wire.Item[wire.Block | Foreign]

_INPUT: Decoder[str | list[wire.Item[wire.Block]]] = Decoder(str | list[wire.Item[wire.Block]])
_LOOSE_INPUT: Decoder[str | list[Raw]] = Decoder(str | list[Raw])
_LOOSE_ITEM = Decoder(wire.Item[Raw])
_BLOCK = Decoder(wire.Block)
_SEALED = Decoder(wire.Sealed)

_SERVER_OUTPUTS = frozenset({"tool_search_output", "program_output", "mcp_list_tools"})
"""Items that are named like the caller's answers, or stand where they do, but come with the model's turn."""
_CIPHERTEXT = re.compile(r"gAAAA[\w=-]*|[\w+/=-]{64,}", re.ASCII)


def decode_instructions(fields: Fields) -> list[Turn]:
    """Returns `instructions` as one turn, or as none."""
    text = parsing.field(fields, "instructions", parsing.STR, "")
    return [Turn("system", [Text(text)])] if text else []


def decode_turns(raw: Raw, first: int) -> Transcript:
    """Decodes `input`. Neighbouring items of one side make one turn, until a user's message ends it."""
    builder = _TurnBuilder()
    roles = builder.read(_items(raw, first), first)
    opening = next((count for count, role in enumerate(roles) if role != "system"), len(roles))
    return Transcript(builder.turns, roles, opening, joined_toolsets(builder.toolsets))


class _TurnBuilder:
    """Gathers a flat list of items into turns."""

    __slots__ = ("_open", "_parts", "toolsets", "turns")

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.toolsets: list[Toolset] = []
        self._open = ""  # The role of the turn that the next item may join.
        self._parts: list[Part] = []

    def read(self, items: Sequence[_Item | Foreign], first: int) -> list[str]:
        """Adds `items` to the turns. Returns the role of the turn that each one is in."""
        turns = self.turns
        roles: list[str] = []
        for index, item in enumerate(items, first):
            if isinstance(item, Foreign):
                self._foreign(item, index)
            elif (kind := item.type) == "function_call" or kind == "custom_tool_call":
                self._call(item, index)
            elif kind == "function_call_output" or kind == "custom_tool_call_output":
                self._result(item, index)
            elif kind == "message":
                self._message(item, index)
            elif kind == "reasoning":
                self._turn("assistant").append(_reasoning(item))
            else:
                self.toolsets.append(toolset(item.tools or [], f"input[{index}].tools", inline=True))
            roles.append(turns[-1].role if turns else "system")
        return roles

    def _mark_for_reencoding(self) -> None:
        self.turns[-1] = replace(self.turns[-1], needs_reencoding=True)

    def _foreign(self, item: Foreign, index: int) -> None:
        """Adds an item of a type that has no neutral form.

        An item that only seems encrypted is the user's message. No provider could decrypt it.
        """
        texts = _readable(item, f"input[{index}]")
        if texts is None:
            self._turn(_side(item)).append(item)
            return
        self._turn("user").extend(map(Text, texts))
        self._open = ""
        if b'"encrypted_content"' in bytes(item.raw):
            self._mark_for_reencoding()

    def _turn(self, role: Literal["user", "assistant"]) -> list[Part]:
        if self._open != role:
            self._open = role
            self._parts = []
            self.turns.append(Turn(role, self._parts))
        return self._parts

    def _message(self, item: _Item, index: int) -> None:
        role = item.role
        if role is None and item.id and item.content is None:
            reference = Raw(encode({"type": "item_reference", "id": item.id}))
            self._turn("assistant").append(Foreign("responses", "item_reference", reference, True))
        elif role is None or item.content is None:
            raise RequestError(f"`input[{index}]` has no `{'content' if role else 'role'}`, which a message needs.")
        elif role == "assistant":
            self._turn(role).extend(_parts(item.content, index, item.phase or "", item.id or ""))
        elif role == "user":
            self._turn(role).extend(_parts(item.content, index))
            self._open = ""
        else:
            self.turns.append(Turn("system", [*_parts(item.content, index)], "", role))
            self._open = ""

    def _call(self, item: _Item, index: int) -> None:
        id = item.call_id or item.id
        if not id or not item.name:
            raise RequestError(f"`input[{index}]` has no `{'name' if id else 'call_id'}`, which a tool call needs.")
        parts = self._turn("assistant")
        custom = item.type == "custom_tool_call"
        arguments = item.input if custom else item.arguments or "{}"
        seal = _take_call_seal(parts) if parts else None
        parts.append(ToolCall(id, item.name, arguments, item.namespace or "", custom, seal, item_id=item.id or ""))
        if not (custom or item.arguments):
            self._mark_for_reencoding()

    def _result(self, item: _Item, index: int) -> None:
        if item.output == parsing.NULL:
            raise RequestError(f"`input[{index}]` has no `output`, which a tool's result needs.")
        self._turn("user").append(ToolResult(item.call_id or "", undecoded(item.output) or _output(item.output, index)))


def _items(raw: Raw, first: int) -> Sequence[_Item | Foreign]:
    """Decodes the items, in one typed pass unless something is wrong or of an unknown type."""
    if raw == parsing.NULL:
        return []
    try:
        given = _INPUT.decode(raw)
    except DecodeError:
        raws = cast("list[Raw]", parsing.value(raw, "input", _LOOSE_INPUT))
    else:
        return [wire.Item(role="user", content=given)] if isinstance(given, str) else given
    loose = common.entries(raws, "input", _LOOSE_ITEM, wire.ITEM_TYPES, "responses", item=True)
    for index, item in enumerate(loose):
        if isinstance(item, wire.Item) and isinstance(item.content, list):
            cast("_Item", item).content = _blocks(item.content, f"input[{first + index}].content")
    return cast("list[_Item | Foreign]", loose)


def _blocks(raws: list[Raw], place: str) -> _Content:
    return common.entries(raws, place, _BLOCK, wire.BLOCK_TYPES, "responses")


def _output(raw: Raw, index: int) -> list[Text | Media | Foreign]:
    place = f"input[{index}].output"
    output = parsing.value(raw, place, _LOOSE_INPUT)
    return [Text(output)] if isinstance(output, str) else _parts(_blocks(output, place), index)


def _readable(item: Foreign, place: str) -> list[str] | None:
    """The texts of a message between Codex's agents, or of a compaction made here. None when any is ciphertext."""
    if item.type not in ("agent_message", "compaction"):
        return None
    sealed = parsing.value(item.raw, place, _SEALED)
    if item.type == "compaction":
        summary = compaction.summary_in(sealed.encrypted_content or "")
        return None if summary is None else [summary]
    if any(_CIPHERTEXT.fullmatch(part.encrypted_content or "") for part in sealed.content):
        return None
    return [part.text or part.encrypted_content or "" for part in sealed.content]


def _side(item: Foreign) -> Literal["user", "assistant"]:
    """Whose turn an item of a type without a neutral form belongs to."""
    kind = item.type
    if kind == "tool_search_output" and parsing.OBJECT.decode(item.raw).get("execution") == Raw(b'"client"'):
        return "user"
    answers = kind.endswith(("_output", "_response", "_trigger", "_message", "_reminder", "_update"))
    return "user" if answers and kind not in _SERVER_OUTPUTS else "assistant"


def _take_call_seal(parts: list[Part]) -> Seal | None:
    """Removes and returns the next call's Gemini signature, which travels in an empty reasoning item before it."""
    last = parts[-1]
    if isinstance(last, Reasoning) and last.seal and last.seal.dialect == "gemini" and not last.text:
        parts.pop()
        return last.seal
    return None


def _reasoning(item: _Item) -> Reasoning:
    full = "".join(block.text or "" for block in item.content if isinstance(block, wire.Block)) if item.content else ""
    text = full or "\n\n".join([summary.text for summary in item.summary or ()])
    field = "content" if full else ""
    id = "" if not item.id or item.id.startswith(wire.OWN_REASONING) else item.id
    if item.encrypted_content:
        return Reasoning(text, seals.unpack(item.encrypted_content, "responses", id=id), field)
    return Reasoning(text, field=field, item_id=id)


def _parts(content: str | _Content, index: int, phase: str = "", id: str = "") -> list[Text | Media | Foreign]:
    if isinstance(content, str):
        return [Text(content, phase=phase, item_id=id) if phase or id else Text(content)]
    parts: list[Text | Media | Foreign] = []
    for block in content:
        if isinstance(block, Foreign):
            parts.append(block)
        elif block.text is not None:
            parts.append(Text(block.text, phase=phase, item_id=id, breakpoint=block.prompt_cache_breakpoint or None))
        elif block.type == "refusal":
            parts.append(Text(block.refusal, phase=phase, item_id=id))
        else:
            parts.append(_attachment(block, index))
    return parts


def _attachment(block: wire.Block, index: int) -> Text | Media:
    match block.type:
        case "input_image" if block.image_url:
            return common.linked("image", block.image_url, block.detail)
        case "input_image" if block.file_id:
            return Media("image", file_id=block.file_id, detail=block.detail or "")
        case "input_file":
            return common.attached(block.file_data or block.file_url, block.file_id, block.filename)
        case "input_audio" if block.input_audio:
            return block.input_audio.media()
        case "input_audio" if block.audio_url:
            origin = (
                Foreign("responses", "input_audio", Raw(encode({"format": block.format}))) if block.format else None
            )
            return replace(common.linked("audio", block.audio_url, None), origin=origin)
    member = {"input_image": "image_url", "input_audio": "input_audio"}.get(block.type, "text")
    raise RequestError(f"`input[{index}]` has a part of type `{block.type}` without its `{member}`.")
