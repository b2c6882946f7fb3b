"""What is remembered about a session and a conversation."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from pointsman.terms import Effort, Payer
from pointsman.verdict import Verdict

Basis = Literal["", "working", "lifted", "chore", "subagent", "asked", "attempt"]
"""Why a call got its setting. Empty when a lane gave it.

`working` is the conversation's usual setting, and `lifted` one that gives nothing up, after a risk. `chore` and
`subagent` are lower ones. `asked` is the user's choice.
"""
CHEAP_FIRST: Basis = "attempt"
"""The basis of cheap first's first try."""
EffortChanges = tuple[tuple[int, Effort], ...]
"""The efforts that a conversation has had on one model, each with the number of turns that it had by then."""


class Session(Struct, frozen=True, gc=False, omit_defaults=True):
    """What the user chose for a session."""

    model: str = "auto"
    effort: Effort | Literal["auto"] | None = None
    vendor: str = ""
    local: bool = False
    """It was pinned to a local model, so it stays on local models whatever becomes of that one."""


class Warmth(Struct, frozen=True, gc=False):
    """A prefix that one model has cached."""

    tokens: int
    until: float
    effort: Effort | None = None
    """The effort of the call that wrote it. Another effort would miss it."""
    seconds: int = 0
    """How long it lasts after a read."""
    unrenewed: float | None = None
    """When it would have lapsed, had it not been renewed."""


class ConversationState(Struct, frozen=True, gc=False, omit_defaults=True):
    """How one line of history was last served."""

    model: str
    at: float
    user_turn_digest: str = field(default="", name="turn")
    verdict: Verdict | None = None
    effort: Effort | None = None
    rescued: bool = False
    """`model` was a fallback, not the policy's choice."""
    warm: Mapping[str, Warmth] = {}
    """By model name."""
    output: int = 0
    """Tokens in the last answer."""
    payer: Payer | None = None
    basis: Basis = ""
    effort_changes: Mapping[str, EffortChanges] = {}
    """By model name: changes that were sent as turns, and so must be sent again with every call."""


class Pauses(Struct, frozen=True, gc=False, omit_defaults=True):
    """How long one user's pauses have been."""

    counts: Mapping[int, tuple[float, ...]] = {}
    """By a cache's lifetime in seconds: how many pauses needed one renewal, two and so on, and last, any more."""
