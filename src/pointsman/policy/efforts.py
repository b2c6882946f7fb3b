"""How hard the chosen model is asked to think."""

from typing import Literal

from pointsman.policy.ladder import LadderRule
from pointsman.policy.ranking import WORK
from pointsman.policy.risks import risks_of
from pointsman.presets import Policy
from pointsman.signals.model import BROKE_SYNTAX, KEEPS_BEING_DENIED, KEEPS_FAILING, Signals
from pointsman.state.values import Session
from pointsman.terms import EFFORTS, Difficulty, Effort
from pointsman.verdict import Verdict

RequestedEffort = Effort | Literal["auto"] | None

_BY_DIFFICULTY: dict[Difficulty, Effort] = {"lookup": "low", "standard": "medium", "deep": "high"}
_FLOORS: dict[str, Effort] = {
    KEEPS_BEING_DENIED: "high",
    KEEPS_FAILING: "high",
    BROKE_SYNTAX: "high",
    "user_correcting": "medium",
}
_UNJUDGED: Effort = "medium"


def effort_requested(signals: Signals, session: Session | None, named: bool) -> RequestedEffort:
    """Returns the effort that the caller asked for: in the request, else for the session. None: nobody said."""
    if signals.effort_auto:
        return "auto"
    if signals.effort:
        return signals.effort
    # With a model named, the client is in charge and its default is the request's effort.
    if named and signals.default_effort:
        return signals.default_effort
    return session.effort if session else None


def effort_for(
    requested_effort: RequestedEffort,
    signals: Signals,
    verdict: Verdict | None,
    policy: Policy,
    rule: LadderRule | None = None,
) -> Effort | None:
    """The effort of a call that has a lane: the caller's, else the ladder rule's, else the verdict's."""
    if requested_effort is not None and requested_effort != "auto":
        return requested_effort
    effort = (rule and rule.effort) or (verdict and _judged(signals, verdict, policy)) or None
    if effort is None and requested_effort == "auto":
        effort = _UNJUDGED
    if effort and signals.default_effort:
        return min(effort, signals.default_effort, key=EFFORTS.index)
    return effort


def _judged(signals: Signals, verdict: Verdict, policy: Policy) -> Effort | None:
    """Returns the verdict's effort, from the policy's `effort_from` or else from what this judge did say."""
    by_kind = WORK[verdict.kind].effort if verdict.kind else None
    if policy.effort_from == "kind" and by_kind:
        return by_kind
    difficulty = signals.difficulty or verdict.difficulty
    effort: Effort | None
    if policy.effort_from == "judge" and verdict.effort:
        effort = verdict.effort
    elif difficulty is None or (difficulty == "lookup" and verdict.kind == "chat"):
        effort = by_kind or verdict.effort
    else:
        effort = _BY_DIFFICULTY[difficulty]
    for risk in risks_of(signals, verdict):
        if floor := _FLOORS.get(risk):
            effort = max(effort or floor, floor, key=EFFORTS.index)
    return effort
