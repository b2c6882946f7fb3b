"""Earlier reasoning, fitted to one target: seals go to their issuer alone, and what a client dropped is put back."""

from collections.abc import Hashable

from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.chat.details import GOOGLE
from pointsman.dialects.reasoning import digests
from pointsman.dialects.reasoning.cache import Owner, ReasoningCache, SavedReasoning
from pointsman.dialects.request import Part, Reasoning, Request, Seal, Text, ToolCall, Turn
from pointsman.dialects.target import Target
from pointsman.dialects.wire.seals import SKIP

_CHAT_SKIP = Seal("chat", "skip_thought_signature_validator", GOOGLE)
"""What Google's Chat endpoint accepts on a call that it did not write."""
_BLANK = Reasoning(" ")
"""For a server that refuses a tool-call turn without reasoning, when the real one is lost or was another model's."""


class ReasoningFitter:
    """Fits the reasoning of one request's turns, a run of turns at a time."""

    def __init__(self, request: Request, target: Target, reasoning_cache: ReasoningCache) -> None:
        quirks = target.quirks
        own = request.dialect == target.dialect
        self._target = target
        self._cache = reasoning_cache
        self._dialect = target.dialect
        self._owner = Owner(target.seal_issuer, target.conversation)
        self._wants_text = bool(quirks.reasoning_field)
        # Claude refuses thinking without a signature. Other servers may have written it, and get their own back.
        self._keeps_text = self._wants_text or (own and self._dialect != "messages" and not target.strip_seals)
        self._adds_skip_seal = self._dialect == "gemini" and (not own or quirks.signed_calls or target.strip_seals)
        self._adds_skip_seal = self._adds_skip_seal or (self._dialect == "chat" and quirks.signed_calls)
        self._every_turn = self._wants_text and quirks.reasoning_every_turn and bool(request.tools)
        self._recalls_by_id = not target.strip_seals and reasoning_cache.has_saved(self._owner, by_history=False)
        by_history = not target.strip_seals and reasoning_cache.has_saved(self._owner, by_history=True)
        self._instructions_digest = digests.of_instructions(request.turns) if by_history else b""
        """Empty where no digest is needed."""
        self._adds = self._adds_skip_seal or self._wants_text or self._recalls_by_id or by_history
        """Whether a turn that has no reasoning may gain some."""
        self._withheld = False
        refused = reasoning_cache.last_refused(target.seal_issuer)
        self.key: Hashable = (self._owner, self._instructions_digest, self._recalls_by_id, refused, self._every_turn)
        """All that the result depends on, besides the turns and the other `FitRules`."""

    def fit(self, digest: bytes, turns: list[Turn]) -> tuple[bytes, list[Turn], bool]:
        """Fits the next run of the caller's own turns after the instructions. `digest` starts empty.

        Returns the digest for the next run, the turns, and whether any reasoning was withheld. A turn that needs no
        change stays the same object.
        """
        self._withheld = False
        fitted = []
        for turn in turns:
            may_change = turn.role == "assistant" and (self._adds or _has_reasoning(turn))
            fitted.append(self._fit_turn(turn, digest) if may_change else turn)
            if self._instructions_digest:
                digest = digests.extended(digest, [turn])
        return digest, fitted, self._withheld

    def _fit_turn(self, turn: Turn, digest: bytes) -> Turn:
        parts: list[Part] = []
        first_call = -1
        reasoned = unsigned = False
        for part in turn.parts:
            if type(part) is Reasoning:
                if part.seal and not self._may_send(part.seal):
                    if not (self._wants_text and part.text):
                        continue
                    part = Reasoning(part.text)
                elif not part.seal and (not self._keeps_text or part.field in self._target.quirks.refuses):
                    continue
                reasoned = True
            elif type(part) is Text or type(part) is ToolCall:
                if part.seal and not self._may_send(part.seal):
                    part = replace(part, seal=None)
                    unsigned = True
                if first_call < 0 and type(part) is ToolCall:
                    first_call = len(parts)
            parts.append(part)
        if first_call >= 0:
            self._complete(parts, first_call, digest, reasoned=reasoned, unsigned=unsigned)
        elif self._every_turn and parts and not reasoned and self._dialect == "chat":
            parts.insert(0, _BLANK)
        return turn if parts == turn.parts else replace(turn, parts=parts)

    def _may_send(self, seal: Seal) -> bool:
        target = self._target
        if seal.dialect == self._dialect and seal.data != SKIP.data and target.strip_seals:
            self._cache.refused(seal, target.seal_issuer)
        passes = seal.dialect == self._dialect and self._cache.accepts(target.seal_issuer, seal)
        self._withheld = self._withheld or not passes
        return passes

    def _complete(self, parts: list[Part], first_call: int, digest: bytes, *, reasoned: bool, unsigned: bool) -> None:
        """Gives a tool-call turn the seal and the reasoning that the target expects on it."""
        call = parts[first_call]
        assert isinstance(call, ToolCall)
        saved = self._recall(call.id, digest)
        if not call.seal:
            if saved and saved.seal and not _carries(parts, saved.seal) and self._may_send(saved.seal):
                parts[first_call] = replace(call, seal=saved.seal)
            elif self._adds_skip_seal or (unsigned and self._dialect == "gemini"):
                parts[first_call] = replace(call, seal=_CHAT_SKIP if self._dialect == "chat" else SKIP)
        if not reasoned:
            kept = [it for it in saved.reasoning if not it.seal or self._may_send(it.seal)] if saved else []
            parts[:0] = kept or ([_BLANK] if self._wants_text and self._dialect == "chat" else [])

    def _recall(self, call_id: str, digest: bytes) -> SavedReasoning | None:
        if self._instructions_digest and not ids.is_random(call_id):
            return self._cache.recall(self._owner, self._instructions_digest + digest, call_id)
        return self._cache.recall(self._owner, b"", call_id) if self._recalls_by_id else None


def _has_reasoning(turn: Turn) -> bool:
    for part in turn.parts:
        if type(part) is Reasoning or ((type(part) is Text or type(part) is ToolCall) and part.seal):
            return True
    return False


def _carries(parts: list[Part], seal: Seal) -> bool:
    """Whether a call's seal came back as reasoning, as it does in dialects that have no place for it on the call."""
    return any(type(part) is Reasoning and part.seal == seal for part in parts)
