"""Compaction on any provider: a model writes a summary, which travels in a `compaction` item that only we read."""

from base64 import b64decode, b64encode

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode

from pointsman.dialects.request import Foreign, Request, Text
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.objects import opens
from pointsman.errors import PointsmanError

_MARK = "PtsmSum1"
_HEADING = "Another language model started to solve this problem. This is its summary of the conversation so far:\n\n"
_ASK = """\
The conversation above is about to be replaced by your summary of it, from which you will carry on. Write that summary \
now, and call no tool. Keep what the user wants, the limits they set, what was decided, what was done and found, what \
failed, and what is still open. Keep names, paths, numbers and error messages exact."""
_KEPT_CHARACTERS = 60_000
"""Of the user's own messages, which stand before the summary as they do in OpenAI's compaction."""
_NOT_FOR_A_SUMMARY = ("stream", "stream_options", "text", "image", "tool_choice", "max_output_tokens")


class _Content(Struct):
    type: str = ""
    text: str = ""


class _Output(Struct):
    type: str = ""
    content: list[_Content] | None = None


class _Reply(Struct):
    id: str = ""
    created_at: float = 0
    model: str = ""
    status: str = "completed"
    output: list[_Output] = []
    usage: Raw = parsing.NULL


_REPLY = Decoder(_Reply)


def is_triggered(request: Request) -> bool:
    """Whether an ordinary request ends with the item by which Codex asks OpenAI to compact it."""
    parts = request.turns[-1].parts if request.dialect == "responses" and request.turns else []
    return bool(parts) and type(last := parts[-1]) is Foreign and last.type == "compaction_trigger"


def summary_body(request: Request) -> bytes:
    """An ordinary call that asks for the summary. It keeps the tools and the history, and so the prompt cache."""
    given = request.fields.get("input", parsing.NULL)
    items: list[object] = [{"role": "user", "content": given}] if opens(given) == '"' else []
    if opens(given) == "[":
        items += parsing.ARRAY.decode(given)[: -1 if is_triggered(request) else None]
    body: dict[str, object] = {name: raw for name, raw in request.fields.items() if name not in _NOT_FOR_A_SUMMARY}
    body["input"] = [*items, {"role": "user", "content": _ASK}]
    body["pointsman"] = {"purpose": "compact", **parsing.field(request.fields, "pointsman", parsing.OBJECT, {})}
    return encode(body | {"tool_choice": "none"} if request.tools or request.hosted_tools else body)


def kept_messages(request: Request) -> list[object]:
    """The user's newest messages, as items. Earlier summaries are left out, since the new one covers them."""
    texts = [part.text for turn in request.turns if turn.role == "user" for part in turn.parts if type(part) is Text]
    kept: list[object] = []
    room = _KEPT_CHARACTERS
    for text in reversed(texts):
        if len(text) <= room and not text.startswith(_HEADING):
            room -= len(text)
            kept.append({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
    return kept[::-1]


def compacted(reply: bytes, kept: list[object]) -> bytes:
    """The reply to `summary_body` as that of the compaction route."""
    response, item = _compaction(reply)
    return encode(response | {"object": "response.compaction", "output": [*kept, item]})


def _compaction(reply: bytes) -> tuple[dict[str, object], object]:
    """Returns what the reply says of itself, and its summary as an item.

    Raises `PointsmanError` rather than lose history.
    """
    answer = parsing.reply_value(reply, _REPLY)
    blocks = [block for item in answer.output if item.type == "message" for block in item.content or ()]
    summary = "".join(block.text for block in blocks).strip()
    if not summary or answer.status != "completed":
        raise PointsmanError("The model wrote no whole summary, so nothing was compacted.", status=502)
    content = _MARK + b64encode(summary.encode()).decode()  # Encoded, not encrypted.
    item = {"id": f"cmp_{answer.id[-24:]}", "type": "compaction", "encrypted_content": content}
    return {"id": answer.id, "created_at": int(answer.created_at), "model": answer.model, "usage": answer.usage}, item


def triggered(reply: bytes, *, stream: bool) -> bytes:
    """The reply to `summary_body` as the answer to a trigger: a response whose only item is the compaction."""
    response, item = _compaction(reply)
    response |= {"object": "response", "status": "completed", "output": [item]}
    if not stream:
        return encode(response)
    events: dict[str, dict[str, object]] = {
        "response.created": {"response": response | {"status": "in_progress", "output": [], "usage": None}},
        "response.output_item.added": {"output_index": 0, "item": item},
        "response.output_item.done": {"output_index": 0, "item": item},
        "response.completed": {"response": response},
    }
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (name.encode(), encode({"type": name, "sequence_number": number, **members}))
        for number, (name, members) in enumerate(events.items())
    )


def summary_in(encrypted_content: str) -> str | None:
    """The text that a model is given for an item made here. None for a provider's own item."""
    if not encrypted_content.startswith(_MARK):
        return None
    try:
        return _HEADING + b64decode(encrypted_content.removeprefix(_MARK)).decode()
    except ValueError:
        return None
