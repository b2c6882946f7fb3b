"""Applies the user's explicit choices, before the router chooses anything."""

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.pools import Member
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.errors import RequestError
from pointsman.policy import agents, efforts, pins, rules
from pointsman.policy.decision import Inputs
from pointsman.policy.fences import fence_for
from pointsman.policy.lanes import Lane, tier_lane
from pointsman.policy.ranking import STRONG_TIERS, selectable, top_model
from pointsman.policy.settings import has_choice
from pointsman.terms import Effort

_NO_MODELS = (
    "No model is registered. Set a provider's key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY, before the first "
    "`pointsman serve`, or list models as provider@model under `models` in config.json."
)
_ALL_PASSED = "Every registered model is tagged pass, so none can be chosen. Name one, or change its `model_tag`."


class ExplicitChoices(Struct, frozen=True, gc=False):
    """What the user has chosen for one call. The router decides the rest."""

    requested_effort: efforts.RequestedEffort
    reasons: tuple[str, ...] = ()
    model: Model | None = None
    """The model that must serve."""
    pinned: bool = False
    lane: Lane | None = None
    """The tier that was asked for."""
    steered: bool = False
    """The choice is by "use NAME", the agent's picker or a rule, and not by a named model or a pin."""
    pool: tuple[Member, ...] = ()
    """The pool that `model` stands for, if one was named."""

    @property
    def chosen_effort(self) -> Effort | None:
        """The effort that the user or a rule chose, which is sent as it is."""
        return None if self.requested_effort == "auto" else self.requested_effort


def explicit_choices(inputs: Inputs) -> ExplicitChoices:
    """Applies the explicit choices, strongest first: a named model, a pin, "use NAME", the agent's picker, a rule."""
    signals = inputs.signals
    registry = inputs.registry
    snapshot = inputs.snapshot
    choices = pins.choices(signals, registry, snapshot)
    _require_servable(registry, choices.name, rules.projects(snapshot))
    requested_effort = efforts.effort_requested(signals, snapshot.session, named=choices.named is not None)
    if model := choices.named:
        pool = pins.pool(choices.name, registry)
        return ExplicitChoices(
            requested_effort, (f"The request names this {'pool' if pool else 'model'}.",), model, pinned=True, pool=pool
        )
    if not (model := choices.pinned):
        return _steered(inputs, choices, requested_effort)
    fence = fence_for(signals, registry, snapshot)
    if signals.purpose in pins.UTILITY and not registry.endpoint_mode and any(map(fence.allows, selectable(registry))):
        return ExplicitChoices(requested_effort, (f"A {signals.purpose} call ignores the session's pin.",))
    pool = pins.pool(choices.pin, registry)
    return ExplicitChoices(
        requested_effort,
        (f"The session is pinned to this {'pool' if pool else 'model'}.",),
        model,
        pinned=True,
        pool=pool,
    )


def _steered(inputs: Inputs, choices: pins.Choices, requested_effort: efforts.RequestedEffort) -> ExplicitChoices:
    """Returns what the user's words, the picker and the rules settle for a call that names no model."""
    signals = inputs.signals
    registry = inputs.registry
    reasons: tuple[str, ...] = (choices.stale_pin,) if choices.stale_pin else ()
    ruling = rules.ruling(signals, inputs.verdict.kind if inputs.verdict else None, registry, inputs.snapshot)
    if ruling.effort and not requested_effort:
        requested_effort = ruling.effort
        reasons += (f"The effort is {requested_effort} by {ruling.name}.",)
    tier = None if signals.purpose == "title" and choices.tier in STRONG_TIERS else choices.tier  # Titles stay cheap.
    if model := choices.asked:
        reasons += ("The user asked for this model, for this turn.",)
        pool = registry.pools.get(signals.asked_for, ())
        return ExplicitChoices(requested_effort, reasons, model, pinned=True, steered=True, pool=pool)
    if ruling.model and not tier:
        reasons += (f"It goes to this model by {ruling.name}.",)
        return ExplicitChoices(requested_effort, reasons, ruling.model, pinned=True, steered=True, pool=ruling.pool)
    if registry.endpoint_mode:
        return ExplicitChoices(requested_effort, (*reasons, "It is the endpoint's model."), top_model(registry))
    models = selectable(registry)
    if not models:
        raise RequestError(_ALL_PASSED, code="no_models")
    if len(models) == 1 and (tier or ruling.tier or not (has_choice(registry) and agents.applies_to(inputs))):
        return ExplicitChoices(requested_effort, (*reasons, "It is the only model that can be chosen."), models[0])
    if tier:
        return ExplicitChoices(
            requested_effort, reasons, lane=tier_lane(tier, f"The user asked for tier {tier}."), steered=True
        )
    if ruling.tier:
        lane = tier_lane(ruling.tier, f"It goes to tier {ruling.tier} by {ruling.name}.")
        return ExplicitChoices(requested_effort, reasons, lane=lane, steered=True)
    return ExplicitChoices(requested_effort, reasons)


@cached_per_registry
def _require_servable(registry: Registry, name: str, projects: rules.Sources) -> None:
    """Raises `RequestError` when no request for the model `name` could be served."""
    pins.check_chats(name, registry)
    if not registry.models:
        lead = "The endpoint has no model:" if registry.endpoint_mode and registry.notes else _NO_MODELS
        raise RequestError(" ".join([lead, *registry.notes]), code="no_models")
    rules.require_valid(registry, projects)
    pins.check_name(name, registry)
