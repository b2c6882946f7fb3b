"""A conversation's turns, with what earlier requests learned from the part that this one repeats.

    instructions | span | span | span | recent

The instructions are the system turns that open the conversation. A span is a run of whole turns that the
conversation cache keeps as wire bytes, and it always ends just before an assistant turn. The recent turns start at the
last assistant turn but one, since clients still move markers among them. A plain list of turns has no spans.

Reading a span's turns decodes them again, so the request's path uses `fold` and `encode_spans`, never a loop.
Where the spans end differs between a warm request and a cold one, and no result may depend on it.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar, overload

from pointsman.dialects.request import Tool, Turn
from pointsman.dialects.wire.encoding import Encoding

S = TypeVar("S")

_STATES_KEPT = 2
"""A state can grow with the conversation, so only this many of the newest spans keep theirs."""
_KEYS_KEPT = 8
_ENCODINGS_KEPT = 2


class Span:
    """A run of whole turns. It is the same object in every request that repeats it and everything before it."""

    __slots__ = ("decode", "encodings", "states", "turn_count", "wire")

    def __init__(self, wire: bytes, turn_count: int, decode: Callable[[], list[Turn]]) -> None:
        self.wire = wire
        self.turn_count = turn_count
        self.decode = decode
        self.states: dict[Hashable, Any] = {}
        self.encodings: dict[Hashable, Encoding] = {}

    def inherit(self, parts: Sequence["Span"]) -> None:
        """Takes over what was learned from `parts`, whose wire bytes it joins."""
        self.states = parts[-1].states
        offsets = list(accumulate([len(part.wire) for part in parts[:-1]], initial=0))
        held = [part.encodings for part in parts]
        self.encodings = {
            key: Encoding.merged(zip(offsets, [encodings[key] for encodings in held], strict=True), self.wire)
            for key in held[-1]
            if all(key in encodings for encodings in held)
        }


class History(Sequence[Turn]):
    """The turns of one request that came through the conversation cache."""

    __slots__ = ("_decoded", "_on_change", "_starts", "instructions", "recent", "spans")

    def __init__(
        self,
        instructions: list[Turn],
        spans: Sequence[Span],
        recent: list[Turn],
        decoded: dict[Span, list[Turn]],
        on_change: Callable[[Any], None],
    ) -> None:
        """`decoded` has the turns of the spans that are new. `on_change` hears when a span's weight changes."""
        self.instructions = instructions
        self.spans = spans
        self.recent = recent
        self._decoded = decoded
        self._on_change = on_change
        self._starts = list(accumulate([span.turn_count for span in spans], initial=len(instructions)))

    def __len__(self) -> int:
        return self._starts[-1] + len(self.recent)

    def __reversed__(self) -> Iterator[Turn]:
        yield from reversed(self.recent)
        for span in reversed(self.spans):
            yield from reversed(self.turns_of(span))
        yield from reversed(self.instructions)

    def __iter__(self) -> Iterator[Turn]:
        yield from self.instructions
        for span in self.spans:
            yield from self.turns_of(span)
        yield from self.recent

    @overload
    def __getitem__(self, place: int) -> Turn: ...
    @overload
    def __getitem__(self, place: slice) -> list[Turn]: ...
    def __getitem__(self, place: int | slice) -> Turn | list[Turn]:
        if isinstance(place, slice):
            return [self[each] for each in range(len(self))[place]]
        place = range(len(self))[place]
        run = bisect_right(self._starts, place) - 1
        if run < 0:
            return self.instructions[place]
        turns = self.recent if run == len(self.spans) else self.turns_of(self.spans[run])
        return turns[place - self._starts[run]]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other))

    __hash__ = None  # type: ignore[assignment]

    def turns_of(self, span: Span) -> list[Turn]:
        """The turns of one of its spans, decoded at most once until `release`."""
        if (turns := self._decoded.get(span)) is None:
            turns = self._decoded[span] = span.decode()
        return turns


class SharedTools(list[Tool]):
    """Tools that the conversation cache gives to every request that offers them in the same bytes."""

    __slots__ = ("results",)

    def __init__(self, tools: Sequence[Tool]) -> None:
        super().__init__(tools)
        self.results: dict[Hashable, Any] = {}


