"""Reading a request and writing a reply on bare ASGI."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, TypeAlias, TypeVar
from urllib.parse import parse_qs, quote

import msgspec

from pointsman.dialects import MAX_BODY, render_error
from pointsman.errors import PointsmanError, RequestError
from pointsman.terms import Dialect
from pointsman.web.compression import decompress

T = TypeVar("T")
Scope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]

JSON = "application/json"
CLIENT_TIMEOUT = 300.0
"""Seconds that a caller has to send a request's head, to send its body, and to take any more of its reply."""

_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))
_LONGEST_HEADER = 1500


class HungUp(Exception):
    """The caller left before its request was whole."""


def headers_of(scope: Scope) -> dict[str, str]:
    """The request's headers, with names in lower case. Of a repeated one the last counts, but beta flags add up."""
    lines = scope["headers"]
    headers = {name.decode("latin-1"): value.decode(errors="backslashreplace") for name, value in lines}
    if len(headers) < len(lines) and "anthropic-beta" in headers:
        flags = b",".join(value for name, value in lines if name == b"anthropic-beta")
        headers["anthropic-beta"] = flags.decode(errors="backslashreplace")
    return headers


def path_of(scope: Scope) -> str:
    """The path below the point where the app is mounted."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def keys_of(scope: Scope, headers: Mapping[str, str]) -> list[str]:
    """The API keys that the caller presents, in any dialect's way. Some clients send two."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    keys = [
        bearer.strip() if scheme.lower() == "bearer" else "",
        headers.get("x-api-key"),
        headers.get("x-goog-api-key"),
    ]
    return [key for key in keys if key] or parse_qs(scope["query_string"].decode("latin-1")).get("key", [])


async def lifespan(receive: Receive, send: Send, close: Callable[[], Awaitable[None]]) -> None:
    """Answers the server's lifespan messages, and calls `close` as it shuts down."""
    await receive()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await close()
    await send({"type": "lifespan.shutdown.complete"})


def require_post(scope: Scope, headers: Mapping[str, str]) -> None:
    """Raises `RequestError` for any other method."""
    if scope["method"] != "POST":
        # On a 426, Codex gives up its WebSocket at once; on anything else it tries seven times.
        status = 426 if headers.get("upgrade", "").lower() == "websocket" else 405
        error = RequestError("This route takes only POST over plain HTTP.", status=status, code="method_not_allowed")
        error.headers = {"allow": "POST"}
        raise error


async def read_body(receive: Receive, headers: Mapping[str, str], limit: int = MAX_BODY) -> bytes:
    """Reads a JSON body of at most `limit` bytes, both as sent and as unpacked. Raises `RequestError` or `HungUp`."""
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit:
        raise _too_large(limit)
    # A page on another site can send a form or plain text without asking first, but not JSON.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise RequestError(
            "Send the body with Content-Type: application/json.", status=415, code="unsupported_media_type"
        )
    try:
        async with asyncio.timeout(CLIENT_TIMEOUT):
            body = await _receive_body(receive, limit)
    except TimeoutError:
        error = RequestError(f"The body did not arrive within {CLIENT_TIMEOUT:g} s.", status=408, code="body_timeout")
        error.headers = {"connection": "close"}
        raise error from None
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity"):
        body = decompress(body, encoding, limit + 1)
        if len(body) > limit:
            raise _too_large(limit)
    return body


async def _receive_body(receive: Receive, limit: int) -> bytes:
    chunks = []
    size = 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUp
        chunks.append(chunk := message.get("body", b""))
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return b"".join(chunks)


async def read_json(receive: Receive, headers: Mapping[str, str], shape: type[T]) -> T:
    """Reads a body as `shape`. No body at all counts as an empty object."""
    empty = headers.get("content-length", "0") == "0" and "transfer-encoding" not in headers
    try:
        return msgspec.json.decode(b"{}" if empty else await read_body(receive, headers), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RequestError(f"The body cannot be used: {error}") from None


def _too_large(limit: int) -> RequestError:
    return RequestError(f"The body is over the limit of {limit / 2**20:g} MiB.", status=413, code="request_too_large")


def encode_headers(content_type: str, headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """Encodes a response's headers. Values may hold users' text, so anything but printable ASCII is percent-encoded."""
    encoded = [(b"content-type", content_type.encode())]
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            value = quote(value, safe=_PRINTABLE, errors="replace")
        encoded.append((name.encode(), value[:_LONGEST_HEADER].strip().encode()))
    return encoded


async def respond(
    send: Send, body: bytes, headers: Mapping[str, str], *, status: int = 200, content_type: str = JSON
) -> None:
    """Sends a whole response."""
    encoded = encode_headers(content_type, headers)
    encoded.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, dialect: Dialect, error: PointsmanError) -> None:
    """Sends an error as a whole response, in the dialect's shape."""
    headers = dict(error.headers)
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    await respond(send, render_error(dialect, error), headers, status=error.status)
