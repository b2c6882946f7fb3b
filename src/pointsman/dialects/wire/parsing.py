"""Reading wire values, with errors that name what was wrong."""

import re
from base64 import b64encode
from collections.abc import Container, Mapping
from typing import TypeVar
from urllib.parse import unquote_to_bytes

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from pointsman.errors import Failure, RequestError, UpstreamError

T = TypeVar("T")
D = TypeVar("D")

STR = Decoder(str)
OPTIONAL_STR: Decoder[str | None] = Decoder(str | None)
INT = Decoder(int)
FLOAT = Decoder(float)
BOOL = Decoder(bool)
OBJECT = Decoder(dict[str, Raw])
ARRAY = Decoder(list[Raw])
NULL = Raw(b"null")
ABSENT = Raw()

OWN_FIELDS = frozenset({"pointsman", "pointsman_billing"})
"""The fields that are addressed to us, not to a provider."""
_HALF_PAIR = re.compile(rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.IGNORECASE)
_HIDDEN_BACKSLASH = b"\xff\xfe"
"""No UTF-8 text holds these bytes."""


def value(raw: Raw | bytes, name: str, decoder: Decoder[T]) -> T:
    """Returns `raw`, which stands at `name` in the request, decoded."""
    try:
        return decoder.decode(raw)
    except DecodeError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise RequestError(f"Invalid `{name}{place.rstrip('`')}`: {problem}.") from None


def field(fields: Mapping[str, Raw], name: str, decoder: Decoder[T], default: D) -> T | D:
    """An optional field. `null` counts as absent."""
    raw = fields.get(name)
    return default if raw is None or raw == NULL else value(raw, name, decoder)


def required(fields: Mapping[str, Raw], name: str, decoder: Decoder[T]) -> T:
    """A field that must be there."""
    raw = fields.get(name)
    if raw is None or raw == NULL:
        raise RequestError(f"The request has no `{name}`, which is required.")
    return value(raw, name, decoder)


def extras(fields: Mapping[str, Raw], known: Container[str], prefix: str = "") -> dict[str, Raw]:
    """The settings that have no neutral field. `prefix`, such as `text.`, says where `fields` is nested.

    No provider has a setting with a dot in its name, and writing one back would overwrite a nested setting.
    """
    return {
        prefix + name: raw
        for name, raw in fields.items()
        if name not in known and name not in OWN_FIELDS and "." not in name and raw != NULL
    }


def reply_value(payload: Raw | bytes, decoder: Decoder[T]) -> T:
    """A provider's reply or stream payload, decoded."""
    try:
        return decoder.decode(payload)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if type(payload) is bytes and (mended := without_half_pairs(payload)) != payload:
            return reply_value(mended, decoder)
        raise UpstreamError(Failure("overloaded", f"The provider's reply cannot be read: {error}.", 200)) from None


def without_half_pairs(text: bytes) -> bytes:
    """Returns `text` with U+FFFD for each half of a surrogate pair.

    JavaScript leaves one where it cuts through an emoji.
    """
    mended, count = _HALF_PAIR.subn("\ufffd".encode(), text.replace(b"\\\\", _HIDDEN_BACKSLASH))
    return mended.replace(_HIDDEN_BACKSLASH, b"\\\\") if count else text


def split_data_url(url: str) -> tuple[str, str] | None:
    """The media type and base64 of a `data:` URL. None for any other URL."""
    if not url.startswith("data:"):
        return None
    header, _, data = url.partition(",")
    if not header.endswith(";base64"):
        data = b64encode(unquote_to_bytes(data)).decode()
    return header[5:].partition(";")[0], data


def data_url(mime: str, data: str) -> str:
    """The `data:` URL of base64 `data`."""
    return f"data:{mime};base64,{data}"


def present(**members: object) -> dict[str, object]:
    """An object without the members that are None."""
    return {name: value for name, value in members.items() if value is not None}
