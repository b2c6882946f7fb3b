"""Makes the decision, in this order: explicit choices, fences, a setting or a lane, the cache, fallbacks."""

from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.policy import agents, efforts, pins, pools, rules
from pointsman.policy.candidates import pick
from pointsman.policy.decision import Decision, Inputs, StateSnapshot
from pointsman.policy.dominance import better_than
from pointsman.policy.effort_changes import plan_effort
from pointsman.policy.explicit import ExplicitChoices, explicit_choices
from pointsman.policy.fallbacks import fallbacks
from pointsman.policy.fences import Fence, fence_for, fenced_error
from pointsman.policy.filters import FilterResult, filter_models
from pointsman.policy.ladder import is_side_call
from pointsman.policy.lanes import Lane, ladder_rule, lane_for
from pointsman.policy.ranking import selectable
from pointsman.policy.settings import USUAL_EFFORT, Setting, compare
from pointsman.policy.stickiness import stay_or_move
from pointsman.policy.working import options_for
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.terms import Effort
from pointsman.verdict import Verdict

DELEGATE_NOTE = (
    "You are the economical coding model in this session. Do the code work yourself. If you have a tool that starts "
    "another agent, give it any task that is not code, such as prose or research, and ask for the strong tier."
)


def wants_verdict(signals: Signals, registry: Registry, policy: Policy, snapshot: StateSnapshot) -> bool:
    """Whether a judge's answer could change the decision."""
    try:
        explicit = explicit_choices(Inputs(signals, None, registry, policy, snapshot))
    except RequestError:
        return False
    auto = explicit.requested_effort == "auto"
    if rules.depend_on_kind(registry, snapshot) and not pins.choices(signals, registry, snapshot).named:
        return True
    if explicit.model or explicit.lane:
        return auto
    if rule := ladder_rule(signals, signals.risks, policy):
        # The lane is settled, but a turn's verdict still gives its effort and its risk, and passes to a go-ahead.
        return not rule.effort and (auto or (policy.lane == "adaptive" and not is_side_call(signals)))
    return auto or policy.lane != "ladder" or not (explicit.requested_effort or signals.difficulty)


def decide(
    signals: Signals, verdict: Verdict | None, registry: Registry, policy: Policy, snapshot: StateSnapshot
) -> Decision:
    """The model and effort for one call.

    Raises `RequestError` with the code `no_models`, `unknown_model`, `bad_rule`, `model_not_allowed`,
    `model_capability` or `payer_changed`.
    """
    inputs = Inputs(signals, verdict, registry, policy, snapshot)
    explicit = explicit_choices(inputs)
    fence = fence_for(signals, registry, snapshot)
    decision = (
        _by_explicit_model(explicit.model, explicit, fence, inputs)
        if explicit.model
        else _choose(explicit, fence, inputs)
    )
    _check_payer(registry.models[decision.model], signals, registry, snapshot)
    reasons = (*explicit.reasons, *filter(None, decision.reasons), *registry.notes)
    return replace(decision, reasons=reasons, basis="asked" if explicit.steered else decision.basis)


def _by_explicit_model(model: Model, explicit: ExplicitChoices, fence: Fence, inputs: Inputs) -> Decision:
    """The decision when the user has chosen the model or pool. Only a fence can stop it."""
    registry = inputs.registry
    names = pools.ordered_members(explicit.pool, inputs) if explicit.pool else [model.name]
    limits = fence if explicit.pool else _for_first_choice(fence, inputs.policy)
    objections = {name: limits.objection(registry.models[name]) for name in names}
    if not (allowed := [name for name in names if not objections[name]]):
        raise fenced_error(objections)
    decision = _decision(registry.models[allowed[0]], _asked_effort(explicit, inputs), (), inputs)
    decision = replace(decision, pinned=explicit.pinned, fallbacks=tuple(allowed[1:]))
    if explicit.steered:
        return _with_cache_safe_effort(decision, explicit, inputs)
    if registry.endpoint_mode and not explicit.pinned and len(selectable(registry)) > 1:
        return replace(
            decision, fallbacks=fallbacks(registry, _filtered("", fence, inputs), fence, model.name, "chain")
        )
    return decision


