"""A reply for a Responses caller, whole or streamed."""

from collections import deque

from msgspec import Struct
from msgspec.json import Encoder

from pointsman.dialects import ids
from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.openai import sources
from pointsman.dialects.reply import (
    CallDelta,
    CallStart,
    CitedPage,
    CompletePart,
    Ending,
    Event,
    ReasoningDelta,
    Reply,
    Sealed,
    Stop,
    TextDelta,
)
from pointsman.dialects.request import Foreign, Media, Request, Seal, ToolCall
from pointsman.dialects.responses.encode_turns import Json, call_item, reasoning_item
from pointsman.dialects.responses.usage import usage_members
from pointsman.dialects.responses.wire import OWN_REASONING
from pointsman.dialects.wire import assembly, seals, sse
from pointsman.dialects.wire.objects import is_object
from pointsman.money import Usage

_INCOMPLETE: dict[Stop, str] = {
    "length": "max_output_tokens",
    "pause": "max_output_tokens",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}
_STREAMS: dict[str, tuple[str, str, Json]] = {
    "message": ("output_text", "text", {"content_index": 0, "logprobs": []}),
    "reasoning": ("reasoning_summary_text", "text", {"summary_index": 0}),
    "function_call": ("function_call_arguments", "arguments", {}),
    "custom_tool_call": ("custom_tool_call_input", "input", {}),
}
"""For each type of item: the name of its delta events, the member that they fill, and what else they carry."""
_ECHOED = ("temperature", "top_p", "max_output_tokens", "reasoning", "text", "metadata")

_encode = Encoder().encode


class _Open(Struct, gc=False):
    """An item that has been added and is not yet done."""

    kind: str
    item: Json
    index: int
    place: Json
    template: bytes
    """Its delta event, less the text and the sequence number."""
    pieces: list[str]
    annotations: list[Json] = []


class Writer:
    """Writes events as output items. Calls stay open side by side while their arguments may interleave."""

    def __init__(self, meta: ReplyMeta, request: Request, *, framed: bool) -> None:
        self._framed = framed
        self._meta = meta
        self._request = request
        self._frames: list[bytes] = []
        self._sequence = 0
        self._output: list[object] = []
        self._text_item: _Open | None = None  # The open message or reasoning item.
        self._calls: dict[int, _Open] = {}
        self._unfinished: deque[int] = deque()
        self._seal_ids: set[str] = set()  # xAI gives one id to several items, which the SDK refuses.
        if framed:
            opening = response_object(meta, request, "in_progress", [])
            self._emit("created", response=opening)
            self._emit("in_progress", response=opening)

    def write(self, event: Event) -> bytes:
        """Returns the frames for one event, or nothing if it has to wait. The first call also opens the stream."""
        opened = self._text_item
        if (
            opened
            and type(event) is TextDelta
            and opened.kind == "message"
            and opened.item.get("phase", "") == event.phase
        ):
            return self._delta(opened, event.text)
        match event:
            case CallDelta(index, arguments) if index in self._calls:
                return self._delta(self._calls[index], arguments)
            case ReasoningDelta(text) if opened and opened.kind == "reasoning":
                return self._delta(opened, text)
            case ReasoningDelta(text) if text:
                self._frames.append(self._delta(self._begin_reasoning(), text))
            case TextDelta(text, phase) if text:
                self._frames.append(self._delta(self._begin_message(phase), text))
            case Sealed(seal):
                self._seal(seal)
            case CallStart():
                self._begin_call(event)
            case CompletePart(part):
                self._whole(part)
        return self._flush()

    def end(self, ending: Ending) -> bytes:
        """Closes the open items, and returns their frames and the one that holds the whole response."""
        response = self.finish(ending)
        self._emit(str(response["status"]), response=response)
        return self._flush()

    def finish(self, ending: Ending) -> Json:
        """Finishes every item, and gives the whole response."""
        reason = _INCOMPLETE.get(ending.stop)
        status = "incomplete" if reason else "completed"
        for number in self._unfinished:
            self._close(self._calls.pop(number), status)
        if self._text_item and self._text_item.kind == "message":
            self._cite(self._text_item, ending.sources)
        self._close_text(status)
        response = response_object(self._meta, self._request, status, self._output)
        response["incomplete_details"] = {"reason": reason} if reason else None
        response["usage"] = usage_members(ending.usage or Usage())
        return response

    def _cite(self, opened: _Open, cited: tuple[CitedPage, ...]) -> None:
        opened.annotations = [{"type": "url_citation", **sources.members(source)} for source in cited]
        for index, it in enumerate(opened.annotations):
            self._emit(
                "output_text.annotation.added", **opened.place, content_index=0, annotation_index=index, annotation=it
            )

    def _begin_message(self, phase: str) -> _Open:
        item: Json = {"type": "message", "status": "in_progress", "role": "assistant", "content": []}
        opened = self._text_item = self._begin("msg_", item | {"phase": phase} if phase else item)
        self._emit("content_part.added", **opened.place, content_index=0, part=_text_part(""))
        return opened

    def _begin_reasoning(self) -> _Open:
        opened = self._text_item = self._begin(OWN_REASONING, reasoning_item(""))
        part = {"type": "summary_text", "text": ""}
        self._emit("reasoning_summary_part.added", **opened.place, summary_index=0, part=part)
        return opened

    def _begin_call(self, start: CallStart) -> None:
        if start.seal:
            self._close_text()
            self._seal(start.seal)
        item = call_item(ToolCall(start.id, start.name, "", start.namespace, start.custom))
        self._calls[start.index] = self._begin("ctc_" if start.custom else "fc_", item | {"status": "in_progress"})
        self._unfinished.append(start.index)

    def _seal(self, seal: Seal) -> None:
        """Writes a seal. OpenAI's is valid only under its own id, so it cannot join an item that is already open."""
        own_id = seal.id if seal.dialect == "responses" and seal.id not in self._seal_ids else ""
        self._seal_ids.add(own_id)
        sealed = {"encrypted_content": seals.pack(seal, "responses")}
        if self._text_item and self._text_item.kind == "reasoning" and not own_id:
            self._text_item.item |= sealed
            self._close_text()
        else:
            self._add_finished({"id": own_id or ids.mint(OWN_REASONING), **reasoning_item(""), **sealed})

    def _whole(self, part: Media | Foreign) -> None:
        if isinstance(part, Foreign):
            if part.dialect == "responses" and part.item:
                self._add_finished(part.raw)
        elif part.kind == "image" and part.data:
            image = {"type": "image_generation_call", "status": "completed", "result": part.data}
            self._add_finished({"id": ids.mint("ig_"), **image, "output_format": part.mime.rpartition("/")[2]})

    def _add(self, item: object) -> int:
        """Adds an item and returns its index. What is whole finishes first, as clients record items in that order."""
        while self._unfinished and _is_whole(self._calls[self._unfinished[0]]):
            self._close(self._calls.pop(self._unfinished.popleft()), "completed")
        self._close_text()
        self._emit("output_item.added", output_index=len(self._output), item=item)
        self._output.append(item)
        return len(self._output) - 1

    def _add_finished(self, item: object) -> None:
        self._emit("output_item.done", output_index=self._add(item), item=item)

    def _begin(self, prefix: str, members: Json) -> _Open:
        item: Json = {"id": f"{prefix}{self._meta.id}{len(self._output)}", **members}
        kind = str(item["type"])
        index = self._add(item)
        place = {"item_id": item["id"], "output_index": index}
        stream, _, rest = _STREAMS[kind]
        name = f"response.{stream}.delta"
        lead = sse.event({"type": name, **place, **rest}, name).removesuffix(b"}\n\n")
        return _Open(kind, item, index, place, lead + b',"delta":%b,"sequence_number":%d}\n\n', [])

    def _delta(self, target: _Open, text: str) -> bytes:
        target.pieces.append(text)
        self._sequence += 1
        return target.template % (_encode(text), self._sequence - 1)

    def _close_text(self, status: str = "completed") -> None:
        if self._text_item:
            self._close(self._text_item, status)
            self._text_item = None

    def _close(self, target: _Open, status: str) -> None:
        item = target.item
        place = target.place
        if target.kind == "function_call" and not any(target.pieces):
            self._frames.append(self._delta(target, "{}"))
        text = "".join(target.pieces)
        stream, member, rest = _STREAMS[target.kind]
        self._emit(f"{stream}.done", **place, **rest, **{member: text})
        if target.kind == "message":
            part = _text_part(text) | {"annotations": target.annotations}
            item |= {"status": status, "content": [part]}
            self._emit("content_part.done", **place, content_index=0, part=part)
        elif target.kind == "reasoning":
            item |= reasoning_item(text)
            self._emit("reasoning_summary_part.done", **place, **rest, part={"type": "summary_text", "text": text})
        else:
            item |= {"status": status, member: text}
        self._emit("output_item.done", output_index=target.index, item=item)

    def _emit(self, name: str, **members: object) -> None:
        if self._framed:
            self._frames.append(frame(f"response.{name}", self._sequence, members))
            self._sequence += 1

    def _flush(self) -> bytes:
        frames = b"".join(self._frames)
        self._frames.clear()
        return frames


