"""The neutral request. Each dialect decodes to it and encodes from it.

A request may be tried on several models, so nothing edits one in place: use `msgspec.structs.replace`.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Raw, Struct

from pointsman.terms import Dialect, Effort, ProviderDialect

Cache: TypeAlias = Literal["5m", "1h"] | None
"""A cache marker, as its lifetime."""


class Seal(Struct, frozen=True, gc=False):
    """Opaque reasoning state: a signature or an encrypted item. Only its issuer can read it."""

    dialect: ProviderDialect
    """The issuer's dialect, which need not be the dialect that carried it."""
    data: str
    id: str = ""
    """The id of a Responses reasoning item; `format:id` for a Chat reasoning detail."""
    redacted: bool = False
    """It is the whole reasoning, encrypted: a Messages `redacted_thinking` block, or Converse's `redactedContent`."""


class Text(Struct, frozen=True, gc=False):
    """A piece of text in a turn."""

    text: str
    cache: Cache = None
    seal: Seal | None = None
    phase: str = ""
    """The `phase` of a Responses assistant message."""
    origin: "Foreign | None" = None
    """Its wire form, where that says more than the neutral fields do. Only the same dialect reads it."""
    item_id: str = ""
    """The id of the Responses item that held it."""
    breakpoint: Raw | None = None
    """OpenAI's `prompt_cache_breakpoint`."""


class Media(Struct, frozen=True, gc=False):
    """An image, a document, audio or video.

    Exactly one of `data`, `url` and `file_id` is set. A plain-text document decodes to `Text`.
    """

    kind: Literal["image", "pdf", "audio", "video", "file"]
    mime: str = ""
    data: str = ""
    """Standard base64."""
    url: str = ""
    file_id: str = ""
    """Stored at a provider of the request's own dialect."""
    name: str = ""
    detail: str = ""
    cache: Cache = None
    origin: "Foreign | None" = None


class Reasoning(Struct, frozen=True, gc=False):
    """The model's reasoning in an earlier turn: its text, its seal or both."""

    text: str = ""
    seal: Seal | None = None
    field: str = ""
    """Where the request's own dialect held text that has no seal."""
    item_id: str = ""
    """The id of a Responses item that has no seal, because its provider stores it."""


class ToolCall(Struct, frozen=True, gc=False):
    """The model's call of one tool."""

    id: str
    """Never empty: where the wire has none, the decoder derives one that is the same on every turn."""
    name: str
    arguments: str = "{}"
    """JSON text, or the free text of a custom tool."""
    namespace: str = ""
    custom: bool = False
    seal: Seal | None = None
    cache: Cache = None
    origin: "Foreign | None" = None
    item_id: str = ""


class Foreign(Struct, frozen=True, gc=False):
    """A block, item or tool that only one dialect has. It encodes as it came, and only in that dialect."""

    dialect: Dialect
    type: str
    raw: Raw
    item: bool = False
    """It stands beside messages on the wire, not inside one."""


class ToolResult(Struct, frozen=True, gc=False):
    """What a tool returned for one call."""

    call_id: str
    content: Sequence[Text | Media | Foreign]
    """A list, or a `ToolOutput`, which the request's path passes on without reading."""
    is_error: bool = False
    cache: Cache = None
    origin: Foreign | None = None


Part: TypeAlias = Text | Media | Reasoning | ToolCall | ToolResult | Foreign


class Turn(Struct, frozen=True, gc=False):
    """One message of a conversation: a role and its parts.

    Parallel calls share one assistant turn. Their results share the next user turn, and open it.
    """

    role: Literal["system", "user", "assistant"]
    parts: list[Part]
    name: str = ""
    wire_role: str = ""
    """What the request's own dialect called a system turn: `system` or `developer`."""
    origin: Foreign | None = None
    """The message's members that have no neutral field, as one object."""
    effort: Effort | None = None
    """The effort from here on, where a Messages system message sets it."""
    needs_reencoding: bool = False
    """It came in a form that strict providers refuse, so its bytes cannot be forwarded."""


class Tool(Struct, frozen=True, gc=False):
    """A function that the model may call, and the caller runs."""

    name: str
    description: str = ""
    schema: Raw | None = None
    """JSON Schema of the arguments."""
    strict: bool | None = None
    namespace: str = ""
    custom: bool = False
    """It takes free text, not JSON."""
    grammar: Raw | None = None
    """A custom tool's `format`, in the Responses shape."""
    deferred: bool = False
    cache: Cache = None
    origin: Foreign | None = None
    namespace_description: str = ""
    inline: bool = False
    """It was offered in a Responses `additional_tools` item."""


class ToolChoice(Struct, frozen=True, gc=False):
    """Whether the model may or must call a tool, and which."""

    mode: Literal["auto", "none", "required"]
    names: tuple[str, ...] = ()
    """When set, only these tools may be called. `required` with one name forces that tool."""
    foreign: Foreign | None = None
    """A forced hosted tool."""


class OutputFormat(Struct, frozen=True, gc=False):
    """The answer must be JSON."""

    schema: Raw | None = None
    name: str = ""
    strict: bool | None = None
    description: str = ""


class Request(Struct, frozen=True, gc=False, kw_only=True):
    """One call to a model, in no dialect's shape."""

    dialect: Dialect
    model: str
    turns: Sequence[Turn]
    """Instructions are `system` turns, wherever they stand. See `wire/history.py` before walking them all."""
    stream: bool = False
    json_array: bool = False
    """A Gemini stream without `alt=sse`."""
    stream_usage: bool = True
    """False for a Chat caller that did not ask for usage in its stream."""
    tools: list[Tool] = []
    hosted_tools: list[Foreign] = []
    tool_choice: ToolChoice | None = None
    parallel_calls: bool | None = None
    output_format: OutputFormat | None = None
    max_output: int | None = None
    effort: Effort | None = None
    effort_auto: bool = False
    """The caller wrote `auto` as the effort."""
    thinking_budget: int | None = None
    """Set when the caller gave a budget; `effort` is then the nearest level."""
    show_reasoning: bool = False
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop: list[str] = []
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    user: str = ""
    cache_key: str = ""
    extras: dict[str, Raw] = {}
    """Settings with no neutral field, by wire name (dotted when nested). See `wire/unsupported.py`."""
    fields: dict[str, Raw] = {}
    """The top level of the body as it came, for forwarding in the same dialect."""
    size: int = 0
    """Bytes in the body."""
    edited: bool = False
    """`turns` or `tools` no longer match `fields`."""