def _choose(explicit: ExplicitChoices, fence: Fence, inputs: Inputs) -> Decision:
    """The decision when the router chooses: a setting for an agent's own work, and a lane for any other call."""
    registry = inputs.registry
    filtered = _filtered(_leading_vendor(fence, registry, inputs.policy), fence, inputs)
    if explicit.lane:
        decision = _by_tier(explicit.lane, explicit, filtered, inputs)
    elif agents.applies_to(inputs):
        decision = _by_setting(explicit, filtered, inputs)
    else:
        decision = _by_lane(explicit, filtered, inputs)
    model = registry.models[decision.model]
    guess = f"Its tier, {model.tier}, is a guess from its name; `model_tag` sets it."
    reasons = (*decision.reasons, guess) if model.tier_source == "guess" else decision.reasons
    fallback_names = fallbacks(registry, filtered, fence, model.name, inputs.policy.fallback)
    if members := [name for name in pools.deployments(model, filtered, inputs) if name != model.name]:
        reasons += ("It is this conversation's member of a pool.",)
    if first := [*members, *(name for name in decision.fallbacks if name in fallback_names)]:
        fallback_names = tuple(
            sorted(dict.fromkeys([*first, *fallback_names]), key=lambda name: name in inputs.snapshot.cooling)
        )
    delegates = inputs.policy.delegate_note and _is_open_weight_agent(model, inputs.signals)
    return replace(
        decision,
        reasons=reasons,
        fallbacks=fallback_names,
        extra_instructions=DELEGATE_NOTE if delegates else "",
    )


def _by_tier(lane: Lane, explicit: ExplicitChoices, filtered: FilterResult, inputs: Inputs) -> Decision:
    choice = pick(inputs.registry, filtered, lane, (), False)
    decision = _decision(
        pools.serving_member(choice.model, filtered, inputs), _asked_effort(explicit, inputs), choice.reasons, inputs
    )
    return replace(_with_cache_safe_effort(decision, explicit, inputs), rejected=choice.rejected)


def _by_setting(explicit: ExplicitChoices, filtered: FilterResult, inputs: Inputs) -> Decision:
    registry = inputs.registry
    users_effort = explicit.chosen_effort
    options = options_for(
        registry, filtered, users_effort or inputs.signals.default_effort or USUAL_EFFORT, users_effort is not None
    )
    choice = agents.choose(options, inputs)
    model = registry.models[choice.setting.model]
    top = options.top
    on_top = model is pools.serving_member(top.model, filtered, inputs)
    reasons = (choice.reason, *(top.reasons if on_top else ()))
    decision = _with_cache_safe_effort(_decision(model, choice.setting.effort, reasons, inputs), explicit, inputs)
    against = compare(
        registry, Setting((top.model if on_top else model).name, decision.effort or USUAL_EFFORT), options.reference
    )
    # Benchmarks justify this model, and not the others of its tier, so it falls back first on the top model.
    # A chore falls back on the working setting, whose cache the conversation needs anyway.
    fallback = choice.fallback or options.reference
    has_first_fallback = choice.basis in ("working", "lifted", "chore") and model.fallback is None
    return replace(
        decision,
        rejected=tuple(rejection for rejection in top.rejected if rejection.model != model.name),
        fallbacks=(fallback.model,) if has_first_fallback else (),
        basis=choice.basis,
        points=against.points if against else None,
        fallback_effort=None if decision.effort == fallback.effort else fallback.effort,
    )


def _by_lane(explicit: ExplicitChoices, filtered: FilterResult, inputs: Inputs) -> Decision:
    signals = inputs.signals
    policy = inputs.policy
    snapshot = inputs.snapshot
    lane = lane_for(signals, inputs.verdict, explicit.chosen_effort, policy, rules.caution_of(inputs))
    proposals, asked_for = _proposals(inputs.verdict, lane, inputs.registry)
    choice = pick(inputs.registry, filtered, lane, proposals, asked_for)
    wanted = choice.model
    reasons = choice.reasons
    open_to_better = policy.lane == "adaptive" and not proposals
    if open_to_better and (better := better_than(wanted, filtered, signals.tokens, snapshot.now)):
        reasons = (lane.reason, f"{wanted.name} is passed over: {better.name} is stronger and costs less.")
        wanted = better
    wanted = wanted if asked_for else pools.serving_member(wanted, filtered, inputs)
    model, stayed = stay_or_move(wanted, lane, filtered, inputs)
    effort = efforts.effort_for(explicit.requested_effort, signals, inputs.verdict, policy, lane.rule)
    if stayed and policy.stay == "timed" and not explicit.chosen_effort and snapshot.conversation:
        effort = snapshot.conversation.effort
    decision = _decision(model, effort, (*(reasons if model is wanted else (lane.reason,)), stayed), inputs)
    return replace(_with_cache_safe_effort(decision, explicit, inputs), rejected=choice.rejected)