def _is_whole(call: _Open) -> bool:
    ends = call.kind == "function_call" and call.pieces and call.pieces[-1].rstrip()[-1:] in ("}", "")
    return bool(ends) and is_object("".join(call.pieces))


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def frame(name: str, sequence: int, members: Json) -> bytes:
    """One event of a stream."""
    return sse.event({"type": name, **members, "sequence_number": sequence}, name)


def response_object(meta: ReplyMeta, request: Request, status: str, output: list[object]) -> Json:
    """The `response` that lifecycle events hold, with the settings that it echoes from the request."""
    fields = request.fields
    return {
        "id": f"resp_{meta.id}",
        "object": "response",
        "created_at": meta.created,
        "model": meta.model,
        "status": status,
        "output": output,
        "error": None,
        "incomplete_details": None,
        "usage": None,
        "store": False,
        "parallel_tool_calls": request.parallel_calls is not False,
        "tool_choice": fields["tool_choice"] if request.tool_choice and "tool_choice" in fields else "auto",
        "tools": [],  # An agent's would be tens of kilobytes, three times in each stream.
        **{name: fields[name] for name in _ECHOED if name in fields},
    }


def stream_writer(meta: ReplyMeta, request: Request) -> Writer:
    """Returns a writer for one streamed reply."""
    return Writer(meta, request, framed=True)


def encode_reply(reply: Reply, meta: ReplyMeta, request: Request) -> bytes:
    """Encodes a whole reply as a response object."""
    writer = Writer(meta, request, framed=False)
    for event in assembly.events_of(reply):
        writer.write(event)
    return _encode(writer.finish(assembly.ending_of(reply)))


def keep_alive(request: Request, *, started: bool, user_agent: str) -> bytes:
    """Returns a `keepalive` event or an SSE comment.

    Codex counts only real events as signs of life, but OpenAI's SDK raises on one before `response.created`.
    """
    is_codex = "codex" in user_agent.lower() or "client_metadata" in request.fields
    return frame("keepalive", 0, {}) if started or is_codex else sse.COMMENT
