"""A provider's Chat reply, streamed or whole, as events."""

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.chat import wire
from pointsman.dialects.chat.arguments import Arguments
from pointsman.dialects.chat.details import THINKING_CHUNK, detail_seal, extra_seal
from pointsman.dialects.chat.think import ThinkTags
from pointsman.dialects.chat.usage import Counts, read_usage
from pointsman.dialects.failures import classification
from pointsman.dialects.openai import common, sources
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CitedPage,
    CompletePart,
    Ending,
    Event,
    Failed,
    ReasoningDelta,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Seal
from pointsman.dialects.wire import assembly, parsing
from pointsman.dialects.wire.objects import is_object
from pointsman.dialects.wire.usage import gateway_cost
from pointsman.errors import Failure, UpstreamError
from pointsman.money import Usage

_CALL_STOPS = ("tool_calls", "tool_call", "tool_use", "function_call")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end", "end_turn", "complete", "completed"), "end"),
    **dict.fromkeys(_CALL_STOPS, "end"),  # The calls themselves decide.
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "sensitive", "guardrail_intervened"), "content_filter"),
    **dict.fromkeys(("safety", "recitation", "prohibited_content", "blocklist", "spii"), "content_filter"),
    "stop_sequence": "stop_sequence",
    "refusal": "refusal",
}


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Raw] | None = None
    input: str | None = None


