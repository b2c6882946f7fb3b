"""Whether a conversation keeps the model and the effort that it has, though its lane now points at others."""

import math

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.money import Usage
from pointsman.policy.decision import Inputs, StateSnapshot
from pointsman.policy.filters import FilterResult
from pointsman.policy.ladder import is_side_call, repeats_prefix
from pointsman.policy.lanes import Lane
from pointsman.policy.ranking import STRENGTH
from pointsman.policy.switching import LEAST_OUTPUT, PLAIN_CALLS, rewrite_cost
from pointsman.policy.warmth import warm_tokens
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState

AGENT_CALLS = 5
"""The calls that a visit to another model is expected to last, with tools on offer."""
VISIT_SECONDS = 450
"""The mean time until a conversation wants the model back that it left."""


def sticky(registry: Registry, snapshot: StateSnapshot) -> Model | None:
    """The model that a turn on the same topic would keep under timed stickiness."""
    last = snapshot.conversation
    model = registry.models.get(last.model) if last and not last.rescued else None
    if last is None or model is None or model.tagged_pass or model.name in snapshot.cooling:
        return None
    return model if snapshot.now - last.at <= model.provider.cache_seconds else None


def stay_or_move(wanted: Model, lane: Lane, filtered: FilterResult, inputs: Inputs) -> tuple[Model, str]:
    """The model that serves, and why if the conversation's past had a say."""
    signals = inputs.signals
    verdict = inputs.verdict
    policy = inputs.policy
    snapshot = inputs.snapshot
    last = snapshot.conversation
    held = _held(last, filtered.registry, snapshot.now) if last else None
    if last is None or held is None or not filtered.ready(held) or policy.stay == "no":
        return wanted, ""
    if not repeats_prefix(signals):
        return wanted, ""
    if policy.stay == "cache" and signals.sealed and not is_side_call(signals) and held is not wanted:
        return held, f"It stays on {held.name}, whose signed reasoning this step continues."
    if last.basis == "asked" and not is_side_call(signals):  # That choice was for one turn.
        return wanted, ""
    if last.rescued or (verdict and verdict.asked_for) or filtered.requirements.vendor not in ("", held.vendor):
        return wanted, ""
    if not filtered.may_fall_back(wanted, held):
        return wanted, ""
    if policy.stay == "timed":
        keeps = verdict and verdict.same_topic and sticky(filtered.registry, snapshot)
        return (held, f"The topic is the same, so it stays on {held.name}.") if keeps else (wanted, "")
    if held is wanted:
        return wanted, ""
    if is_side_call(signals):
        if held.payer == "subscription" and wanted.payer in ("own_key", "credits"):
            return held, f"It stays on {held.name}, since the subscription pays for it."
        return _by_cost(held, wanted, signals, last, snapshot.now)
    if _outranks(wanted, held, lane, filtered.registry):
        return wanted, f"It leaves {held.name} at once, as this needs more."
    if signals.just_compacted:
        return wanted, f"A compaction has just ended the cache on {held.name}, so moving is cheap."
    if signals.steps:
        return held, f"It stays on {held.name} through the tool loop."
    return _by_cost(held, wanted, signals, last, snapshot.now)


def _held(last: ConversationState, registry: Registry, now: float) -> Model | None:
    """The model that the conversation is on. After a chore, that is the strongest whose cache is warm."""
    warm = [registry.models[name] for name in last.warm if name in registry.models and warm_tokens(last, name, now)]
    if last.basis == "chore" and warm:
        return max(warm, key=lambda model: STRENGTH[model.tier])
    return registry.models.get(last.model)


def _outranks(wanted: Model, held: Model, lane: Lane, registry: Registry) -> bool:
    gain = STRENGTH[wanted.tier] - STRENGTH[held.tier]
    planner = "planner" in lane.roles and registry.roles.get("planner") == wanted.name
    return gain > 0 or (gain == 0 and lane.firm) or planner


def _by_cost(held: Model, wanted: Model, signals: Signals, last: ConversationState, now: float) -> tuple[Model, str]:
    warm = warm_tokens(last, held.name, now)
    if not warm:
        return wanted, f"{held.name} has no warm cache to lose."
    if held.prices is None or wanted.prices is None:
        unpriced = wanted if held.prices else held
        return held, f"It stays on {held.name}, whose cache is warm: the price of {unpriced.name} is unknown."
    size = max(signals.tokens, warm)
    call = Usage(cache_read=size, output=max(last.output, LEAST_OUTPUT))
    old = held.prices.at(now)
    new = wanted.prices.at(now)
    saving = old.cost(call) - new.cost(call)
    warming = rewrite_cost(new, size - min(size, warm_tokens(last, wanted.name, now)))
    if is_side_call(signals):  # One call, and the conversation keeps its model.
        gain = float(saving - warming)
    else:
        # A cache that outlasts this visit serves later ones too. The cache left behind may expire meanwhile.
        visits = max(1, wanted.provider.cache_seconds / VISIT_SECONDS)
        expiry = math.exp(-held.provider.cache_seconds / VISIT_SECONDS)
        calls = AGENT_CALLS if signals.tools else PLAIN_CALLS
        gain = calls * saving - warming / visits - expiry * rewrite_cost(old, warm)
    if gain > 0:
        return wanted, f"Leaving {held.name} saves more than its warm cache is worth."
    return held, f"It stays on {held.name}: its warm cache is worth more than {wanted.name} would save."
