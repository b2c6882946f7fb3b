"""What becomes of whatever a target's dialect lacks: dropped with a note, retold as text, or refused.

A setting or a hosted tool that no table here names is dropped with a note. A block that none names is retold.
"""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Raw

from pointsman.dialects.request import Foreign, Media, Request, Text
from pointsman.dialects.wire import hosted, parsing
from pointsman.dialects.wire.converse_media import format_of
from pointsman.dialects.wire.objects import ANY
from pointsman.errors import Untranslatable
from pointsman.terms import ProviderDialect

ROUTING = frozenset(
    {"api_base", "base_url", "api_key", "api_version", "azure_endpoint", "custom_llm_provider", "extra_headers"}
)
"""Settings with which other proxies let a caller choose the host or the credential. They are never sent on."""

STORED = frozenset(
    {"previous_response_id", "conversation", "prompt", "thread", "cachedContent", "continuationToken"}
    | {"continuation_token"}
)
"""Settings that point at part of the conversation which only one provider holds, or ask it to hold one."""

STORED_BESIDE = frozenset({"background", "container"})
"""Settings that leave a reply or a sandbox at the provider, though the request holds its whole conversation."""

STORED_BLOCKS = frozenset({"item_reference", "container_upload", "file_search", "fileSearch", "retrieval"})
"""Blocks and hosted tools that read what a provider stores."""


def _beyond_text(kinds: object) -> bool:
    return isinstance(kinds, list) and any(str(kind).lower() != "text" for kind in kinds)


REQUIRED: dict[str, Callable[[object], bool]] = {
    **dict.fromkeys(STORED, bool),
    "n": lambda count: count != 1,
    "generationConfig.candidateCount": lambda count: count != 1,
    "modalities": _beyond_text,
    "generationConfig.responseModalities": _beyond_text,
    "audio": bool,
    "background": bool,
    "functions": bool,
    "compaction": lambda config: config is not None,
}
"""Settings that no other dialect can honour, each with the test of whether its value asks for anything."""

DROPPED_SILENTLY = frozenset(
    {*REQUIRED, "thinking", "enable_thinking", "include_reasoning", "reasoning.enabled", "reasoning.exclude"}
    | {"reasoning.summary", "include", "store", "cache_control"}
)
"""Dropped without a note: neutral fields already say what these do, or they asked for nothing."""

DISPENSABLE = (
    *("stream_options", "store", "user", "metadata", "safety_identifier", "service_tier", "client_metadata"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "context_management", "safeguards"),
    "session_id",
    *("stop", "seed", "presence_penalty", "frequency_penalty", "parallel_tool_calls", "logprobs", "top_logprobs"),
    *("verbosity", "text.verbosity", "reasoning.summary", "include"),
    *("generationConfig.presencePenalty", "generationConfig.frequencyPenalty"),
)
"""What a request can go without when a server refuses it by name."""

OPAQUE = frozenset(
    {
        ("responses", "item_reference"),
        ("responses", "compaction"),
        ("responses", "agent_message"),  # One that can be read is decoded to text.
        ("responses", "compaction_trigger"),
        ("messages", "container_upload"),
    }
)
"""Blocks whose content only their own provider can read."""

MISSING: dict[ProviderDialect, tuple[str, ...]] = {
    "chat": ("top_k",),
    "responses": ("top_k", "seed", "presence_penalty", "frequency_penalty"),
    "messages": ("seed", "presence_penalty", "frequency_penalty"),
    "gemini": ("parallel_calls",),
    "converse": ("top_k", "seed", "presence_penalty", "frequency_penalty", "parallel_calls"),
}
"""The neutral settings that each dialect has no field for."""

MEDIA: dict[ProviderDialect, dict[str, tuple[str, ...]]] = {
    "chat": {"image": ("data", "url"), "pdf": ("data",), "audio": ("data",), "file": ("data",)},
    "responses": dict.fromkeys(("image", "pdf", "file"), ("data", "url")),
    "messages": dict.fromkeys(("image", "pdf"), ("data", "url")),
    "gemini": dict.fromkeys(("image", "pdf", "audio", "video", "file"), ("data", "url")),
    "converse": dict.fromkeys(("image", "pdf", "audio", "video", "file"), ("data",)),
}
"""The media that each dialect carries, and how."""

