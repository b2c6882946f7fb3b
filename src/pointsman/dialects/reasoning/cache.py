"""The reasoning cache: who issued each seal and stored reply, and the reasoning that clients tend to drop."""

from collections import OrderedDict
from hashlib import blake2b

from msgspec import Struct

from pointsman.dialects.request import Reasoning, Seal

_ENTRY_BYTES = 256
_SEAL_TAIL = 128
"""Characters that identify a seal. It ends in a signature or in ciphertext, so there is no need to hash all of it."""


class SavedReasoning(Struct, frozen=True, gc=False):
    """The reasoning that came with a turn's first tool call, and that call's own seal."""

    reasoning: tuple[Reasoning, ...]
    seal: Seal | None


class Owner(Struct, frozen=True, gc=False):
    """Whom kept reasoning belongs to. On a gateway, each tenant is an issuer apart."""

    issuer: str
    conversation: str
    """Its id, where the caller gave one."""


class ReasoningCache:
    """A store bounded by bytes. What was used least recently is forgotten first."""

    def __init__(self, max_bytes: int = 32 * 1024 * 1024) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[object, tuple[object, int]] = OrderedDict()

    def issued(self, state: Seal | str, issuer: str) -> None:
        """Notes who issued a seal, or the id of a reply that its provider stores."""
        self._put(_digest(state), issuer)

    def issuer(self, state: Seal | str) -> str | None:
        """Returns who issued a seal or holds a stored reply, if that is known."""
        issuer = self._get(_digest(state))
        return issuer if isinstance(issuer, str) else None

    def refused(self, seal: Seal, issuer: str) -> None:
        """Keeps `seal` from being sent to `issuer` again."""
        digest = _digest(seal)
        if not self._get((digest, issuer)):
            self._put((digest, issuer), True)
            self._put(("refused", issuer), digest)

    def last_refused(self, issuer: str) -> object:
        """A value that changes whenever `issuer` refuses another seal."""
        return self._get(("refused", issuer))

    def accepts(self, issuer: str, seal: Seal) -> bool:
        """Whether `seal` may go to `issuer`. One that nobody is known to have issued may."""
        digest = _digest(seal)
        return self._get(digest) in (None, issuer) and not self._get((digest, issuer))

    def keep(self, owner: Owner, history: bytes, call_id: str, saved: SavedReasoning) -> None:
        """Stores a call's reasoning. `history` digests all that came before it, or is empty if the id is unique."""
        seals = [saved.seal, *(part.seal for part in saved.reasoning)]
        size = sum(len(part.text) for part in saved.reasoning) + sum(len(seal.data) for seal in seals if seal)
        self._put((owner, history, call_id), saved, size + len(call_id))
        self._put((owner, bool(history)), True)

    def has_saved(self, owner: Owner, *, by_history: bool) -> bool:
        """Whether any are kept for `owner`: under a history's digest, or else under an id alone."""
        return bool(self._get((owner, by_history)))

    def recall(self, owner: Owner, history: bytes, call_id: str) -> SavedReasoning | None:
        """Returns what `keep` was given for the same owner, history and call."""
        saved = self._get((owner, history, call_id))
        return saved if isinstance(saved, SavedReasoning) else None

    def _get(self, key: object) -> object:
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def _put(self, key: object, value: object, size: int = 0) -> None:
        self._room += self._entries.pop(key, (None, 0))[1] - size - _ENTRY_BYTES
        self._entries[key] = (value, size + _ENTRY_BYTES)
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]


def _digest(state: Seal | str) -> bytes:
    if isinstance(state, str):
        text = state
    elif state.dialect == "gemini":  # Its SDK returns a signature in the other base64 alphabet.
        text = state.data.rstrip("=")[-_SEAL_TAIL:].replace("-", "+").replace("_", "/")
    else:
        text = state.data[-_SEAL_TAIL:] or state.id
    return blake2b(text.encode(), digest_size=16).digest()
