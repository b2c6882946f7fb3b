"""Writes what one reply leaves behind to the reasoning cache, under call ids that no other call has."""

from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.reasoning import digests
from pointsman.dialects.reasoning.cache import Owner, ReasoningCache, SavedReasoning
from pointsman.dialects.reply import CallStart, Ending, Event, ReasoningDelta, Sealed
from pointsman.dialects.request import Reasoning, Request, ToolCall, Turn
from pointsman.dialects.target import Target
from pointsman.dialects.wire import history
from pointsman.dialects.wire.assembly import assemble

_NO_IDS: frozenset[str] = frozenset()
_MOST_SAVES = 32
"""Each seal after the first call saves all of the reasoning again."""


class ReasoningRecorder:
    """The last filter. It writes at once, since the client may send its next request before this stream has closed.

    Some models number their calls afresh in each turn. Such an id is replaced if the history already holds it, or if
    another reply to the very same history had it.
    """

    def __init__(self, request: Request, target: Target, reasoning_cache: ReasoningCache, *, rewritten: bool) -> None:
        """`rewritten`: the caller does not get the provider's own bytes."""
        self.new_ids: dict[str, str] = {}
        """The caller's id for each of the provider's that was replaced."""
        self._turns = request.turns
        self._target = target
        self._cache = reasoning_cache
        self._rewritten = rewritten
        self._in_stored_thread = "thread" in request.extras
        # A Messages or Responses caller gets its own dialect's reasoning whole, and chooses what to send back.
        self._keeps = request.dialect != target.dialect or target.dialect not in ("messages", "responses")
        self._thinking: list[Event] = []
        self._first_call: CallStart | None = None
        """Reasoning is kept under the first call of its turn."""
        self._history = b""
        """The digest that it is kept under, where the call's id alone is not unique."""
        self._save_count = 0

    def see_reply_id(self, reply_id: str) -> None:
        """Notes who holds a stored reply, so that a request which continues it finds its way back."""
        if reply_id:
            self._cache.issued(reply_id, self._target.issuer)
            if self._in_stored_thread:  # A Messages thread continues only on the same model.
                self._cache.issued(f"{reply_id} {self._target.model.name}", self._target.issuer)

    def feed(self, events: list[Event]) -> list[Event]:
        """Records the reasoning and seals among `events`, and returns them with any repeated call id replaced."""
        for place, event in enumerate(events):
            if type(event) is ReasoningDelta:
                if self._keeps:
                    self._thinking.append(event)
            elif type(event) is Sealed:
                self._thinking.append(event)
                self._cache.issued(event.seal, self._target.seal_issuer)
                self._keep()
            elif type(event) is CallStart:
                events[place] = self._see_call(event)
        return events

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns `ending` as it is, since nothing is held."""
        return [], ending

    @property
    def _owner(self) -> Owner:
        return Owner(self._target.seal_issuer, self._target.conversation)

    def _see_call(self, call: CallStart) -> CallStart:
        if call.seal:
            self._cache.issued(call.seal, self._target.seal_issuer)
        if self._is_in_history(call.id) or (not self._first_call and self._is_taken(call)):
            self.new_ids[call.id] = ids.distinct(call.id)
            call = replace(call, id=self.new_ids[call.id])
        if not self._first_call:
            self._first_call = call
            self._keep()
        return call

    def _is_in_history(self, call_id: str) -> bool:
        if call_id in _with_call_ids(_NO_IDS, history.instructions_and_recent(self._turns)[1]):
            return True
        return not ids.is_random(call_id) and call_id in history.fold(self._turns, "calls", _with_call_ids, _NO_IDS)

    def _is_taken(self, call: CallStart) -> bool:
        """Whether other reasoning is kept where this reply's would be looked for."""
        if not self._cache.has_saved(self._owner, by_history=not ids.is_random(call.id)):
            return False
        saved = self._cache.recall(self._owner, self._history_for(call.id), call.id)
        return saved not in (None, self._reasoning_of(call))

    def _history_for(self, call_id: str) -> bytes:
        if ids.is_random(call_id):
            return b""
        self._history = self._history or digests.of_conversation(self._turns)
        return self._history

    def _keep(self) -> None:
        call = self._first_call
        if not (call and self._keeps) or self._save_count >= _MOST_SAVES:
            return
        self._save_count += 1
        saved = self._reasoning_of(call)
        if saved.reasoning or saved.seal:
            self._cache.keep(self._owner, self._history_for(call.id), call.id, saved)

    def _reasoning_of(self, call: CallStart) -> SavedReasoning:
        """Returns what the provider will want back, of the reasoning so far."""
        wanted = self._target.quirks.reasoning_field
        reasoning = tuple(
            part
            for part in assemble(self._thinking, Ending("end")).parts
            if isinstance(part, Reasoning) and (part.seal or wanted or (part.field and self._rewritten))
        )
        return SavedReasoning(reasoning, call.seal)


def _with_call_ids(known: frozenset[str], turns: list[Turn]) -> frozenset[str]:
    return known.union([part.id for turn in turns for part in turn.parts if type(part) is ToolCall])
