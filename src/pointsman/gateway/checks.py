"""What a request may not ask of a model, or of an account that many tenants share."""

from collections.abc import Iterable

from msgspec import Raw, json
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.dialects import Measure
from pointsman.dialects.nonchat.request import EmbeddingRequest
from pointsman.dialects.request import Foreign, Media, Part, Request, ToolResult, Turn
from pointsman.dialects.wire import history, parsing, unsupported
from pointsman.dialects.wire.tool_output import ToolOutput
from pointsman.errors import Failure, RequestError, Untranslatable, UpstreamError
from pointsman.gateway.served import ServedModel

_REROUTING = frozenset({"model", "models", "fallbacks", "route"})
"""With these, some providers answer from another model than the one named. Servers written in Go ignore their case."""
_UNSET = (b"false", b'""', b"[]", b"{}")
_ENCRYPTED = "reasoning.encrypted_content"
_ANY = json.Decoder()
_NAMES = json.Decoder(list[str])
_RECORDS_OF_CALLS = ("_call", "_tool_use", "_tool_result")
"""The ends of the types of blocks that tell what a tool did. No provider opens the files that they name."""
_NOUNS = {"vision": "images", "pdf": "PDF files", "tools": "tools"}


def check_self_contained(request: Request) -> None:
    """Refuses whatever a request only points at. That has no size to reserve for, and may be another tenant's."""
    if stored := unsupported.stored_settings(request):
        raise _stored_elsewhere(stored[0])
    for name, raw in request.extras.items():
        if name.lower() in _REROUTING and bytes(raw) not in _UNSET:
            raise RequestError(f"A gateway serves exactly the model asked for, so leave out `{name}`.")
    for name in request.extras.keys() & {"extra_body", "google"}:  # Where a Chat request to Google names a cache.
        if _holds_text(parsing.value(request.extras[name], name, _ANY), {"cached_content", "cachedContent"}):
            raise _stored_elsewhere("cached_content")
    _check_parts(request.hosted_tools)
    instructions, recent = history.instructions_and_recent(request.turns)
    _check_turns(history.fold(request.turns, "self-contained", _check_turns, None), instructions + recent)


def unstored(request: Request, model: Model) -> Request:
    """The request in a form that leaves no reply on the operator's account, where any tenant could name its items.

    Only Responses stores by default. Its reasoning then travels through the caller, encrypted.
    """
    if request.dialect != "responses" or bytes(request.extras.get("store", b"")) == b"false":
        return request
    settings = {"store": Raw(b"false")}
    included = parsing.field(request.extras, "include", _NAMES, list[str]())
    if model.quirks.efforts != () and request.effort != "none" and _ENCRYPTED not in included:
        settings["include"] = Raw(json.encode([*included, _ENCRYPTED]))
    return replace(request, extras={**request.extras, **settings}, edited=True)


def check_tool_choice(request: Request) -> None:
    """Refuses a forced tool that the request does not offer."""
    choice = request.tool_choice
    if choice and (unknown := set(choice.names) - {tool.name for tool in request.tools}) and not request.hosted_tools:
        raise RequestError(
            f"`tool_choice` names a tool that is not among `tools`: {unsupported.listed(sorted(unknown))}."
        )


def check_kind(request: Request, served: ServedModel) -> None:
    """Refuses to ask an embedding model for text, or any other model for vectors."""
    if served.model.embedding and not isinstance(request, EmbeddingRequest):
        raise Untranslatable(f"{served.label} is an embedding model, and is served only at /v1/embeddings.")
    if isinstance(request, EmbeddingRequest) and not served.model.embedding:
        raise Untranslatable(f"{served.label} is not an embedding model. GET /v1/models marks those that are.")


def check_capabilities(size: Measure, served: ServedModel) -> None:
    """Refuses a request that the model cannot take. A note can stand in for the media of earlier turns."""
    missing = (size.needs - size.optional_needs) & served.model.lacks
    if nouns := [noun for need, noun in _NOUNS.items() if need in missing]:
        raise Untranslatable(f"{served.label} does not support {' or '.join(nouns)}. Choose a model that does.")


def check_size(size: Measure, window: int | None, served: ServedModel) -> None:
    """Refuses a request whose text is over the window. Only the provider can count its attachments."""
    tokens = size.tokens - size.media_tokens
    if window and tokens > window:
        message = f"About {tokens} tokens do not fit {served.label}, whose maximum context length is {window} tokens."
        failure = Failure("overflow", message, window=window, input_tokens=tokens)
        raise UpstreamError(failure, status=413, code="context_overflow")


def _check_turns(_: None, turns: list[Turn]) -> None:
    for turn in turns:
        _check_parts(turn.parts)


def _check_parts(parts: Iterable[Part]) -> None:
    for part in parts:
        if type(part) is ToolResult and type(part.content) is not ToolOutput:  # That is always plain text.
            _check_parts(part.content)
        elif type(part) is Media and not part.data:
            raise RequestError(f"Send the {part.kind} as base64 data: a gateway takes no remote URL or file id.")
        elif type(part) is Foreign and part.type in unsupported.STORED_BLOCKS:
            raise _stored_elsewhere(part.type)
        elif type(part) is Foreign and not part.type.endswith(_RECORDS_OF_CALLS) and _names_a_file(part):
            raise _stored_elsewhere("file_id")


def _names_a_file(part: Foreign) -> bool:
    """Whether a block that has no neutral form holds a file's id."""
    return _holds_text(parsing.value(part.raw, part.type, _ANY), {"file_id"})


def _holds_text(document: object, keys: set[str]) -> bool:
    """Whether any of these keys has a string, at any depth."""
    values = [document]
    while values:
        value = values.pop()
        if isinstance(value, dict) and any(isinstance(value.get(key), str) for key in keys):
            return True
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return False


def _stored_elsewhere(name: str) -> RequestError:
    return RequestError(f"`{name}` relies on what a provider stores. Send a gateway the whole conversation instead.")
