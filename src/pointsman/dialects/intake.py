"""A caller's bytes, checked and read into a request."""

import re
from codecs import BOM_UTF8
from itertools import accumulate

from msgspec import DecodeError, Raw, ValidationError
from msgspec.structs import replace

from pointsman.dialects.codecs import CODECS
from pointsman.dialects.parsing import OBJECT
from pointsman.dialects.request import Request
from pointsman.errors import RequestError
from pointsman.terms import Dialect

MAX_BODY = 32 * 1024 * 1024
MAX_DEPTH = 256

_SMALL_BODY = 16 * 1024
_STRIDE = 32
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[]", b"\x01\xff")

_CONVERSATION = frozenset({"messages", "input", "contents"})
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


def read_request(
    dialect: Dialect, body: bytes, *, model: str | None = None, stream: bool | None = None, json_array: bool = False
) -> Request:
    """The keywords are what a Gemini caller says in its path. Raises `RequestError`."""
    if len(body) > MAX_BODY:
        raise RequestError(f"The request body is over {MAX_BODY >> 20} MiB.", status=413, code="request_too_large")
    try:
        request = CODECS[dialect].decode_request(_fields(body.removeprefix(BOM_UTF8)), len(body))
    except RecursionError:
        raise _too_deep() from None
    except UnicodeDecodeError:
        raise RequestError("The request body is not valid UTF-8.") from None
    if model is not None:
        request = replace(request, model=model)
    if stream is not None:
        request = replace(request, stream=stream, json_array=json_array)
    return request


def _fields(body: bytes) -> dict[str, Raw]:
    try:
        fields = OBJECT.decode(body)
    except ValidationError:
        raise RequestError("The request body must be a JSON object.") from None
    except DecodeError as error:
        # JavaScript clients leave half a surrogate pair wherever they cut a string through an emoji.
        mended = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body)
        if mended != body:
            return _fields(mended)
        raise RequestError(f"The request body is not valid JSON ({error}).") from None
    if _may_be_deep(body) and _depth(body) > MAX_DEPTH:
        raise _too_deep()
    for name, raw in fields.items():
        if name not in _CONVERSATION:  # Its codec decodes that one, and so checks it.
            str(raw, "utf-8")
    return fields


def _may_be_deep(body: bytes) -> bool:
    """A large body is only sampled, for a long run of closing brackets. The parser's own limit stops the rest."""
    if len(body) <= _SMALL_BODY:
        return body.count(b"[") + body.count(b"{") > MAX_DEPTH
    return b"]" * (MAX_DEPTH // _STRIDE - 1) in body[::_STRIDE].translate(_AS_SQUARE)


def _depth(body: bytes) -> int:
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_SQUARE, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(memoryview(brackets.translate(_STEPS)).cast("b")))


def _too_deep() -> RequestError:
    return RequestError(f"The request body is nested more than {MAX_DEPTH} levels deep.")
