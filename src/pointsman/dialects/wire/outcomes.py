"""What became of a reply, for the dialects whose replies are made of the same parts as their requests."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw

from pointsman.dialects.reply import Stop
from pointsman.errors import Failure, RequestError, UpstreamError

T = TypeVar("T")


def from_provider(read: Callable[[Raw, str], T], raw: Raw) -> T:
    """Reads a reply's part as a request's is read, but a malformed one is the provider's fault."""
    try:
        return read(raw, "content")
    except (RequestError, UnicodeDecodeError, RecursionError) as error:
        raise UpstreamError(Failure("overloaded", f"The provider's reply cannot be read. {error}", 200)) from None


def stop_reason(stop: Stop, called: bool) -> Stop:
    """Returns how a reply stopped, given whether it holds a call. Gemini says `STOP` after a call too."""
    return "tool_calls" if called and stop == "end" else stop
