"""A caller's bytes, checked against the limits and read into a request."""

from codecs import BOM_UTF8, iterdecode
from collections.abc import Callable, Iterable

from msgspec import DecodeError, ValidationError
from msgspec.json import encode
from msgspec.structs import replace

from pointsman.dialects.chat import decode as chat
from pointsman.dialects.gemini import decode as gemini
from pointsman.dialects.messages import decode as messages
from pointsman.dialects.request import Request
from pointsman.dialects.responses import decode as responses
from pointsman.dialects.wire import near_forms
from pointsman.dialects.wire.decoding import Fields, RequestDecoder
from pointsman.dialects.wire.parsing import OBJECT, without_half_pairs
from pointsman.errors import RequestError
from pointsman.terms import Dialect

MAX_BODY = 32 * 1024 * 1024
MAX_DEPTH = 256
MAX_VALUES = 300_000
"""JSON values at any depth: 100,000 of the smallest messages, or over 10,000 of an agent's steps."""
SMALL_BODY = 16 * 1024
"""A body up to this size is not worth caching."""
_WINDOW = 256 * 1024
"""Bytes that are checked at a time. As text they can take four times as much."""

DECODERS: dict[Dialect, RequestDecoder] = {
    "chat": chat.DECODER,
    "responses": responses.DECODER,
    "messages": messages.DECODER,
    "gemini": gemini.DECODER,
}


def read_request(
    dialect: Dialect,
    body: bytes,
    *,
    model: str | None = None,
    stream: bool | None = None,
    json_array: bool = False,
    shortcut: Callable[[bytes], Request | None] | None = None,
) -> Request:
    """Decodes a body. Raises `RequestError`, naming what is wrong with it.

    `model`, `stream` and `json_array` are what a Gemini caller says in its path. `shortcut` is the conversation
    cache: it gives the same request for less work, or None.
    """
    _check_size(body)
    body = body.removeprefix(BOM_UTF8)
    request = (shortcut(body) if shortcut and len(body) > SMALL_BODY else None) or _decode(dialect, body)
    if (request.max_output or 0) >= 2**63:
        raise RequestError("The limit on output tokens is too large for a 64-bit number.")
    if model is not None:
        request = replace(request, model=model)
    if stream is not None:
        request = replace(request, stream=stream, json_array=json_array)
    return request


def check_json(texts: Iterable[bytes], level: int = 0) -> None:
    """Raises `RequestError` when a JSON text, which stands inside `level` brackets, is not UTF-8 or is too deep."""
    most = MAX_DEPTH - level
    doubtful = []
    try:
        for text in texts:
            # Most are too short to be too deep, or have too few brackets, even with those in their strings.
            if len(text) > _WINDOW or (len(text) > 2 * most and _openers(text) > most):
                doubtful.append(text)
                all(iterdecode((text[start : start + _WINDOW] for start in range(0, len(text), _WINDOW)), "utf-8"))
            else:
                text.decode()
    except UnicodeDecodeError:
        raise RequestError("The request body is not valid UTF-8.") from None
    if doubtful:
        from pointsman.dialects.wire.brackets import depth  # Small bodies do without numpy's slow import.

        if depth(b"".join(doubtful)) > most:
            raise RequestError(f"The request body is nested more than {MAX_DEPTH} levels deep.")


def without_history(request: Request) -> Request:
    """Returns `request` with only what its reply needs.

    A stream can last for minutes, and a conversation take megabytes.
    """
    if request.size <= SMALL_BODY:
        return request
    echoed = request.fields.keys() - {"input", "tools"} if request.dialect == "responses" else ()
    fields = {name: request.fields[name].copy() for name in echoed}  # A slice would hold on to the whole body.
    return replace(request, turns=request.turns[-1:], tools=[], hosted_tools=[], extras={}, fields=fields)


def _openers(text: bytes) -> int:
    return len(text) - len(text.replace(b"[", b"").replace(b"{", b""))  # `count` takes four times as long.


def _check_size(body: bytes) -> None:
    if len(body) > MAX_BODY:
        raise RequestError(f"The request body is over {MAX_BODY >> 20} MiB.", status=413, code="request_too_large")
    if len(body) >= 2 * MAX_VALUES:
        from pointsman.dialects.wire.brackets import has_more_values

        if has_more_values(body, MAX_VALUES):
            message = f"The request body holds over {MAX_VALUES:,} JSON values. Send fewer messages or parts."
            raise RequestError(message, status=413, code="request_too_large")


def _decode(dialect: Dialect, body: bytes) -> Request:
    check_json([body])
    fields = _fields(body)
    try:
        return DECODERS[dialect].decode(fields, len(body))
    except RequestError:
        if (respelled := near_forms.respelled(dialect, encode(fields))) is None:
            raise
    return DECODERS[dialect].decode(_fields(respelled), len(body))


def _fields(body: bytes) -> Fields:
    try:
        return OBJECT.decode(body)
    except ValidationError:
        raise RequestError("The request body must be a JSON object.") from None
    except DecodeError as error:
        if (mended := without_half_pairs(body)) != body:
            return _fields(mended)
        raise RequestError(f"The request body is not valid JSON ({error}).") from None