class _Fragment(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None
    extra_content: wire.Extra | None = None


class _Block(Struct, gc=False):
    text: str | None = None
    thinking: str | list[wire.Thought] | None = None
    signature: str | None = None
    image_url: wire.Link | str | None = None


class _Delta(Struct, gc=False):
    content: str | list[_Block] | None = None
    tool_calls: list[_Fragment] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[wire.Detail] | None = None
    refusal: str | None = None
    function_call: _Function | None = None
    images: list[_Block] | None = None
    annotations: object = None
    extra_content: wire.Extra | None = None


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None
    native_finish_reason: object = None
    message: _Delta | None = None
    error: object = None


class _Groq(Struct, gc=False):
    usage: Counts | None = None
    error: object = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    error: object = None
    service_tier: object = None
    x_groq: _Groq | None = None
    citations: object = None
    pointsman: object = None
    object: str | None = None


_CHUNK = Decoder(_Chunk, strict=False)


class _Call(Struct, gc=False):
    id: str
    arguments: Arguments
    number: int = -1
    """Its place among the reply's calls, once its name has come."""


class Reader:
    """Reads one reply. It implements `StreamReader`."""

    __slots__ = (
        "_by_id",
        "_by_index",
        "_count",
        "_last",
        "_over",
        "_refused",
        "_sources",
        "_stop",
        "_tags",
        "mended",
        "stopped_for_tool",
        "stored_id",
        "usage",
    )

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.stored_id = ""
        self.stopped_for_tool = False
        self.mended = False
        """A call came in a form that clients misread, so the provider's own bytes must not be passed on."""
        self._stop: Stop | None = None
        self._over = self._refused = False
        self._tags = ThinkTags()
        self._by_index: dict[int, _Call] = {}
        self._by_id: dict[str, _Call] = {}
        self._last: _Call | None = None
        self._count = 0
        self._sources: dict[CitedPage, None] = {}

    def read(self, payload: bytes) -> list[Event]:
        """Returns the events of one chunk's JSON. Raises `UpstreamError` if it is malformed."""
        if payload == b"[DONE]":
            self._over = True
            return self._tags.flush()
        chunk = parsing.reply_value(payload, _CHUNK)
        events: list[Event] = []
        for choice in chunk.choices or ():
            if not choice.index:
                if choice.delta:
                    self._delta(choice.delta, events)
                elif choice.message and not self._answered:  # A whole reply in one frame.
                    self._delta(choice.message, events)
                if choice.finish_reason or choice.error:
                    self._finish(choice, events)
        if chunk.usage or chunk.x_groq or chunk.error or chunk.citations or not chunk.choices:
            self._rest(chunk, payload, events)
        return events

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` if it reports a failure."""
        chunk = parsing.reply_value(body, _CHUNK)
        events: list[Event] = []
        for choice in (chunk.choices or ())[:1]:
            if choice.message:
                for index, call in enumerate(choice.message.tool_calls or ()):
                    call.index = index
                self._delta(choice.message, events)
                self._over = True
            self._finish(choice, events)
        self._rest(chunk, body, events)
        ending = self.ending()
        if ending is None and not any(isinstance(event, Failed) for event in events):
            raise UpstreamError(Failure("overloaded", "The provider's reply holds no message.", 200))
        return assembly.assemble(events, ending or Ending("end"))

    def ending(self) -> Ending | None:
        """Returns how the reply ended, or None if its end has not come."""
        stop = self._stop or ("end" if self._over else None)
        if stop == "end":
            stop = "tool_calls" if self._count else "refusal" if self._refused else "end"
        return Ending(stop, self.usage, "", tuple(self._sources)) if stop else None

    @property
    def awaits_arguments(self) -> bool:
        """Whether the last call has had only `{}`, which real arguments may yet follow."""
        return bool(self._last and self._last.arguments.was_empty and not self.mended)

    @property
    def _answered(self) -> bool:
        return self._tags.state != "start" or self._count > 0

    def _rest(self, chunk: _Chunk, payload: bytes, events: list[Event]) -> None:
        """Reads what a chunk says outside its choices."""
        groq = chunk.x_groq or _Groq()
        if (counts := chunk.usage or groq.usage) and (usage := read_usage(counts, chunk.service_tier)):
            if isinstance(chunk.pointsman, dict):
                usage = replace(usage, gateway_cost=gateway_cost(chunk.pointsman.get("cost_usd")))
            self.usage = usage
            if not chunk.choices and usage.output:  # The closing chunk, from a server that may give no finish reason.
                self._over = True
                events += self._tags.flush()
        if chunk.citations:
            self._sources |= dict.fromkeys(sources.read(chunk.citations))
        if chunk.error or groq.error or chunk.object == "error":
            failure = classification.classify(200, {}, encode({"error": groq.error}) if groq.error else payload)
            events[:] = [*(event for event in events if not isinstance(event, Failed)), Failed(failure)]

    def _finish(self, choice: _Choice, events: list[Event]) -> None:
        reason = (choice.finish_reason or "").lower()
        if reason == "null":  # DashScope's word for none yet.
            return
        native = str(choice.native_finish_reason).lower()  # A reseller says `stop` for what it has no word for.
        if reason == "stop" and (native in classification.FAILED_FINISHES or _STOPS.get(native) == "content_filter"):
            reason = native
        self.stopped_for_tool = self.stopped_for_tool or reason in _CALL_STOPS
        events += self._tags.flush()
        if reason in _CALL_STOPS:  # The model has finished, so an object that is still open was not cut short.
            for call in self._by_id.values():
                if missing := call.arguments.close():
                    self.mended = True
                    events.append(CallDelta(call.number, missing))
        if choice.error:
            events.append(Failed(classification.classify(200, {}, encode({"error": choice.error}))))
        elif stop := _STOPS.get(reason.partition(":")[0]):
            self._stop = stop if self._stop in (None, "end") else self._stop
        elif reason in classification.FAILED_FINISHES or (reason and not self._answered):
            events.append(Failed(classification.finish_failure(reason)))
        elif reason:  # Servers coin their own words. What came is kept, but not called complete.
            self._stop = "length"

    def _delta(self, delta: _Delta, events: list[Event]) -> None:
        thought = delta.reasoning_content or delta.reasoning or delta.reasoning_text
        if delta.reasoning_details:
            _details(delta.reasoning_details, thought, events)
        elif thought:
            field = "reasoning_content" if delta.reasoning_content else "reasoning" if delta.reasoning else ""
            events.append(ReasoningDelta(thought, field))
        if delta.extra_content and (seal := extra_seal(delta.extra_content)):
            events.append(Sealed(seal))
        if content := delta.content:
            if not isinstance(content, str):
                _blocks(content, events)
            elif self._tags.state == "text":
                events.append(TextDelta(content))
            else:
                events += self._tags.feed(content)
        if delta.refusal:
            self._refused = True
            events.append(TextDelta(delta.refusal))
        if delta.annotations:
            self._sources |= dict.fromkeys(sources.read(delta.annotations))
        if delta.images:
            _blocks(delta.images, events)
        if delta.tool_calls:
            for fragment in delta.tool_calls:
                self._fragment(fragment, events)
        elif delta.function_call:
            self._fragment(_Fragment(function=delta.function_call), events)

    def _fragment(self, fragment: _Fragment, events: list[Event]) -> None:
        function = fragment.function or fragment.custom or _Function()
        given = function.arguments or function.input or ""
        piece = given if isinstance(given, str) else encode(given).decode(errors="replace")
        call = self._last = self._call_of(fragment, function.name, piece)
        piece = call.arguments.add(piece) if fragment.custom is None else call.arguments.add_text(piece)
        self.mended = self.mended or self._is_irregular(fragment, function, call, piece)
        if call.number < 0:
            if not function.name:
                return
            call.number = self._count
            piece = call.arguments.text
            self._count += 1
            id = call.id if call.id and call.id not in self._by_id else ids.mint("call_")
            self._by_id[id] = call
            events += self._tags.flush()
            seal = extra_seal(fragment.extra_content)
            events.append(CallStart(call.number, id, function.name, "", fragment.function is None, seal))
        if piece:
            events.append(CallDelta(call.number, piece))

    def _is_irregular(self, fragment: _Fragment, function: _Function, call: _Call, piece: str) -> bool:
        """Whether a client that joins fragments by their index would get another call than `call`."""
        given = function.arguments or function.input or ""
        if (given != piece and given != "{}") or (piece and call.arguments.was_empty):
            return True
        if call.number >= 0:
            return fragment.index != call.number or bool(function.name)
        return fragment.index != self._count or not (function.name and fragment.id) or fragment.id in self._by_id

    def _unfinished(self, piece: str) -> _Call | None:
        """The last call, if `piece` can only be more of it. Some servers give each fragment a new index."""
        last = self._last
        if last is None or last.number < 0 or is_object(last.arguments.text):
            return None
        return last if last.arguments.text or piece else None

    def _call_of(self, fragment: _Fragment, name: str | None, piece: str) -> _Call:
        """The call that a fragment belongs to. Servers leave out or repeat indexes and ids, or give all the index 0."""
        id = fragment.id or ""
        call = self._last if fragment.index is None else self._by_index.get(fragment.index)
        if call is None:
            call = None if name else self._by_id.get(id) if id else self._unfinished(piece)
        elif id and id != call.id and id in self._by_id:
            call = self._by_id[id]
        elif name and call.number >= 0 and _opens_another(call, id, piece):
            call = None
        call = call or _Call(id, Arguments())
        call.id = call.id or id
        if fragment.index is not None:
            self._by_index[fragment.index] = call
        return call


def _opens_another(call: _Call, id: str, piece: str) -> bool:
    """Whether a fragment that has a name and stands in the place of `call` is a new call."""
    if id and call.id and id != call.id:
        return True
    if not piece.startswith("{"):
        return False
    so_far = call.arguments.text
    if id and id == call.id and so_far in ("", piece):
        return False
    return is_object(so_far) or (call.arguments.was_empty and not so_far)


def _details(details: list[wire.Detail], thought: str | None, events: list[Event]) -> None:
    """Reads `reasoning_details`. They repeat the plain reasoning, and show which seal closes which part."""
    if thought and not any(detail.text or detail.summary for detail in details):
        events.append(ReasoningDelta(thought))
    for detail in details:
        if text := detail.text or detail.summary:
            events.append(ReasoningDelta(text, "reasoning_details"))
        if seal := detail_seal(detail):
            events.append(Sealed(seal))


def _blocks(blocks: list[_Block], events: list[Event]) -> None:
    for block in blocks:
        if block.thinking and (thought := wire.thought_text(block.thinking)):
            events.append(ReasoningDelta(thought, "thinking"))
        if block.signature:
            events.append(Sealed(Seal("chat", block.signature, THINKING_CHUNK)))
        if block.text:
            events.append(TextDelta(block.text))
        elif link := block.image_url:
            events.append(CompletePart(common.linked("image", link if isinstance(link, str) else link.url, None)))


def decode_reply(body: bytes) -> Reply:
    """Reads a whole reply."""
    return Reader().read_whole(body)
