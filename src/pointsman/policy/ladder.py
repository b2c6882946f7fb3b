"""The ladder: from what a call is for to the roles and the altitude that serve it. The first match wins."""

from functools import lru_cache

from msgspec import Struct

from pointsman.signals.clients import COMPACTING
from pointsman.signals.model import BROKE_SYNTAX, Signals
from pointsman.terms import Altitude, Effort, Role


class LadderRule(Struct, frozen=True, eq=False):
    """One row of the ladder. An empty condition matches everything."""

    what: str
    roles: tuple[Role, ...]
    altitude: Altitude
    purposes: tuple[str, ...] = ()
    planning: bool = False
    risks: tuple[str, ...] = ()
    effort: Effort | None = None


TITLE = LadderRule("A title", ("classify",), "cheap", ("title",), effort="none")
"""The one rule that holds under every policy."""

_PLAN_RISKS = ("plan_review_escalate", "plan_synth_incomplete", BROKE_SYNTAX, "high_risk_surface")
RULES = (
    TITLE,
    LadderRule("A review", ("reviewer",), "frontier", ("review",)),
    LadderRule("Classifying for a plan", ("classify", "standard"), "balanced", ("classify",), planning=True),
    LadderRule("Exploring for a plan", ("standard",), "balanced", ("explore",), planning=True),
    LadderRule("A risky or rejected plan", (), "frontier", planning=True, risks=_PLAN_RISKS),
    LadderRule("Planning", ("planner",), "frontier", planning=True),
    LadderRule("Classifying", ("classify", "standard"), "cheap", ("classify",)),
    LadderRule("Exploring", ("standard",), "cheap", ("explore", "route")),
    LadderRule("Reflecting on the work", ("planner",), "frontier", ("reflect", "synth")),
    LadderRule("Housekeeping", ("standard",), "balanced", ("predict", "learn", "compact", "shrinkwrap", "overview")),
    LadderRule("Checking that an action is safe", ("standard",), "balanced", ("permission",)),
    LadderRule("Mending the agent's own edit", (), "frontier", risks=(BROKE_SYNTAX,)),
    LadderRule("An agent marked frontier", (), "frontier", risks=("agent_frontier",)),
    LadderRule("An agent marked strong", (), "balanced", risks=("agent_strong", "agent_strong_tier")),
)

# The main loop, which no rule above claims, is told apart by its difficulty.
HIGH_EFFORT = LadderRule("A request for high effort", ("planner",), "frontier")
DEEP = LadderRule("A deep task", ("planner",), "frontier")
LOOKUP = LadderRule("A look-up", ("standard",), "cheap")
ORDINARY = LadderRule("An ordinary task", ("standard",), "balanced")

_RESEND_HISTORY = ("compact", "predict")
PURPOSES = frozenset(purpose for rule in RULES for purpose in rule.purposes)


def rule_for(signals: Signals, risks: frozenset[str]) -> LadderRule | None:
    """The first rule that this call meets, or None for an ordinary call of the main loop."""
    return _first_met(signals.purpose, signals.mode == "plan", risks)


@lru_cache(maxsize=256)
def _first_met(purpose: str, planning: bool, risks: frozenset[str]) -> LadderRule | None:
    for rule in RULES:
        if (
            (not rule.purposes or purpose in rule.purposes)
            and (not rule.planning or planning)
            and (not rule.risks or not risks.isdisjoint(rule.risks))
        ):
            return rule
    return None


def is_side_call(signals: Signals) -> bool:
    """Whether this is a side call, such as a title. A subagent's calls are a conversation of their own."""
    return signals.purpose in PURPOSES and (not signals.subagent or signals.purpose in _RESEND_HISTORY)


def would_compact(signals: Signals) -> bool:
    """Whether the caller answers an overflow by compacting, and so needs no small model with a larger window."""
    return signals.client in COMPACTING and not is_side_call(signals)


def repeats_prefix(signals: Signals) -> bool:
    """Whether the call opens as its conversation does. A side call must be about that history and keep the tools."""
    return not is_side_call(signals) or (signals.purpose in _RESEND_HISTORY and signals.tools > 0)
