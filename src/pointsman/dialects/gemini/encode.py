"""A neutral request as a generateContent body."""

from urllib.parse import quote

from msgspec import Raw
from msgspec.json import encode
from msgspec.structs import replace

from pointsman.catalog.quirks import Quirks
from pointsman.dialects.gemini import spelling, thinking
from pointsman.dialects.gemini.decode import CALLING, GENERATION
from pointsman.dialects.gemini.encode_turns import Members, encode_turns, merged_with_origin, write_part
from pointsman.dialects.request import Request, Tool, Turn
from pointsman.dialects.wire import forwarding
from pointsman.dialects.wire.content import Content
from pointsman.dialects.wire.forwarding import Settings

__all__ = ["encode_request", "encode_tools", "encode_turns", "forward_request", "misplaces_reasoning", "path"]

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_GROUPS = frozenset({"generationConfig", "toolConfig", "functionCallingConfig"})


def path(request: Request) -> str:
    """Returns what follows the provider's base URL."""
    model = quote(request.model.removeprefix("models/"), safe="@")
    if not request.stream:
        return f"/models/{model}:generateContent"
    return f"/models/{model}:streamGenerateContent?alt=sse"


def encode_request(request: Request, quirks: Quirks, content: Content) -> dict[str, object]:
    """The whole body, from `content` and the neutral settings."""
    system = [written for turn in content.instructions for part in turn.parts if (written := write_part(part))]
    conversation: Settings = {
        "systemInstruction": {"parts": system} if system else None,
        "tools": content.tools,
        "contents": content.turns,
    }
    settings = _settings(request) | thinking.settings(request, quirks) | request.extras | conversation
    return forwarding.patch({}, {name: value for name, value in settings.items() if value is not None})


def encode_tools(tools: list[Tool], quirks: Quirks, *, native: bool) -> list[object]:
    """The functions, as entries of `tools`."""
    return [{"functionDeclarations": list(map(_declaration, tools))}] if tools else []


def misplaces_reasoning(turns: list[Turn], quirks: Quirks, *, stored: bool) -> bool:
    """Returns False, since the dialect has one place for reasoning."""
    return False


def forward_request(request: Request, original: Request, quirks: Quirks) -> dict[str, object]:
    """The caller's own body, with the settings that fitting has changed."""
    fields = _respelled(original.fields)  # In camelCase, so that a setting is changed under one spelling.
    body = forwarding.rewrite(request, replace(original, fields=fields), _settings)
    if request.output_format != original.output_format:  # It has been written anew, under one of its three names.
        body = forwarding.patch(body, {GENERATION + "responseSchema": None, GENERATION + "responseFormat": None})
        body = forwarding.patch(body, _output_settings(request))
    if "model" in body:  # The path names the model, and Gemini refuses a body that names another.
        body["model"] = f"models/{request.model.removeprefix('models/')}"
    reasoning = thinking.settings(request, quirks)
    if reasoning != thinking.settings(original, Quirks()) or original.effort_auto:
        body = forwarding.patch(body, reasoning)
    return dict(original.fields) if body == fields else body


def _respelled(members: dict[str, Raw]) -> dict[str, Raw]:
    return {
        key: Raw(encode(_respelled(spelling.members(raw, key)))) if key in _GROUPS else raw
        for key, raw in spelling.camel(members).items()
    }


def _settings(request: Request) -> Settings:
    choice = request.tool_choice if request.tools else None
    names = choice.names if choice and choice.mode != "none" else ()
    return {
        GENERATION + "maxOutputTokens": request.max_output,
        GENERATION + "temperature": request.temperature,
        GENERATION + "topP": request.top_p,
        GENERATION + "topK": request.top_k,
        GENERATION + "seed": request.seed,
        GENERATION + "presencePenalty": request.presence_penalty or None,  # Most models refuse any penalty.
        GENERATION + "frequencyPenalty": request.frequency_penalty or None,
        GENERATION + "stopSequences": request.stop or None,
        **_output_settings(request),
        CALLING + "mode": choice and ("VALIDATED" if names and choice.mode == "auto" else _MODES[choice.mode]),
        CALLING + "allowedFunctionNames": names or None,
    }


def _output_settings(request: Request) -> Settings:
    output = request.output_format
    return {
        GENERATION + "responseMimeType": output and "application/json",
        GENERATION + "responseJsonSchema": output and output.schema,
    }


def _declaration(tool: Tool) -> Members:
    members: Members = {"name": tool.name, "description": tool.description}
    if tool.schema is not None:
        members["parametersJsonSchema"] = tool.schema
    return merged_with_origin(tool.origin, members)