GOOGLE_STORAGE = ("gs://", "files/", "https://generativelanguage.googleapis.com/")
_UNREADABLE = ("encrypted", "cache_control", "signature", "thoughtSignature", "id", "tool_use_id")
_LONGEST_WORD = 2000


def dialect_only_settings(request: Request) -> list[str]:
    """The settings of `request` that tie it to its own dialect."""
    return [name for name, raw in request.extras.items() if name in REQUIRED and REQUIRED[name](_decoded(raw))]


def stored_settings(request: Request) -> list[str]:
    """The settings with which `request` reads or leaves state at a provider."""
    return [name for name, raw in request.extras.items() if name in STORED | STORED_BESIDE and _decoded(raw)]


def continued_reply(request: Request) -> str:
    """The id of the stored reply that `request` continues, or empty."""
    thread = _decoded(request.extras.get("thread", parsing.NULL))
    found = thread.get("previous_message_id") if isinstance(thread, dict) else None
    found = found or _decoded(request.extras.get("previous_response_id", parsing.NULL))
    return found if isinstance(found, str) else ""


def needs_own_dialect(request: Request) -> bool:
    """Whether the settings or hosted tools of `request` tie it to its own dialect."""
    return bool(dialect_only_settings(request)) or not all(map(hosted.kind_of, hosted.needed(request)))


def is_opaque(part: Foreign) -> bool:
    """Whether what a block says can be read only by its own provider."""
    return (part.dialect, part.type) in OPAQUE


def asks_citations(block: Foreign) -> bool:
    """Whether a Messages document asks the model to cite it."""
    if block.type not in ("document", "search_result"):
        return False
    asked = _decoded(parsing.OBJECT.decode(block.raw).get("citations", parsing.NULL))
    return isinstance(asked, dict) and asked.get("enabled") is True


def check_settings(request: Request, dialect: ProviderDialect) -> None:
    """Raises `Untranslatable` if `request` is bound to its own dialect, which `dialect` is not."""
    if needs_own_dialect(request):
        names = ", ".join(f"`{name}`" for name in dialect_only_settings(request))
        what = names or "A hosted tool that the call depends on"
        raise untranslatable(what, dialect)


def carries(part: Media, dialect: ProviderDialect) -> bool:
    """Whether `dialect` has a form for media that came in another dialect."""
    return _form(part) in MEDIA[dialect].get(part.kind, ()) and (dialect != "converse" or bool(format_of(part)))


def check_media(part: Media, dialect: ProviderDialect) -> None:
    """Raises `Untranslatable` unless `dialect` carries `part`."""
    if not carries(part, dialect):
        form = f"{listed([part.mime])} data".lstrip() if part.data else _form(part)
        raise untranslatable(f"The {part.kind} input, given as {form},", dialect)


def _form(part: Media) -> str:
    return "data" if part.data else "stored file" if part.file_id or part.url.startswith(GOOGLE_STORAGE) else "url"


def retell(part: Foreign, dialect: ProviderDialect) -> Text:
    """A block of another dialect, as text that any model can read. Raises `Untranslatable` for an opaque one."""
    if is_opaque(part):
        raise untranslatable(f"The `{part.type}` item", dialect)
    return Text(f"[{part.type}] {msgspec.json.encode(_readable(_decoded(part.raw))).decode()}\n")


def untranslatable(what: str, dialect: ProviderDialect) -> Untranslatable:
    """The error for something that `dialect` cannot express."""
    return Untranslatable(
        f"{what} has no counterpart in the {dialect} dialect that this model speaks. "
        "Leave it out, or name a model that speaks the request's own dialect."
    )


def _decoded(raw: Raw) -> object:
    return parsing.value(raw, "content", ANY)


def _readable(value: object) -> object:
    if isinstance(value, dict):
        return {name: _readable(it) for name, it in value.items() if it and not name.startswith(_UNREADABLE)}
    if isinstance(value, list):
        return [_readable(it) for it in value]
    if isinstance(value, str) and len(value) > _LONGEST_WORD and " " not in value:
        return "(binary data)"
    return value


def listed(names: Iterable[str]) -> str:
    """Names that a caller chose, as a short and printable part of a note."""
    return ascii(", ".join(names))[1:-1][:200]
