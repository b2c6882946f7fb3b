"""A provider's Responses reply, streamed or whole, as events."""

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode

from pointsman.dialects import ids
from pointsman.dialects.failures import classification
from pointsman.dialects.openai import sources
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
from pointsman.dialects.request import Foreign, Media
from pointsman.dialects.responses.usage import Billed, read_usage
from pointsman.dialects.wire import assembly, parsing, seals
from pointsman.dialects.wire.parsing import ABSENT
from pointsman.errors import Failure, UpstreamError
from pointsman.money import Usage

_INCOMPLETE: dict[str, Stop] = {"content_filter": "content_filter", "steered": "pause"}
"""Every other reason is a limit that was reached."""
_CALLS = frozenset({"function_call", "custom_tool_call"})
_CALL_DELTAS = frozenset({"response.function_call_arguments.delta", "response.custom_tool_call_input.delta"})
_REASONING_DELTAS = frozenset(
    {"response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta"}
)
_LAST = frozenset({"response.completed", "response.incomplete", "response.failed", "response.done"})


class _Block(Struct, gc=False):
    text: str | None = None
    refusal: str | None = None
    annotations: object = None


class _Label(Struct, gc=False):
    type: str = "message"
    id: str | None = None


class _Item(_Label, gc=False):
    content: list[_Block] | None = None
    summary: list[_Block] | None = None
    phase: str | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: str | None = None
    input: str | None = None
    result: str | None = None
    output_format: str | None = None


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Billed, gc=False):
    id: str | None = None
    status: str | None = None
    error: object = None
    incomplete_details: _Incomplete | None = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: object = None
    output_index: int | None = None
    item_id: str | None = None
    summary_index: int | None = None
    item: Raw = ABSENT
    response: _Response | None = None
    error: object = None


_EVENT = Decoder(_Event, strict=False)
_RESPONSE = Decoder(_Response, strict=False)
_LABEL = Decoder(_Label)
_ITEM = Decoder(_Item)
_READABLE = _CALLS | {"message", "reasoning", "image_generation_call"}


class _Progress(Struct, gc=False):
    """How much of one output item has been passed on."""

    phase: str = ""
    call: int | None = None
    streamed: bool = False
    summary_index: int | None = None
    done: bool = False


