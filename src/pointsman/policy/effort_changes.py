"""Changes a conversation's effort without losing its prompt cache by accident.

The effort is part of what a provider caches. Some models take a change as a turn in the conversation, which keeps the
cache. On any other, the effort falls only where that saves more than the cache is worth. It always rises at once.
"""

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.policy.decision import Inputs
from pointsman.policy.ladder import is_side_call, repeats_prefix
from pointsman.policy.settings import Setting
from pointsman.policy.switching import move_pays
from pointsman.policy.warmth import live_warmth
from pointsman.signals.model import Signals
from pointsman.state.values import EffortChanges
from pointsman.terms import EFFORTS, Effort

MOST_CHANGES = 64


class EffortPlan(Struct, frozen=True, gc=False):
    """The effort to send, the turns that must go with it, and the reason if the cache had a say."""

    effort: Effort | None
    changes: EffortChanges = ()
    reason: str = ""


def plan_effort(model: Model, wanted: Effort | None, inputs: Inputs, *, chosen: bool) -> EffortPlan:
    """Returns how to give this model the `wanted` effort.

    `chosen`: the user set it, so it is sent whatever it costs.
    """
    signals = inputs.signals
    last = inputs.snapshot.conversation
    if last is None or model.local or signals.just_compacted or not repeats_prefix(signals):
        return EffortPlan(wanted)
    # The turns stay even when the cache is cold: taking them out would edit the history under signed reasoning.
    past = tuple(change for change in last.effort_changes.get(model.name, ()) if change[0] <= signals.turn_count)
    warmth = live_warmth(last, model.name, inputs.snapshot.now)
    current = past[-1][1] if past else warmth.effort if warmth else None
    if current is None or wanted == current:
        return EffortPlan(wanted, past)
    if wanted and (past or not chosen) and _can_change_by_message(model, current, wanted, signals, past):
        changes = (*(past or ((0, current),)), (signals.turn_count, wanted))
        return EffortPlan(wanted, changes, f"The effort changes from {current} in a way that keeps the cache.")
    if chosen or warmth is None:
        return EffortPlan(wanted)
    if wanted and not is_side_call(signals):
        if EFFORTS.index(wanted) > EFFORTS.index(current):
            return EffortPlan(wanted, (), f"The effort rises from {current} at once, though that ends the cache.")
        held = Setting(model.name, current)
        if not signals.steps and move_pays(held, Setting(model.name, wanted), inputs):
            return EffortPlan(wanted, (), f"Lowering the effort from {current} saves more than the cache is worth.")
    return EffortPlan(current, past, f"The effort stays {current}, since a change would end the warm cache.")


def _can_change_by_message(
    model: Model, current: Effort, wanted: Effort, signals: Signals, past: EffortChanges
) -> bool:
    """Whether the change can be made as a turn. Such a turn takes hold only after new words from the user."""
    levels = model.quirks.efforts or EFFORTS
    return (
        bool(model.quirks.effort_turns)
        and signals.agent
        and not (signals.steps or is_side_call(signals))
        and len(past) < MOST_CHANGES
        and all(effort != "none" and effort in levels for effort in (current, wanted))
    )
