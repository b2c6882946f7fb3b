"""Digests that tell conversations apart by all that was said in them. They are the same in any process."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from msgspec.json import encode

from pointsman.dialects.request import Media, Part, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire import history

_BILLING_LINE = "x-anthropic-billing-header:"
"""Claude Code's first instruction, which differs on every call."""


def extended(digest: bytes, turns: Iterable[Turn]) -> bytes:
    """The running digest after `turns`. Reasoning and cache markers are left out, since clients drop and move them."""
    for turn in turns:
        digest = blake2b(digest + encode([turn.role, *_said(turn.parts)]), digest_size=16).digest()
    return digest


def of_instructions(turns: Sequence[Turn]) -> bytes:
    """The digest of the system turns that open a conversation. It is never empty."""
    return extended(b"\0", history.instructions_and_recent(turns)[0])


def of_conversation(turns: Sequence[Turn]) -> bytes:
    """The digest of the instructions, then the running digest of all that follows them."""
    repeated = history.fold(turns, "digest", extended, b"")
    return of_instructions(turns) + extended(repeated, history.instructions_and_recent(turns)[1])


def _said(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if type(part) is Text:
            if not part.text.startswith(_BILLING_LINE):
                yield part.text
        elif type(part) is ToolCall:
            yield from (part.id, part.name, part.arguments)
        elif type(part) is ToolResult:
            yield from _said(part.content)
        elif type(part) is Media:
            yield part.data or part.url or part.file_id
