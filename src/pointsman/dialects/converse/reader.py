"""A provider's Converse reply, streamed or whole. The host gives each binary frame as `{"<its type>": payload}`."""

from base64 import b64encode

from msgspec import Struct
from msgspec.json import Decoder

from pointsman.dialects import ids
from pointsman.dialects.converse.usage import read_usage
from pointsman.dialects.converse.wire import Block, Citation, Delta, Frame, Piece, WholeReply
from pointsman.dialects.failures import classification
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CitedPage,
    CompletePart,
    Ending,
    Event,
    Failed,
    ReasoningDelta,
    ReasoningStart,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Media, Seal
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.assembly import assemble
from pointsman.dialects.wire.objects import as_object, as_text, members
from pointsman.dialects.wire.outcomes import stop_reason
from pointsman.errors import UpstreamError
from pointsman.money import Usage

_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "tool_use": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "stop_sequence": "stop_sequence",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "refusal": "refusal",
}
_FRAME = Decoder(Frame)
_OUTCOME = Decoder(WholeReply)


class _Open(Struct, gc=False):
    """A block that has not stopped, with what can only be passed on whole."""

    call: int = -1
    arguments: str = ""
    """Those that a call began with. They count only if no others follow."""
    reasons: bool = False
    signature: list[str] = []
    image_format: str = ""
    data: list[bytes] = []
    """Of an image, or of encrypted reasoning."""


class Reader:
    """Reads one reply. It implements `StreamReader`. A whole reply is read as if each block had been streamed."""

    __slots__ = (
        *("_answered", "_calls", "_open", "_sequence", "_sources", "_stop"),
        *("stopped_for_tool", "stored_id", "usage"),
    )

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.stored_id = ""
        self.stopped_for_tool = False
        self._open: dict[int, _Open] = {}
        self._sources: dict[str, CitedPage] = {}
        self._answered = False
        self._calls = 0
        self._stop: Stop | None = None
        self._sequence = ""

    def read(self, payload: bytes) -> list[Event]:
        """Returns the events of one frame's JSON. Raises `UpstreamError` if it is malformed."""
        frame = parsing.reply_value(payload, _FRAME)
        if event := frame.contentBlockDelta:
            delta = event.delta
            if delta and delta.text:
                self._answered = True
                return [TextDelta(delta.text)]
            return self._continue(event.contentBlockIndex, delta) if delta else []
        if event := frame.contentBlockStart:
            return self._start(event.contentBlockIndex, event.start) if event.start else []
        if event := frame.contentBlockStop:
            return self._close(event.contentBlockIndex)
        if frame.messageStop:
            return self._finish(frame.messageStop)
        if frame.metadata:
            self.usage = read_usage(frame.metadata) or self.usage
        return [] if frame.metadata or frame.messageStart else _exception(payload)

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` if it reports a failure."""
        outcome = parsing.reply_value(body, _OUTCOME)
        self.usage = read_usage(outcome)
        message = outcome.output and outcome.output.message
        if not (message or outcome.stopReason):
            raise UpstreamError(classification.classify(200, {}, body))
        events: list[Event] = []
        for block in (message and message.content) or ():
            events += self._start(0, block) + self._close(0)
        events += self._finish(outcome)
        return assemble(events, self.ending() or Ending("end"))  # With no ending, the last event is a failure.

    def ending(self) -> Ending | None:
        """Returns how the reply ended, or None if its end has not come."""
        if self._stop is None:
            return None
        return Ending(
            stop_reason(self._stop, self._calls > 0), self.usage, self._sequence, tuple(self._sources.values())
        )

    def _start(self, index: int, block: Block) -> list[Event]:
        events = self._close(index)
        opened = self._open[index] = _Open()
        if (use := block.toolUse) and use.name and use.type != "server_tool_use":
            opened.call = self._calls
            opened.arguments = as_text(as_object(as_text(use.input)))
            self._calls += 1
            events.append(CallStart(opened.call, use.toolUseId or ids.mint("tooluse_"), use.name))
        if cited := block.citationsContent:
            events += [TextDelta(part.text) for part in cited.content or () if part.text]
            for citation in cited.citations or ():
                self._cite(citation)
        events += self._gather(opened, block)
        self._answered = self._answered or any(type(event) in (TextDelta, CallStart) for event in events)
        return events

    def _continue(self, index: int, delta: Delta) -> list[Event]:
        opened = self._open.get(index) or self._open.setdefault(index, _Open())  # Only calls and images have a start.
        if delta.toolUse and delta.toolUse.input and opened.call >= 0:
            opened.arguments = ""
            return [CallDelta(opened.call, delta.toolUse.input)]
        if delta.citation:
            self._cite(delta.citation)
        return self._gather(opened, delta)

    def _gather(self, opened: _Open, piece: Piece) -> list[Event]:
        """Returns the text and reasoning in `piece`, and keeps its seal or image until the block stops."""
        events: list[Event] = [TextDelta(piece.text)] if piece.text else []
        if image := piece.image:
            opened.image_format = image.format or opened.image_format
            opened.data += [image.source.data] if image.source else []
        if reasoning := piece.reasoningContent:
            words = reasoning.reasoningText or reasoning
            events += [] if opened.reasons else [ReasoningStart()]
            events += [ReasoningDelta(words.text)] if words.text else []
            opened.reasons = True
            opened.signature += [words.signature] if words.signature else []
            opened.data += [reasoning.redactedContent] if reasoning.redactedContent else []
        return events

    def _close(self, index: int) -> list[Event]:
        opened = self._open.pop(index, None)
        if opened is None:
            return []
        if opened.arguments:
            return [CallDelta(opened.call, opened.arguments)]
        if opened.signature:
            return [Sealed(Seal("converse", "".join(opened.signature)))]
        if not opened.data:
            return []
        data = b64encode(b"".join(opened.data)).decode()
        if opened.reasons:
            return [Sealed(Seal("converse", data, redacted=True))]
        return [CompletePart(Media("image", f"image/{opened.image_format or 'png'}", data))]

    def _cite(self, citation: Citation) -> None:
        """Keeps a cited web page. A place in one of the request's documents has no neutral form."""
        web = citation.location and citation.location.web
        if web and web.url:
            self._sources.setdefault(web.url, CitedPage(web.url, citation.title or web.domain or ""))

    def _finish(self, outcome: WholeReply) -> list[Event]:
        """A guardrail that leaves an answer, if only its own notice, ends the reply. Otherwise it is a failure."""
        reason = outcome.stopReason or "end_turn"
        stop = _STOPS.get(reason)
        if stop is None or (stop == "content_filter" and not self._answered):
            return [Failed(classification.finish_failure(reason))]
        self._stop = stop
        self.stopped_for_tool = reason == "tool_use"
        sequence = members(outcome.additionalModelResponseFields).get("stop_sequence")
        self._sequence = sequence if isinstance(sequence, str) else ""
        return [event for index in list(self._open) for event in self._close(index)]


def _exception(payload: bytes) -> list[Event]:
    """The failure in a frame of no known type. One that has no message is a newer kind of event, and is passed over."""
    for name, content in parsing.reply_value(payload, parsing.OBJECT).items():
        if name.endswith("Exception") or b'"message"' in bytes(content):
            return [Failed(classification.classify(200, {"x-amzn-errortype": name}, bytes(content)))]
    return []
