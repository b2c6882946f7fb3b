"""Which model answers a request, as a pure function: no clock, no socket, no state of its own."""

from pointsman.policy.history import remember, top_cost
from pointsman.policy.pipeline import decide, wants_verdict
from pointsman.policy.ranking import top_model

__all__ = ["decide", "remember", "top_cost", "top_model", "wants_verdict"]
