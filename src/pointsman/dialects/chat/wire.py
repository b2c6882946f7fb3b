"""The shapes of a Chat request, and those that replies share with it."""

from typing import Literal, get_args

from msgspec import Raw, Struct

from pointsman.dialects.openai.common import Audio, Name, Schema
from pointsman.dialects.request import Foreign
from pointsman.dialects.wire.markers import Marker
from pointsman.dialects.wire.near_forms.blocks import BORROWED
from pointsman.dialects.wire.parsing import ABSENT, NULL

BlockType = Literal["text", "refusal", "thinking", "image_url", "video_url", "input_audio", "file", "document_url"]
ToolType = Literal["function", "custom"]
BLOCK_TYPES = frozenset(get_args(BlockType)) | BORROWED["chat"]
TOOL_TYPES = frozenset(get_args(ToolType)) | {"namespace"}
"""A block or a tool of one of these types must be valid. Another dialect's is refused, and then respelled."""

DOCUMENT_URL = Foreign("chat", "document_url", NULL)
"""The origin of a file that came in Mistral's form, the only one that Mistral takes."""


class Link(Struct, gc=False):
    """An `image_url` or a `video_url`."""

    url: str
    detail: str | None = None


class File(Struct, gc=False):
    """The `file` of a content part: its data, or its id at the provider."""

    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class Thought(Struct, gc=False):
    """One piece of a `thinking` block that is a list."""

    text: str = ""


def thought_text(thinking: str | list[Thought]) -> str:
    """The text of a `thinking` block, which Mistral writes as a list."""
    return thinking if isinstance(thinking, str) else "".join(thought.text for thought in thinking)


class Block(Struct, gc=False):
    """One part of a message's content."""

    type: BlockType
    text: str | None = None
    cache_control: Marker | None = None
    prompt_cache_breakpoint: Raw = ABSENT
    refusal: str = ""
    thinking: str | list[Thought] = ""
    image_url: str | Link | None = None
    video_url: str | Link | None = None
    input_audio: Audio | None = None
    file: File | None = None
    document_url: str | None = None
    document_name: str | None = None


class Detail(Struct, gc=False):
    """An entry of `reasoning_details`."""

    text: str | None = None
    summary: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    format: str | None = None


class Signed(Struct, gc=False):
    """The `google` object, which holds a signature."""

    thought_signature: str | None = None


class Extra(Struct, gc=False):
    """Where Google's compatible endpoint keeps a signature."""

    google: Signed | None = None


class Function(Struct, gc=False):
    """The function that a tool call names, with its arguments."""

    name: str
    arguments: str | dict[str, Raw] | None = None


class Custom(Struct, gc=False):
    """The free-text tool that a call names, with its input."""

    name: str
    input: str = ""


class Call(Struct, gc=False):
    """An entry of `tool_calls`."""

    id: str | None = None
    function: Function | None = None
    custom: Custom | None = None
    extra_content: Extra | None = None
    cache_control: Marker | None = None


class Message(Struct, gc=False):
    """An entry of `messages`."""

    role: Literal["user", "assistant", "tool", "system", "developer", "function"]
    content: Raw = NULL
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Detail] | None = None
    refusal: str | None = None
    function_call: Function | None = None
    prefix: bool | None = None
    partial: bool | None = None
    """This and `prefix` are how some servers are asked to continue the assistant's message."""
    extra_content: Extra | None = None
    cache_control: Marker | None = None


class Grammar(Struct, gc=False):
    """The `format` of a free-text tool."""

    type: str
    grammar: dict[str, Raw] = {}


class Definition(Struct, gc=False):
    """A function or a free-text tool, as it is offered or chosen."""

    name: Name
    description: str | None = None
    parameters: Raw = ABSENT
    strict: bool | None = None
    format: Grammar | None = None


class ToolSpec(Struct, gc=False):
    """An entry of `tools`."""

    type: ToolType = "function"
    function: Definition | None = None
    custom: Definition | None = None
    cache_control: Marker | None = None


class Allowed(Struct, gc=False):
    """The `allowed_tools` of a tool choice."""

    tools: list[ToolSpec]
    mode: Literal["auto", "required"] = "auto"


class Choice(Struct, gc=False):
    """A `tool_choice` that is an object."""

    type: str = "function"
    function: Definition | None = None
    custom: Definition | None = None
    allowed_tools: Allowed | None = None


class Format(Struct, gc=False):
    """The `response_format` object."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema | None = None


class ReasoningOptions(Struct, frozen=True, gc=False):
    """OpenRouter's `reasoning` object."""

    effort: str | None = None
    max_tokens: int | None = None
    enabled: bool | None = None
    exclude: bool | None = None


class Thinking(Struct, frozen=True, gc=False):
    """The `thinking` object of DeepSeek and Z.ai."""

    type: str = ""


class StreamOptions(Struct, frozen=True, gc=False):
    """The `stream_options` object."""

    include_usage: bool | None = None
