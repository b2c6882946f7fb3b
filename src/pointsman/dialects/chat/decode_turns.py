"""Chat `messages` as turns."""

from collections import deque
from collections.abc import Sequence
from typing import cast

from msgspec import DecodeError, Raw
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.chat import wire
from pointsman.dialects.chat.details import detail_seal, extra_seal
from pointsman.dialects.openai import common
from pointsman.dialects.request import Cache, Foreign, Media, Part, Reasoning, Seal, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.decoding import Transcript
from pointsman.dialects.wire.history import instruction_count
from pointsman.dialects.wire.markers import lifetime
from pointsman.dialects.wire.objects import opens
from pointsman.dialects.wire.tool_output import undecoded
from pointsman.errors import RequestError

_MESSAGES: Decoder[list[wire.Message] | None] = Decoder(list[wire.Message] | None)
_CONTENT: Decoder[str | list[wire.Block] | None] = Decoder(str | list[wire.Block] | None)
_LOOSE_CONTENT: Decoder[str | list[Raw]] = Decoder(str | list[Raw])
_BLOCK = Decoder(wire.Block)


def decode_turns(raw: Raw, first: int) -> Transcript:
    """Decodes `messages`. Tool messages, and a user's message just after them, make one user turn."""
    turns: list[Turn] = []
    roles: list[str] = []
    unnamed: deque[str] = deque()  # The ids derived for this step's calls that had none, until their results come.
    results: list[Part] | None = None
    messages = parsing.value(raw, "messages", _MESSAGES)
    for index, message in enumerate(messages or (), first):
        role = message.role
        if role == "tool" or role == "function":
            if results is None:
                results = []
                turns.append(Turn("user", results))
            results.append(_result(message, index, unnamed))
            roles.append("user")
            continue
        if role == "assistant":
            if unnamed and roles[-1] != role:
                unnamed.clear()
            turn = _assistant(message, index, unnamed)
            last = turns[-1].parts if turns else None
            if last and type(last[-1]) is ToolCall:  # Some clients send each parallel call as a message.
                last += turn.parts
                turns[-1] = replace(turns[-1], needs_reencoding=True)
            else:
                turns.append(turn)
        elif role != "user":
            turns.append(Turn("system", _content(message, index), message.name or "", role))
        elif results is None or message.name:
            turns.append(Turn("user", _content(message, index), message.name or ""))
        else:
            results += _content(message, index)
        roles.append(turns[-1].role)
        results = None
    if not turns:
        raise RequestError("The request needs `messages`, with at least one message.")
    return Transcript(turns, roles, instruction_count(turns))


def _blocks(raw: Raw, index: int) -> str | Sequence[wire.Block | Foreign] | None:
    """A message's content, in one typed pass unless something is wrong or a block is of an unknown type."""
    try:
        return _CONTENT.decode(raw)
    except DecodeError:
        place = f"messages[{index}].content"
        loose = cast("list[Raw]", parsing.value(raw, place, _LOOSE_CONTENT))
    return common.entries(loose, place, _BLOCK, wire.BLOCK_TYPES, "chat")


def _content(message: wire.Message, index: int) -> list[Part]:
    content = _blocks(message.content, index)
    parts: list[Part]
    if isinstance(content, str):
        parts = [Text(content)] if content else []
    elif content is None:
        if message.role == "user":
            raise RequestError(f"`messages[{index}]` has no `content`, which a user message needs.")
        return []
    else:
        parts = [block if isinstance(block, Foreign) else _part(block, index) for block in content]
    if message.cache_control and parts and isinstance(parts[-1], Text | Media):
        parts[-1] = replace(parts[-1], cache=lifetime(message.cache_control))
    return parts