def _asked_effort(explicit: ExplicitChoices, inputs: Inputs) -> Effort | None:
    """The effort for a model or tier that the user chose: theirs, else the one that their agent would have sent."""
    signals = inputs.signals
    if explicit.requested_effort == "auto" and not explicit.pinned and agents.applies_to(inputs):
        return signals.default_effort or USUAL_EFFORT  # A short prompt never lowers an agent's effort.
    if explicit.requested_effort:
        return efforts.effort_for(explicit.requested_effort, signals, inputs.verdict, inputs.policy)
    return signals.default_effort if explicit.steered else None


def _with_cache_safe_effort(decision: Decision, explicit: ExplicitChoices, inputs: Inputs) -> Decision:
    """The decision, with its effort changed or held so that the model's cache is not lost by accident."""
    if inputs.policy.stay != "cache":
        return decision
    model = inputs.registry.models[decision.model]
    plan = plan_effort(model, decision.effort, inputs, chosen=explicit.chosen_effort is not None)
    return replace(decision, effort=plan.effort, effort_changes=plan.changes, reasons=(*decision.reasons, plan.reason))


def _filtered(vendor: str, fence: Fence, inputs: Inputs) -> FilterResult:
    policy = inputs.policy
    return filter_models(
        inputs.signals, inputs.registry, policy, inputs.snapshot, vendor, _for_first_choice(fence, policy)
    )


def _for_first_choice(fence: Fence, policy: Policy) -> Fence:
    return replace(fence, vendor="") if policy.vendor_leads else fence


def _leading_vendor(fence: Fence, registry: Registry, policy: Policy) -> str:
    """The vendor whose models come first. Raises `RequestError` when the chosen one has none."""
    vendor = fence.vendor
    if vendor and vendor not in registry.vendor_tiers and not any(map(fence.allows, selectable(registry))):
        raise fenced_error({model.name: fence.objection(model) for model in selectable(registry)})
    return "" if policy.vendor_leads and vendor == registry.default_vendor else vendor


def _check_payer(model: Model, signals: Signals, registry: Registry, snapshot: StateSnapshot) -> None:
    """Refuses to put on credits a conversation whose own key has left the gateway."""
    last = snapshot.conversation
    if last is None or last.payer != "own_key" or model.payer != "credits" or signals.billing == "credits":
        return
    if (before := registry.models.get(last.model)) and before.payer == "credits":
        raise RequestError(
            f"Your own key paid for {before.name} in this conversation, and the gateway no longer has it. Add it again "
            "with `pointsman keys add`. To spend credits, start a new conversation or send `billing: credits`.",
            code="payer_changed",
        )


def _proposals(verdict: Verdict | None, lane: Lane, registry: Registry) -> tuple[tuple[str, ...], bool]:
    """The registered models that the judge proposes, and whether the user asked for the first."""
    if verdict is None or not verdict.names or lane.rule:
        return (), False
    names = tuple(dict.fromkeys(name for name in verdict.names if name in registry.models))
    return names, verdict.asked_for and verdict.names[0] in registry.models


def _is_open_weight_agent(model: Model, signals: Signals) -> bool:
    """Whether an agent's main loop is running on a host of open-weight models."""
    agent = signals.mode in ("chat", "exec") or (not signals.mode and bool(signals.client) and not signals.subagent)
    return agent and model.provider.open_weights and not is_side_call(signals)


def _decision(model: Model, effort: Effort | None, reasons: tuple[str, ...], inputs: Inputs) -> Decision:
    verdict = inputs.verdict
    return Decision(
        model=model.name,
        tier=model.tier,
        kind=verdict.kind if verdict else None,
        difficulty=inputs.signals.difficulty or (verdict.difficulty if verdict else None),
        effort=effort,
        need=verdict.need if verdict else None,
        confidence=verdict.confidence if verdict else None,
        reasons=reasons,
    )
