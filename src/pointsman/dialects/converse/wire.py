"""The shapes of a Converse reply, whole and as a stream's events. Members that are not listed are passed over."""

from msgspec import Raw, Struct

from pointsman.dialects.converse.usage import Metered
from pointsman.dialects.wire.objects import EMPTY


class ToolUse(Struct, gc=False):
    """A tool call, whole or as its stream begins."""

    toolUseId: str = ""
    name: str = ""
    input: Raw = EMPTY
    type: str | None = None
    """`server_tool_use` for a tool that Bedrock has run itself."""


class _Web(Struct, gc=False):
    url: str | None = None
    domain: str | None = None


class _Location(Struct, gc=False):
    web: _Web | None = None


class Citation(Struct, gc=False):
    """A source that the text cites."""

    title: str | None = None
    location: _Location | None = None


class _Source(Struct, gc=False, rename={"data": "bytes"}):
    data: bytes = b""


class _Image(Struct, gc=False):
    format: str = ""
    source: _Source | None = None


class _Text(Struct, gc=False):
    text: str | None = None


class _ReasoningText(_Text, gc=False):
    signature: str | None = None


class _Reasoning(_ReasoningText, gc=False):
    """A whole block has its text and signature in `reasoningText`, and a delta has them at its top."""

    reasoningText: _ReasoningText | None = None
    redactedContent: bytes | None = None


class _Cited(Struct, gc=False):
    content: list[_Text] | None = None
    citations: list[Citation] | None = None


class Piece(_Text, gc=False):
    """What whole blocks and deltas have in common."""

    reasoningContent: _Reasoning | None = None
    image: _Image | None = None


class Block(Piece, gc=False):
    """A whole content block, or the start of a streamed one."""

    toolUse: ToolUse | None = None
    citationsContent: _Cited | None = None


class _Arguments(Struct, gc=False):
    input: str | None = None


class Delta(Piece, gc=False):
    """The next piece of a streamed content block."""

    toolUse: _Arguments | None = None
    citation: Citation | None = None


class _BlockEvent(Struct, gc=False):
    contentBlockIndex: int = 0
    start: Block | None = None
    delta: Delta | None = None


class _Message(Struct, gc=False):
    content: list[Block] | None = None


class _Output(Struct, gc=False):
    message: _Message | None = None


class WholeReply(Metered, gc=False):
    """A whole reply. A stream's `messageStop` event has the same members, without the output and the usage."""

    output: _Output | None = None
    stopReason: str | None = None
    additionalModelResponseFields: object = None


class Frame(Struct, gc=False):
    """One event of a stream, under its type's name."""

    messageStart: object = None
    contentBlockStart: _BlockEvent | None = None
    contentBlockDelta: _BlockEvent | None = None
    contentBlockStop: _BlockEvent | None = None
    messageStop: WholeReply | None = None
    metadata: Metered | None = None
