"""What each risk means. Risks are a set, so one never hides another."""

from pointsman.signals.model import KEEPS_BEING_DENIED, KEEPS_FAILING, Signals
from pointsman.verdict import Verdict

STALLS = frozenset({KEEPS_BEING_DENIED, KEEPS_FAILING})
"""The work is going wrong, so a judged turn counts as deep."""
GRAVE = STALLS | {"high_risk_surface", "user_friction_high"}
"""These go to the top tier. Any other risk goes one tier up."""

_WORDS = {
    KEEPS_BEING_DENIED: "The work needs repair",
    KEEPS_FAILING: "The same steps keep failing",
    "high_risk_surface": "A mistake here would be costly",
    "user_friction_high": "The user is very unhappy",
    "user_friction_elevated": "The user is unhappy",
    "user_correcting": "The user is correcting the last answer",
}


def risks_of(signals: Signals, verdict: Verdict | None) -> frozenset[str]:
    """The request's risks, with those that the judge found in the user's words."""
    risks = signals.risks
    if verdict and verdict.high_risk:
        risks |= {"high_risk_surface"}
    if verdict and verdict.correcting:
        risks |= {"user_correcting"}
    return risks


def describe(risks: frozenset[str]) -> str:
    """The gravest of them, as the opening of a sentence."""
    return next((words for risk, words in _WORDS.items() if risk in risks), "The caller flagged a risk")