class Reader:
    """Reads one reply. It implements `StreamReader`."""

    __slots__ = ("_calls", "_items", "_last", "_refused", "_sources", "_stop", "stopped_for_tool", "stored_id", "usage")

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.stored_id = ""
        self.stopped_for_tool = False
        self._stop: Stop | None = None
        self._refused = False
        self._calls = 0
        self._sources: dict[CitedPage, None] = {}
        self._items: dict[int | str | None, _Progress] = {}  # By index where there is one: Copilot varies the ids.
        self._last: _Progress | None = None

    def read(self, payload: bytes) -> list[Event]:
        """Returns the events of one frame's JSON. Raises `UpstreamError` if it is malformed."""
        event = parsing.reply_value(payload, _EVENT)
        kind = event.type
        delta = event.delta
        if type(delta) is str:
            return self._delta(event, delta) if delta else []
        if kind in ("response.output_item.added", "response.output_item.done"):
            if not event.item or event.item == parsing.NULL:
                return []
            return self._item(event.item, event.output_index, kind == "response.output_item.done")
        if event.response:
            self.stored_id = event.response.id or ""
            if kind in _LAST:
                return self._close(event.response, kind.removeprefix("response."))
        if kind in ("error", "response.error", "response.failed") or event.error:
            return [Failed(classification.classify(200, {}, payload))]
        return []

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` if it reports a failure."""
        response = parsing.reply_value(body, _RESPONSE)
        if response.output is None and not (response.error or response.status):
            raise UpstreamError(Failure("overloaded", "The provider's reply holds no output.", 200))
        self.stored_id = response.id or ""
        events = self._close(response, "completed")
        return assembly.assemble(events, self.ending() or Ending("end"))

    def _close(self, response: _Response, status: str) -> list[Event]:
        """Reads the last event. It repeats the output, which counts only where no item was ever finished."""
        self.usage = read_usage(response) or self.usage
        status = response.status or status
        if response.error:
            return [Failed(classification.classify(200, {}, encode({"error": response.error})))]
        if status in ("failed", "cancelled"):
            return [Failed(Failure("overloaded", f"The provider's response ended as {status}.", 200, status))]
        events: list[Event] = []
        if not any(progress.done for progress in self._items.values()):
            for index, raw in enumerate(response.output or ()):
                events += self._item(raw, index, True)
        if status in ("completed", "done"):
            self._stop = "tool_calls" if self._calls else "refusal" if self._refused else "end"
        elif status == "incomplete":
            self._stop = _INCOMPLETE.get((response.incomplete_details or _Incomplete()).reason or "", "length")
        elif status in ("queued", "in_progress"):
            self._stop = "pause"
        else:
            events.append(Failed(Failure("bad_generation", f"The response has the status {status[:40]}.", 200)))
        return events

    def ending(self) -> Ending | None:
        """Returns how the reply ended, or None if its end has not come."""
        return Ending(self._stop, self.usage, "", tuple(self._sources)) if self._stop else None

    def _delta(self, event: _Event, text: str) -> list[Event]:
        key = event.item_id if event.output_index is None else event.output_index
        progress = self._items.get(key) or (self._last if event.output_index is None else None)
        if progress is None:
            progress = self._items[key] = _Progress()
        kind = event.type
        made: Event
        if kind == "response.output_text.delta":
            made = TextDelta(text, progress.phase)
        elif kind in _REASONING_DELTAS:
            opens_part = progress.streamed and event.summary_index != progress.summary_index
            progress.summary_index = event.summary_index
            made = ReasoningDelta("\n\n" + text if opens_part else text)
        elif kind in _CALL_DELTAS and progress.call is not None:
            made = CallDelta(progress.call, text)
        elif kind == "response.refusal.delta":
            self._refused = True
            made = TextDelta(text, progress.phase)
        else:
            return []
        progress.streamed = True
        return [made]

    def _item(self, raw: Raw, index: int | None, done: bool) -> list[Event]:
        label = parsing.reply_value(raw, _LABEL)
        item = parsing.reply_value(raw, _ITEM) if label.type in _READABLE else _Item(label.type, label.id)
        own = item.id or item.call_id
        progress = self._items.get(own if index is None else index)
        if progress is None and done:
            progress = self._items.get(own) or self._items.get(item.call_id) if own else None
        if progress is None or progress.done:
            progress = _Progress()
        self._last = self._items[own if index is None else index] = progress
        progress.done = done
        progress.phase = progress.phase or item.phase or ""
        if item.type in _CALLS:
            return self._call(item, progress)
        if done:
            return self._finished(item, raw, progress)
        return [ReasoningStart()] if item.type == "reasoning" else []

    def _call(self, item: _Item, progress: _Progress) -> list[Event]:
        events: list[Event] = []
        if progress.call is None:
            if not item.name:
                return events
            progress.call = self._calls
            self._calls += 1
            id = item.call_id or item.id or ids.mint("call_")
            events.append(CallStart(progress.call, id, item.name, item.namespace or "", item.type != "function_call"))
        if progress.done and not progress.streamed and (arguments := item.arguments or item.input):
            events.append(CallDelta(progress.call, arguments))
        return events

    def _finished(self, item: _Item, raw: Raw, progress: _Progress) -> list[Event]:
        """Whatever of a finished item did not come as deltas."""
        content = item.content or []
        text = "" if progress.streamed else "".join([block.text or block.refusal or "" for block in content])
        if item.type == "message":
            self._refused |= any(block.refusal for block in content)
            self._sources |= {source: None for block in content for source in sources.read(block.annotations)}
            return [TextDelta(text, progress.phase)] if text else []
        if item.type == "reasoning":
            if not (text or progress.streamed):
                text = "\n\n".join([block.text for block in item.summary or () if block.text])
            events: list[Event] = [ReasoningDelta(text)] if text else []
            if item.encrypted_content:
                events.append(Sealed(seals.unpack(item.encrypted_content, "responses", id=item.id or "")))
            return events
        if item.result:
            return [CompletePart(Media("image", f"image/{item.output_format or 'png'}", item.result))]
        return [CompletePart(Foreign("responses", item.type, raw.copy(), True))]


def decode_reply(body: bytes) -> Reply:
    """Reads a whole reply."""
    return Reader().read_whole(body)
