"""Which model answers a request, as a pure function: no clock, no socket, no state of its own."""

from pointsman.policy import keep_warm
from pointsman.policy.dial import DialStep, dial
from pointsman.policy.fences import Fence, becomes_local, fence_for, with_pin
from pointsman.policy.pins import AUTO_CHEAP_FIRST, AUTO_WORKING, PICKER
from pointsman.policy.pipeline import decide, wants_verdict
from pointsman.policy.pools import as_served, pool_of
from pointsman.policy.prompt_steering import with_prompt_steering
from pointsman.policy.ranking import top_model, top_model_for
from pointsman.policy.rules import caution_for, check_rules
from pointsman.policy.settings import Setting, compare, effort_factor
from pointsman.policy.warmth import remember, top_cost

__all__ = [
    "AUTO_CHEAP_FIRST",
    "AUTO_WORKING",
    "PICKER",
    "DialStep",
    "Fence",
    "Setting",
    "as_served",
    "becomes_local",
    "caution_for",
    "check_rules",
    "compare",
    "decide",
    "dial",
    "effort_factor",
    "fence_for",
    "keep_warm",
    "pool_of",
    "remember",
    "top_cost",
    "top_model",
    "top_model_for",
    "wants_verdict",
    "with_pin",
    "with_prompt_steering",
]