def _part(block: wire.Block, index: int) -> Part:
    cache = lifetime(block.cache_control)
    match block.type:
        case "text" if block.text is not None:
            return Text(block.text, cache, breakpoint=block.prompt_cache_breakpoint or None)
        case "refusal":
            return Text(block.refusal, cache)
        case "thinking":
            return Reasoning(wire.thought_text(block.thinking), field="content")
        case "image_url" | "video_url" if link := block.image_url or block.video_url:
            link = wire.Link(link) if isinstance(link, str) else link
            return common.linked("image" if block.image_url else "video", link.url, link.detail, cache)
        case "input_audio" if block.input_audio:
            return block.input_audio.media()
        case "file" if block.file:
            return common.attached(block.file.file_data, block.file.file_id, block.file.filename, cache)
        case "document_url" if block.document_url:
            document = common.attached(block.document_url, None, block.document_name, cache)
            return replace(document, origin=wire.DOCUMENT_URL)
    raise RequestError(f"`messages[{index}].content` has a part of type `{block.type}` without its `{block.type}`.")


def _result(message: wire.Message, index: int, unnamed: deque[str]) -> ToolResult:
    call_id = message.tool_call_id
    if not call_id:
        if not unnamed:
            raise RequestError(f"`messages[{index}]` has no `tool_call_id`, which a tool message needs.")
        call_id = unnamed.popleft()
    if not message.cache_control:
        if output := undecoded(message.content):
            return ToolResult(call_id, output)
        if opens(message.content) == '"':
            return ToolResult(call_id, [Text(parsing.STR.decode(message.content))])
    cache: Cache = None
    content: list[Text | Media | Foreign] = []
    for part in _content(message, index):
        if isinstance(part, Text | Media):
            cache = part.cache or cache
            content.append(replace(part, cache=None))
        elif isinstance(part, Foreign):
            content.append(part)
    return ToolResult(call_id, content, cache=cache)


def _assistant(message: wire.Message, index: int, unnamed: deque[str]) -> Turn:
    parts = _content(message, index)
    needs_reencoding = message.tool_calls == []
    if message.refusal and not parts:
        parts.append(Text(message.refusal))
    call_seals: dict[str, Seal] = {}
    if message.reasoning_content or message.reasoning or message.reasoning_details or message.extra_content:
        parts[:0] = _reasoning(message, call_seals)
    calls = [wire.Call(function=message.function_call)] if message.function_call else message.tool_calls
    for call in calls or ():
        id = call.id
        if not id:
            unnamed.append(id := "call_" + ids.derive(index, len(parts)))
            needs_reencoding |= not message.function_call
        seal = extra_seal(call.extra_content) if call.extra_content else call_seals.get(id)
        if function := call.function:
            given = function.arguments or "{}"
            needs_reencoding |= not (function.arguments and isinstance(given, str))
            arguments = given if isinstance(given, str) else encode(given).decode(errors="replace")
            parts.append(ToolCall(id, function.name, arguments, "", False, seal, lifetime(call.cache_control)))
        elif call.custom:
            parts.append(ToolCall(id, call.custom.name, call.custom.input, custom=True, seal=seal))
        else:
            raise RequestError(f"`messages[{index}].tool_calls` has a call without its `function`.")
    origin = None
    if message.prefix or message.partial:
        origin = Foreign("chat", "message", Raw(encode({"prefix" if message.prefix else "partial": True})))
    return Turn("assistant", parts, message.name or "", origin=origin, needs_reencoding=needs_reencoding)


def _reasoning(message: wire.Message, call_seals: dict[str, Seal]) -> list[Reasoning]:
    """The message's reasoning. Seals that belong to its calls go into `call_seals`."""
    parts: list[Reasoning] = []
    call_ids = {call.id for call in message.tool_calls or ()}
    pieces: list[str] = []
    for detail in message.reasoning_details or ():
        pieces.append(detail.text or detail.summary or "")
        if (seal := detail_seal(detail)) is None:
            continue
        if detail.id and detail.id in call_ids and seal.dialect != "chat":
            call_seals[detail.id] = seal
        else:
            parts.append(Reasoning("".join(pieces), seal))
            pieces.clear()
    field = "reasoning_content" if message.reasoning_content else "reasoning"
    plain = message.reasoning_content or message.reasoning
    if plain and not any(part.text for part in parts):
        parts.insert(0, Reasoning(plain, field=field))
    elif unsealed := "".join(pieces):
        parts.append(Reasoning(unsealed, field=field))
    if seal := extra_seal(message.extra_content):
        parts.append(Reasoning(seal=seal))
    return parts
