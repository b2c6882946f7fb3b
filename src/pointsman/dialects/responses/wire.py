"""The shapes of a Responses request."""

from collections.abc import Sequence
from typing import Generic, Literal, TypeVar, get_args

from msgspec import Raw, Struct

from pointsman.dialects.openai.common import Audio, Name, Schema
from pointsman.dialects.wire.near_forms.blocks import BORROWED
from pointsman.dialects.wire.parsing import ABSENT, NULL

B = TypeVar("B", covariant=True)

BlockType = Literal[
    "input_text", "output_text", "text", "reasoning_text", "refusal", "input_image", "input_file", "input_audio"
]
ItemType = Literal[
    "message",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    "reasoning",
    "additional_tools",
]
ToolType = Literal["function", "custom", "namespace"]
BLOCK_TYPES = frozenset(get_args(BlockType)) | BORROWED["responses"]
ITEM_TYPES = frozenset(get_args(ItemType))
TOOL_TYPES = frozenset(get_args(ToolType))

OWN_REASONING = "rs_pm"
"""Opens the id of a reasoning item written here, which no provider has stored."""


class Block(Struct, gc=False):
    """One part of an item's content."""

    type: BlockType
    text: str | None = None
    prompt_cache_breakpoint: Raw = ABSENT
    refusal: str = ""
    image_url: str | None = None
    detail: str | None = None
    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None
    input_audio: Audio | None = None
    audio_url: str | None = None
    format: Raw = ABSENT


class Sealed(Struct, gc=False):
    """An item, or one of its parts, that may hold `encrypted_content`."""

    text: str | None = None
    encrypted_content: str | None = None
    content: "list[Sealed]" = []


class Summary(Struct, gc=False):
    """One part of a reasoning item's summary."""

    text: str = ""


class Item(Struct, Generic[B], gc=False):
    """An entry of `input`. `B` is the type of its content's parts."""

    type: ItemType = "message"
    id: str | None = None
    role: Literal["user", "assistant", "system", "developer"] | None = None
    content: str | Sequence[B] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str = ""
    output: Raw = NULL
    input: str = ""
    namespace: str | None = None
    phase: str | None = None
    summary: list[Summary] | None = None
    encrypted_content: str | None = None
    tools: list[Raw] | None = None


class ToolSpec(Struct, gc=False):
    """An entry of `tools`."""

    type: ToolType
    name: Name
    description: str | None = None
    parameters: Raw = ABSENT
    strict: bool | None = None
    defer_loading: bool | None = None
    format: Raw = ABSENT
    tools: list[Raw] | None = None


class Named(Struct, gc=False):
    """A tool as a tool choice names it."""

    type: str
    name: str | None = None


class Choice(Named, gc=False):
    """A `tool_choice` that is an object."""

    mode: Literal["auto", "required"] = "auto"
    tools: list[Named] = []


class Format(Schema, gc=False, kw_only=True):
    """The `format` of the answer's text."""

    type: Literal["text", "json_object", "json_schema"]


class TextOptions(Struct, gc=False):
    """The `text` object."""

    format: Format | None = None


class ReasoningOptions(Struct, frozen=True, gc=False):
    """The `reasoning` object."""

    effort: str | None = None
    summary: str | None = None


class ConfigurationUpdate(Struct, gc=False):
    """An item that changes settings from its place on."""

    reasoning: ReasoningOptions = ReasoningOptions()
