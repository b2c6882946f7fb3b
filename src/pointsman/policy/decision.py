"""What the policy reads besides the request, and what it returns."""

from collections.abc import Mapping

from msgspec import Struct, field

from pointsman.catalog.registry import Registry
from pointsman.catalog.steering import Steering
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.state.values import Basis, ConversationState, EffortChanges, Session
from pointsman.terms import Capability, Difficulty, Effort, Kind, Tier
from pointsman.verdict import Verdict


class StateSnapshot(Struct, frozen=True, gc=False, omit_defaults=True):
    """The router's memory at one instant, as far as it concerns one request. The ledger keeps it for replay."""

    cooling: Mapping[str, float] = {}
    """Seconds of cooldown left, by model name."""
    windows: Mapping[str, int] = {}
    """Context windows learned from overflow errors, by model name."""
    lacks: Mapping[str, frozenset[Capability]] = {}
    """Missing capabilities learned from refusals, by model name."""
    session: Session | None = None
    conversation: ConversationState | None = None
    now: float = 0.0
    full: frozenset[str] = frozenset()
    """The members of pools that have as many calls under way as they may."""
    projects: Mapping[str, Steering] = {}
    """Each `.pointsman.json` from the folder where the client was launched upwards, by path, nearest first."""


class Inputs(Struct, frozen=True, gc=False):
    """Everything that one decision depends on."""

    signals: Signals
    verdict: Verdict | None
    registry: Registry
    policy: Policy
    snapshot: StateSnapshot


class Rejection(Struct, frozen=True, gc=False):
    """A model that could not take the call, and why."""

    model: str
    reason: str


class Decision(Struct, frozen=True, gc=False, kw_only=True):
    """The model and effort for one call, with the reasons and the fallbacks."""

    model: str
    tier: Tier
    pinned: bool = False
    """An explicit choice, named or pinned: it is never replaced. Only a pool has fallbacks: its other members."""
    kind: Kind | None = None
    difficulty: Difficulty | None = None
    effort: Effort | None = None
    """What the model is asked for. None: the request goes as the caller wrote it."""
    need: float | None = None
    """From the verdict: how much a stronger model would help, from 0 to 1."""
    confidence: float | None = None
    reasons: tuple[str, ...] = ()
    fallbacks: tuple[str, ...] = ()
    """Models able to take this call if the first fails, in order."""
    rejected: tuple[Rejection, ...] = ()
    extra_instructions: str = field(default="", name="note")
    """Text to append to the request's own."""
    basis: Basis = ""
    """Why the call got its setting. Empty when a lane gave it."""
    points: float | None = None
    """What an agent's call gives up against the top model, in per cent of tasks solved. None: not known."""
    effort_changes: EffortChanges = ()
    """To be sent to `model` as turns, which keeps its cache. Empty: `effort` is the request's own setting."""
    fallback_effort: Effort | None = None
    """What a fallback is asked for, where `effort` suits only the chosen model."""
