"""Turns as Gemini's `contents`, and neutral parts as its own for requests and replies alike."""

from collections.abc import Iterator
from mimetypes import guess_type

from msgspec.structs import replace

from pointsman.catalog.quirks import Quirks
from pointsman.dialects.gemini.wire import GENERATED_ID_PREFIX, read_part, response_text
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Seal, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire import parsing, seals
from pointsman.dialects.wire.objects import as_object
from pointsman.dialects.wire.tool_output import ToolOutput

Members = dict[str, object]

_USUAL_TYPES = {"image": "image/jpeg", "pdf": "application/pdf", "audio": "audio/mpeg", "video": "video/mp4"}


def encode_turns(turns: list[Turn], quirks: Quirks, *, native: bool, stored: bool) -> list[object]:
    """One content for each turn, or two for a turn with both results and words."""
    contents: list[object] = []
    calls: dict[str, tuple[int, str]] = {}
    for turn in turns:
        if turn.role == "assistant":
            calls = {}
            parts = []
            for part in _resealed(turn.parts) if not native and Reasoning in map(type, turn.parts) else turn.parts:
                if type(part) is ToolCall:
                    calls[part.id] = (len(calls), part.name)
                if written := write_part(part):
                    parts.append(written)
            contents.append({"role": "model", "parts": parts})
        else:
            for parts in _said(turn.parts, calls, native):
                if parts:
                    contents.append({"role": "user", "parts": parts})
    return contents


def _said(parts: list[Part], calls: dict[str, tuple[int, str]], native: bool) -> list[list[object]]:
    """A user's turn, as the parts of one content or two: some models ignore what shares a content with responses."""
    results = [part for part in parts if type(part) is ToolResult]
    if len(results) > 1:  # Without ids, Gemini pairs them by order.
        results.sort(key=lambda result: calls.get(result.call_id, (0, "")))
    responses: list[object] = []
    rest: list[object] = []
    for result in results:
        if result.call_id in calls:
            response, attachments = _write_result(result, calls[result.call_id][1], nested=native)
            responses.append(response)
            rest += attachments
        else:  # A response without its call is refused.
            rest += filter(None, map(write_part, result.content))
    if len(results) < len(parts):
        rest += filter(None, map(write_part, parts))
    return [responses + rest] if native else [responses, rest]


def _resealed(parts: list[Part]) -> Iterator[Part]:
    """Puts back on its part each seal that travelled as reasoning with no words, in a dialect with no place for it."""
    if len(parts) == 1:
        yield from parts
        return
    seal = None
    for part in parts:
        if type(part) is Reasoning and not part.text and part.seal:
            if seal:
                yield Text("", seal=seal)
            seal = part.seal
        elif seal and isinstance(part, Text | ToolCall) and _takes_seal(part):
            yield replace(part, seal=seal)
            seal = None
        else:
            yield part
    if seal:
        yield Text("", seal=seal)  # As Gemini streams the seal of its text.


def _takes_seal(part: Text | ToolCall) -> bool:
    return part.seal in (None, seals.SKIP)


def signed(members: Members, seal: Seal | None) -> Members:
    """Returns `members` with `seal`, if there is one, as their signature."""
    if seal:
        members["thoughtSignature"] = seals.pack(seal, "gemini")
    return members


def merged_with_origin(origin: Foreign | None, members: Members) -> Members:
    """Returns `members`, over whatever else they came with."""
    return {**parsing.OBJECT.decode(origin.raw), **members} if origin and origin.dialect == "gemini" else members


def write_part(part: Part) -> object:
    """Gemini's form of `part`. None for one that says nothing, which it would refuse."""
    if type(part) is Text:
        if part.origin and part.origin.dialect == "gemini" and read_part(part.origin.raw, "part") == part:
            return part.origin.raw
        return signed({"text": part.text}, part.seal) if part.text or part.seal else None
    if type(part) is ToolCall:
        return signed({"functionCall": _identified(part.id, part.name, "args", as_object(part.arguments))}, part.seal)
    if isinstance(part, Reasoning):
        return signed({"text": part.text, "thought": True}, part.seal) if part.text or part.seal else None
    if isinstance(part, Media):
        return merged_with_origin(part.origin, _media(part))
    return part.raw if isinstance(part, Foreign) and part.dialect == "gemini" else None


def _write_result(result: ToolResult, name: str, nested: bool) -> tuple[Members, list[object]]:
    """The response, and the attachments to send after it. Only newer models take them `nested` inside it."""
    key = "error" if result.is_error else "output"
    if type(result.content) is ToolOutput and not result.origin:
        return {"functionResponse": _identified(result.call_id, name, "response", {key: result.content.raw})}, []
    texts = []
    attachments: list[object] = []
    for part in result.content:
        if isinstance(part, Text) and not (nested and part.origin):
            texts.append(part.text)
        elif written := write_part(part):
            attachments.append(written)
    text = "\n".join(texts)
    # Even a text that is JSON stays a string: in an object, Gemini would read `$ref` as naming an attachment.
    response: object = {key: text}
    origin = result.origin
    if origin and origin.dialect == "gemini" and origin.raw != parsing.NULL and response_text(origin.raw)[0] == text:
        response = origin.raw
    members = _identified(result.call_id, name, "response", response)
    if nested and attachments:
        return {"functionResponse": members | {"parts": attachments}}, []
    return {"functionResponse": members}, attachments


def _identified(id: str, name: str, key: str, value: object) -> Members:
    return {"name": name, key: value} if id.startswith(GENERATED_ID_PREFIX) else {"id": id, "name": name, key: value}


def _media(media: Media) -> Members:
    uri = media.url or media.file_id
    mime = media.mime or guess_type(uri or media.name)[0] or _USUAL_TYPES.get(media.kind)
    if media.data:
        return {"inlineData": {"mimeType": mime or "application/octet-stream", "data": media.data}}
    return {"fileData": {"mimeType": mime, "fileUri": uri} if mime else {"fileUri": uri}}
