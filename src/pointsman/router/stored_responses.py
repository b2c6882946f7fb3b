"""Makes `previous_response_id` work on providers that store no responses, by holding those conversations in memory."""

from collections import OrderedDict
from collections.abc import AsyncIterator

import msgspec
from msgspec import Raw, Struct

from pointsman.catalog.steering import Steering
from pointsman.dialects.request import Request
from pointsman.dialects.wire.sse import payloads
from pointsman.policy.decision import StateSnapshot
from pointsman.router.sessions import session_key
from pointsman.signals.model import Signals
from pointsman.upstream import Attempt

MAX_BYTES = 64 << 20

_PREVIOUS = "previous_response_id"
_NULL = Raw(b"null")


class _Response(Struct):
    id: str = ""
    output: list[Raw] = []


class _LastEvent(Struct):
    response: _Response = msgspec.field(default_factory=_Response)


class InheritedFences(Struct, frozen=True, gc=False):
    """Who made a response, and where they allowed it to go. A request that continues it is held to the same."""

    owner: str
    """The key of its session."""
    vendor: str
    """The one that its request chose, if any."""
    fences: tuple[Steering, ...]
    """Those of its project and of its request, with those that it had inherited."""

    def named_fences(self) -> dict[str, Steering]:
        """Returns the fences, by the names under which a refusal cites them."""
        return {f"earlier fence {number} of this conversation": it for number, it in enumerate(self.fences, 1)}


class _Stored(Struct, frozen=True, gc=False):
    items: bytes
    inherited: InheritedFences
    size: int


class StoredResponses:
    """The input and output items of recent responses, by id. Those used least recently are forgotten first."""

    def __init__(self) -> None:
        self._items: OrderedDict[str, _Stored] = OrderedDict()
        self._bytes = 0

    def expand(self, request: Request) -> tuple[bytes, InheritedFences] | None:
        """Returns the body with the whole conversation, and its fences, if it continues a response held here."""
        if request.dialect != "responses" or _PREVIOUS not in request.fields:
            return None
        previous = msgspec.json.decode(request.fields[_PREVIOUS])
        if not isinstance(previous, str) or previous not in self._items:
            return None
        self._items.move_to_end(previous)
        fields = {name: value for name, value in request.fields.items() if name != _PREVIOUS}
        stored = self._items[previous]
        fields["input"] = Raw(b"[%b]" % _joined(stored.items, _items_of(fields.get("input", _NULL))))
        return msgspec.json.encode(fields), stored.inherited

    async def recording(
        self, attempt: Attempt, given: Raw, inherited: InheritedFences, *, stream: bool
    ) -> AsyncIterator[bytes]:
        """Yields an attempt's reply, and stores it after the input `given` before the caller can see its end."""
        async for chunk in attempt:
            if chunk and attempt.relay.ended and not attempt.error:
                response = _response_in(chunk, stream=stream)
                if response.id:
                    self._put(response.id, _joined(_items_of(given), *map(bytes, response.output)), inherited)
            yield chunk

    def _put(self, response_id: str, items: bytes, inherited: InheritedFences) -> None:
        if response_id in self._items:
            return
        size = len(items) + len(response_id) + len(msgspec.json.encode(inherited))
        self._bytes += size
        self._items[response_id] = _Stored(items, inherited, size)
        while self._bytes > MAX_BYTES and self._items:
            self._bytes -= self._items.popitem(last=False)[1].size


def fences_to_inherit(signals: Signals, snapshot: StateSnapshot) -> InheritedFences:
    """Returns what a request that continues this one's response is held to."""
    sources: list[Steering | Signals] = [*snapshot.projects.values(), signals]
    fences = [Steering(source.allow, source.deny) for source in sources if source.allow is not None or source.deny]
    return InheritedFences(session_key(signals), signals.vendor, tuple(dict.fromkeys(fences)))


def input_to_store(request: Request) -> Raw | None:
    """Returns the input of a Responses request that expects to be stored, as all do unless they say otherwise."""
    if request.dialect != "responses" or request.fields.get("store") == Raw(b"false"):
        return None
    return request.fields.get("input", _NULL)


def is_stored_upstream(attempt: Attempt) -> bool:
    """Whether the provider itself holds the response. A gateway refuses to continue one."""
    return attempt.outbound.dialect == "responses" and not attempt.outbound.target.model.provider.gateway


def _response_in(chunk: bytes, *, stream: bool) -> _Response:
    if not stream:
        return msgspec.json.decode(chunk, type=_Response)
    events = payloads(chunk)
    return msgspec.json.decode(events[-1], type=_LastEvent).response if events else _Response()


def _items_of(given: Raw) -> bytes:
    """Returns an `input` as JSON items between commas."""
    text = bytes(given)
    if text.startswith(b'"'):
        return b'{"role":"user","content":%b}' % text
    return text[1:-1].strip() if text.startswith(b"[") else b""


def _joined(*items: bytes) -> bytes:
    return b",".join(filter(None, items))