def instructions_and_recent(turns: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """The instructions and the recent turns: everything that is in no span."""
    if isinstance(turns, History):
        return turns.instructions, turns.recent
    count = instruction_count(turns)
    return list(turns[:count]), list(turns[count:])


def instruction_count(turns: Sequence[Turn]) -> int:
    """Returns how many system turns open the conversation. One that carries settings is part of the conversation."""
    for place, turn in enumerate(turns):
        if turn.role != "system" or turn.origin or turn.effort:
            return place
    return len(turns)


def fold(turns: Sequence[Turn], key: Hashable, step: Callable[[S, list[Turn]], S], start: S) -> S:
    """The state that `step` reaches from `start` over the spans, a run of turns at a time. It runs only on new spans.

    `key` must hold everything but the turns that the result depends on. Requests share states, so `step` returns a
    new one and leaves the one that it was given. A state holds no turn and no long text: it is not weighed.
    """
    if not isinstance(turns, History):
        return start
    done, state = _resume(turns.spans, key, start)
    for place in range(done, len(turns.spans)):
        state = step(state, turns.turns_of(turns.spans[place]))
        _keep_state(turns, place, key, state)
    return state


def newest(turns: Sequence[Turn], key: Hashable, read: Callable[[Turn], S | None]) -> S | None:
    """Returns what `read` finds in the newest turn in which it finds anything. `key` is as for `fold`."""

    def step(found: S | None, run: list[Turn]) -> S | None:
        return next((newer for newer in map(read, reversed(run)) if newer is not None), found)

    instructions, recent = instructions_and_recent(turns)
    found = step(fold(turns, key, step, None), recent)
    return step(None, instructions) if found is None else found


def encode_spans(
    turns: Sequence[Turn], key: Hashable, step: Callable[[S, list[Turn]], tuple[S, bytes]], start: S
) -> tuple[S, list[bytes]]:
    """As `fold`, where `step` also makes bytes of each span. Returns the last state, and the bytes of every span."""
    if not isinstance(turns, History):
        return start, []
    spans = turns.spans
    done, state = _resume(spans, key, start)
    try:
        pieces = [b"".join(span.encodings[key].chunks) for span in spans[:done]]
    except KeyError:  # Other keys have pushed one out.
        pieces = []
        state = start
    for place in range(len(pieces), len(spans)):
        span = spans[place]
        run = turns.turns_of(span)
        state, piece = step(state, run)
        pieces.append(piece)
        span.encodings = _with(span.encodings, key, Encoding.sharing(piece, span.wire, run), _ENCODINGS_KEPT)
        turns._on_change(span)
        _keep_state(turns, place, key, state)
    return state, pieces


def for_tools(tools: list[Tool], key: Hashable, make: Callable[[], S]) -> S:
    """Returns what `make` returns, made once for tools that come again. `key` holds whatever else it depends on."""
    if not isinstance(tools, SharedTools):
        return make()
    results = tools.results
    if key not in results:
        results = tools.results = _with(results, key, make(), _KEYS_KEPT)
    result: S = results[key]
    return result


def release(turns: Sequence[Turn]) -> None:
    """Frees the decoded turns of the spans, which outweigh their bytes. Whoever reads one again decodes it again."""
    if isinstance(turns, History):
        turns._decoded = {}


def _resume(spans: Sequence[Span], key: Hashable, start: S) -> tuple[int, S]:
    """Returns how many spans need no step, and the state after them."""
    for done in range(len(spans), 0, -1):
        if key in (states := spans[done - 1].states):
            return done, states[key]
    return 0, start


def _keep_state(turns: History, place: int, key: Hashable, state: object) -> None:
    span = turns.spans[place]
    had_states = bool(span.states)
    span.states = _with(span.states, key, state, _KEYS_KEPT)
    if not had_states:
        turns._on_change(span)
    if place >= _STATES_KEPT and key in (older := turns.spans[place - _STATES_KEPT]).states:
        states = older.states.copy()  # Other threads may be reading the original.
        states.pop(key, None)
        older.states = states
        if not states:
            turns._on_change(older)


def _with(entries: dict[Hashable, S], key: Hashable, value: S, most: int) -> dict[Hashable, S]:
    """A copy of `entries` with one more, less the oldest. Other threads may be reading the original."""
    entries = {**entries, key: value}
    if len(entries) > most:
        del entries[next(iter(entries))]
    return entries
