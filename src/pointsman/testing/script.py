"""What a fake provider can be told to do."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from pointsman.money import Usage


class Call(Struct, frozen=True):
    """A tool call in a reply."""

    name: str
    arguments: Mapping[str, Any] = {}
    id: str = ""


class Say(Struct, frozen=True):
    """A reply, in whichever dialect was spoken. A stream sends the text a word at a time."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    seal: str = ""
    """The signature of the reasoning."""
    usage: Usage | None = None
    """By default, estimated from the request and the text."""
    delay: float = 0
    """Seconds before the first byte."""
    pace: float = 0
    """Seconds between events."""
    breaks: Literal["cut", "reset", "stall", "error"] | None = None
    """How a stream goes wrong: it ends early, drops the connection, falls silent or reports an overload."""
    after: int = 0
    """How many events of content come before it breaks."""


class Fail(Struct, frozen=True):
    """An error reply, in whichever dialect was spoken."""

    status: int = 500
    message: str = "The fake provider was told to fail."
    code: str = ""
    retry_after: float | None = None


class Verbatim(Struct, frozen=True):
    """Exactly these bytes."""

    body: bytes | str
    status: int = 200
    content_type: str = "application/json"
    headers: Mapping[str, str] = {}


Step: TypeAlias = Say | Fail | Verbatim
